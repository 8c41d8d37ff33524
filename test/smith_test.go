//go:build long

package test

import (
	"flag"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

var (
	longSeed    = flag.Uint64("seed", 2, "the seed of the long runs")
	longQueries = flag.Int("queries", 10_000, "the number of queries in each long run")
)

func TestLongGeneratedQueries(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		newWorlds(t, engine, "scan_rows: 1000000000000, rows: 1000000, time: 1m").compareGenerated(t, *longSeed, *longQueries)
	})
}

var (
	// unordered finds what makes the rows depend on the plan or on the pages.
	unordered = regexp.MustCompile(`\b(limit|offset) \d+|tablesample (system|bernoulli) \([\d.]+\)`)
	// local finds what differs between databases or sessions, or depends on the order of the rows.
	local = regexp.MustCompile(`pg_catalog\.(pg_|inet_|txid_|current_|[a-z_]*(timestamp|agg|random|time|now|user))|\bover \(`)
)

// TestLongSQLsmith sends sqlsmith's queries, many of which write or
// fail. What both the server and sluice answer must be equal.
func TestLongSQLsmith(t *testing.T) {
	t.Parallel()
	w := newWorlds(t, schema.Postgres, "time: 2s")
	w.oracle.must("SET statement_timeout = '1s'", "SET default_transaction_read_only = on")
	// Left alone, sqlsmith calls the server's internals in nearly every query.
	model := testserver.Shared(t, schema.Postgres).NewDatabase(t, hiddenData(schema.Postgres, 0), `
		CREATE VIEW information_schema.pg_proc AS SELECT * FROM pg_catalog.pg_proc
		WHERE provolatile = 'i' AND proname ~ '^[a-z0-9]+$' AND proname !~ '(in|cmp|inc|dec)$|^(hash|bt)'
			AND NOT (prorettype || proargtypes::oid[]) && ARRAY(SELECT oid FROM pg_type WHERE typtype = 'p')`)
	target := "--target=" + model.URL + "?options=-csearch_path%3Dinformation_schema,pg_catalog"
	output, err := exec.Command("sqlsmith", "--dry-run", "--exclude-catalog", target,
		fmt.Sprint("--seed=", *longSeed), fmt.Sprint("--max-queries=", *longQueries)).Output()
	if err != nil {
		t.Fatal(err)
	}
	outcomes := map[string]int{}
	for text := range strings.SplitSeq(string(output), ";\n") {
		// A subquery of one value keeps one row, and always the same.
		text = unordered.ReplaceAllString(strings.ReplaceAll(text, "limit 1 offset", "ORDER BY 1 LIMIT 1 OFFSET"), "")
		outcomes[w.compareSmith(t, text)]++
	}
	t.Log(outcomes)
	if outcomes["equal"] < *longQueries/10 {
		t.Error("too few queries were compared")
	}
}

func (w worlds) compareSmith(t *testing.T, text string) string {
	for _, c := range w.through {
		c.sealed(text)
	}
	got := w.through[0].query(text)
	switch {
	case got.err != nil && got.Code == "":
		t.Fatalf("%s\nbroke the connection: %v", text, got.err)
	case strings.HasPrefix(got.Message, "sluice:"):
		return "refused with " + got.Code
	}
	want := w.oracle.query(text)
	switch {
	case want.err != nil || got.err != nil && !strings.HasPrefix(got.Code, "42"):
		return "failed on the server" // Which rows an expression meets depends on the plan.
	case got.err == nil && local.MatchString(text):
		return "not comparable"
	case mismatch(got, want):
		t.Errorf("%s\n got: %v\nwant: %v", text, got, want)
	}
	return "equal"
}
