package proxy_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
	"github.com/sluice/sluice/proxy/postgres"
)

// A program that has proven who its user is runs their SQL through the gate.
func Example() {
	ctx := context.Background()
	gate, err := proxy.New(ctx, proxy.Config{
		Databases: map[string]proxy.Database{"shop": {URL: os.Getenv("DATABASE_URL")}},
		Users: map[string]policy.User{
			"ana": {Role: "analyst", Attributes: policy.Attributes{"tenant": {Kind: policy.Number, Text: "1"}}},
		},
		Roles: map[string]policy.Role{"analyst": {Databases: map[string]policy.Rules{"shop": {
			Allow:  []string{"customers"},
			Tables: map[string]policy.TableRules{"customers": {Filter: "tenant_id = :tenant"}},
		}}}},
	}, proxy.Options{Engines: []proxy.Engine{postgres.Engine{}}})
	if err != nil {
		log.Fatal(err)
	}
	defer gate.Close()

	session, err := gate.Open(ctx, proxy.Login{User: "ana", Database: "shop"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer session.Close()

	for _, sql := range []string{"SELECT max(tenant_id) FROM customers", "DELETE FROM customers", "TABLE orders"} {
		var table proxy.Table
		if _, err := session.Query(ctx, proxy.Request{SQL: sql}, &table); err != nil {
			fmt.Println("refused:", policy.CauseOf(err))
			continue
		}
		fmt.Println(table.Header[0].Name, *table.Values[0][0])
	}
}
