package guard_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/guard/postgres"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// The guard needs no database, only a description of one.
func Example() {
	catalog := &schema.Catalog{
		Server:      schema.Server{Engine: schema.Postgres, Number: 150000},
		DefaultPath: []string{"public"},
		Schemas:     []string{"public"},
		Tables: []*schema.Table{{
			Name: schema.Name{Schema: "public", Name: "customers"},
			Columns: []schema.Column{
				{Name: "name", Type: "text", Class: schema.Text},
				{Name: "ssn", Type: "text", Class: schema.Text},
			},
		}},
	}
	access, problems := policy.Bind(policy.Rules{
		Allow:  []string{"*"},
		Tables: map[string]policy.TableRules{"customers": {Hide: []string{"ssn"}}},
	}, catalog, nil)
	if len(problems) > 0 {
		log.Fatal(problems)
	}
	checker, err := guard.New(postgres.Dialect{}, 1<<20).Checker(guard.Scope{Access: access})
	if err != nil {
		log.Fatal(err)
	}

	for _, sql := range []string{"SELECT * FROM customers", "SELECT ssn FROM customers", "DROP TABLE customers"} {
		statement, err := checker.Check(sql)
		if err != nil {
			fmt.Println("refused:", policy.CauseOf(err))
			continue
		}
		fmt.Println(strings.Join(strings.Fields(statement.SQL()), " "))
	}
	// Output:
	// SELECT * FROM (SELECT "name" FROM "public"."customers" ) AS "customers"
	// refused: denied
	// refused: write
}
