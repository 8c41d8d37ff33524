package cost_test

import (
	"testing"

	"github.com/sluice/sluice/guard"
	guardmysql "github.com/sluice/sluice/guard/mysql"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

func resolveViews(catalog *schema.Catalog) {
	if catalog.Server.Engine == schema.MySQL {
		guard.ResolveViews(guardmysql.Dialect{}, catalog)
	}
}

// usage is what the guard reports of a MySQL statement.
func (d *database) usage(t testing.TB, query string) *schema.Usage {
	t.Helper()
	access, _ := policy.Bind(policy.Rules{Allow: []string{"*"}}, d.catalog, nil)
	checker := must[*guard.Checker](t)(guard.New(guardmysql.Dialect{}, 1<<20).Checker(guard.Scope{Access: access}))
	statement, err := checker.Check(query)
	if err != nil {
		t.Fatalf("%v\n%s", err, query)
	}
	return statement.Usage()
}
