package policy

import (
	"math"
	"slices"

	"github.com/sluice/sluice/policy/schema"
)

func (a *Access) buildVisible() *schema.Catalog {
	c := a.Catalog
	visible := &schema.Catalog{Server: c.Server, Database: c.Database, Login: c.Login, DefaultPath: c.DefaultPath}
	inUse := map[string]bool{}
	for _, t := range c.Tables {
		if a.shows(t.Name) {
			visible.Tables = append(visible.Tables, a.visibleTable(t))
			inUse[t.Name.Schema] = true
		}
	}
	visible.Schemas = keep(c.Schemas, func(name string) bool { return inUse[name] })
	visible.Routines = keep(c.Routines, func(r schema.Routine) bool { return a.AllowsFunction(r.Name) })
	return visible
}

func (a *Access) shows(name schema.Name) bool {
	t := a.Catalog.Table(name)
	return t != nil && !t.System && !t.Unreadable && !a.Table(t).Denied
}

// showsKey reports whether the columns still tell rows apart and join.
func (a *Access) showsKey(name schema.Name, columns []string) bool {
	if !a.shows(name) {
		return false
	}
	t := a.Catalog.Table(name)
	access := a.Table(t)
	return !slices.ContainsFunc(columns, func(name string) bool {
		c := t.Column(name)
		return c == nil || c.Unreadable || access.Withholds(name) && access.Masks[name] != Hash
	})
}

func (a *Access) visibleTable(t *schema.Table) *schema.Table {
	access, shown := a.Table(t), *t
	shown.Columns = keep(t.Columns, func(c schema.Column) bool { return !access.Hidden[c.Name] && !c.Unreadable })
	shown.Indexes = keep(t.Indexes, func(i schema.Index) bool { return a.showsKey(t.Name, i.Columns) })
	shown.ForeignKeys = keep(t.ForeignKeys, func(k schema.ForeignKey) bool {
		return a.showsKey(t.Name, k.Columns) && a.showsKey(k.Table, k.References)
	})
	shown.Parents = keep(t.Parents, a.shows)
	if len(access.Masks) > 0 {
		shown.Columns = slices.Clone(shown.Columns)
		for i, c := range shown.Columns {
			if mask := access.Masks[c.Name]; mask != "" {
				shown.Columns[i].Generated = ""
				shown.Columns[i].NotNull = c.NotNull && mask != Null
			}
		}
	}
	if len(access.Filters) > 0 && t.Rows > 0 {
		shown.Rows = math.Pow(10, math.Round(math.Log10(t.Rows))) // The count includes hidden rows.
	}
	if access.Protected() || len(keep(t.Reads, a.shows)) < len(t.Reads) {
		shown.Definition, shown.Reads, shown.ReadColumns = "", nil, nil
	}
	return &shown
}

// keep returns the wanted items. It copies only where some are not.
func keep[T any](items []T, wanted func(T) bool) []T {
	unwanted := func(item T) bool { return !wanted(item) }
	if !slices.ContainsFunc(items, unwanted) {
		return items
	}
	return slices.DeleteFunc(slices.Clone(items), unwanted)
}
