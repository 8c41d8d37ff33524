//go:build bench

package bench

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

// report is a BI tool's query of about 5 KB whose alias, and so whose shape, is new each time.
func report() string {
	var columns []string
	for i := range 45 {
		columns = append(columns, fmt.Sprintf(
			`SUM(CASE WHEN "i"."price" > %d AND "a"."bid" <> %d THEN "i"."price" * 1.2 ELSE 0 END) AS "revenue_band_%d"`, i*50, i, i))
	}
	return anyItem + "\\set top :id + 20\n\\set n random(1, 1000000000)\nSELECT a.bid AS branch_:n, " +
		strings.Join(columns, ", ") + ` FROM items i JOIN pgbench_accounts a ON a.aid = i.account` +
		` WHERE i.id BETWEEN :id AND :top GROUP BY 1`
}

func longList() string {
	var list strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&list, "%d,", 100_000+i)
	}
	return anyItem + "\\set n random(1, 1000000000)\nSELECT count(*) AS n_:n FROM items WHERE id IN (" + list.String() + ":id)"
}

// clients runs each function in a loop on a goroutine of its own.
func clients(work ...func() error) runner {
	return func(t *testing.T, seconds int) sample {
		var mu sync.Mutex
		var all []time.Duration
		var running sync.WaitGroup
		start := time.Now()
		for _, once := range work {
			running.Go(func() {
				var latencies []time.Duration
				for began := time.Now(); began.Sub(start).Seconds() < float64(seconds); began = time.Now() {
					if err := once(); err != nil {
						t.Error(err)
						return
					}
					latencies = append(latencies, time.Since(began))
				}
				mu.Lock()
				defer mu.Unlock()
				all = append(all, latencies...)
			})
		}
		running.Wait()
		return sample{float64(len(all)) / time.Since(start).Seconds(), percentile99(all)}
	}
}

// wire returns a function that runs a statement on a connection of its own.
func wire(t *testing.T, url string, statement func() string) func() error {
	conn, err := pgconn.Connect(context.Background(), url+plaintext)
	check(t, err)
	t.Cleanup(func() { conn.Close(context.Background()) })
	return func() error {
		_, err := conn.Exec(context.Background(), statement()).ReadAll()
		return err
	}
}

func randomLookup() string {
	return fmt.Sprint("SELECT * FROM items WHERE id = ", 100_000+rand.IntN(200_000))
}

// afterLogins gives pgbench time for a thousand logins, which count against its length but not its rate.
func afterLogins(run runner) runner {
	return func(t *testing.T, seconds int) sample { return run(t, seconds+7) }
}

func TestWide(t *testing.T) {
	s := newStage(t)
	sluice := s.serve(t, "")
	ana := as(sluice, "ana")
	s.versus("A never-seen BI query of 5 KB", 0, ana, report()).run(t)
	s.versus("A never-seen IN list of 50,000", 0, ana, longList()).run(t)
	s.versus("Lookups in transactions, 64 clients", 0, ana,
		anyItem+"BEGIN;\nSELECT * FROM items WHERE id = :id;\nCOMMIT;", many...).run(t)
	secure := s.versus("pgbench -S, 64 clients, TLS", 0, ana, "", many...)
	secure.direct = nil
	secure.run(t)
	crowd := s.versus("pgbench -S, 1,000 clients", 0, ana, "", "-c", "1000", "-j", "2")
	crowd.direct, crowd.baseline, crowd.sluice = nil, afterLogins(crowd.baseline), afterLogins(crowd.sluice)
	crowd.run(t)
	comparison{
		work: "A question that needs no model", against: "its SQL", goal: 0.9,
		baseline: pgbench(s.server, ana+plaintext, firstItems),
		sluice:   pgbench(s.server, ana+plaintext, "SELECT * FROM nl('the first items')"),
	}.run(t)
	t.Run("users", func(t *testing.T) {
		var one, each []func() error
		for i := range 1000 {
			one = append(one, wire(t, as(sluice, "u0"), randomLookup))
			each = append(each, wire(t, as(sluice, fmt.Sprint("u", 2+i%998)), randomLookup))
		}
		comparison{work: "1,000 tenants", against: "one tenant", baseline: clients(one...), sluice: clients(each...)}.run(t)
	})
}

func TestObserving(t *testing.T) {
	s := newStage(t)
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(collector.Close)
	const withHTTP = `listen: {postgres: "${POSTGRES_ADDR}", http: "${HTTP_ADDR}"}`
	lookups := func(sluice *testserver.Sluice) runner {
		return pgbench(s.server, as(sluice, "ana")+plaintext, "", many...)
	}
	plain := lookups(s.serve(t, ""))
	for _, c := range []comparison{
		{work: "With metrics", goal: 0.97, sluice: lookups(s.serve(t, withHTTP))},
		{work: "With metrics and 1% of traces", goal: 0.95, sluice: lookups(s.serve(t, withHTTP,
			"OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
			"OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.01"))},
		{work: "With the audit log", goal: 0.9,
			sluice: lookups(s.serve(t, fmt.Sprintf("audit: {path: %q}", filepath.Join(t.TempDir(), "audit.jsonl"))))},
	} {
		c.against, c.baseline = "without", plain
		c.run(t)
	}
}

func TestLargeSchema(t *testing.T) {
	for _, engine := range testserver.Engines {
		t.Run(string(engine), func(t *testing.T) {
			server := testserver.Start(t, engine, testserver.Options{})
			var tables []string
			for i := range 5000 {
				tables = append(tables, fmt.Sprintf(
					"CREATE TABLE t%d (id int PRIMARY KEY, name text, a int, b int, c date, d text, e text, f int)", i))
			}
			database := server.NewDatabase(t, tables...)
			start := time.Now()
			sluice := testserver.Serve(t, fmt.Sprintf(`
databases: {%[1]s: {url: %[2]q}}
users: {ana: {password: secret, role: reader}}
roles: {reader: {databases: {%[1]s: {allow: ["*"], deny: [t7]}}}}`, database.Name, database.URL))
			started := time.Since(start)
			address, err := dburl.Parse(sluice.URL(engine, "ana", "secret", database.Name))
			check(t, err)
			connector, err := address.Connector()
			check(t, err)
			db := sql.OpenDB(connector)
			defer db.Close()
			check(t, db.Ping())
			server.Exec(t, database.Name, "CREATE TABLE fresh (id int)")
			start = time.Now()
			_, err = db.Exec("SELECT * FROM fresh")
			check(t, err)
			name := map[schema.Engine]string{schema.Postgres: "PostgreSQL", schema.MySQL: "MySQL"}[engine]
			table = append(table, fmt.Sprintf("| 5,000 tables on %s: start-up; first query of a new table | | | %.2f s; %.2f s | | | |",
				name, started.Seconds(), time.Since(start).Seconds()))
		})
	}
}
