package mysql

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/guard"
)

func (g *grammar) Value(src *guard.Source, token int) string {
	raw, t := src.Raw(token), src.Tokens[token]
	switch {
	case t.Kind != guard.String:
		return raw
	case t.Class == national:
		raw = raw[1:]
	}
	return unquote(raw, g.mode&noBackslashEscapes == 0)
}

var escapes = map[byte]string{
	'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a",
	// These stay escaped, for LIKE.
	'%': `\%`, '_': `\_`,
}

// unquote takes text that the lexer has found well quoted.
func unquote(quoted string, backslashes bool) string {
	quote, body := quoted[0], quoted[1:len(quoted)-1]
	if strings.IndexByte(body, quote) < 0 && strings.IndexByte(body, '\\') < 0 {
		return body
	}
	var value strings.Builder
	for i := 0; i < len(body); i++ {
		escaped := body[i] == '\\' && backslashes
		if escaped || body[i] == quote {
			i++
		}
		if escaped && escapes[body[i]] != "" {
			value.WriteString(escapes[body[i]])
		} else {
			value.WriteByte(body[i])
		}
	}
	return value.String()
}

// Quote writes text so that no sql_mode or character set changes its value.
func (*grammar) Quote(text string) string {
	if isPlain(text) {
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return fmt.Sprintf("_utf8mb4 X'%x'", text)
}

func (*grammar) QuoteName(name string) string { return quoteName(name) }

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// quoteBytes writes a literal that equals only the very same bytes.
func quoteBytes(text string) string {
	if isPlain(text) && !strings.Contains(text, "'") {
		return "_binary'" + text + "'"
	}
	return fmt.Sprintf("X'%x'", text)
}

func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '\\' })
}
