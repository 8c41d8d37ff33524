package cost_test

import (
	"database/sql"
	"errors"
	"strings"
	"testing"

	"github.com/sluice/sluice/cost"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

func TestRefusalHelpsAndNamesOnlyWhatTheRoleSees(t *testing.T) {
	const scan = "SELECT sum(amount) FROM events"
	everything := policy.Rules{Allow: []string{"*"}}
	cases := map[string]struct {
		query       string
		rules       policy.Rules
		protected   bool
		want, never []string
	}{
		"open": {query: scan, rules: everything, want: []string{"about", "200,000", "limits.scan_rows", "events", "(id, kind)"}},
		"protected": {
			query: scan, protected: true,
			rules: policy.Rules{Allow: []string{"*"}, Tables: map[string]policy.TableRules{"events": {Hide: []string{"kind"}}}},
			want:  []string{"up to 1,000,000 rows", "(id)"}, never: []string{"kind"},
		},
		"denied": {query: scan, rules: policy.Rules{Allow: []string{"orders"}}, never: []string{"events", "kind"}},
		"join": {
			query: "SELECT sum(a.id) FROM orders a CROSS JOIN orders b CROSS JOIN orders c", rules: everything,
			want: []string{"orders", "Give each join an equality"},
		},
	}
	eachFormat(t, func(t *testing.T, d *database) {
		for name, c := range cases {
			access, problems := policy.Bind(c.rules, d.catalog, nil)
			err := d.plan(t, c.query).Estimate(0).Check(policy.Limits{ScanRows: budget}, access, c.protected)
			refusal, refused := errors.AsType[*policy.Refusal](err)
			if len(problems) > 0 || !refused || refusal.Cause != policy.OverBudget {
				t.Fatalf("%s: %v, %v", name, problems, err)
			}
			for _, text := range c.want {
				if !strings.Contains(refusal.Message, text) {
					t.Errorf("%s: no %q in: %s", name, text, refusal.Message)
				}
			}
			for _, text := range c.never {
				if strings.Contains(refusal.Message, text) {
					t.Errorf("%s: %q in: %s", name, text, refusal.Message)
				}
			}
			if a := refusal.Anonymous; !strings.HasPrefix(a, refusal.Message) || !strings.Contains(a, "ask about less") {
				t.Errorf("%s: anonymous message: %s", name, a)
			}
		}
	})
}

func TestEachBudgetAdmitsUpToItsValue(t *testing.T) {
	for _, c := range []struct {
		estimate cost.Estimate
		rule     string
	}{
		{cost.Estimate{Rows: 100, Cost: 50}, ""},
		{cost.Estimate{Rows: 101, Cost: 50}, "limits.scan_rows"},
		{cost.Estimate{Rows: 100, Cost: 51}, "limits.cost"},
	} {
		rule := ""
		err := c.estimate.Check(policy.Limits{ScanRows: 100, Cost: 50}, nil, false)
		if refusal, refused := errors.AsType[*policy.Refusal](err); refused {
			rule = refusal.Rule
		}
		if rule != c.rule {
			t.Errorf("%+v: %v", c.estimate, err)
		}
	}
}

func TestTableThatGrewUnnoticedIsSizedFromThePlan(t *testing.T) {
	fill := map[schema.Engine]string{
		schema.Postgres: "INSERT INTO log SELECT n, n FROM generate_series(1, 100000) n",
		schema.MySQL:    "INSERT INTO log SELECT id, id FROM shop.events WHERE id <= 100000",
	}
	for engine, insert := range fill {
		t.Run(string(engine), func(t *testing.T) {
			server := testserver.Shared(t, engine)
			own := server.NewDatabase(t, "CREATE TABLE log (id int PRIMARY KEY, n int)")
			before := open(t, server, own.Name, own.URL)
			must[sql.Result](t)(before.db.Exec(insert))
			for _, d := range []*database{before, open(t, server, own.Name, own.URL)} {
				for _, query := range []string{
					"SELECT sum(n) FROM log", "SELECT * FROM log WHERE n = -1", "SELECT * FROM log WHERE n = -1 LIMIT 1",
				} {
					if rows := d.plan(t, query).Estimate(0).Rows; rows < 50_000 || rows > 300_000 {
						t.Errorf("%.0f rows: %s", rows, query)
					}
				}
			}
		})
	}
}

func TestHistogramEarnsALimitItsCredit(t *testing.T) {
	server := testserver.Shared(t, schema.MySQL)
	own := server.NewDatabase(t, "CREATE TABLE log (id int PRIMARY KEY, tenant int)",
		"INSERT INTO log SELECT id, id % 7 FROM shop.events WHERE id <= 20000", "ANALYZE TABLE log")
	estimate := func() float64 {
		return open(t, server, own.Name, own.URL).plan(t, "SELECT * FROM log WHERE tenant = 1 LIMIT 10").Estimate(0).Rows
	}
	without := estimate()
	if server.MariaDB {
		server.Exec(t, own.Name, "ANALYZE TABLE log PERSISTENT FOR ALL")
	} else {
		server.Exec(t, own.Name, "ANALYZE TABLE log UPDATE HISTOGRAM ON tenant")
	}
	if with := estimate(); without < 15_000 || with < 50 || with > 100 {
		t.Errorf("%.0f rows without a histogram, %.0f with one", without, with)
	}
}

func TestPartitionsAndParallelWorkersAddUp(t *testing.T) {
	server := testserver.Shared(t, schema.Postgres)
	own := server.NewDatabase(t, `
		CREATE TABLE log (day int, n int, m int) PARTITION BY LIST (day);
		CREATE TABLE log_0 PARTITION OF log FOR VALUES IN (0);
		CREATE TABLE log_1 PARTITION OF log FOR VALUES IN (1);
		CREATE TABLE log_2 PARTITION OF log FOR VALUES IN (2);
		INSERT INTO log SELECT n % 3, n, n FROM generate_series(1, 90000) n;
		CREATE INDEX ON log (n, m);
		ANALYZE log`)
	d := open(t, server, own.Name, own.URL)
	const parallel = "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0"
	for _, settings := range []string{"SET max_parallel_workers_per_gather = 0", "RESET ALL; " + parallel, "SET enable_seqscan = off"} {
		must[sql.Result](t)(d.db.Exec(settings))
		for query, want := range map[string]float64{
			"SELECT sum(m) FROM log":                 90_000,
			"SELECT sum(m) FROM log WHERE m + 1 = 5": 90_000,
			"SELECT n FROM log WHERE m = 5":          90_000, // m does not lead the index
			"SELECT sum(m) FROM log WHERE day = 1":   30_000,
		} {
			e := d.plan(t, query).Estimate(0)
			if e.Rows < want/1.5 || e.Rows > want*1.5 || e.Table.Name.Name != "log" {
				t.Errorf("%.0f rows of %s after %s: %s", e.Rows, e.Table.Name, settings, query)
			}
		}
	}
}
