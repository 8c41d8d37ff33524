package cost

import "strings"

func (r pgReader) addSubqueries(s *step, n *pgNode, subqueries []*pgNode) {
	hashed, tested := n.subplans()
	examined := max(s.rows, s.reads)
	for _, in := range s.inputs {
		examined = max(examined, in.rows)
	}
	own := pgReader{plan: r.plan, processes: 1, rerun: r.rerun}
	for _, subquery := range subqueries {
		var in input
		switch name := subquery.SubplanName; {
		case subquery.Relationship == "InitPlan":
			in = own.stored(subquery)
			in.kept = in.kept || !r.rerun
		case hashed[name]:
			in = once(own.read(subquery))
		case tested[name]:
			in = repeated(own.again().read(subquery), examined)
		default:
			in = repeated(own.again().read(subquery), s.rows)
		}
		if subquery.Type == "Materialize" && in.pace == perRow {
			in.reads, in.replay = in.rows, true
		}
		if len(subquery.Output) == 0 && len(subquery.Plans) == 0 && !strings.HasPrefix(subquery.SubplanName, "CTE ") {
			in.take = 1 // only EXISTS has no columns
		}
		s.inputs = append(s.inputs, in)
	}
}

// subplans returns the names of those that are hashed, and of those in conditions.
func (n *pgNode) subplans() (hashed, tested map[string]bool) {
	hashed, tested = map[string]bool{}, map[string]bool{}
	var visit func(e expression, condition bool)
	visit = func(e expression, condition bool) {
		for i, t := range e {
			if t.is("SubPlan") && i+1 < len(e) {
				name := "SubPlan " + e[i+1].text
				hashed[name] = i > 0 && e[i-1].is("hashed")
				tested[name] = tested[name] || condition
			}
			visit(t.inner, condition)
		}
	}
	visit(pgExpression(n.conditions()), true)
	visit(pgExpression(strings.Join(n.Output, " ")), false)
	return hashed, tested
}

// correlated reports whether the node's result can differ between two runs.
func (n *pgNode) correlated() bool {
	s := newScope()
	n.collect(s)
	return s.correlated()
}

func (n *pgNode) collect(s scope) {
	// Two made-up aliases, for what has none: InitPlan results and a recursion's rows.
	const parameter, workTable = "\x00parameter", "\x00work table"
	e := n.expressions()
	s.use(e)
	s.defined[n.Alias] = true
	switch {
	case n.Type == "WorkTable Scan":
		s.used[workTable] = true
	case n.Type == "Recursive Union":
		s.defined[workTable] = true
	case e.has(token.isParameter):
		s.used[parameter] = true
	}
	for i := range n.Plans {
		if n.Plans[i].Relationship == "InitPlan" {
			s.defined[parameter] = true
		}
		n.Plans[i].collect(s)
	}
}
