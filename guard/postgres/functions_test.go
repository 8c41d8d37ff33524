package postgres

import (
	"testing"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

// A function that the list lacks is refused, but t.f could still call it.
func TestTheListFitsTheServer(t *testing.T) {
	rows, err := testserver.Shared(t, schema.Postgres).DB(t, "shop").Query(`
		SELECT proname, bool_or(provolatile = 'v'), bool_or(proretset), bool_or(prokind = 'a') FROM pg_proc
		WHERE oid < 16384 AND NOT 'internal'::regtype = ANY (proargtypes::oid[])
			AND prorettype::regtype::text !~ '^(internal|trigger|event_trigger|.*_handler)$'
		GROUP BY 1`)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	count := 0
	for ; rows.Next(); count++ {
		var name string
		var isVolatile, returnsSet, aggregates bool
		if err := rows.Scan(&name, &isVolatile, &returnsSet, &aggregates); err != nil {
			t.Fatal(err)
		}
		switch listed := builtins[name]; {
		case listed.class == guard.NotBuiltin:
			t.Errorf("%s is not listed", name)
		case listed.class > guard.Aggregate:
		case isVolatile && !volatile[name], returnsSet && !listed.returnsSet, aggregates != (listed.class == guard.Aggregate):
			t.Errorf("%s is in the wrong group: volatile %v, set %v, aggregate %v", name, isVolatile, returnsSet, aggregates)
		}
	}
	if rows.Err() != nil || count < 1000 {
		t.Errorf("%d functions: %v", count, rows.Err())
	}
}
