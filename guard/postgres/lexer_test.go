package postgres

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sluice/sluice/guard"
)

// fragments are where a lexer can part ways with the server's.
var fragments = []string{
	" ", " ", "\n", "\r", "\v", "\f", ";", ",", "(", ")", "[", ".", "..", ":", "::", ":=", "=>", "+", "-", "*", "/", "<", ">",
	"=", "!", "~", "?", "%", "--", "/*", "*/", "'", "'", "''", `"`, `""`, `\`, "$", "$$", "$a$", "$1", "a", "e", "E'", "b'",
	"x'", "n'", "u&", "U&'", `u&"`, "1", "0", "1e", "0x", "0b", "_", "f", "é", "\u00a0", "'a'", "select",
}

// starts returns where each token of the first statement starts and where the statement ends, as the server's
// scanner finds them. It is not ok if that refuses the text.
func starts(text string) (offsets []int32, end int, ok bool) {
	scanned, err := pg.Scan(text)
	for _, token := range scanned.GetTokens() {
		switch token.Token {
		case pg.Token_ASCII_59:
			return offsets, int(token.Start), true
		case pg.Token_SQL_COMMENT, pg.Token_C_COMMENT:
		default:
			offsets = append(offsets, token.Start)
		}
	}
	return offsets, len(text), err == nil
}

// compareLexers reports whether there was anything to compare.
func compareLexers(t *testing.T, text string) bool {
	src := &guard.Source{Text: text}
	end, err := (&grammar{}).Lex(src)
	// The scanner stops at a NUL, and UESCAPE belongs to its string only in the parser.
	if err != nil || strings.Contains(strings.ToLower(text), "uescape") {
		return false
	}
	want, wantEnd, ok := starts(text)
	if !ok {
		return false
	}
	var got []int32
	for i, token := range src.Tokens {
		if token.Kind == guard.Malformed {
			return false
		}
		// Unlike the server, the library ends a string at a comment between its parts, and so refuses it.
		if token.Kind == guard.String && token.Class != plainString && strings.Contains(src.Raw(i), "--") {
			if _, err := pg.Parse("SELECT " + src.Raw(i)); err != nil {
				return false
			}
		}
		got = append(got, token.Start)
	}
	if !slices.Equal(got, want) || end != wantEnd {
		t.Fatalf("%q has tokens at %v up to %d, not at %v up to %d", text, got, end, want, wantEnd)
	}
	return true
}

func TestLexesAsTheServer(t *testing.T) {
	random, compared := rand.New(rand.NewPCG(1, 2)), 0
	for range 30_000 {
		var text strings.Builder
		for range 1 + random.IntN(7) {
			text.WriteString(fragments[random.IntN(len(fragments))])
		}
		if compareLexers(t, text.String()) {
			compared++
		}
	}
	if compared < 5000 {
		t.Errorf("only %d texts were compared", compared)
	}
}

func FuzzLex(f *testing.F) {
	f.Add("SELECT 1.e5, 0x1F, 1_000, a$$b, $1, 1..2 /* a /* b */ */ +-1 -- c\r; 2")
	f.Add("SELECT 'a'\n 'b', E'\\'', U&'a', \"a\"\"b\", $t$ $$ $t$, B'1', a <=- b")
	f.Fuzz(func(t *testing.T, text string) { compareLexers(t, text) })
}

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		`'it''s'`: "it's", `'a\b'`: `a\b`, `E'a\tb'`: "a\tb", `$x$a'$$x$`: "a'$", "'a'\n'b'": "ab", `U&'!00e9' UESCAPE '!'`: "é",
	} {
		g, src := &grammar{}, &guard.Source{Text: text}
		if _, err := g.Lex(src); err != nil || len(src.Tokens) != 1 || g.Value(src, 0) != want {
			t.Errorf("%s is not read as %q: %v", text, want, err)
		}
	}
}
