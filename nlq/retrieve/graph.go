package retrieve

import (
	"math"
	"slices"

	"github.com/sluice/sluice/policy/schema"
)

// How much of a match passes to another table.
var (
	toParent float32 = 0.75 // the table that it refers to
	toChild  float32 = 0.7  // a table that refers to it
	toFamily float32 = 0.5  // a table of the same schema or prefix, or with the same key
	hops             = 3
	crowd            = 6.0 // the number of neighbours beyond which each gets less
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

// spread raises each table's strength to the best that reaches it from another. Scratch is as long as strength.
func (g graph) spread(strength, scratch []float32) {
	copy(scratch, strength)
	direct := scratch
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

// path returns the tables between one table and the nearest chosen one, if at most two lie between them. Of
// paths that are as short, it takes one through the best-scored tables.
func (g graph) path(from int32, chosen func(int32) bool, scores []float32) []int32 {
	if slices.ContainsFunc(g.edges[from], func(e edge) bool { return chosen(e.to) }) {
		return nil
	}
	var best []int32
	var bestScore float32
	for _, first := range g.edges[from] {
		for _, second := range g.edges[first.to] {
			if second.to != from && chosen(second.to) && (best == nil || scores[first.to] > bestScore) {
				best, bestScore = []int32{first.to}, scores[first.to]
			}
		}
	}
	if best != nil {
		return best
	}
	for _, first := range g.edges[from] {
		for _, second := range g.edges[first.to] {
			score := scores[first.to] + scores[second.to]
			if second.to == from || best != nil && score <= bestScore {
				continue
			}
			if slices.ContainsFunc(g.edges[second.to], func(e edge) bool { return e.to != from && chosen(e.to) }) {
				best, bestScore = []int32{first.to, second.to}, score
			}
		}
	}
	return best
}
