package postgres

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	pg "github.com/pganalyze/pg_query_go/v6"
	"golang.org/x/text/encoding/charmap"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
)

// charsets are the client encodings in which no byte of a character can be a
// quote or a backslash, by the server's names without punctuation.
var charsets = map[string]*charmap.Charmap{
	"utf8": nil, "unicode": nil, "sqlascii": nil,
	"latin1": charmap.ISO8859_1, "iso88591": charmap.ISO8859_1,
	"latin2": charmap.ISO8859_2, "iso88592": charmap.ISO8859_2,
	"latin3": charmap.ISO8859_3, "iso88593": charmap.ISO8859_3,
	"latin4": charmap.ISO8859_4, "iso88594": charmap.ISO8859_4,
	"latin5": charmap.ISO8859_9, "iso88599": charmap.ISO8859_9,
	"latin6": charmap.ISO8859_10, "iso885910": charmap.ISO8859_10,
	"latin7": charmap.ISO8859_13, "iso885913": charmap.ISO8859_13,
	"latin8": charmap.ISO8859_14, "iso885914": charmap.ISO8859_14,
	"latin9": charmap.ISO8859_15, "iso885915": charmap.ISO8859_15,
	"latin10": charmap.ISO8859_16, "iso885916": charmap.ISO8859_16,
	"iso88595": charmap.ISO8859_5, "iso88596": charmap.ISO8859_6,
	"iso88597": charmap.ISO8859_7, "iso88598": charmap.ISO8859_8,
	"koi8": charmap.KOI8R, "koi8r": charmap.KOI8R, "koi8u": charmap.KOI8U,
	"win866": charmap.CodePage866, "win874": charmap.Windows874,
	"win1250": charmap.Windows1250, "win1251": charmap.Windows1251, "win1252": charmap.Windows1252,
	"win1253": charmap.Windows1253, "win1254": charmap.Windows1254, "win1255": charmap.Windows1255,
	"win1256": charmap.Windows1256, "win1257": charmap.Windows1257, "win1258": charmap.Windows1258,
}

func findCharset(name string) (*charmap.Charmap, error) {
	key := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	charset, known := charsets[strings.Replace(key, "windows", "win", 1)]
	if !known {
		return nil, guard.Refuse(policy.Unsupported, "guard.encoding",
			"the client encoding %s is not supported; use UTF8 or a single-byte encoding", name)
	}
	return charset, nil
}

func (g *grammar) Value(src *guard.Source, token int) string {
	raw, t := src.Raw(token), src.Tokens[token]
	switch {
	case t.Kind != guard.String:
		return raw
	case t.Class == escapedString || t.Class == bitString:
		return g.parsedValue(raw)
	case raw[0] == '$':
		tag := strings.IndexByte(raw[1:], '$') + 2
		return raw[tag : len(raw)-tag]
	}
	return strings.ReplaceAll(raw[strings.IndexByte(raw, '\'')+1:len(raw)-1], "''", "'")
}

// parsedValue has the parser decode a string. One that it refuses stays as it is.
func (g *grammar) parsedValue(raw string) string {
	text := raw
	if g.charset != nil {
		text, _ = g.charset.NewDecoder().String(raw)
	}
	result, err := pg.Parse("SELECT " + text)
	if err != nil {
		return raw
	}
	value := constantValue(result.Stmts[0].Stmt.GetSelectStmt().TargetList[0].GetResTarget().Val.GetAConst())
	if g.charset == nil {
		return value
	}
	if value, err = g.charset.NewEncoder().String(value); err != nil {
		return raw
	}
	return value
}

// Quote gives a literal that reads the same whatever standard_conforming_strings is.
func (*grammar) Quote(text string) string {
	quoted := "'" + strings.ReplaceAll(text, "'", "''") + "'"
	if strings.Contains(text, `\`) {
		return "E" + strings.ReplaceAll(quoted, `\`, `\\`)
	}
	return quoted
}

// QuoteName escapes what a single-byte encoding may lack.
func (g *grammar) QuoteName(name string) string {
	name = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	if g.charset == nil || utf8.RuneCountInString(name) == len(name) {
		return name
	}
	var b strings.Builder
	b.WriteString("U&")
	for _, r := range name {
		if r >= utf8.RuneSelf || r == '\\' {
			fmt.Fprintf(&b, `\+%06X`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
