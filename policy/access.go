package policy

import "github.com/sluice/sluice/policy/schema"

// Access is one role's rules applied to one catalog. It is immutable.
type Access struct {
	Rules   Rules
	Catalog *schema.Catalog

	tables  map[*schema.Table]*TableAccess
	visible *schema.Catalog
}

// TableAccess is what a role gets of one table. Column names are the catalog's.
type TableAccess struct {
	Denied bool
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

// Problem is a rule that does not fit the catalog.
type Problem struct {
	// Path leads from the Rules to the culprit by YAML keys and list values,
	// such as {"tables", "customers", "hide", "snn"}.
	Path    []string
	Message string
}

// Bind applies rules to a catalog. Previous is the same rules' Access to the
// catalog before this one, or nil: what it withheld stays withheld under a new
// name. The Access fails closed wherever there is a Problem.
func Bind(rules Rules, catalog *schema.Catalog, previous *Access) (*Access, []Problem) {
	panic("contract only")
}

// Table never returns nil. System relations are not denied here: the guard
// decides which of them can be read.
func (a *Access) Table(t *schema.Table) *TableAccess { panic("contract only") }

// Restricted reports whether anything in the database is withheld.
func (a *Access) Restricted() bool { panic("contract only") }

// AllowsFunction reports whether the rules add a function to the allow-list.
func (a *Access) AllowsFunction(name schema.Name) bool { panic("contract only") }

// Visible is the catalog without system relations and without anything that is
// withheld, keys over hidden columns included.
func (a *Access) Visible() *schema.Catalog { return a.visible }
