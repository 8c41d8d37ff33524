//go:build clients

package clients

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

// largeSchema outgrows the default limits: 300 more tables have 12,000 columns, and
// order_items, which the restricted role sees through a filter, has six million rows.
func largeSchema(engine schema.Engine) []string {
	var columns strings.Builder
	for i := range 39 {
		fmt.Fprintf(&columns, ", c%d integer", i)
	}
	var scripts []string
	for i := range 300 {
		scripts = append(scripts, fmt.Sprintf("CREATE TABLE wide_%d (id integer PRIMARY KEY %s)", i, &columns))
	}
	return append(scripts,
		testserver.Pick(engine, "SET session_replication_role = replica", "SET foreign_key_checks = 0"),
		`INSERT INTO order_items (order_id, line_no, tenant_id, product_id, quantity)
		 SELECT e.id + 1000, p.id, e.id % 3 + 1, 1, 1 FROM events e, products p WHERE p.id <= 6 ORDER BY 1, 2`,
		testserver.Pick(engine, "GRANT SELECT ON ALL TABLES IN SCHEMA public TO shop_ro; ANALYZE",
			"CREATE INDEX by_tenant ON order_items (tenant_id); ANALYZE TABLE order_items"))
}

func TestDefaultLimitsLetBIToolsSyncALargeDatabase(t *testing.T) {
	testserver.OverEngines(t, func(t *testing.T, engine schema.Engine) {
		g := startGateway(t, engine, largeSchema(engine)...)
		whole := recording{Steps: []string{"SELECT sum(quantity) FROM order_items"}}
		if _, err := whole.replay(t.Context(), g.open); !strings.Contains(fmt.Sprint(err), "limits.scan_rows") {
			t.Fatalf("the table is not over the budget: %v", err)
		}
		for _, l := range librariesOf(t, engine) {
			if l.syncs {
				t.Run(l.name, func(t *testing.T) {
					g.compare(t, func(t *testing.T, to login) string { return l.run(t, "sync", to.String()) })
				})
			}
		}
	})
}
