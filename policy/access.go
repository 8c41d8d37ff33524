package policy

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/policy/schema"
)

// Access is one role's rules applied to one catalog. It is immutable.
type Access struct {
	Rules   Rules
	Catalog *schema.Catalog

	tables     map[*schema.Table]*TableAccess
	functions  []pattern
	restricted bool
	visible    *schema.Catalog
	// history is nil where the rules have never fitted a catalog.
	history *history
}

// TableAccess is what a role gets of one table. Column names are the catalog's.
type TableAccess struct {
	Denied bool
	// Reason says why the table is denied. It is for operators, not for clients.
	Reason string
	Hidden map[string]bool
	Masks  map[string]Mask
	// Filters are SQL conditions over the table's columns and :attributes. All
	// of them must hold.
	Filters []string
}

// Protected reports whether some of the table's data is withheld.
func (t *TableAccess) Protected() bool {
	return len(t.Hidden)+len(t.Masks)+len(t.Filters) > 0
}

// Withholds reports whether a column is hidden or masked.
func (t *TableAccess) Withholds(column string) bool {
	return t.Hidden[column] || t.Masks[column] != ""
}

func (t *TableAccess) deny(reason string) {
	if !t.Denied {
		t.Denied, t.Reason = true, reason
	}
}

func (t *TableAccess) hide(column string) {
	if t.Hidden == nil {
		t.Hidden = map[string]bool{}
	}
	t.Hidden[column] = true
	delete(t.Masks, column)
}

// mask hides a column that two rules would mask in different ways.
func (t *TableAccess) mask(column string, mask Mask) {
	if t.Withholds(column) && t.Masks[column] != mask {
		t.hide(column)
		return
	}
	if t.Masks == nil {
		t.Masks = map[string]Mask{}
	}
	t.Masks[column] = mask
}

func (t *TableAccess) filter(condition string) {
	if !slices.Contains(t.Filters, condition) {
		t.Filters = append(t.Filters, condition)
	}
}

// withholdAs treats a column as another table treats its column.
func (t *TableAccess) withholdAs(column string, other *TableAccess, otherColumn string) {
	if other.Hidden[otherColumn] {
		t.hide(column)
	} else if mask := other.Masks[otherColumn]; mask != "" {
		t.mask(column, mask)
	}
}

func (t *TableAccess) clone() *TableAccess {
	return &TableAccess{t.Denied, t.Reason, maps.Clone(t.Hidden), maps.Clone(t.Masks), slices.Clone(t.Filters)}
}

// Problem is a rule that does not fit the catalog.
type Problem struct {
	// Path leads from the Rules to the culprit by YAML keys and list values,
	// such as {"tables", "customers", "hide", "snn"}.
	Path    []string
	Message string
}

var (
	wholeTable   = &TableAccess{}
	unknownTable = &TableAccess{Denied: true, Reason: "it is not in the catalog"}
)

// Table never returns nil. System relations are not denied here: the guard
// decides which of them can be read. It also takes the tables of Visible.
func (a *Access) Table(t *schema.Table) *TableAccess {
	if access, ok := a.tables[t]; ok {
		return access
	}
	if t == nil {
		return unknownTable
	}
	if t.System {
		return wholeTable
	}
	if access, ok := a.tables[a.Catalog.Table(t.Name)]; ok {
		return access
	}
	return unknownTable
}

// Restricted reports whether a rule withholds any data. A view that is denied
// only for the code that it calls does not count.
func (a *Access) Restricted() bool { return a.restricted }

// NoRows reports whether the server's own row security leaves the role nothing of
// a table. The catalog cannot tell that for a role with a login of its own.
func (a *Access) NoRows(t *schema.Table) bool {
	return a.Rules.URL == "" && (t.NoRows || t.NoRowsUnset && len(a.Rules.Settings) == 0)
}

// AllowsFunction reports whether the rules add a function to the allow-list. A
// built-in function has the schema pg_catalog, or none.
func (a *Access) AllowsFunction(name schema.Name) bool {
	return slices.ContainsFunc(a.functions, func(p pattern) bool { return p.matches(name, true) })
}

// Visible is the catalog without system relations and without anything that is
// withheld, keys over hidden columns included.
func (a *Access) Visible() *schema.Catalog { return a.visible }
