package policy_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

func name(text string) schema.Name {
	if home, rest, ok := strings.Cut(text, "."); ok {
		return schema.Name{Schema: home, Name: rest}
	}
	return schema.Name{Schema: "app", Name: text}
}

// build makes a catalog from one line a relation: its name, then words.
//
//	column  column=expression  #oid  ^parent  <source  <source:column,column  ()function  ?(opaque)  |(partitioned)
//
// A column named - has been dropped.
func build(engine schema.Engine, lines ...string) *schema.Catalog {
	c := &schema.Catalog{Server: schema.Server{Engine: engine}, Database: "app", DefaultPath: []string{"app"}}
	for _, line := range lines {
		words := strings.Fields(line)
		t := &schema.Table{Name: name(words[0])}
		t.System = t.Name.Schema == "pg_catalog"
		number := 0
		for _, word := range words[1:] {
			switch word[0] {
			case '#':
				if id, _ := strconv.Atoi(word[1:]); engine == schema.Postgres {
					t.ID = uint32(id)
				} else {
					t.Created = word
				}
			case '^':
				t.Parents = append(t.Parents, name(word[1:]))
			case '<':
				source, columns, _ := strings.Cut(word[1:], ":")
				t.Kind, t.Reads = schema.View, append(t.Reads, name(source))
				for column := range strings.FieldsFuncSeq(columns, func(r rune) bool { return r == ',' }) {
					t.ReadColumns = append(t.ReadColumns, schema.ColumnName{Table: name(source), Column: column})
				}
			case '(':
				t.Kind, t.Calls = schema.View, append(t.Calls, name(word[2:]))
			case '?':
				t.Kind, t.Opaque = schema.View, true
			case '|':
				t.Kind = schema.PartitionedTable
			case '-':
				number++
			default:
				number++
				column, generated, _ := strings.Cut(word, "=")
				t.Columns = append(t.Columns, schema.Column{Name: column, Number: number, Type: "text", Generated: generated})
			}
		}
		c.Tables = append(c.Tables, t)
	}
	return c
}

// outcome describes each table that is not denied: -hidden, masked:mask and [filter].
func outcome(a *policy.Access) []string {
	var lines []string
	for _, t := range a.Catalog.Tables {
		access := a.Table(t)
		if access.Denied || t.System {
			continue
		}
		line := policy.Pattern(a.Catalog, t.Name)
		for _, c := range t.Columns {
			if access.Hidden[c.Name] {
				line += " -" + c.Name
			} else if mask := access.Masks[c.Name]; mask != "" {
				line += fmt.Sprintf(" %s:%s", c.Name, mask)
			}
		}
		for _, filter := range access.Filters {
			line += " [" + filter + "]"
		}
		lines = append(lines, line)
	}
	return lines
}

func expect(t *testing.T, a *policy.Access, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, outcome(a)); diff != "" {
		t.Errorf("what is readable (-want +got):\n%s", diff)
	}
}

func bind(t *testing.T, rules policy.Rules, c *schema.Catalog) *policy.Access {
	t.Helper()
	access, problems := policy.Bind(rules, c, nil)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return access
}

type (
	tables = map[string]policy.TableRules
	masks  = map[string]policy.Mask
)

var all = []string{"*"}
