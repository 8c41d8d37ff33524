//go:build datasets

package test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

// testFiltered has every table rewritten, by a filter that hides nothing. The
// plan may change, and with it the order of rows, so only equal sets count as the same.
func (l loaded) testFiltered(t *testing.T) {
	config := strings.Replace(l.config, `allow: ["*"]`, `allow: ["*"], tables: {"*": {filter: "1 = 1"}}`, 1)
	through := dial(t, testserver.Serve(t, config).URL(l.engine, "ana", "ana", l.database.Name))
	direct := dial(t, l.database.URL)
	same, other := 0, 0
	for _, q := range l.questions {
		if l.engine == schema.Postgres {
			through.must("SET search_path = " + q.Database + ", public")
			direct.must("SET search_path = " + q.Database + ", public")
		}
		for _, gold := range q.Gold[l.engine] {
			got, want := through.query(gold), direct.must(gold)
			switch {
			case !mismatch(got, want):
				same++
			case got.err == nil && len(got.Rows) == len(want.Rows) && slices.Equal(got.Columns, want.Columns) &&
				strings.Contains(strings.ToUpper(gold), "LIMIT"):
				other++
				t.Logf("%s may cut a tie elsewhere: %s\n got: %v\nwant: %v", q.ID, gold, got, want)
			default:
				t.Errorf("%s: %s\n got: %v\nwant: %v", q.ID, gold, got, want)
			}
		}
	}
	t.Logf("%d gold queries gave the same rows, and %d other rows under a LIMIT", same, other)
}
