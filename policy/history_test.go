package policy_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// Each step is a catalog, then after "=>" what is readable in it. A second
// answer is MySQL's, where that differs.
func TestSchemaChangesFailClosed(t *testing.T) {
	deny := policy.Rules{Allow: all, Deny: []string{"pay"}}
	hide := policy.Rules{Allow: all, Tables: tables{"t": {Hide: []string{"ssn"}}}}
	for title, c := range map[string]struct {
		rules policy.Rules
		steps []string
	}{
		"a denied table is renamed, twice": {deny, []string{
			"pay #1 a; free #2 b => free",
			"wages #1 a; free #2 b => free",
			"wages #1 a; free #2 b; new #3 c => free; new => free",
			"other.w #1 a x; free #2 b => free",
			"pay #1 a; free #2 b => free",
			"pay #1 a; free #2 b; later #4 d => free; later",
		}},
		"two tables swap names":    {deny, []string{"pay #1 a; free #2 b => free", "free #1 a; pay #2 b =>"}},
		"a twin takes a name":      {deny, []string{"pay #1 a; free #2 a => free", "free #1 a =>"}},
		"a twin is dropped":        {deny, []string{"pay #1 a; free #2 a => free", "free #2 a => free"}},
		"a migration":              {hide, []string{"t #1 id ssn => t -ssn", "t #1 id ssn a; new #2 b => t -ssn; new"}},
		"a table is rotated":       {deny, []string{"pay #1 a =>", "pay #2 a; pay_old #1 a; new #3 b => new"}},
		"a table is copied across": {deny, []string{"pay #1 a =>", "wages #2 a =>"}},
		"a new view":               {deny, []string{"pay #1 a =>", "pay #1 a; v #2 <pay b =>", "w #1 a; v #2 <w b =>"}},
		"a restore": {hide, []string{
			"t #1 id ssn; free #2 b => t -ssn; free", "=>", "free #4 b => free", "t #3 id ssn; free #4 b => t -ssn; free",
		}},
		"a protected table is renamed": {hide, []string{
			"t #1 id ssn => t -ssn", "u #1 id ssn => u -ssn =>", "t #1 id ssn => t -ssn",
		}},
		"a column is renamed": {hide, []string{
			"t #1 id ssn => t -ssn",
			"t #1 id ssn note => t -ssn",
			"t #1 id tax note => t -tax",
			"t #1 id tax2 note ssn => t -tax2 -ssn",
		}},
		"a column gives its name away": {hide, []string{"t #1 id ssn => t -ssn", "t #1 id old ssn => t -old -ssn"}},
		"two columns swap names":       {hide, []string{"t #1 id a ssn => t -ssn", "t #1 id ssn a => t -ssn -a"}},
		"a column is copied across":    {hide, []string{"t #1 id ssn => t -ssn", "t #1 id - => t =>", "t #1 id - v2 => t -v2 =>"}},
		"the filter's column is renamed": {policy.Rules{Allow: all, Filter: "org = :org", Shared: all}, []string{
			"t #1 org; u #2 org => t [org = :org]; u [org = :org]",
			"t #1 firm; u #2 org; new #3 org => u [org = :org]; new [org = :org]",
			"t #1 org => t [org = :org]",
		}},
		"a new column takes the filter's name": {policy.Rules{Allow: all, Tables: tables{"t": {Filter: "org = 1"}}}, []string{
			"t #1 org => t [org = 1]", "t #1 org a => t [org = 1]", "t #1 firm a =>", "t #1 firm a org =>",
		}},
		"a table's filter loses its column": {policy.Rules{Allow: all, Tables: tables{"t": {Filter: "org = 1"}}}, []string{
			"t #1 org => t [org = 1]", "t #1 firm =>",
		}},
		"a table moves into an allowed name": {policy.Rules{Allow: []string{"pub_*"}}, []string{
			"pub_a #1 a; pay #2 b => pub_a",
			"pub_a #1 a; pub_pay #2 b; build #3 c => pub_a",
			"pub_a #3 c; pub_pay #2 b => pub_a",
		}},
		"an allowed view is pointed elsewhere": {policy.Rules{Allow: []string{"v"}}, []string{
			"v #1 <a x; a #2 y; b #3 z => v", "v #1 <b x; a #2 y; b #3 z =>",
		}},
	} {
		for _, engine := range []schema.Engine{schema.Postgres, schema.MySQL} {
			t.Run(title+"/"+string(engine), func(t *testing.T) {
				var access *policy.Access
				for _, step := range c.steps {
					parts := strings.Split(step, "=>")
					want := parts[1]
					if engine == schema.MySQL {
						want = parts[len(parts)-1]
					}
					lines := strings.FieldsFunc(parts[0], func(r rune) bool { return r == ';' })
					access, _ = policy.Bind(c.rules, build(engine, lines...), access)
					if got := strings.Join(outcome(access), "; "); got != strings.TrimSpace(want) {
						t.Errorf("at %q: got %q", step, got)
					}
				}
			})
		}
	}
}

func TestOnlyNewRulesForget(t *testing.T) {
	rules := policy.Rules{Allow: all, Deny: []string{"pay*"}}
	first := bind(t, rules, build(schema.Postgres, "pay #1 a", "pay2 #2 a"))
	renamed := build(schema.Postgres, "wages #1 a", "pay2 #2 a")
	rules.URL = "postgres://rotated"
	access, problems := policy.Bind(rules, renamed, first)
	if len(problems) != 1 || !strings.Contains(problems[0].Message, "app.wages, or part of it, is kept shut") {
		t.Errorf("the operator is told %v", problems)
	}
	expect(t, access)
	rules.Deny = []string{"pay2"}
	access, _ = policy.Bind(rules, renamed, access)
	expect(t, access, "wages")
}

// Whatever is renamed to whatever, the first table and the second's last column stay shut.
func TestRandomRenames(t *testing.T) {
	rules := policy.Rules{Allow: all, Deny: []string{"n0"}, Tables: tables{"n1": {Hide: []string{"c2"}}}}
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		engine := []schema.Engine{schema.Postgres, schema.MySQL}[seed%2]
		names, columns := []string{"n0", "n1", "n2", "n3", "n4", "n5"}, []string{"c0", "c1", "c2", "c3", "c4", "c5"}
		var access *policy.Access
		var story []string
		for range 8 {
			lines := []string{names[0] + " #1 a", names[1] + " #2 " + strings.Join(columns[:3], " "), names[2] + " #3 b"}
			c := build(engine, lines...)
			access, _ = policy.Bind(rules, c, access)
			story = append(story, fmt.Sprint(lines))
			if people := access.Table(c.Tables[1]); !access.Table(c.Tables[0]).Denied || !people.Denied && !people.Hidden[columns[2]] {
				t.Fatalf("%s, seed %d: opened by\n%s", engine, seed, strings.Join(story, "\n"))
			}
			for range 1 + random.IntN(2) {
				list := [][]string{names, columns}[random.IntN(2)]
				i, j := random.IntN(3), random.IntN(6)
				list[i], list[j] = list[j], list[i]
			}
		}
	}
}
