package setup

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/sqltext"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// read is what a role's statements, as sluice rewrites them, read of one table.
type read struct {
	table   *schema.Table
	columns []string
}

// privilege is the middle of the GRANT that allows it.
func (r read) privilege(engine schema.Engine) string {
	text := "SELECT"
	if len(r.columns) < len(r.table.Columns) {
		quoted := make([]string, len(r.columns))
		for i, column := range r.columns {
			quoted[i] = sqltext.Name(engine, column)
		}
		text += " (" + strings.Join(quoted, ", ") + ")"
	}
	if engine == schema.MySQL && r.table.IsView() {
		text += ", SHOW VIEW"
	}
	return text + " ON " + sqltext.Name(engine, r.table.Name.Schema, r.table.Name.Name)
}

// needs collects the columns that a login must be able to read.
type needs map[*schema.Table]map[string]bool

func (n needs) add(t *schema.Table, wanted func(column string) bool) {
	for _, c := range t.Columns {
		if !t.System && !t.Unreadable && !c.Unreadable && wanted(c.Name) {
			if n[t] == nil {
				n[t] = map[string]bool{}
			}
			n[t][c.Name] = true
		}
	}
}

func neededReads(access *policy.Access) []read {
	c, n := access.Catalog, needs{}
	subqueries, views := map[string]bool{}, map[*schema.Table]bool{}
	for _, t := range c.Tables {
		rules := access.Table(t)
		if t.System || rules.Denied {
			continue
		}
		n.add(t, func(column string) bool { return !rules.Hidden[column] })
		for _, filter := range rules.Filters {
			n.add(t, func(column string) bool { return policy.Mentions(filter, column) })
			if policy.Mentions(filter, "select") {
				subqueries[filter] = true
			}
		}
		if c.Server.Engine == schema.MySQL {
			n.addSources(c, t, views)
		}
	}
	var reads []read
	for _, t := range c.Tables {
		for filter := range subqueries {
			inSchema := slices.Contains(c.DefaultPath, t.Name.Schema) || policy.Mentions(filter, t.Name.Schema)
			if inSchema && policy.Mentions(filter, t.Name.Name) {
				n.add(t, func(column string) bool { return policy.Mentions(filter, column) })
			}
		}
		r := read{table: t}
		for _, column := range t.Columns {
			if n[t][column.Name] {
				r.columns = append(r.columns, column.Name)
			}
		}
		if len(r.columns) > 0 {
			reads = append(reads, r)
		}
	}
	return reads
}

// addSources adds what a view reads, without which MySQL refuses to EXPLAIN it.
func (n needs) addSources(c *schema.Catalog, view *schema.Table, seen map[*schema.Table]bool) {
	if seen[view] {
		return
	}
	seen[view] = true
	for _, name := range view.Reads {
		if source := c.Table(name); source != nil {
			n.add(source, func(column string) bool {
				return view.ReadColumns == nil || source.IsView() ||
					slices.Contains(view.ReadColumns, schema.ColumnName{Table: source.Name, Column: column})
			})
			n.addSources(c, source, seen)
		}
	}
}

func neededFunctions(access *policy.Access) []schema.Routine {
	return slices.DeleteFunc(slices.Clone(access.Visible().Routines), func(r schema.Routine) bool {
		return r.Kind != schema.Function || r.Extension != ""
	})
}

// staleGrants names the tables of which a role's own login, whose catalog is
// own, may read more or less than the role needs.
func staleGrants(access *policy.Access, own *schema.Catalog) []schema.Name {
	needed := map[schema.Name][]string{}
	for _, r := range neededReads(access) {
		needed[r.table.Name] = r.columns
	}
	var stale []schema.Name
	for _, t := range access.Catalog.Tables {
		var granted []string
		if seen := own.Table(t.Name); seen != nil && !seen.Unreadable {
			for _, c := range seen.Columns {
				if !c.Unreadable {
					granted = append(granted, c.Name)
				}
			}
		}
		if !t.System && !slices.Equal(granted, needed[t.Name]) {
			stale = append(stale, t.Name)
		}
	}
	return stale
}
