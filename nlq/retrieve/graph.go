package retrieve

import (
	"math"
	"slices"

	"github.com/sluice/sluice/policy/schema"
)

// How much of a match passes to another table.
const (
	toParent = 0.7 // the table that it refers to
	toChild  = 0.7 // a table that refers to it
	toFamily = 0.4 // a table of the same schema or prefix, or with the same key
	// A match passes along at most so many joins. Beyond a crowd of neighbours, each gets less.
	hops  = 3
	crowd = 6.0
)

// graph says which tables are likely to be read together.
type graph struct {
	edges    [][]edge
	families []family
}

type edge struct {
	to   int32
	pass float32
}

// A family is a set of tables that belong together without a known join.
type family struct {
	members []int32
	pass    float32
}

func newGraph(tables []entry, joins *Joins) graph {
	ids := make(map[schema.Name]int32, len(tables))
	for i, table := range tables {
		ids[table.Name] = int32(i)
	}
	g := graph{edges: make([][]edge, len(tables))}
	seen := map[[2]int32]bool{}
	for _, join := range joins.all {
		from, hasFrom := ids[join.From]
		to, hasTo := ids[join.To]
		if hasFrom && hasTo && from != to && !seen[[2]int32{from, to}] {
			seen[[2]int32{from, to}] = true
			g.edges[from] = append(g.edges[from], edge{to, toParent})
			g.edges[to] = append(g.edges[to], edge{from, toChild})
		}
	}
	for _, edges := range g.edges {
		for i := range edges {
			edges[i].pass *= thinned(len(edges))
		}
	}
	for _, members := range families(tables) {
		if len(members) > 1 && len(members) < len(tables) {
			g.families = append(g.families, family{members, toFamily * thinned(len(members)/3)})
		}
	}
	return g
}

// standing is between 0 and 1, and higher for a table that joins many others.
func (g graph) standing(table int) float32 {
	joins := float32(len(g.edges[table]))
	return (joins + 1) / (joins + 4)
}

// thinned weakens what a hub passes on: that a table refers to users says little where hundreds do.
func thinned(neighbours int) float32 {
	return float32(math.Pow(crowd/max(float64(neighbours), crowd), 0.3))
}

// families groups tables by schema, by the first word of their names, and by the names of key-like columns.
func families(tables []entry) map[[3]string][]int32 {
	groups := map[[3]string][]int32{}
	for i, table := range tables {
		join := func(prefix, column string) {
			name := [3]string{table.Name.Schema, prefix, column}
			groups[name] = append(groups[name], int32(i))
		}
		join("", "")
		if words := split(table.Name.Name); len(words) > 0 {
			join(words[0], "")
		}
		for _, column := range table.Columns {
			name := glue(column.Name)
			if subject, ending := cutKeyEnding(name); subject != "" && ending != "" {
				join("", name)
			}
		}
	}
	return groups
}

// spread raises each table's strength to the best that reaches it from another. It leaves the former
// strengths in direct.
func (g graph) spread(strength, direct []float32) {
	copy(direct, strength)
	frontier := make([]int32, 0, len(strength))
	for table, s := range direct {
		if s > 0 {
			frontier = append(frontier, int32(table))
		}
	}
	for range hops {
		var next []int32
		for _, from := range frontier {
			for _, e := range g.edges[from] {
				if s := strength[from] * e.pass; s > strength[e.to] {
					strength[e.to] = s
					next = append(next, e.to)
				}
			}
		}
		slices.Sort(next)
		frontier = slices.Compact(next)
	}
	for _, f := range g.families {
		var best float32
		for _, table := range f.members {
			if direct[table] > best {
				best = direct[table]
			}
		}
		if best *= f.pass; best > 0 {
			for _, table := range f.members {
				if best > strength[table] {
					strength[table] = best
				}
			}
		}
	}
}
