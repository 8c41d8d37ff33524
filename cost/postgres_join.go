package cost

// pairCost is the least that a hash or merge join is taken to spend on each pair
// of rows that it tests. It is above the planner's own charge, because the
// join's cost also covers building and spilling its inputs.
const pairCost = 4 * tupleCost

// join reads a join. Besides what its inputs read, it counts the pairs of rows
// that it forms beyond them.
func (r pgReader) join(n, outerNode, innerNode *pgNode) *step {
	outer := r.read(outerNode)
	s := &step{inputs: []input{streamed(outer)}}
	var inner input
	switch n.Type {
	case "Nested Loop":
		inner = r.loop(s, n, outerNode, innerNode)
	case "Merge Join":
		// It stops when either side ends, which only its cost shows.
		inner = streamed(r.read(innerNode))
		spent := n.Total - outerNode.Startup - innerNode.Startup
		s.inputs[0].take *= min(bounded(spent/outerNode.runCost()), 1)
		inner.take *= min(bounded(spent/innerNode.runCost()), 1)
	default:
		inner = whole(r.read(innerNode))
	}
	s.inputs = append(s.inputs, inner)

	scale := discount(outer, outerNode) * discount(inner.step, innerNode)
	s.rows = n.Rows * scale
	if n.JoinType != "Inner" {
		s.rows = max(s.rows, min(n.Rows, outer.rows))
	}
	if inner.pace != perRow {
		pairs := s.rows
		if n.Type != "Nested Loop" && n.JoinFilter != "" && len(n.Plans) == 2 {
			pairs = max(pairs, scale*(n.Total-outerNode.Total-innerNode.Total)/pairCost)
		}
		s.reads = max(s.reads, pairs-outer.rows-inner.rows)
	}
	// A left join gives a row for each outer row, whatever its conditions.
	dropsByGuess := inner.unsure() || n.JoinFilter != "" && !equatesColumns(n.JoinFilter) ||
		n.HashCond != "" && !equatesColumns(n.HashCond)
	s.guessed = n.Filter != "" || n.JoinType != "Left" && dropsByGuess
	return s
}

// loop reads the inner side of the nested loop s.
func (r pgReader) loop(s *step, n, outerNode, innerNode *pgNode) input {
	loops := s.inputs[0].rows
	if innerNode.Type == "Materialize" {
		inner := whole(r.read(innerNode))
		s.reads = bounded(loops * inner.rows)
		return inner
	}
	inner := repeated(r.again().read(innerNode), loops)
	if innerNode.Type == "Memoize" {
		// The cost shows how many lookups are expected to miss the cache.
		inner.runs = min(loops, bounded((n.Total-outerNode.Total)/innerNode.Total))
		s.reads = bounded(loops * max(inner.rows-1, 0))
	}
	if (n.JoinType == "Semi" || n.JoinType == "Anti") && n.JoinFilter == "" {
		inner.take = 1
	}
	return inner
}

// equatesColumns reports whether a condition only equates plain columns, for
// which the planner has statistics.
func equatesColumns(condition string) bool {
	plain := func(t token) bool { return t.kind == column || t.kind == group || t.is("=", "::", "text", "AND") }
	return !pgExpression(condition).has(func(t token) bool { return !plain(t) })
}
