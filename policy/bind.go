package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// Bind applies rules to a catalog. Previous is the role's Access to the catalog
// before this one, or nil: what it withheld stays withheld under a new name,
// for as long as the rules are the same. The Access fails closed wherever there
// is a Problem.
func Bind(rules Rules, catalog *schema.Catalog, previous *Access) (*Access, []Problem) {
	b := &binder{
		finder:   newFinder(catalog),
		access:   &Access{Rules: rules, Catalog: catalog},
		rules:    rules,
		bindings: make(map[*schema.Table]*binding, len(catalog.Tables)),
	}
	for _, t := range b.tables {
		b.bindings[t] = &binding{table: t}
	}
	b.applyLists()
	b.applyTableRules()
	b.applyRoleFilter()
	b.applyFunctions()

	past := previous.historyUnder(rules)
	if past != nil {
		past = b.follow(past)
	} else if b.unsafe {
		for _, t := range b.bindings {
			t.deny("a rule that withholds data does not fit the database")
		}
	}
	b.inheritDown()
	if past != nil || !b.unsafe {
		b.access.history = b.record(past)
	}

	b.decide()
	b.access.visible = b.access.buildVisible()
	return b.access, b.problems
}

// binding is what the rules say of one table, now or under an earlier name.
// What follows from other tables' data is decided afresh for each catalog.
type binding struct {
	// TableAccess.Denied stands for a deny rule here, not for a missing allow.
	TableAccess
	table *schema.Table
	// allowed is set by any allow pattern, and listed by one without a star.
	allowed, listed bool
	shared          bool
	// named is set where a rule without a star denies or protects the table.
	named bool
	// ruled is set where anything but the role-wide filter denies or protects it.
	ruled bool
	// needs are the columns that its filters use.
	needs []string
	// lostColumns were hidden or masked, and have vanished.
	lostColumns []string
	// stayShut is set where it was not allowed under the name that it first had.
	stayShut  bool
	inherited bool
}

type binder struct {
	*finder
	access   *Access
	rules    Rules
	bindings map[*schema.Table]*binding
	problems []Problem
	// unsafe is set where a rule that withholds data found nothing to withhold.
	unsafe bool
}

func (b *binder) problem(e effect, path []string, format string, args ...any) {
	b.problems = append(b.problems, Problem{Path: path, Message: fmt.Sprintf(format, args...)})
	b.unsafe = b.unsafe || e == shuts
}

// named returns the tables that one entry names, and whether it has no star.
func (b *binder) named(key, text string, e effect) (found []*binding, exact bool) {
	p := parsePattern(text, b.catalog)
	for _, t := range b.find(p, e) {
		found = append(found, b.bindings[t])
	}
	if len(found) == 0 && text != "*" && text != "*.*" {
		b.problem(e, []string{key, text}, "%q names no table or view in database %s%s",
			text, b.catalog.Database, b.suggest(text))
	}
	return found, p.exact()
}

func (b *binder) applyLists() {
	for _, text := range b.rules.Allow {
		found, exact := b.named("allow", text, opens)
		for _, t := range found {
			t.allowed, t.listed = true, t.listed || exact
		}
	}
	for _, text := range b.rules.Shared {
		found, _ := b.named("shared", text, opens)
		for _, t := range found {
			t.shared = true
		}
	}
	for _, text := range b.rules.Deny {
		found, exact := b.named("deny", text, shuts)
		for _, t := range found {
			t.deny(fmt.Sprintf("deny has %q", text))
			t.ruled, t.named = true, t.named || exact
		}
	}
}

func (b *binder) applyTableRules() {
	for _, text := range slices.Sorted(maps.Keys(b.rules.Tables)) {
		rules := b.rules.Tables[text]
		found, exact := b.named("tables", text, shuts)
		if len(found) == 0 {
			continue
		}
		for _, column := range rules.Hide {
			b.eachColumn(found, []string{"tables", text, "hide", column}, (*TableAccess).hide)
		}
		for _, column := range slices.Sorted(maps.Keys(rules.Mask)) {
			path, mask := []string{"tables", text, "mask", column}, rules.Mask[column]
			if err := mask.Validate(); err != nil {
				b.problem(shuts, path, "%v", err)
				continue
			}
			b.eachColumn(found, path, func(t *TableAccess, name string) { t.mask(name, mask) })
		}
		for _, t := range found {
			if strings.TrimSpace(rules.Filter) != "" {
				t.addFilter(rules.Filter)
			}
			t.ruled = t.ruled || t.Protected()
			t.named = t.named || exact && t.Protected()
		}
	}
}

// eachColumn applies a rule to the columns that the end of its path names.
func (b *binder) eachColumn(tables []*binding, path []string, apply func(*TableAccess, string)) {
	text, matched := path[len(path)-1], false
	for _, t := range tables {
		for _, name := range findColumns(t.table, text) {
			apply(&t.TableAccess, name)
			matched = true
		}
	}
	if matched {
		return
	}
	b.problem(shuts, path, "%s has no column %q%s", path[1], text, DidYouMean(text, slices.Values(columnNames(tables))))
}

func columnNames(tables []*binding) []string {
	var names []string
	for _, t := range tables {
		for _, c := range t.table.Columns {
			names = append(names, c.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (t *binding) addFilter(condition string) {
	t.filter(condition)
	for _, c := range t.table.Columns {
		if Mentions(condition, c.Name) {
			t.need(c.Name)
		}
	}
}

func (t *binding) need(columns ...string) {
	for _, column := range columns {
		if !slices.Contains(t.needs, column) {
			t.needs = append(t.needs, column)
		}
	}
}

func (b *binder) applyRoleFilter() {
	if b.rules.Filter == "" {
		return
	}
	columns := conditionColumns(b.rules.Filter, b.catalog.Server.Engine)
	if len(columns) == 0 {
		b.problem(shuts, []string{"filter"}, "the filter names no column outside a subquery, so it covers no table")
		return
	}
	covered := false
	for _, t := range b.bindings {
		if !slices.ContainsFunc(columns, t.lacks) {
			t.filter(b.rules.Filter)
			t.need(columns...)
			covered = true
		}
	}
	if covered {
		return
	}
	known := columnNames(slices.Collect(maps.Values(b.bindings)))
	for _, column := range columns {
		if !slices.ContainsFunc(known, func(name string) bool { return strings.EqualFold(name, column) }) {
			b.problem(shuts, []string{"filter"}, "no table has the filter's column %q%s",
				column, DidYouMean(column, slices.Values(known)))
			return
		}
	}
	b.problem(shuts, []string{"filter"}, "no table has all of the filter's columns (%s)", strings.Join(columns, ", "))
}

func (t *binding) lacks(column string) bool {
	return !slices.ContainsFunc(t.table.Columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, column) })
}

// applyFunctions takes a bare name for a built-in function, or for one on the
// default path. Built-ins are not in the catalog, so only other names are checked.
func (b *binder) applyFunctions() {
	for _, text := range b.rules.Functions {
		parts := splitPattern(text)
		if len(parts) == 1 {
			for _, home := range append([]string{"", "pg_catalog"}, b.catalog.DefaultPath...) {
				b.access.functions = append(b.access.functions, pattern{glob{home}, parts[0]})
			}
			continue
		}
		p := parsePattern(text, b.catalog)
		b.access.functions = append(b.access.functions, p)
		var known []string
		found := len(parts) == 2 && p.schema.matches("pg_catalog", true)
		for _, routine := range b.catalog.Routines {
			found = found || p.matches(routine.Name, true)
			known = append(known, routine.Name.String())
		}
		if !found {
			b.problem(opens, []string{"functions", text}, "%q names no function in database %s%s",
				text, b.catalog.Database, DidYouMean(text, slices.Values(known)))
		}
	}
}

// inheritDown gives each partition or child what the rules say of its parents.
func (b *binder) inheritDown() {
	for _, t := range b.tables {
		b.inherit(b.bindings[t])
	}
}

func (b *binder) inherit(child *binding) {
	if child.inherited {
		return
	}
	child.inherited = true
	for _, name := range child.table.Parents {
		parent := b.bindings[b.catalog.Table(name)]
		if parent == nil {
			continue
		}
		b.inherit(parent)
		if parent.Denied {
			child.deny(fmt.Sprintf("it is part of %s, which is denied", name))
		}
		for _, c := range parent.table.Columns {
			child.withholdAs(c.Name, &parent.TableAccess, c.Name)
		}
		for _, condition := range parent.Filters {
			child.filter(condition)
		}
		child.need(parent.needs...)
		// A child by inheritance can have columns of its own, so only a partition is opened.
		if parent.table.Kind == schema.PartitionedTable {
			child.allowed = child.allowed || parent.allowed && !parent.stayShut
			child.shared = child.shared || parent.shared
		}
	}
}
