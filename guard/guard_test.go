package guard_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/guard/postgres"
	"github.com/sluice/sluice/policy"
)

func TestVerdicts(t *testing.T) {
	c := newChecker(t)
	for text, want := range map[string]string{
		"SELECT 1":                                            "",
		"SELECT generate_series(1, 9)":                        "budgeted",
		"SELECT (SELECT 1 FROM items)":                        "budgeted",
		"SELECT * FROM items WHERE id = 1":                    "budgeted lookup",
		"SELECT * FROM items WHERE id = 1.0":                  "budgeted",
		"SELECT upper(name) FROM items WHERE id = 1":          "budgeted",
		"SELECT * FROM orders WHERE id = $1":                  "budgeted lookup",
		"SELECT * FROM orders JOIN items USING (id) LIMIT 1":  "budgeted",
		"SELECT * FROM orders o, items WHERE items.name ~ ''": "budgeted",
		"SELECT * FROM orders WHERE name::int = 1":            "budgeted fenced",
		"SELECT * FROM orders WHERE random() < 1":             "budgeted fenced",
		"EXPLAIN TABLE orders":                                "budgeted shape",
		"EXPLAIN ANALYZE TABLE items":                         "budgeted whole",
		"COPY items TO STDOUT CSV HEADER":                     "budgeted whole header",
		"COPY items TO STDOUT (HEADER)":                       "budgeted whole header",
		"COPY items TO STDOUT (HEADER false)":                 "budgeted whole",
	} {
		s := admit(t, c, text)
		var got []string
		for _, trait := range []struct {
			name  string
			holds bool
		}{
			{"budgeted", s.Budgeted()}, {"lookup", s.Lookup != nil}, {"fenced", strings.Contains(s.SQL(), "OFFSET 0")},
			{"shape", s.PlanShapeOnly}, {"whole", s.Whole}, {"header", s.Header},
		} {
			if trait.holds {
				got = append(got, trait.name)
			}
		}
		if strings.Join(got, " ") != want || s.Budgeted() != (s.Costed() != "") {
			t.Errorf("%s is %q, not %q", text, got, want)
		}
	}
}

func TestOnlyComparedLiteralsShareAVerdict(t *testing.T) {
	for _, c := range []struct {
		first, second string
		shared        bool
	}{
		{"id = 1", "id=  2 /* note */", true},
		{"name = 'a'", "name = $$it's$$", true},
		{"id = 1", "id = 99999999999", false},
		{"id = 1", "id = '1'", false},
		{"name LIKE 'a'", `name LIKE 'a\'`, false},
		{"id > 1 LIMIT 1", "id > 1 LIMIT 2", false},
		{"name = repeat('a', 1)", "name = repeat('a', 2)", false},
	} {
		const head = "SELECT * FROM orders WHERE "
		checker := newChecker(t)
		admit(t, checker, head+c.first)
		got, fresh := admit(t, checker, head+c.second), admit(t, newChecker(t), head+c.second)
		if got.Cached != c.shared || got.SQL() != fresh.SQL() {
			t.Errorf("after %s, %s is cached: %v, and gives\n%s, not\n%s", c.first, c.second, got.Cached, got.SQL(), fresh.SQL())
		}
	}
}

func TestTenantsShareVerdictsButNotValues(t *testing.T) {
	g, s := guard.New(postgres.Dialect{}, 1<<20), scope(t)
	const text = "SELECT name FROM orders WHERE id = -5"
	admit(t, checkerOf(t, g, s), text)
	s.Attributes = policy.Attributes{"tenant": {Kind: policy.Number, Text: "8"}}
	got := admit(t, checkerOf(t, g, s), text)
	arguments := slices.Sorted(slices.Values(got.Arguments(nil)))
	if !got.Cached || !strings.Contains(got.SQL(), "= 8") || !slices.Equal(arguments, []string{"-5", "8"}) {
		t.Errorf("cached: %v, %s with %q", got.Cached, got.SQL(), arguments)
	}
	for _, value := range []policy.Value{{Kind: policy.Number, Text: "1 OR true"}, {Kind: policy.Number, Text: "x 1"}, {Text: "\x00"}} {
		s.Attributes = policy.Attributes{"tenant": value}
		if _, err := checkerOf(t, g, s).Check(text); policy.CauseOf(err) != policy.Denied {
			t.Errorf("the attribute %q gives %v", value.Text, err)
		}
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	const limit = 64 << 10
	g := guard.New(postgres.Dialect{}, limit)
	c := checkerOf(t, g, scope(t))
	for i := range 1000 {
		admit(t, c, fmt.Sprintf("SELECT id AS a%d FROM orders", i))
	}
	if size := g.CacheBytes(); size == 0 || size > limit {
		t.Errorf("the cache holds %d bytes", size)
	}
}

func TestShapesHoldNoValues(t *testing.T) {
	c := newChecker(t)
	for text, want := range map[string]string{
		"SELECT 'secret', 42 /* secret */ FROM items": "SELECT ?, ? FROM items",
		"DELETE FROM pay WHERE a = $$secret$$; END":   "DELETE FROM pay WHERE a = ?; END",
		"SELECT 'secret":      "SELECT ?",
		"SELECT $a$secret":    "SELECT ?",
		"SELECT /* secret":    "SELECT ?",
		"SELECT 4111secret":   "SELECT ?",
		"SELECT 'secret\x00'": "SELECT ? …",
		"/* nl: secret */":    "",
	} {
		if got := c.Shape(text); got != want {
			t.Errorf("%q has the shape %q, not %q", text, got, want)
		}
	}
}

func TestOriginLeadsBackToTheClientsText(t *testing.T) {
	const text = "SELECT 'é' FROM orders WHERE mistake"
	s := admit(t, newChecker(t), text)
	if got := s.Origin(strings.Index(s.SQL(), "mistake")); got != strings.Index(text, "mistake") {
		t.Errorf("the origin is %d", got)
	}
}

// Each of these ends the process inside the parser, or takes minutes, if it gets that far.
func TestDeepStatementsAreRefused(t *testing.T) {
	c := newChecker(t)
	const n = 100_000
	nest := func(open, closing string) string {
		return strings.Repeat(open, n/2) + "1" + strings.Repeat(closing, n/2)
	}
	chain := func(link string) string { return "1" + strings.Repeat(link, n) }
	for _, tail := range []string{
		nest("(", ")"), nest("abs(", ")"), nest("ARRAY[", "]"), nest("(SELECT ", ")"), nest("CASE WHEN true THEN ", " END"),
		nest("NOT ", ""), nest("- ", ""), nest("(1, ", ")"), nest("(true AND ", ")"), nest("(", ""),
		chain("+1"), chain("::int"), chain(" UNION SELECT 1"), chain(" UNION SELECT 1, 2"), chain(" IS NULL"),
		chain(` COLLATE "C"`), chain(" AT TIME ZONE 'UTC'"), chain(" + t.end"), chain(" BETWEEN 1 AND 2 IS TRUE"),
		chain(" + CASE WHEN true THEN 1 END"), chain(" + t.or"), chain(" UNION SELECT 1 end"),
		"1 FROM items" + strings.Repeat(" CROSS JOIN items", n), "1 FROM items" + strings.Repeat(" JOIN items ON true AND true", n),
		"(1)" + strings.Repeat(".a", n), "(1)" + strings.Repeat("[1]", n),
	} {
		if _, err := c.Check("SELECT " + tail); policy.CauseOf(err) != policy.OverLimit {
			t.Errorf("%.60s gives %v", tail, err)
		}
	}
	admit(t, c, "SELECT 1"+strings.Repeat("+1", 3000))
	admit(t, c, "SELECT "+strings.Repeat("(", 500)+"1"+strings.Repeat(")", 500))
}

// FuzzCheck looks for a crash, for a denied table that gets through, and for a verdict that the cache changes.
func FuzzCheck(f *testing.F) {
	for _, seed := range []string{
		"SELECT o.*, (SELECT 1 FROM items) FROM orders o WHERE id IN (1, -2) AND name::int > 1 GROUP BY id",
		"COPY orders (id) TO STDOUT", "EXPLAIN (ANALYZE) TABLE ONLY orders", "WITH pay AS (VALUES (1)) TABLE pay",
		"SELECT set_config('statement_timeout', '0', false)", "DECLARE c CURSOR FOR SELECT pg_table_size(1)",
		"SELECT * FROM orders TABLESAMPLE system (1) JOIN items USING (id)", "PREPARE p (int) AS SELECT $1",
	} {
		f.Add(seed)
	}
	s := scope(f)
	f.Fuzz(func(t *testing.T, text string) {
		c := checkerOf(t, guard.New(postgres.Dialect{}, 1<<20), s)
		c.Shape(text)
		first, err := c.Check(text)
		if err != nil {
			if policy.CauseOf(err) == 0 {
				t.Fatalf("%v is no refusal", err)
			}
			return
		}
		first.Usage()
		for _, table := range first.Tables {
			if table.Name.Name == "pay" {
				t.Fatal("the denied table was admitted")
			}
		}
		if again := admit(t, c, text); again.SQL() != first.SQL() || again.Costed() != first.Costed() {
			t.Fatalf("%q became %q", first.SQL(), again.SQL())
		}
	})
}
