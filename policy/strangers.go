package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// strangers are the tables that came, or changed, since the last catalog, and
// that no number ties to an earlier one.
type strangers struct {
	past *history
	// arrived are like nothing that had their names, and are not yet shut.
	arrived map[*binding]bool
	byShape map[string][]*binding
}

func (b *binder) findStrangers(past *history) *strangers {
	s := &strangers{past: past, arrived: map[*binding]bool{}, byShape: map[string][]*binding{}}
	known := map[uint32]bool{}
	for _, t := range past.last.Tables {
		known[t.ID] = t.ID != 0
	}
	for _, t := range b.tables {
		last := past.last.Table(t.Name)
		if known[t.ID] || len(t.Parents) > 0 || untouched(t, last) {
			continue
		}
		restored := last == nil && sameShape(t, past.first.Table(t.Name))
		if !restored && !resembles(t, last) {
			s.arrived[b.bindings[t]] = true
		}
		s.byShape[shape(t)] = append(s.byShape[shape(t)], b.bindings[t])
	}
	return s
}

// suspect shuts the strangers that could hold the data of a table. Now is the
// table that has its name at present, or nil.
func (s *strangers) suspect(was *binding, now *schema.Table, firstShut bool, next *history) {
	old := was.table
	if len(s.byShape) == 0 || !was.ruled && !firstShut || untouched(now, old) && !was.named {
		return
	}
	shut := func(t *binding) {
		t.deny(fmt.Sprintf("it could be %s under a new name; change this role's rules, or restart, to judge it afresh",
			old.Name))
		t.ruled = true
		delete(s.arrived, t)
	}
	for _, t := range s.byShape[shape(old)] {
		renamedBack := !was.named && sameShape(t.table, s.past.lost[t.table.Name])
		switch {
		case t.table.Name == old.Name, renamedBack:
		case untouched(now, old) && s.past.last.Table(t.table.Name) != nil:
		case was.ruled:
			shut(t)
		default:
			t.stayShut, next.firstShut[t.table] = true, true
		}
	}
	// One statement of MySQL's can rename a table and change its columns.
	if !was.ruled || old.ID != 0 || resembles(now, old) {
		return
	}
	for t := range s.arrived {
		if t.table.IsView() == old.IsView() && t.table.Name != old.Name {
			shut(t)
		}
	}
}

func shape(t *schema.Table) string {
	var text strings.Builder
	for _, c := range t.Columns {
		text.WriteString(c.Name + "\x00" + c.Type + "\x00")
	}
	return text.String()
}

func sameShape(t, other *schema.Table) bool {
	return t != nil && other != nil && slices.EqualFunc(t.Columns, other.Columns, func(a, b schema.Column) bool {
		return a.Name == b.Name && a.Type == b.Type
	})
}

func untouched(t, other *schema.Table) bool { return sameShape(t, other) && t.Created == other.Created }

// resembles reports whether a table has kept most of an earlier one's columns.
func resembles(t, earlier *schema.Table) bool {
	return t != nil && earlier != nil && 2*len(commonColumns(earlier, t)) > len(earlier.Columns)
}
