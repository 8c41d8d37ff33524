// Package mysql is the guard's grammar for MySQL and MariaDB.
//
// One lexer, which follows the server's, decides what every byte of a statement
// is. Session statements and SHOW are read straight from its tokens. A query is
// respelled from them for the TiDB parser, which therefore never sees a comment,
// a quote or a name of the client's, and cannot read one differently.
package mysql

import (
	"cmp"
	"fmt"
	"strings"

	"golang.org/x/text/encoding/charmap"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// Dialect reads MySQL 8.4 and later, and MariaDB. Of a session's settings it
// uses sql_mode, the character sets and "database", the one that USE chose.
type Dialect struct{}

// fence keeps the server from merging a derived table or pushing conditions into it.
const fence = "LIMIT 18446744073709551615"

// charsets are those in which a byte below 128 is always that ASCII character; nil is UTF-8.
var charsets = map[string]*charmap.Charmap{
	"": nil, "utf8": nil, "utf8mb3": nil, "utf8mb4": nil, "binary": nil,
	"ascii": charmap.Windows1252, "latin1": charmap.Windows1252, "latin2": charmap.ISO8859_2,
	"latin5": charmap.ISO8859_9, "latin7": charmap.ISO8859_13, "greek": charmap.ISO8859_7,
	"hebrew": charmap.ISO8859_8, "koi8r": charmap.KOI8R, "koi8u": charmap.KOI8U, "macroman": charmap.Macintosh,
	"cp850": charmap.CodePage850, "cp852": charmap.CodePage852, "cp866": charmap.CodePage866,
	"cp1250": charmap.Windows1250, "cp1251": charmap.Windows1251, "cp1256": charmap.Windows1256,
	"cp1257": charmap.Windows1257, "tis620": charmap.Windows874,
}

// wideCharsets would garble what is rewritten or redacted.
var wideCharsets = wordsOf("ucs2 utf16 utf16le utf32")

type grammar struct {
	env      guard.Environment
	server   schema.Server
	database string
	mode     mode
	// selectLimit is sql_select_limit, where the client has set it.
	selectLimit string
	charset     *charmap.Charmap
	// asciiWords is set where the server may take a byte above 127 for a space.
	asciiWords bool
}

// Grammar refuses a sql_mode or a character set that the lexer does not model.
func (Dialect) Grammar(env guard.Environment) (guard.Grammar, error) {
	g := &grammar{
		env:      env,
		server:   env.Catalog.Server,
		database: cmp.Or(env.Settings["database"], env.Catalog.DefaultSchema()),
	}
	g.selectLimit = env.Settings["sql_select_limit"]
	var err error
	if g.mode, err = readMode(env.Settings["sql_mode"]); err != nil {
		return nil, err
	}
	client := strings.ToLower(env.Settings["character_set_client"])
	if err := checkCharset(client); err != nil {
		return nil, err
	}
	for _, name := range []string{"character_set_connection", "character_set_results"} {
		if charset := strings.ToLower(env.Settings[name]); wideCharsets[charset] {
			return nil, checkCharset(charset)
		}
	}
	g.charset = charsets[client]
	g.asciiWords = g.charset != nil || client == "binary"
	if err := g.checkFilters(); err != nil {
		return nil, err
	}
	return g, nil
}

func checkCharset(name string) error {
	if _, ok := charsets[strings.ToLower(name)]; !ok {
		return policy.Refuse(policy.Denied, "guard.setting", "the character set %s is not supported; use utf8mb4", name)
	}
	return nil
}

func (g *grammar) Traits() guard.Traits {
	return guard.Traits{
		Identity:        fmt.Sprint("mysql ", g.server.MariaDB, g.server.Number, g.mode, " ", g.selectLimit),
		Path:            []string{g.database},
		Charset:         g.charset,
		Fence:           fence,
		OuterReferences: !g.server.MariaDB,
		ForwardCTEs:     g.server.MariaDB,
		Label:           label,
		Volatile:        volatile,
		LateConstants:   true,
	}
}

// label gives the name of a column that is named after its text. Names are held
// in utf8mb3, and cut to 255 bytes.
func label(text string) string {
	const longest = 255
	text = strings.ToValidUTF8(text[:min(len(text), 4*longest)], "?")
	text = strings.Map(func(r rune) rune {
		if r > 0xFFFF || r == 0 {
			return '?'
		}
		return r
	}, text)
	return strings.ToValidUTF8(text[:min(len(text), longest)], "")
}

func (g *grammar) Fold(kind guard.NameKind, name string) string {
	exact := kind == guard.TableName || kind == guard.CTEName && !g.server.MariaDB
	if exact && !g.server.FoldsTableNames && (kind == guard.CTEName || !isInformationSchema(name)) {
		return name
	}
	if kind == guard.CTEName && !isASCII(name) {
		// The server folds fewer letters than Go, and takes a name that is no CTE's for a table's.
		return name
	}
	return strings.ToLower(name)
}

func (g *grammar) NoTable(name []string) *policy.Refusal {
	if len(name) == 1 {
		name = []string{g.database, name[0]}
	}
	// The catalog lacks what the login may not read, and a server denies that.
	if database := name[0]; database == "mysql" || database == "performance_schema" || database == "sys" {
		return policy.Refuse(policy.Denied, "guard.system",
			"the table %s is not open to this role; use information_schema or SHOW", strings.Join(name, "."))
	}
	refusal := policy.Refuse(policy.NoTable, "guard.table", "Table '%s' doesn't exist", strings.Join(name, "."))
	refusal.AsServer = true
	return refusal
}
