package cost_test

import (
	"strings"
	"testing"
)

// A statement that starts with "postgres:" or "mysql:" is for that engine alone,
// and one with "estimated:" for servers that estimate a filter beside a key's range.
func (d *database) statements(list string) (statements []string) {
	for line := range strings.Lines(strings.TrimSpace(list)) {
		line = strings.TrimPrefix(strings.TrimSpace(line), string(d.catalog.Server.Engine)+": ")
		if d.postgres() || d.catalog.Server.MariaDB {
			line = strings.TrimPrefix(line, "estimated: ")
		}
		if !strings.HasPrefix(line, "postgres: ") && !strings.HasPrefix(line, "mysql: ") && !strings.HasPrefix(line, "estimated: ") {
			statements = append(statements, line)
		}
	}
	return statements
}

const cheap = `
SELECT 1
SELECT * FROM events LIMIT 10
SELECT * FROM events LIMIT 0
SELECT TRUE FROM (SELECT * FROM events WHERE amount > 5) e WHERE 1 <> 1 LIMIT 0
SELECT TRUE FROM (SELECT * FROM events WHERE amount > 5) e WHERE NULL
SELECT * FROM events LIMIT 10 OFFSET 5000
SELECT * FROM events WHERE id = 765432
SELECT * FROM events WHERE id = -1
SELECT * FROM events WHERE id IN (1, 500000, 900000) AND amount > 5
SELECT * FROM events WHERE id = 5 OR kind = 'refund'
SELECT * FROM events ORDER BY id DESC LIMIT 10
SELECT * FROM events WHERE id > 500000 ORDER BY id LIMIT 10
SELECT * FROM events WHERE kind = 'view' LIMIT 10
SELECT * FROM events WHERE kind = 'view' ORDER BY id DESC LIMIT 10
estimated: SELECT * FROM events WHERE kind = 'view' AND id > 1000 ORDER BY id LIMIT 10
SELECT id, amount FROM events WHERE kind = 'refund'
SELECT id FROM events WHERE kind = 'refund' AND amount + 1 > 5
SELECT sum(amount) FROM events WHERE id < 100
SELECT sum(amount) FROM events WHERE id < 50000 AND amount = 77
SELECT product_id, count(*) FROM events WHERE id BETWEEN 1000 AND 30000 GROUP BY product_id
SELECT min(id), max(id) FROM events
SELECT EXISTS (SELECT 1 FROM events)
SELECT * FROM (SELECT * FROM events) e LIMIT 10
SELECT count(*) FROM (SELECT * FROM events LIMIT 100) e
SELECT id FROM events UNION ALL SELECT id FROM orders LIMIT 5
SELECT * FROM events e LEFT JOIN products p ON p.id = e.product_id LIMIT 3
SELECT o.id, e.kind FROM orders o JOIN events e ON e.id = o.id * 100
SELECT o.id, e.kind FROM orders o JOIN events e ON e.id = o.id
SELECT o.id, e.kind FROM orders o JOIN events e ON e.id = o.id * 100 WHERE e.amount > o.total
SELECT id, (SELECT e.amount FROM events e WHERE e.id = o.id) FROM orders o
SELECT id FROM orders o WHERE NOT EXISTS (SELECT 1 FROM events e WHERE e.id = o.id * 7)
SELECT id, (SELECT count(*) FROM orders o WHERE o.customer_id = c.id) FROM customers c
SELECT id FROM events WHERE id < 20000 AND (amount IN (SELECT id FROM orders) OR id = 3)
SELECT id FROM events WHERE id < 20000 AND amount > (SELECT avg(total) FROM orders)
SELECT e.id FROM events e CROSS JOIN (SELECT avg(total) a FROM orders) t WHERE e.id < 20000 AND e.amount > t.a
SELECT c.name, sum(i.quantity * p.price) FROM customers c JOIN orders o ON o.customer_id = c.id JOIN order_items i ON i.order_id = o.id JOIN products p ON p.id = i.product_id GROUP BY c.name ORDER BY 2 DESC LIMIT 5
WITH c AS (SELECT status, count(*) n FROM orders GROUP BY status) SELECT *, rank() OVER (ORDER BY a.n) FROM c a JOIN c b USING (status)
WITH RECURSIVE r AS (SELECT id FROM customers WHERE id = 1 UNION ALL SELECT c.id FROM customers c JOIN r ON c.referred_by = r.id) SELECT * FROM r
SELECT * FROM order_totals CROSS JOIN product_catalog
SELECT id FROM orders INTERSECT SELECT id FROM products EXCEPT (SELECT id FROM customers UNION SELECT 1) ORDER BY 1
SELECT * FROM products WHERE name IN ('a"b', 'c''d', 'e\\', '", "rows": 9999999, "x": "')
SELECT * FROM events WHERE amount IS NOT NULL AND id IS NOT NULL LIMIT 10
SELECT * FROM events e LEFT JOIN (SELECT * FROM customers WHERE tenant_id = 1) c ON c.id = e.product_id ORDER BY e.id LIMIT 5
SELECT * FROM events e LEFT JOIN products p ON p.id = e.amount AND NOT p.is_deleted WHERE e.id > 9 ORDER BY e.id LIMIT 5
WITH e AS (SELECT * FROM events ORDER BY id LIMIT 3) SELECT * FROM e a, e b
postgres: SELECT id, lead(amount) OVER (ORDER BY id) FROM events LIMIT 10
postgres: SELECT * FROM events WHERE product_id = 1 LIMIT 10
postgres: SELECT * FROM events WHERE amount > 5000 AND kind <> 'click' ORDER BY id LIMIT 10
postgres: SELECT * FROM (SELECT * FROM events WHERE product_id = 1 OFFSET 0) e LIMIT 10
postgres: SELECT * FROM (SELECT * FROM events WHERE product_id = 1 OFFSET 0) e WHERE amount > 5 LIMIT 10
postgres: SELECT id, row_number() OVER (ORDER BY id) FROM events LIMIT 10
postgres: SELECT * FROM products p, LATERAL (SELECT * FROM events e WHERE e.id > p.id ORDER BY e.id LIMIT 3) e
postgres: SELECT count(*) FROM events TABLESAMPLE SYSTEM (1)
postgres: SELECT paid_on, sum(amount) FROM payments GROUP BY 1
postgres: SELECT d, count(o.id) FROM generate_series(date '2024-01-01', date '2024-12-01', interval '1 month') d LEFT JOIN orders o ON o.placed_on >= d AND o.placed_on < d + interval '1 month' GROUP BY d
postgres: SELECT count(*) FROM events e, jsonb_array_elements(to_jsonb(ARRAY[e.id])) WHERE e.id < 5000
mysql: SELECT DISTINCT kind FROM events
mysql: SELECT * FROM events e JOIN products p ON p.id = e.product_id LIMIT 3
mysql: SELECT * FROM (SELECT * FROM orders WHERE tenant_id = 1 LIMIT 18446744073709551615) o JOIN (SELECT * FROM order_items WHERE tenant_id = 1 LIMIT 18446744073709551615) i ON i.order_id = o.id JOIN (SELECT * FROM customers WHERE tenant_id = 1 LIMIT 18446744073709551615) c ON c.id = o.customer_id
`

const costly = `
SELECT * FROM events
SELECT count(*) FROM events
SELECT id FROM events WHERE amount = 77
SELECT sum(amount) FROM events LIMIT 1
SELECT sum(amount) FROM events WHERE kind = 'view'
SELECT sum(amount) FROM events WHERE id < 950000
SELECT id FROM events WHERE id < 400000 AND amount = 77
SELECT id FROM events WHERE id < 400000 AND amount + 1 = 0 ORDER BY id LIMIT 1
SELECT product_id, sum(amount) FROM events GROUP BY product_id LIMIT 3
SELECT * FROM events ORDER BY amount LIMIT 1
SELECT * FROM events ORDER BY id LIMIT 5 OFFSET 900000
SELECT * FROM events WHERE amount + 1 = 0 LIMIT 1
SELECT * FROM events WHERE reverse(kind) < '0' LIMIT 1
SELECT * FROM events e WHERE amount < product_id - 100 ORDER BY id LIMIT 1
SELECT * FROM events WHERE amount = 77 LIMIT 90
SELECT * FROM events WHERE kind = 'view' AND amount + 1 = 0 LIMIT 1
SELECT id, count(*) OVER () FROM events LIMIT 1
SELECT id, (SELECT avg(amount) FROM events) FROM products WHERE id = 1
SELECT * FROM (SELECT sum(amount) s FROM events) t
SELECT amount FROM events WHERE id = 1 UNION ALL SELECT max(amount) FROM events
SELECT amount FROM events UNION SELECT 1 LIMIT 1
SELECT id FROM products WHERE id IN (SELECT amount FROM events) OR id = 3
SELECT id, (SELECT sum(e.amount) FROM events e WHERE e.id < 5000 AND e.amount > o.total) FROM orders o
SELECT id FROM orders o WHERE 5 > (SELECT sum(e.amount) FROM events e WHERE e.id < 5000 AND e.amount > o.total)
SELECT sum(a.id) FROM orders a CROSS JOIN orders b CROSS JOIN orders c
SELECT count(*) FROM events CROSS JOIN orders
SELECT count(*) FROM orders CROSS JOIN events
SELECT count(*) FROM events a JOIN events b ON a.amount < b.amount WHERE a.id < 5000 AND b.id < 5000
SELECT * FROM events e JOIN products p ON p.id = e.product_id WHERE length(p.name) + e.amount < 0 LIMIT 1
SELECT (SELECT id FROM events LIMIT 1), (SELECT sum(amount) FROM events)
WITH e AS (SELECT DISTINCT amount FROM events) SELECT * FROM e a JOIN e b USING (amount) LIMIT 1
SELECT * FROM events WHERE kind <> '", "materialized": {"query_block": {}}, "x": "'
SELECT * FROM events e LEFT JOIN products p ON p.id = e.product_id WHERE coalesce(p.name, '') = 'x' ORDER BY e.id LIMIT 1
WITH e AS (SELECT * FROM events ORDER BY id LIMIT 3) SELECT * FROM e a, e b, (SELECT sum(amount) FROM events) s
SELECT id, lead(amount, 900000) OVER (ORDER BY id) FROM events LIMIT 1
postgres: SELECT * FROM events ORDER BY id OFFSET 999999
postgres: SELECT * FROM events LIMIT (SELECT 900000)
postgres: SELECT * FROM events LIMIT 1 OFFSET (SELECT 900000)
postgres: SELECT * FROM events WHERE amount::text = 'x' LIMIT 1
postgres: SELECT * FROM events WHERE amount < (SELECT -1) LIMIT 1
postgres: SELECT * FROM (SELECT * FROM events WHERE product_id = 1 OFFSET 0) e WHERE amount + 1 = 0 LIMIT 1
postgres: SELECT * FROM generate_series(1, 1000000000) LIMIT 1
postgres: SELECT count(*) FROM (SELECT generate_series(1, 1000000000)) g
postgres: SELECT count(*) FROM generate_series(1, 1000) a, generate_series(1, 1000) b
postgres: SELECT count(*) FROM generate_series(1, 1000000000) g WHERE g = 5
postgres: SELECT count(*) FROM events TABLESAMPLE BERNOULLI (1)
postgres: SELECT count(*) FROM events a JOIN events b ON a.product_id = b.product_id WHERE a.id < 20000 AND b.id < 20000
postgres: SELECT count(*) FROM events a JOIN events b ON a.product_id = b.product_id AND a.id + b.id = 0 WHERE a.id < 20000 AND b.id < 20000
mysql: SELECT SQL_CALC_FOUND_ROWS * FROM events LIMIT 10
mysql: SELECT * FROM events WHERE amount = -1 LIMIT 1
mysql: SELECT * FROM events e WHERE amount = -1 ORDER BY id LIMIT 1
mysql: SELECT * FROM events WHERE kind = 0 AND amount < 0 LIMIT 1
mysql: SELECT * FROM (SELECT * FROM events WHERE product_id = 1 LIMIT 18446744073709551615) e LIMIT 10
`

func TestCheapStatementsFitTheBudget(t *testing.T) {
	eachFormat(t, func(t *testing.T, d *database) {
		for _, query := range d.statements(cheap) {
			if rows := d.plan(t, query).Estimate(0).Rows; rows > budget {
				t.Errorf("%.0f rows: %s", rows, query)
			}
		}
	})
}

func TestCostlyStatementsExceedTheBudget(t *testing.T) {
	eachFormat(t, func(t *testing.T, d *database) {
		for _, query := range d.statements(costly) {
			if rows := d.plan(t, query).Estimate(0).Rows; rows <= budget {
				t.Errorf("%.0f rows: %s", rows, query)
			}
		}
	})
}

func TestProtocolLimitIsCreditedOnlyWhereThePlanStreams(t *testing.T) {
	eachFormat(t, func(t *testing.T, d *database) {
		for query, streams := range map[string]bool{
			"SELECT * FROM events":                                  true,
			"SELECT * FROM events ORDER BY id":                      true,
			"SELECT * FROM events LIMIT 900000":                     true,
			"SELECT id FROM events UNION ALL SELECT id FROM orders": true,
			"SELECT * FROM events ORDER BY amount":                  false,
			"SELECT * FROM events WHERE amount + 1 = 0":             false,
			"SELECT count(*) FROM events":                           false,
		} {
			plan := d.plan(t, query)
			if rows := plan.Estimate(100).Rows; rows <= 1000 != streams {
				t.Errorf("%.0f rows for the first 100: %s", rows, query)
			}
			if rows := plan.Estimate(800_000).Rows; rows <= budget {
				t.Errorf("%.0f rows for the first 800,000: %s", rows, query)
			}
		}
	})
}

func TestKeyedHoldsForAnyConstants(t *testing.T) {
	eachFormat(t, func(t *testing.T, d *database) {
		for query, keyed := range map[string]bool{
			"SELECT * FROM events WHERE id = 5":                                              true,
			"SELECT * FROM events WHERE id IN (5, 7000, 80000)":                              true,
			"SELECT * FROM events e JOIN products p ON p.id = e.product_id WHERE e.id = 5":   true,
			"SELECT * FROM orders WHERE status = 'paid'":                                     true,
			"SELECT * FROM events WHERE kind = 'refund'":                                     false,
			"SELECT * FROM events WHERE id < 5":                                              false,
			"SELECT * FROM events WHERE id BETWEEN 5 AND 5":                                  false,
			"SELECT * FROM events WHERE kind = 'view' AND kind = 'click'":                    false,
			"SELECT * FROM events WHERE amount = 5 LIMIT 1":                                  false,
			"SELECT * FROM orders a JOIN orders b ON a.status = b.status WHERE a.total = 38": false,
		} {
			if got := d.plan(t, query).Keyed(); got != keyed {
				t.Errorf("Keyed() = %t: %s", got, query)
			}
		}
	})
}
