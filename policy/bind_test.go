package policy_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

func TestPatterns(t *testing.T) {
	lines := []string{"orders id", "tmp_a id", "Tmp_B id", "Users id", "users id", "old.orders id", "app.a.b id"}
	for _, c := range []struct {
		engine            schema.Engine
		allow, deny, want []string
	}{
		{schema.Postgres, all, []string{"tmp_*", "Users", `"a.b"`}, []string{"orders", "users", "old.orders"}},
		{schema.MySQL, all, []string{"t*_*", "USERS"}, []string{"orders", `"a.b"`}},
		{schema.MySQL, []string{"*.orders"}, []string{"orders"}, []string{"old.orders"}},
		{schema.Postgres, []string{"ORDERS", "tmp_*", "old.*"}, nil, []string{"orders", "tmp_a", "old.orders"}},
		{schema.Postgres, nil, nil, nil},
	} {
		expect(t, bind(t, policy.Rules{Allow: c.allow, Deny: c.deny}, build(c.engine, lines...)), c.want...)
	}
}

func TestATypoShutsEverything(t *testing.T) {
	c := build(schema.Postgres, "customers ssn tenant_id", "old.salaries id", "pg_catalog.pg_class oid")
	for want, rules := range map[string]policy.Rules{
		`[deny custmers] "custmers" names no table or view in database app; did you mean "customers"?`: {Deny: []string{"custmers"}},
		`did you mean "old.salaries"?`: {Deny: []string{"salaries"}},
		`"x_*" names no table`:         {Deny: []string{"x_*"}},
		`"a.b.c" names no table`:       {Deny: []string{"a.b.c"}},
		`[tables customer]`:            {Tables: tables{"customer": {Hide: []string{"ssn"}}}},
		`[tables customers hide snn] customers has no column "snn"; did you mean "ssn"?`: {Tables: tables{"customers": {Hide: []string{"snn"}}}},
		`unknown mask "blur"`:       {Tables: tables{"customers": {Mask: masks{"ssn": "blur"}}}},
		`did you mean "tenant_id"?`: {Filter: "tenantid = :tenant", Shared: all},
		`names no column`:           {Filter: ":admin", Shared: all},
	} {
		rules.Allow = all
		access, problems := policy.Bind(rules, c, nil)
		if len(problems) != 1 || !strings.Contains(fmt.Sprint(problems), want) {
			t.Errorf("got %v, want %s", problems, want)
		}
		expect(t, access)
		access, _ = policy.Bind(rules, c, access)
		expect(t, access)
	}
}

func TestColumns(t *testing.T) {
	rules := policy.Rules{Allow: all, Tables: tables{
		"*":      {Hide: []string{"*_token"}, Mask: masks{"email": policy.Hash}},
		"people": {Hide: []string{"SSN"}, Mask: masks{"last4": policy.Partial}},
		"leads":  {Mask: masks{"email": policy.Redact}},
	}}
	expect(t, bind(t, rules, build(schema.MySQL,
		"people id ssn email again=`lower` lower=lcase(`EMAIL`) last4=right(ssn,4) other=ssn_free+id",
		"leads id email", "keys api_token")),
		"people -ssn email:hash -again -lower last4:partial", "leads -email")
}

func TestPartitionsAndChildren(t *testing.T) {
	c := build(schema.Postgres, "leaf ^mid a b", "mid | ^top a b", "top | a b", "other ^top a b",
		"left a", "right b", "both ^left ^right a b own")
	open := []string{"left", "right", "both"}
	for _, test := range []struct {
		rules policy.Rules
		want  []string
	}{
		{policy.Rules{Allow: []string{"top", "left"}}, []string{"leaf", "mid", "top", "other", "left"}},
		{policy.Rules{Allow: []string{"leaf"}}, []string{"leaf"}},
		{policy.Rules{Allow: all, Deny: []string{"top"}}, open},
		{policy.Rules{Allow: all, Deny: []string{"leaf", "left"}}, []string{"other"}},
		{policy.Rules{Allow: []string{"top"}, Tables: tables{"top": {Hide: []string{"b"}, Filter: "a"}}},
			[]string{"leaf -b [a]", "mid -b [a]", "top -b [a]", "other -b [a]"}},
		{policy.Rules{Allow: []string{"top"}, Tables: tables{"leaf": {Filter: "a"}}}, []string{"leaf [a]", "other"}},
		{policy.Rules{Allow: open, Tables: tables{"both": {Hide: []string{"own"}, Mask: masks{"a": policy.Null}}}},
			[]string{"left a:null", "right", "both a:null -own"}},
	} {
		expect(t, bind(t, test.rules, c), test.want...)
	}
}

func TestViews(t *testing.T) {
	c := build(schema.Postgres, "free a", "secret a", "people a ssn", "rows a", "pg_catalog.pg_stats a",
		"fine <free a", "deep <payroll a", "payroll <secret a", "names <people:a a", "ssns <people:a,ssn a",
		"unsure <people a", "some <rows:a a", "calls ()f a", "opaque ? a", "stats <pg_catalog.pg_stats a",
		"away <gone a", "loop <loop a")
	expect(t, bind(t, policy.Rules{
		Allow: all, Deny: []string{"secret"}, Tables: tables{"people": {Hide: []string{"ssn"}}, "rows": {Filter: "a"}},
	}, c), "free", "people -ssn", "rows [a]", "fine", "names")

	expect(t, bind(t, policy.Rules{Allow: all, Functions: []string{"F"}}, c), "free", "secret", "people", "rows",
		"fine", "deep", "payroll", "names", "ssns", "unsure", "some", "calls", "opaque", "away")

	// Only a view's full name opens the tables behind it, and never ones that a rule withholds.
	expect(t, bind(t, policy.Rules{Allow: []string{"deep", "fin*", "stats", "calls"}}, c), "deep")
	expect(t, bind(t, policy.Rules{Allow: []string{"deep", "opaque"}, Deny: []string{"secret"}}, c))
}

func TestRoleFilter(t *testing.T) {
	c := build(schema.Postgres, "orders tenant_id", "countries code", "plans id", "notes owner", "v <orders tenant_id",
		"names <countries code", "prices <plans id")
	for _, filter := range []string{
		"tenant_id = :tenant",
		`"tenant_id" = :tenant::int AND now() > DATE '2020-01-01 id' + INTERVAL 30 DAY OR Tenant_ID IS NULL`,
		"tenant_id IN (SELECT id FROM plans WHERE (code) = :user)",
	} {
		rules := policy.Rules{
			Allow: all, Filter: filter, Shared: []string{"countries", "orders", "names", "prices"},
			Tables: tables{"notes": {Filter: "owner = :user"}},
		}
		expect(t, bind(t, rules, c), "orders ["+filter+"]", "countries", "notes [owner = :user]", "names")
	}
	if got := policy.AttributeNames("a = :x::int AND b = ':y' AND :x > :z"); !slices.Equal(got, []string{"x", "z"}) {
		t.Errorf("attributes: %v", got)
	}
}

func TestVisible(t *testing.T) {
	c := build(schema.Postgres, "people id ssn email phone", "secret id", "locked id", "pg_catalog.pg_class oid")
	people := c.Tables[0]
	people.Rows, c.Tables[2].Unreadable = 1234, true
	for _, column := range people.Columns {
		people.Indexes = append(people.Indexes, schema.Index{Name: column.Name, Columns: []string{column.Name}})
	}
	people.ForeignKeys = []schema.ForeignKey{{Columns: []string{"id"}, Table: name("secret"), References: []string{"id"}}}
	access := bind(t, policy.Rules{Allow: all, Deny: []string{"secret"}, Tables: tables{"people": {
		Hide: []string{"ssn"}, Mask: masks{"email": policy.Hash, "phone": policy.Redact}, Filter: "id > 0",
	}}}, c)
	visible := access.Visible().Tables
	text := fmt.Sprintf("%+v", *visible[0])
	if len(visible) != 1 || len(visible[0].Indexes) != 2 || len(people.Columns) != 4 ||
		strings.Contains(text, "ssn") || strings.Contains(text, "secret") || strings.Contains(text, "1234") {
		t.Errorf("%d tables, the first %s", len(visible), text)
	}
	if !access.Restricted() || !access.Table(visible[0]).Protected() || access.Table(c.Tables[3]).Denied ||
		!access.Table(&schema.Table{Name: name("new")}).Denied || bind(t, policy.Rules{Allow: all}, c).Restricted() {
		t.Error("Table or Restricted is wrong")
	}
}

func BenchmarkBind(b *testing.B) {
	for _, size := range []int{5000, 50000} {
		rules := policy.Rules{Allow: all, Filter: "tenant = :t", Tables: tables{}}
		var lines []string
		for i := range size {
			lines = append(lines, fmt.Sprintf("t%d #%d id tenant ssn a b c d e f", i, i+1))
			rules.Tables[fmt.Sprint("t", i)] = policy.TableRules{Hide: []string{"ssn"}}
		}
		c := build(schema.MySQL, lines...)
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var access *policy.Access
			for b.Loop() {
				access, _ = policy.Bind(rules, c, access)
			}
		})
	}
}
