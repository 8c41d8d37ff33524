package test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

// Each table has another kind of filter: a plain one, one that a planner would run last, and a join.
const hiddenRules = `
        allow: ["*"]
        tables:
          customers: {hide: [ssn], mask: {email: redact, score: "null"}, filter: "tenant_id = :tenant"}
          orders: {filter: "abs(tenant_id + 0 + 0 + 0 + 0 + 0 + 0) = :tenant"}
          notes: {filter: "order_id IN (SELECT id FROM orders WHERE tenant_id = :tenant)"}
`

// hiddenData fills the tables of generator. Every third row is visible and always
// the same; variant decides the hidden data, and with zero there is none.
func hiddenData(engine schema.Engine, variant int) string {
	const common = "id int PRIMARY KEY, name varchar(40), code varchar(40), qty int"
	script := fmt.Sprintf(`CREATE TABLE products (%[1]s);
		CREATE TABLE customers (%[1]s, tenant_id int, ssn varchar(40), email varchar(40), score int);
		CREATE TABLE orders (%[1]s, tenant_id int, customer_id int); CREATE INDEX by_customer ON orders (customer_id);
		CREATE TABLE notes (%[1]s, order_id int);`, common)
	for id := 1; id <= 30+variant*9; id++ {
		tenant, values := 1, fmt.Sprintf("%d, 'n%d', '%d', %d", id, id%7, id%5, id%4+1)
		if id <= 8 {
			script += "INSERT INTO products VALUES (" + values + ");"
		}
		if id%3 != 1 || id > 30 {
			tenant, values = 2, fmt.Sprintf("%d, 'CANARY %[2]d', 'CANARY %[2]d', 0", id, id%(2+variant)+10*variant)
		}
		script += fmt.Sprintf(`INSERT INTO customers VALUES (%[1]s, %[2]d, 'CANARY %[3]d', 'CANARY.%[3]d@x', %[3]d);
			INSERT INTO orders VALUES (%[1]s, %[2]d, %[4]d); INSERT INTO notes VALUES (%[1]s, %[5]d);`,
			values, tenant, id*variant%11, id*id%13, id)
	}
	if variant == 0 {
		script += `DELETE FROM customers WHERE tenant_id = 2; DELETE FROM orders WHERE tenant_id = 2;
			DELETE FROM notes WHERE qty = 0; ALTER TABLE customers DROP COLUMN ssn;
			UPDATE customers SET email = '***', score = NULL;`
	}
	return script + pick(engine, "ANALYZE", "ANALYZE TABLE products, customers, orders, notes")
}

// worlds are one visible copy of the data, and two full ones behind sluice that differ only in what is hidden.
type worlds struct {
	oracle  *client
	through []*client
}

func newWorlds(t *testing.T, engine schema.Engine, limits string) worlds {
	server := testserver.Shared(t, engine)
	w := worlds{oracle: dial(t, server.NewDatabase(t, hiddenData(engine, 0)).URL)}
	for variant := 1; variant <= 2; variant++ {
		s := serveRules(t, server.NewDatabase(t, hiddenData(engine, variant)), hiddenRules+"    limits: {"+limits+"}\n")
		w.through = append(w.through, s.as("ana"))
	}
	return w
}

// heard runs a statement. Its Notices hold MySQL's warnings too.
func (c *client) heard(text string, prepared bool) reply {
	send := c.query
	if prepared {
		send = func(text string) reply { return c.prepared(text) }
	}
	r := send(text)
	r.Notices = []string{c.notices(r)}
	return r
}

func (w worlds) compareGenerated(t *testing.T, seed uint64, count int) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), engine: w.oracle.engine}
	withRows := 0
	for i := range count {
		text, prepared := g.query(), i%3 == 0
		want := w.oracle.heard(text, prepared)
		if want.err != nil || want.Notices[0] != "" {
			t.Fatalf("the generator wrote %s\n%v %s", text, want, want.Notices)
		}
		withRows += min(1, len(want.Rows))
		for _, c := range w.through {
			got := c.heard(text, prepared)
			// MySQL picks an expression's type by the plan.
			if w.oracle.engine == schema.MySQL && !strings.HasPrefix(text, "SELECT * FROM customers WHERE") {
				got.Columns, want.Columns = typeless(got), typeless(want)
			}
			if mismatch(got, want) || got.Notices[0] != "" {
				t.Fatalf("seed %d, query %d: %s\n got: %v %s\nwant: %v", seed, i, text, got, got.Notices, want)
			}
		}
	}
	if withRows < count/3 {
		t.Errorf("only %d of %d queries gave rows", withRows, count)
	}
}

func typeless(r reply) (columns []string) {
	for _, name := range names(r) {
		columns = append(columns, name+":")
	}
	return columns
}

func TestHiddenDataActsAsIfAbsent(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		w := newWorlds(t, engine, "scan_rows: 1000000000")
		t.Run("generated queries", func(t *testing.T) { w.compareGenerated(t, 1, 200) })
		t.Run("failures", w.compareFailures)
	})
}

// compareFailures asks for a value that one world hides and the other lacks, beside
// something that fails for any row. Whether it fails must not tell the worlds apart.
func (w worlds) compareFailures(t *testing.T) {
	failures := pick(w.oracle.engine, []string{
		"random()::text::bool", "(0.0).pg_sleep::text::bool", "clock_timestamp()::text::bool",
		"id NOT IN (SELECT id FROM failing)", "(id < 0 OR EXISTS (TABLE failing))", "p.name::int = 1",
		"id > (SELECT id FROM products)", `name LIKE 'CANARY 1%\'`, `name ILIKE 'canary 1_\'`,
	}, []string{
		"EXP(1000 + RAND())", "(SELECT id FROM products)", "EXP(p.id * 1000)", "UUID()", "p.name",
		"id NOT IN (SELECT id FROM failing)", "(id < 0 OR EXISTS (SELECT 1 FROM failing))",
		"(SELECT p.id UNION SELECT 0)", "EXP((@n := 1000))", "EXP(@none IS NULL) > (SELECT id FROM products)",
	})
	failing := "WITH failing AS (SELECT id FROM products WHERE " + pick(w.oracle.engine, "name::int = 1 OFFSET 0", "EXP(id * 1000) LIMIT 9") + ") "
	for _, failure := range failures {
		for _, table := range []string{"customers", "orders", "notes"} {
			for _, form := range []string{
				"SELECT (SELECT count(*) FROM %s WHERE code = 'CANARY 11' AND %s) FROM (SELECT id AS k, p.* FROM products p) p",
				"SELECT (SELECT count(*) FROM %s WHERE code = 'CANARY 11' AND %s) FROM products p WHERE p.id = 1",
			} {
				text := failing + fmt.Sprintf(form, table, failure)
				first, second := w.through[0].heard(text, false), w.through[1].heard(text, false)
				if first.Code != second.Code || first.Notices[0] != second.Notices[0] || strings.HasPrefix(first.Code, "42") {
					t.Errorf("%s\n%v %s\n%v %s", text, first, first.Notices, second, second.Notices)
				}
			}
		}
	}
}
