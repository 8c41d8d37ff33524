package guard_test

import (
	"testing"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/guard/postgres"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

func table(name string, id uint32) *schema.Table {
	integer := func(name string, number int) schema.Column {
		return schema.Column{Name: name, Number: number, Type: "integer", TypeID: 23, Class: schema.Integer}
	}
	return &schema.Table{
		Name: schema.Name{Schema: "public", Name: name}, ID: id,
		Columns: []schema.Column{
			integer("id", 1), integer("tenant_id", 2), {Name: "name", Number: 3, Type: "text", TypeID: 25, Class: schema.Text},
		},
		Indexes: []schema.Index{{Columns: []string{"id"}, Primary: true, Unique: true}},
	}
}

// scope has the tables items, which is open, orders, which is filtered, and pay, which is denied.
func scope(t testing.TB) guard.Scope {
	catalog := &schema.Catalog{
		Server: schema.Server{Engine: schema.Postgres, Number: 150000}, Database: "shop",
		DefaultPath: []string{"public"}, Schemas: []string{"public"},
		Tables: []*schema.Table{table("items", 16384), table("orders", 16385), table("pay", 16386)},
	}
	access, problems := policy.Bind(policy.Rules{
		Allow: []string{"*"}, Deny: []string{"pay"},
		Tables: map[string]policy.TableRules{"orders": {Filter: "tenant_id = :tenant"}},
	}, catalog, nil)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return guard.Scope{Access: access, Attributes: policy.Attributes{"tenant": {Kind: policy.Number, Text: "7"}}}
}

func checkerOf(t testing.TB, g *guard.Guard, scope guard.Scope) *guard.Checker {
	c, err := g.Checker(scope)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func newChecker(t testing.TB) *guard.Checker {
	return checkerOf(t, guard.New(postgres.Dialect{}, 1<<20), scope(t))
}

func admit(t testing.TB, c *guard.Checker, text string) guard.Statement {
	t.Helper()
	statement, err := c.Check(text)
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return statement
}
