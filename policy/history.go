package policy

import (
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// history lets one set of rules follow tables and columns through renames.
// PostgreSQL identifies both by number. MySQL does not, so there whatever could
// be the renamed thing is shut.
type history struct {
	// first is the catalog that the rules were first bound to, and last the latest.
	first, last *schema.Catalog
	bindings    map[*schema.Table]*binding
	// firstShut holds the tables that were not allowed in first, as in last.
	firstShut map[*schema.Table]bool
	// lost holds the tables that a rule names, and that have vanished.
	lost map[schema.Name]*schema.Table
}

func (a *Access) historyUnder(rules Rules) *history {
	if a == nil {
		return nil
	}
	rules.URL = a.Rules.URL // A new password is no new policy.
	if !reflect.DeepEqual(rules, a.Rules) {
		return nil
	}
	return a.history
}

// record completes the history that follow began, or starts one.
func (b *binder) record(h *history) *history {
	if h == nil {
		h = &history{first: b.catalog, firstShut: map[*schema.Table]bool{}}
		for t, bound := range b.bindings {
			if !bound.allowed {
				h.firstShut[t] = true
			}
		}
	}
	h.last, h.bindings = b.catalog, b.bindings
	return h
}

// readsAsAtFirst reports whether a view reads nothing that it did not read when
// the rules were first bound.
func (h *history) readsAsAtFirst(view *schema.Table) bool {
	if h == nil {
		return false
	}
	first := h.first.Table(view.Name)
	return first != nil && (first.Opaque || !view.Opaque) &&
		!slices.ContainsFunc(view.Reads, func(name schema.Name) bool { return !slices.Contains(first.Reads, name) })
}

// follow applies what the rules said of the last catalog to the present one.
func (b *binder) follow(past *history) *history {
	next := &history{first: past.first, firstShut: map[*schema.Table]bool{}, lost: map[schema.Name]*schema.Table{}}
	byID := make(map[uint32]*schema.Table, len(b.tables))
	for _, t := range b.tables {
		if t.ID != 0 {
			byID[t.ID] = t
		}
	}
	byRules := make([]int, len(b.tables))
	for i, t := range b.tables {
		byRules[i] = b.bindings[t].strictness()
	}
	s := b.findStrangers(past)
	for _, old := range past.last.Tables {
		was := past.bindings[old]
		if was == nil {
			continue
		}
		now := byID[old.ID]
		if now == nil {
			now = b.catalog.Table(old.Name)
			s.suspect(was, now, past.firstShut[old], next)
		}
		if bound := b.bindings[now]; bound != nil {
			bound.take(was, past.first.Table(old.Name))
			if past.firstShut[old] && now.ID == old.ID {
				next.firstShut[now] = true
				bound.stayShut = was.stayShut || now.Name != old.Name
			}
		} else if was.named {
			next.lost[old.Name] = old
		}
	}
	for name, old := range past.lost {
		if b.catalog.Table(name) == nil {
			next.lost[name] = old
			s.suspect(&binding{table: old, ruled: true, named: true}, nil, false, next)
		}
	}
	for i, t := range b.tables {
		if len(t.Parents) == 0 && b.bindings[t].strictness() > byRules[i] {
			b.problem(opens, nil, "%s, or part of it, is kept shut because it may hold what the rules withheld under "+
				"another name; bring the rules up to date to end that", t.Name)
		}
	}
	return next
}

// strictness grows with what is withheld.
func (t *binding) strictness() int {
	if t.Denied || !t.open() {
		return math.MaxInt
	}
	return len(t.Hidden) + len(t.Masks) + len(t.Filters)
}

// take carries over what the rules said of the table before. First is the table
// of that name in the first catalog, or nil.
func (t *binding) take(was *binding, first *schema.Table) {
	if was.Denied {
		t.deny(was.Reason)
	}
	t.ruled = t.ruled || was.ruled
	for _, condition := range was.Filters {
		t.filter(condition)
	}
	t.need(was.needs...)
	if len(was.needs)+len(was.Hidden)+len(was.Masks)+len(was.lostColumns) == 0 {
		return
	}
	change := compareColumns(was.table, t.table)
	for _, c := range t.table.Columns {
		needed := slices.ContainsFunc(was.needs, func(name string) bool { return strings.EqualFold(name, c.Name) })
		if needed && change.tookName(c) {
			t.deny(fmt.Sprintf("another column has taken the name %s, which its filter uses", c.Name))
		}
	}
	t.takeColumns(was, first, change)
}

// takeColumns carries over what was hidden and masked.
func (t *binding) takeColumns(was *binding, first *schema.Table, change columnChange) {
	t.lostColumns = slices.DeleteFunc(slices.Clone(was.lostColumns), func(name string) bool { return !t.lacks(name) })
	isNew := func(c schema.Column) bool {
		if change.numbered {
			return !slices.ContainsFunc(was.table.Columns, func(old schema.Column) bool { return old.Number == c.Number })
		}
		return was.table.Column(c.Name) == nil && (first == nil || first.Column(c.Name) == nil)
	}
	for _, old := range was.table.Columns {
		if !was.Withholds(old.Name) {
			continue
		}
		found := false
		for _, c := range t.table.Columns {
			switch {
			case change.numbered && c.Number == old.Number, c.Name == old.Name:
				t.withholdAs(c.Name, &was.TableAccess, old.Name)
				found = true
			case change.renamed(old, c), change.supplanted(old, c) && !was.Withholds(c.Name):
				t.hide(c.Name)
			}
		}
		if !found {
			t.lostColumns = append(t.lostColumns, old.Name)
		}
	}
	if len(t.lostColumns) == 0 {
		return
	}
	for _, c := range t.table.Columns {
		if isNew(c) && !t.Withholds(c.Name) {
			t.hide(c.Name)
		}
	}
}
