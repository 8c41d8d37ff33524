package policy

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/policy/schema"
)

// decider works out what follows from the rules for data that is also found
// elsewhere: in generated columns, in parents and in views.
type decider struct {
	*binder
	children map[*schema.Table][]*schema.Table
	// data says what may be known of each table's rows, by whatever route. It
	// leaves aside whether the table itself is allowed.
	data map[*schema.Table]*TableAccess
	// unlisted names, for a view, a table behind it that the role may not read itself.
	unlisted map[*schema.Table]*schema.Name
	// withholds is set where a rule denies or protects anything.
	withholds bool
}

func (b *binder) decide() {
	d := &decider{
		binder:    b,
		children:  map[*schema.Table][]*schema.Table{},
		data:      make(map[*schema.Table]*TableAccess, len(b.tables)),
		unlisted:  map[*schema.Table]*schema.Name{},
		withholds: len(b.rules.Deny)+len(b.rules.Tables) > 0 || b.rules.Filter != "",
	}
	a := b.access
	a.restricted = d.withholds
	for _, t := range b.tables {
		a.restricted = a.restricted || !b.bindings[t].open()
		for _, name := range t.Parents {
			parent := b.catalog.Table(name)
			d.children[parent] = append(d.children[parent], t)
		}
	}
	a.tables = make(map[*schema.Table]*TableAccess, len(b.tables))
	for _, t := range b.tables {
		a.tables[t] = d.direct(t)
	}
}

func (t *binding) open() bool { return t.allowed && !t.stayShut }

// direct is what a statement that names the table gets.
func (d *decider) direct(t *schema.Table) *TableAccess {
	data, bound := d.of(t), d.bindings[t]
	var reason string
	switch {
	case data.Denied:
		reason = data.Reason
	case !bound.allowed:
		reason = "allow does not name it"
	case bound.stayShut:
		reason = "it was not allowed under its earlier name"
	case d.unshared(t):
		reason = "it lacks the columns of the role's filter; give it a filter of its own, or list it under shared"
	case d.unlisted[t] != nil:
		reason = fmt.Sprintf("it reads %s, which is not allowed; name the view itself under allow", d.unlisted[t])
	case len(data.Hidden) > 0 && len(data.Hidden) == len(t.Columns):
		reason = "all of its columns are hidden"
	case data.Protected():
		return data
	default:
		return wholeTable
	}
	return &TableAccess{Denied: true, Reason: reason}
}

func (d *decider) unshared(t *schema.Table) bool {
	bound := d.bindings[t]
	return d.rules.Filter != "" && len(bound.Filters) == 0 && !bound.shared
}

func (d *decider) of(t *schema.Table) *TableAccess {
	if data, ok := d.data[t]; ok {
		return data
	}
	d.data[t] = &TableAccess{Denied: true, Reason: "it is defined by itself"}
	bound := d.bindings[t]
	data := bound.clone()
	if i := slices.IndexFunc(bound.needs, bound.lacks); i >= 0 {
		data.deny(fmt.Sprintf("its filter needs the column %s, which is gone", bound.needs[i]))
	}
	for _, child := range d.children[t] {
		d.takeChild(t, data, child)
	}
	hideGenerated(t, data)
	if t.IsView() || t.Opaque {
		d.takeSources(t, data)
	}
	d.data[t] = data
	return data
}

// takeChild keeps a parent, which gives its children's rows, from exposing them.
func (d *decider) takeChild(parent *schema.Table, data *TableAccess, child *schema.Table) {
	childData := d.of(child)
	if childData.Denied {
		data.deny(fmt.Sprintf("it includes the rows of %s, which is denied", child.Name))
	}
	for _, condition := range childData.Filters {
		if !slices.Contains(data.Filters, condition) {
			data.deny(fmt.Sprintf("it includes the rows of %s, which has a filter of its own", child.Name))
		}
	}
	for _, c := range parent.Columns {
		data.withholdAs(c.Name, childData, c.Name)
	}
}

func hideGenerated(t *schema.Table, data *TableAccess) {
	for changed := len(data.Hidden)+len(data.Masks) > 0; changed; {
		changed = false
		for _, c := range t.Columns {
			if c.Generated == "" || data.Withholds(c.Name) {
				continue
			}
			source := func(s schema.Column) bool { return data.Withholds(s.Name) && Mentions(c.Generated, s.Name) }
			if slices.ContainsFunc(t.Columns, source) {
				data.hide(c.Name)
				changed = true
			}
		}
	}
}

// takeSources denies a view that could show what the role may not see. A view
// that allow names in full may read tables that no rule mentions: that is how a
// role gets views and nothing else.
func (d *decider) takeSources(view *schema.Table, data *TableAccess) {
	bound := d.bindings[view]
	vouched := bound.listed && bound.open() && d.access.history.readsAsAtFirst(view)
	unknown := func(reason string) {
		if d.access.restricted && (d.withholds || !vouched) {
			data.deny(reason)
		}
	}
	if view.Opaque {
		unknown("sluice cannot tell what it reads")
	}
	for _, call := range view.Calls {
		if !d.access.AllowsFunction(call) {
			data.deny(fmt.Sprintf("it calls %s, which functions does not list", call.Name))
		}
	}
	for _, name := range view.Reads {
		switch source := d.catalog.Table(name); {
		case source == nil:
			unknown(fmt.Sprintf("it reads %s, which the login cannot inspect", name))
		case source.System:
			data.deny(fmt.Sprintf("it reads the system relation %s", name))
		case d.of(source).Denied || d.unshared(source) && (!source.IsView() || source.Opaque):
			data.deny(fmt.Sprintf("it reads %s, which is denied", name))
		case exposes(view, source, d.of(source)):
			data.deny(fmt.Sprintf("it reads protected data of %s", name))
		case vouched:
		case !d.bindings[source].open():
			d.unlisted[view] = &source.Name
		case d.unlisted[source] != nil:
			d.unlisted[view] = d.unlisted[source]
		}
	}
}

// exposes reports whether a view may depend on what is withheld of a source.
func exposes(view, source *schema.Table, data *TableAccess) bool {
	if !data.Protected() {
		return false
	}
	if len(data.Filters) > 0 || view.ReadColumns == nil || view.Opaque {
		return true
	}
	return slices.ContainsFunc(view.ReadColumns, func(c schema.ColumnName) bool {
		return c.Table == source.Name && data.Withholds(c.Column)
	})
}
