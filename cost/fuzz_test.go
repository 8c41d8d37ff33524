package cost_test

import (
	"math"
	"testing"

	"github.com/sluice/sluice/cost"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

var fuzzTable = schema.Name{Schema: "s", Name: "t"}

func fuzzCatalog(server schema.Server) *schema.Catalog {
	return &schema.Catalog{Server: server, Database: "s", Tables: []*schema.Table{{
		Name: fuzzTable, Rows: 1e6, Columns: []schema.Column{{Name: "id"}, {Name: "n"}},
		Indexes: []schema.Index{{Name: "k", Columns: []string{"id"}, Unique: true}},
	}}}
}

// checkPlan holds for any plan: its figures are numbers, and a limit never adds work.
func checkPlan(t *testing.T, plan *cost.Plan) {
	all, first := plan.Estimate(0), plan.Estimate(10)
	if !(first.Rows >= 0 && first.Rows <= all.Rows*1.000001 && all.Rows < math.MaxInt64 && all.Cost >= 0) {
		t.Errorf("all rows: %+v; the first ten: %+v", all, first)
	}
	if plan.Keyed() && all.Check(policy.Limits{ScanRows: cost.KeyedRows}, nil, true) != nil {
		t.Errorf("a keyed plan reads %.0f rows", all.Rows)
	}
}

func FuzzReadPostgres(f *testing.F) {
	const scan = `{"Node Type":"Index Scan","Schema":"s","Relation Name":"t","Alias":"t","Index Name":"k","Plan Rows":5e3,
		"Total Cost":90,"Index Cond":"(t.id > o.id)","Filter":"((t.n = 'a''b'::text) OR (NOT (hashed SubPlan 1)))"}`
	for _, kind := range []string{"Limit", "Gather", "Materialize", "ProjectSet", "WindowAgg", "Aggregate"} {
		f.Add(`[{"Plan":{"Node Type":"` + kind + `","Plan Rows":10,"Startup Cost":3,"Workers Planned":2,"Plans":[` + scan + `]}}]`)
	}
	for _, kind := range []string{"Nested Loop", "Merge Join", "Hash Join"} {
		f.Add(`[{"Plan":{"Node Type":"` + kind + `","Join Type":"Semi","Plan Rows":1e300,"Plans":[` + scan + `,` + scan + `]}}]`)
	}
	f.Add(`[{"Plan":{"Node Type":"Append","Plan Rows":99,"Plans":[` + scan + `,{"Node Type":"Function Scan","Plan Rows":100},
		{"Node Type":"Result","Parent Relationship":"SubPlan","Subplan Name":"SubPlan 1"}]}}]`)
	catalog := fuzzCatalog(schema.Server{Engine: schema.Postgres})
	f.Fuzz(func(t *testing.T, output string) {
		if plan, err := cost.ReadPostgres([]byte(output), catalog); err == nil {
			checkPlan(t, plan)
		}
	})
}

func FuzzReadMySQL(f *testing.F) {
	const table = `"table": {
		"table_name": "t",
		"access_type": "index",
		"used_key_parts": ["id", "n"],
		"rows": 500,
		"filtered": 12.5,
		"attached_condition": "t.n between 1 and 2 and t.id = (subquery#2) or t.n = 'a'"
	}`
	const iterator = `{"operation":"Scan","table_name":"t","access_type":"index","index_name":"k","estimated_rows":9e3}`
	for _, mariadb := range []bool{false, true} {
		f.Add(`{"query_block":{`+"\n"+table+`,"subqueries":[{"query_block":{"select_id":2,`+"\n"+table+`}}]}}`, mariadb)
		f.Add(`{"query_block":{"union_result":{"query_specifications":[{"query_block":{`+"\n"+table+`,`+"\n"+table+`}}]}}}`, mariadb)
	}
	f.Add(`{"query_block":{"table":{"table_name":"d","materialized":{"query_block":{`+table+`}}}}}`, false)
	for _, kind := range []string{"limit", "filter", "sort", "append"} {
		f.Add(`{"operation":"x","access_type":"`+kind+`","limit":20,"condition":"(t.n > 5)","inputs":[`+iterator+`],
			"inputs_from_select_list":[`+iterator+`]}`, false)
	}
	f.Add(`{"query_plan":{"operation":"x","access_type":"join","join_algorithm":"hash","inputs":[`+iterator+`,`+iterator+`]}}`, false)
	usage := &schema.Usage{Blocks: []schema.Block{{Outermost: true, Limit: 50, Sources: []schema.Source{{Alias: "t", Table: fuzzTable}}}}}
	f.Fuzz(func(t *testing.T, output string, mariadb bool) {
		catalog := fuzzCatalog(schema.Server{Engine: schema.MySQL, MariaDB: mariadb})
		if plan, err := cost.ReadMySQL([]byte(output), catalog, usage); err == nil {
			checkPlan(t, plan)
		}
	})
}
