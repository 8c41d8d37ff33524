package mysql

import (
	"database/sql"
	"errors"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	driver "github.com/go-sql-driver/mysql"
	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

type stringCollector []string

func (c *stringCollector) Enter(node ast.Node) (ast.Node, bool) {
	if value, ok := node.(ast.ValueExpr); ok {
		if text, ok := value.GetValue().(string); ok {
			*c = append(*c, text)
		}
	}
	return node, false
}

func (*stringCollector) Leave(node ast.Node) (ast.Node, bool) { return node, true }

// FuzzLex compares the lexer with the parser's own, which gets the raw text
// here: both must find the same strings.
func FuzzLex(f *testing.F) {
	for _, seed := range []string{`'a\'b', "c""d" # '`, "1e0+'\\%\\z' /* ' */, `'`", "1--'a' -- '\n, n'b'", "x'41',.5"} {
		f.Add(seed)
	}
	g, p := &grammar{}, parser.New()
	f.Fuzz(func(t *testing.T, list string) {
		src := &guard.Source{Text: "SELECT ROW(0, " + list + "\n)"}
		end, err := g.Lex(src)
		// The parser runs comments that no server does, and takes some bytes above 127 for spaces.
		differs := strings.Contains(list, "/*!") || strings.Contains(list, "/*T") || !utf8.ValidString(list)
		if err != nil || end < len(src.Text) || differs {
			return
		}
		var ours []string
		for i, token := range src.Tokens {
			if token.Kind == guard.Word && (token.Class != plainWord && i > 1 || len(src.Raw(i)) > 1 && i > 1) ||
				token.Kind == guard.Number && len(src.Raw(i)) > exactDigits || src.Is(i, "{") ||
				src.Is(i, ")") && i < len(src.Tokens)-1 {
				// The parser makes up strings for some keywords, and panics on long numbers.
				return
			}
			if token.Kind == guard.String {
				ours = append(ours, g.Value(src, i))
			}
		}
		statement, err := p.ParseOneStmt(src.Text, "", "")
		if err != nil {
			return
		}
		var theirs stringCollector
		statement.Accept(&theirs)
		if strings.Join(ours, "") != strings.Join(theirs, "") {
			t.Fatalf("%q: the lexer finds %q, the parser %q", list, ours, theirs)
		}
	})
}

func TestLexDoesNotAllocate(t *testing.T) {
	g := &grammar{}
	src := &guard.Source{Text: "SELECT /*+ a */ `c`, @@x, 1.5e3 /*!99999 b */ FROM t.u WHERE k <=> 'a\\'' -- d\n AND 0x1 = ?"}
	allocations := testing.AllocsPerRun(10, func() {
		src.Tokens, src.Comments = src.Tokens[:0], src.Comments[:0]
		if _, err := g.Lex(src); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// TestFunctionsAreBuiltIn asks the server whether any allowed call would reach a stored function.
func TestFunctionsAreBuiltIn(t *testing.T) {
	db := testserver.Shared(t, schema.MySQL).DB(t, "shop")
	for function := range everywhere {
		for _, open := range []string{"(", " ("} {
			if (open == "(" || !spaceSensitive[function]) && callsStored(t, db, function+open) {
				t.Errorf("%s…) is a stored function", function+open)
			}
		}
	}
	if !callsStored(t, db, "count (") {
		t.Error("count (…) is no stored function")
	}
}

func callsStored(t *testing.T, db *sql.DB, call string) bool {
	return slices.ContainsFunc([]string{"", "0", "0, 0", "0, 0, 0"}, func(arguments string) bool {
		_, err := db.ExecContext(t.Context(), "DO "+call+arguments+")")
		failure, ok := errors.AsType[*driver.MySQLError](err)
		return ok && (failure.Number == 1305 || failure.Number == 1630)
	})
}
