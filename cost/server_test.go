package cost_test

import (
	"database/sql"
	"testing"

	"github.com/sluice/sluice/cost"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

// budget is the conformance policy's. The fixture's events table has a million rows.
const budget = 200_000

// database plans statements on a real server.
type database struct {
	db      *sql.DB
	catalog *schema.Catalog
}

func must[T any](t testing.TB) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func open(t testing.TB, server *testserver.Server, name, url string) *database {
	t.Helper()
	reader := must[*catalog.Reader](t)(catalog.Open(url))
	defer reader.Close()
	d := &database{db: server.DB(t, name), catalog: must[*schema.Catalog](t)(reader.Load(t.Context()))}
	d.db.SetMaxOpenConns(1)
	resolveViews(d.catalog)
	return d
}

// eachFormat runs a test on the shop, for each format of plan that the servers have.
func eachFormat(t *testing.T, test func(*testing.T, *database)) {
	for _, engine := range testserver.Engines {
		server := testserver.Shared(t, engine)
		formats := []string{""}
		if engine == schema.MySQL && !server.MariaDB {
			formats = []string{"1", "2"}
		}
		for _, format := range formats {
			t.Run(string(engine)+format, func(t *testing.T) {
				d := open(t, server, "shop", server.ShopURL())
				if format != "" {
					must[sql.Result](t)(d.db.Exec("SET explain_json_format_version = " + format))
				}
				test(t, d)
			})
		}
	}
}

func (d *database) postgres() bool { return d.catalog.Server.Engine == schema.Postgres }

func (d *database) explain(t testing.TB, query string) (output []byte) {
	t.Helper()
	prefix := cost.MySQLExplain
	if d.postgres() {
		prefix = cost.PostgresExplain
	}
	if err := d.db.QueryRow(prefix + query).Scan(&output); err != nil {
		t.Fatalf("%v\n%s", err, query)
	}
	return output
}

func (d *database) plan(t testing.TB, query string) *cost.Plan {
	t.Helper()
	output := d.explain(t, query)
	if d.postgres() {
		return must[*cost.Plan](t)(cost.ReadPostgres(output, d.catalog))
	}
	return must[*cost.Plan](t)(cost.ReadMySQL(output, d.catalog, d.usage(t, query)))
}
