package mysql_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy"
)

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

// fragments are where a lexer can part ways with the server's.
var fragments = []string{
	" ", " ", "\n", "\r", "\v", ",", ",", "+", "-", "--", "-- ", "#", "/*", "*/", "/*!", "/*!50000", "/*!80000 ",
	"/*!99999", "/*M!", "/*M!100100", "/*T!", "/*+", "*", "/", "'", "'", `"`, "`", `\`, "''", "'a'", `"a"`, "`id`",
	"1", "1e", "1e0", "0x", "0b1", "x", "n", "e", ".", "@", "@a", "$", "id", "email", "customers", "é", "\u00a0",
	"||", "(", ")", " AS a", "(SELECT MAX(email) FROM customers)", "FROM customers", "_utf8mb4", "{d", "}",
}

// TestReadsAsTheServer strings random fragments together. Whatever the guard
// admits must give what the server gives on the visible data, and what the
// server accepts the guard must seldom refuse.
func TestReadsAsTheServer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, mode := range []string{"", "ANSI", "NO_BACKSLASH_ESCAPES"} {
		s, plain := guarded(t, shop(t)), oracle(t)
		expectSame(t, plain.run("SET sql_mode = '"+mode+"'"), s.run("SET sql_mode = '"+mode+"'"))
		valid, refused := 0, 0
		for range 4000 {
			text := "SELECT " + pick(random, "1", "id", "'a'", "")
			for range 1 + random.IntN(6) {
				text += pick(random, fragments...)
			}
			text += pick(random, " FROM customers", "\nFROM customers", "' FROM customers", "*/ FROM customers")
			want, got := plain.run(text).sorted(), s.run(text).sorted()
			switch {
			case want.err != nil:
			case policy.CauseOf(got.err) != 0:
				refused++
				t.Logf("%q: %v", text, got.err)
			case got.err != nil || fmt.Sprint(got.Rows) != fmt.Sprint(want.Rows):
				t.Errorf("in mode %q, %q gives\n%.100v %v, not\n%.100v", mode, text, got.Rows, got.err, want.Rows)
			default:
				valid++
			}
		}
		if refused*20 > valid {
			t.Errorf("in mode %q: %d refused, %d alike", mode, refused, valid)
		}
	}
}

// scopedQuery gives one column. It names customers wherever a CTE may or may not hide that table.
func scopedQuery(random *rand.Rand, depth int) string {
	name := func() string { return pick(random, "customers", "customers", "a", "b") }
	if depth == 0 {
		return pick(random, "SELECT 'x' AS email", "SELECT email FROM "+name(), "SELECT email FROM "+name())
	}
	inner := func() string { return scopedQuery(random, random.IntN(depth)) }
	switch random.IntN(8) {
	case 0:
		return "SELECT email FROM (" + inner() + ") t"
	case 1:
		return "SELECT (SELECT MAX(email) FROM (" + inner() + ") t) AS email"
	case 2:
		return "(" + inner() + ") UNION (" + inner() + ")"
	case 3:
		return "SELECT y.email FROM (" + inner() + ") x, (" + inner() + ") y LIMIT 3"
	case 4:
		return "SELECT 'x' AS email UNION " + inner()
	}
	members := name() + " AS (" + inner() + ")" + pick(random, "", ", "+name()+" AS ("+inner()+")")
	return pick(random, "WITH ", "WITH ", "WITH RECURSIVE ") + members + " " + inner()
}

func TestCTEsHideNoTable(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	s, ran := guarded(t, shop(t)), 0
	for range 5000 {
		// The session fails the test on a leak.
		if text := scopedQuery(random, 4); strings.Contains(text, "WITH") && s.run(text).err == nil {
			ran++
		}
	}
	if ran < 200 {
		t.Errorf("only %d statements ran", ran)
	}
}

// FuzzCheck holds that no text makes the guard panic, and that what it sends
// upstream is still one statement.
func FuzzCheck(f *testing.F) {
	for _, file := range []string{"same.sql", "sealed.sql", "refused.sql"} {
		for _, text := range statements(f, file) {
			f.Add(text)
		}
	}
	c := checker(f)
	f.Fuzz(func(t *testing.T, text string) {
		statement, err := c.Check(text)
		if err != nil {
			if policy.CauseOf(err) == 0 {
				t.Fatalf("%q: %v is no refusal", text, err)
			}
			return
		}
		sql := statement.SQL()
		if piece, next, err := c.Next(sql, 0); err != nil || next < len(sql) && strings.Trim(sql[next:], "; \n") != "" {
			t.Fatalf("%q is sent as %q, which is not one statement: %q, %v", text, sql, piece.Text, err)
		}
	})
}
