package cost_test

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"testing"
)

// randomQuery draws a query over a stretch of events. The filters that planners
// measure are on evenly spread values, as planners assume.
func randomQuery(r *rand.Rand) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	low := r.IntN(900_000)
	where := fmt.Sprintf("e.id BETWEEN %d AND %d", low, low+10<<r.IntN(12)) + pick(
		"", "", " AND e.product_id > 10", " AND e.amount + 1 = 0", " AND e.kind = 'click'", " AND e.product_id IN (1, 2)",
		" AND EXISTS (SELECT 1 FROM orders x WHERE x.id = e.product_id)", " AND e.amount > (SELECT avg(total) FROM orders)",
	)
	from := "events e" + pick(
		"", "", " JOIN products p ON p.id = e.product_id", " LEFT JOIN orders o ON o.id = e.amount",
		" JOIN events f ON f.id = e.amount",
	)
	limit := pick("", " LIMIT 10", " LIMIT 10 OFFSET 3000")
	switch r.IntN(4) {
	case 0:
		return "SELECT e.product_id, count(*) FROM " + from + " WHERE " + where + " GROUP BY e.product_id" + limit
	case 1:
		return "SELECT e.id, (SELECT g.kind FROM events g WHERE g.id = e.amount) FROM " + from + " WHERE " + where + limit
	}
	return "SELECT e.id FROM " + from + " WHERE " + where + pick("", " ORDER BY e.id", " ORDER BY e.amount") + limit
}

// rowsRead runs a query, and returns the rows that the server says it read.
func (d *database) rowsRead(t *testing.T, query string) float64 {
	counter := `SELECT sum(variable_value) FROM performance_schema.session_status WHERE variable_name LIKE 'Handler_read%'`
	switch {
	case d.postgres():
		counter = `SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relnamespace = 'public'::regnamespace`
	case d.catalog.Server.MariaDB:
		counter = `SELECT variable_value FROM information_schema.session_status WHERE variable_name = 'ROWS_READ'`
	}
	tx := must[*sql.Tx](t)(d.db.Begin())
	defer tx.Rollback()
	var before, after float64
	if err := tx.QueryRow(counter).Scan(&before); err != nil {
		t.Fatal(err)
	}
	must[sql.Result](t)(tx.Exec(query))
	if err := tx.QueryRow(counter).Scan(&after); err != nil {
		t.Fatal(err)
	}
	return after - before
}

func TestEstimateIsNeverFarBelowWhatTheServerReads(t *testing.T) {
	eachFormat(t, func(t *testing.T, d *database) {
		if d.postgres() { // a worker's reads are not in the session's counters
			must[sql.Result](t)(d.db.Exec("SET max_parallel_workers_per_gather = 0"))
		}
		const queries, slack = 150, 2000
		r := rand.New(rand.NewPCG(1, 1))
		tenfold := 0
		for range queries {
			query := randomQuery(r)
			estimate, read := d.plan(t, query).Estimate(0).Rows, d.rowsRead(t, query)
			if read > 4*estimate+slack {
				t.Errorf("estimated %.0f rows, read %.0f: %s", estimate, read, query)
			}
			if estimate > 10*read+slack {
				tenfold++
				t.Logf("estimated %.0f rows, read %.0f: %s", estimate, read, query)
			}
		}
		if tenfold > queries/8 {
			t.Errorf("%d of %d estimates were over ten times the truth", tenfold, queries)
		}
	})
}
