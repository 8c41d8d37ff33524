//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

const keyedTables = `
CREATE TABLE items (
  id int PRIMARY KEY, tenant_id int NOT NULL, line int NOT NULL, code text NOT NULL UNIQUE, guid uuid NOT NULL UNIQUE,
  account int NOT NULL, price numeric(10,2), UNIQUE (account, line));
INSERT INTO items
SELECT n, 1, 1, 'code-' || n, ('00000000-0000-0000-0000-000000' || n)::uuid, n, n / 100.0
FROM generate_series(100000, 299999) n`

// stage is a PostgreSQL server with pgbench's tables at scale 10, and PgBouncer before it.
type stage struct {
	server      *testserver.Server
	database    testserver.Database
	bouncer     pgbouncer
	certificate *testserver.Certificate
}

func newStage(t *testing.T) *stage {
	s := &stage{certificate: testserver.NewCertificate(t)}
	s.server = testserver.Start(t, schema.Postgres, testserver.Options{
		Settings: []string{"shared_buffers=512MB", "max_connections=200"},
	})
	s.database = s.server.NewDatabase(t, keyedTables)
	output(t, s.server.Tool(t, "pgbench"), "-i", "-q", "-s", "10", s.database.AdminURL)
	s.server.Exec(t, s.database.Name, "VACUUM ANALYZE", "CHECKPOINT")
	s.bouncer = startPgBouncer(t, s.server, s.database.Name, s.certificate)
	return s
}

// serve starts sluice with default limits. Ana sees everything, and tia one tenant's items.
func (s *stage) serve(t *testing.T, more string, env ...string) *testserver.Sluice {
	var users strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&users, "  u%d: {password: secret, role: tenant, attributes: {tenant: %d}}\n", i, i)
	}
	knowledge := write(t, "## Stock\n\nQ: the first items\n```sql\n"+firstItems+"\n```\n")
	if !strings.Contains(more, "listen:") {
		more += "\nlisten: {postgres: \"${POSTGRES_ADDR}\"}"
	}
	if s.certificate != nil {
		more += fmt.Sprintf("\ntls: {cert: %q, key: %q}", s.certificate.CertFile, s.certificate.KeyFile)
	}
	return testserver.Serve(t, fmt.Sprintf(`
databases:
  shop: {url: %q, knowledge: %q}
users:
  ana: {password: secret, role: reader}
  tia: {password: secret, role: tenant, attributes: {tenant: 1}}
%s
roles:
  reader:
    databases: {shop: {allow: ["*"]}}
  tenant:
    databases: {shop: {allow: ["*"], tables: {items: {filter: "tenant_id = :tenant"}}}}
%s
`, s.database.URL, knowledge, &users, more), env...)
}

const (
	firstItems = "SELECT code, price FROM items WHERE id < 100200 ORDER BY price DESC LIMIT 5"
	anyItem    = "\\set id random(100000, 299000)\n"
	itemByID   = anyItem + "SELECT * FROM items WHERE id = :id"
	plaintext  = "?sslmode=disable"
)

var many = []string{"-c", "64", "-j", "2"}

func as(sluice *testserver.Sluice, user string) string {
	return "postgres://" + user + ":secret@" + sluice.Postgres + "/shop"
}

// versus compares sluice at url with PgBouncer.
func (s *stage) versus(work string, goal float64, url, script string, arguments ...string) comparison {
	options := plaintext
	if strings.Contains(work, "TLS") {
		options = "?sslmode=require"
	}
	return comparison{
		work: work, against: "PgBouncer", goal: goal,
		direct:   pgbench(s.server, s.database.URL, script, arguments...),
		baseline: pgbench(s.server, strings.Replace(s.database.URL, s.server.Addr, s.bouncer.address, 1)+options, script, arguments...),
		sluice:   pgbench(s.server, url+options, script, arguments...),
	}
}

func TestPostgres(t *testing.T) {
	s := newStage(t)
	sluice := s.serve(t, "")
	ana := as(sluice, "ana")
	for _, mode := range []string{"simple", "extended", "prepared"} {
		if mode == "prepared" && !s.bouncer.prepares {
			table = append(table, "| pgbench -S, prepared | | needs PgBouncer 1.21 or later; set PGBOUNCER | | | | |")
			continue
		}
		goal := map[bool]float64{false: 2, true: 1.5}[mode == "prepared"]
		s.versus("pgbench -S, 64 clients, "+mode, goal, ana, "", append(many, "-M", mode)...).run(t)
	}
	s.versus("pgbench -S, 1 client", 1, ana, "").run(t)
	for _, lookup := range [][2]string{
		{"Join on keys", "SELECT i.code, a.abalance FROM items i JOIN pgbench_accounts a ON a.aid = i.account WHERE i.id = :id"},
		{"Composite key", "SELECT * FROM items WHERE account = :id AND line = 1"},
		{"Text key", "SELECT * FROM items WHERE code = 'code-:id'"},
		{"UUID key", "SELECT * FROM items WHERE guid = '00000000-0000-0000-0000-000000:id'"},
		{"IN list of 3", "\\set b :id + 7\n\\set c :id + 900\nSELECT * FROM items WHERE id IN (:id, :b, :c)"},
		{"ORM comment", `SELECT "items"."id", "items"."code" FROM "items" WHERE "items"."id" = :id LIMIT 21 /*request='r:id'*/`},
	} {
		c := s.versus(lookup[0]+", 64 clients", 2, ana, anyItem+lookup[1], many...)
		c.direct = nil
		c.run(t)
	}
	filtered := s.versus("Filtered table, 64 clients", 2, ana, itemByID+" AND tenant_id = 1", many...)
	filtered.direct, filtered.sluice = nil, pgbench(s.server, as(sluice, "tia")+plaintext, itemByID, many...)
	filtered.run(t)
	comparison{
		work: "Filtered against unfiltered", against: "unfiltered", goal: 0.85,
		baseline: pgbench(s.server, ana+plaintext, itemByID, many...), sluice: filtered.sluice,
	}.run(t)

	const ranges = "\\set a random(1, 980000)\n\\set b :a + 15000\n" +
		"SELECT sum(abalance) FROM pgbench_accounts WHERE aid BETWEEN :a AND :b"
	s.versus("Range aggregates, 8 clients", 0.85, ana, ranges, "-c", "8").run(t)
	large := s.versus("9,000-row results, rows per CPU-second of the proxy", 2.5, ana,
		"SELECT * FROM pgbench_accounts WHERE aid <= 9000", "-c", "4")
	large.direct, large.baseline = nil, perCPUSecond(s.bouncer.pid, 9000, large.baseline)
	large.sluice = perCPUSecond(sluice.Cmd.Process.Pid, 9000, large.sluice)
	large.run(t)
	s.versus("A new connection for each statement", 1, ana, "", "-C", "-c", "4", "-j", "2").run(t)
}
