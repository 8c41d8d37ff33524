package policy

import (
	"slices"

	"github.com/sluice/sluice/policy/schema"
)

// columnChange tells which of a table's columns may be which of its earlier ones.
type columnChange struct {
	was, now *schema.Table
	// numbered says that a column keeps its number for life.
	numbered bool
	// shuffled is unset where columns that were only added, or only dropped, explain why others have moved.
	shuffled bool
}

func compareColumns(was, now *schema.Table) columnChange {
	common := commonColumns(was, now)
	return columnChange{
		was: was, now: now, numbered: now.ID != 0 && now.ID == was.ID,
		shuffled: !slices.Equal(common, commonColumns(now, was)) || len(common) < min(len(was.Columns), len(now.Columns)),
	}
}

// renamed reports whether a column may be the old one under another name.
func (h columnChange) renamed(old, c schema.Column) bool {
	return c.Name != old.Name && c.Number == old.Number &&
		(h.numbered || c.Type == old.Type && (h.shuffled || h.was.Column(c.Name) == nil))
}

// supplanted reports whether the old column may have taken the name of a dropped
// neighbour. Without numbers, that looks as if it had been dropped itself.
func (h columnChange) supplanted(old, c schema.Column) bool {
	neighbour := h.was.Column(c.Name)
	return !h.numbered && h.now.Column(old.Name) == nil && len(h.now.Columns) < len(h.was.Columns) &&
		neighbour != nil && c.Type == old.Type && (neighbour.Number == old.Number-1 || neighbour.Number == old.Number+1)
}

// tookName reports whether a column has a name that stood for other data.
func (h columnChange) tookName(c schema.Column) bool {
	old := h.was.Column(c.Name)
	switch {
	case old == nil:
		return !slices.ContainsFunc(h.was.Columns, func(old schema.Column) bool { return h.renamed(old, c) })
	case h.numbered:
		return old.Number != c.Number
	}
	return slices.ContainsFunc(h.now.Columns, func(other schema.Column) bool { return h.renamed(*old, other) })
}

// commonColumns returns the names of t's columns that the other table has too.
func commonColumns(t, other *schema.Table) []string {
	var names []string
	for _, c := range t.Columns {
		if other.Column(c.Name) != nil {
			names = append(names, c.Name)
		}
	}
	return names
}
