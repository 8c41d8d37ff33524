package cost

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// pgNode is one node of PostgreSQL's plan. Under a Gather, Rows is per process.
type pgNode struct {
	Type         string   `json:"Node Type"`
	Relationship string   `json:"Parent Relationship"`
	SubplanName  string   `json:"Subplan Name"`
	Startup      float64  `json:"Startup Cost"`
	Total        float64  `json:"Total Cost"`
	Rows         float64  `json:"Plan Rows"`
	Plans        []pgNode `json:"Plans"`

	Schema   string `json:"Schema"`
	Relation string `json:"Relation Name"`
	Alias    string `json:"Alias"`
	Index    string `json:"Index Name"`
	Sampling string `json:"Sampling Method"`
	Strategy string `json:"Strategy"`
	JoinType string `json:"Join Type"`

	Parallel bool    `json:"Parallel Aware"`
	Workers  float64 `json:"Workers Planned"`

	Output        []string `json:"Output"`
	Filter        string   `json:"Filter"`
	IndexCond     string   `json:"Index Cond"`
	JoinFilter    string   `json:"Join Filter"`
	HashCond      string   `json:"Hash Cond"`
	MergeCond     string   `json:"Merge Cond"`
	OneTimeFilter string   `json:"One-Time Filter"`
	FunctionCall  string   `json:"Function Call"`
}

// ReadPostgres reads the output of PostgresExplain.
func ReadPostgres(output []byte, catalog *schema.Catalog) (*Plan, error) {
	var plans []struct{ Plan pgNode }
	if err := json.Unmarshal(output, &plans); err != nil {
		return nil, fmt.Errorf("read the plan: %w", err)
	}
	if len(plans) != 1 || plans[0].Plan.Type == "" {
		return nil, errors.New("read the plan: EXPLAIN did not give one plan")
	}
	root := &plans[0].Plan
	plan := &Plan{catalog: catalog, cost: bounded(root.Total)}
	root.sanitize()
	plan.root = pgReader{plan: plan, processes: 1}.read(root)
	return plan, nil
}

func (n *pgNode) sanitize() {
	n.Startup, n.Total, n.Rows, n.Workers = bounded(n.Startup), bounded(n.Total), bounded(n.Rows), bounded(n.Workers)
	for i := range n.Plans {
		n.Plans[i].sanitize()
	}
}

// runCost is the cost between the first row and the last.
func (n *pgNode) runCost() float64 { return max(n.Total-n.Startup, 0) }

// children parts a node's inputs from the subqueries in its expressions.
func (n *pgNode) children() (inputs, subqueries []*pgNode) {
	for i := range n.Plans {
		if child := &n.Plans[i]; child.Relationship == "InitPlan" || child.Relationship == "SubPlan" {
			subqueries = append(subqueries, child)
		} else {
			inputs = append(inputs, child)
		}
	}
	return inputs, subqueries
}

func (n *pgNode) conditions() string {
	return strings.Join([]string{n.Filter, n.IndexCond, n.JoinFilter, n.HashCond, n.MergeCond, n.OneTimeFilter}, " ")
}

func (n *pgNode) expressions() expression {
	return pgExpression(n.conditions() + " " + n.FunctionCall + " " + strings.Join(n.Output, " "))
}

func pgExpression(text string) expression { return parseExpression(text, schema.Postgres) }

// pgReader reads the nodes at one place in a plan.
type pgReader struct {
	plan *Plan
	// processes is how many share a parallel scan here, as the planner counts them.
	processes float64
	// rerun is set under a loop.
	rerun bool
}

func (r pgReader) again() pgReader {
	r.rerun = true
	return r
}

// stored is an input that the server keeps while nothing that it refers to changes.
func (r pgReader) stored(n *pgNode) input {
	in := whole(r.read(n))
	in.kept = r.rerun && !n.correlated()
	return in
}

func (r pgReader) read(n *pgNode) *step {
	inputs, subqueries := n.children()
	var s *step
	switch {
	case n.OneTimeFilter == "false", n.OneTimeFilter == "NULL::boolean":
		// Its input never runs. Tools probe a table so, with WHERE 1 <> 1.
		s, r.plan.folded = &step{}, true
	case n.Relation != "":
		s = r.scan(n, inputs)
	case len(inputs) == 0:
		s = r.source(n)
	case len(inputs) == 1 && n.Type != "Append":
		s = r.unary(n, inputs[0])
	case len(inputs) == 2 && n.JoinType != "":
		s = r.join(n, inputs[0], inputs[1])
	default:
		s = r.combine(n, inputs)
	}
	if len(subqueries) > 0 {
		r.addSubqueries(s, n, subqueries)
	}
	return s
}

// source reads a node without inputs that is no table.
func (r pgReader) source(n *pgNode) *step {
	s := &step{rows: n.Rows, reads: n.Rows, guessed: n.Filter != ""}
	switch n.Type {
	case "Result":
		s.reads = 0
		r.plan.folded = r.plan.folded || n.Rows == 0 || n.OneTimeFilter != ""
	case "CTE Scan", "WorkTable Scan":
		s.replay = true
		if s.guessed {
			s.reads = max(n.Rows, n.rowsBehind(2*tupleCost+operatorCost))
		}
	case "Function Scan":
		// The function runs to its end before the first row comes.
		if s.guessed {
			s.reads = max(n.Rows, n.rowsBehind(tupleCost+operatorCost))
		}
		s.guessed = true
		call := pgExpression(n.FunctionCall)
		unknown := call.hasColumn() || call.has(func(t token) bool { return t.is("interval") })
		if unknown && s.reads <= 2*stockRows && (n.Filter != "" || n.Rows == stockRows || n.Rows == stockRows/10) {
			s.rows, s.reads = s.rows*stockDiscount, s.reads*stockDiscount
		}
	}
	return s
}

// The planner puts 1,000 rows, or 100, on any function that it cannot size.
// Calendars and JSON arrays are mostly far smaller, and they multiply a join.
const (
	stockRows     = 1000
	stockDiscount = 0.1
)

// discount is how far the rows of a step were set below the planner's.
func discount(s *step, n *pgNode) float64 {
	if s.rows >= n.Rows {
		return 1
	}
	return s.rows / n.Rows
}

func (r pgReader) unary(n, child *pgNode) *step {
	if strings.HasPrefix(n.Type, "Gather") {
		// The leader helps less as it has more workers to serve.
		r.processes = n.Workers + max(1-0.3*n.Workers, 0)
		in := streamed(r.read(child))
		in.runs = r.processes
		return &step{rows: n.Rows * discount(in.step, child), inputs: []input{in}}
	}
	if n.Type == "Hash" || n.Type == "Materialize" && r.rerun {
		in := r.stored(child)
		return &step{rows: in.rows, inputs: []input{in}}
	}
	from := r.read(child)
	s := passing(from)
	s.rows, s.guessed = n.Rows*discount(from, child), n.Filter != ""
	switch n.Type {
	case "Result", "Materialize", "Memoize":
	case "Subquery Scan":
		s.guessed = !r.estimated(n.Filter, n.Alias, r.table(child))
	case "ProjectSet":
		if n.Rows == child.Rows*stockRows/10 && child.Type != "Result" {
			s.rows *= stockDiscount
		}
		s.reads = max(s.rows-from.rows, 0)
	case "Limit":
		return r.limit(n, child, from)
	case "Incremental Sort":
		s.inputs[0].skip = startupShare(n, child) * from.rows
	case "Unique", "Group", "Aggregate":
		s.rows = min(n.Rows, max(from.rows, 1))
		if n.Type == "Aggregate" && n.Strategy != "Sorted" {
			s.inputs[0] = whole(from)
		}
	case "WindowAgg":
		if !windowsStream(n) {
			s.inputs[0] = whole(from)
		}
	default:
		s.inputs[0] = whole(from)
	}
	return s
}

// startupShare is the part of its input that a node reads before its first row.
func startupShare(n, child *pgNode) float64 {
	cost := n.Startup - child.Startup
	_, subqueries := n.children()
	for _, subquery := range subqueries {
		cost -= subquery.Total
	}
	if cost <= 0 {
		return 0
	}
	return min(cost/child.runCost(), 1)
}

// limit reads a Limit. The plan shows its OFFSET only as a start-up cost.
func (r pgReader) limit(n, child *pgNode, from *step) *step {
	offset := startupShare(n, child) * child.Rows
	// For a LIMIT or OFFSET that is no constant, the planner assumes a tenth.
	tenth := func(rows float64) bool { return math.Abs(rows-child.Rows/10) <= max(0.5, child.Rows/1e5) }
	if (tenth(n.Rows) || tenth(offset)) && (len(n.Plans) > 1 || child.Rows > 10*stockRows) {
		return blocking(from, from.rows)
	}
	return limited(from, offset, n.Rows)
}

// windowsStream reports whether each window function needs no row beyond the next.
func windowsStream(n *pgNode) bool {
	near := func(function token, arguments expression) bool {
		return function.is("row_number", "rank", "dense_rank", "lag") ||
			function.is("lead") && len(arguments.split(",")) == 1
	}
	var streams func(expression) bool
	streams = func(e expression) bool {
		for i, t := range e {
			if t.is("OVER") && (i < 2 || !near(e[i-2], e[i-1].inner)) || !streams(t.inner) {
				return false
			}
		}
		return true
	}
	return streams(n.expressions())
}

func (r pgReader) combine(n *pgNode, children []*pgNode) *step {
	s := &step{rows: n.Rows}
	for i, child := range children {
		var in input
		switch {
		case n.Type == "Append" && !n.Parallel:
			in = appended(r.read(child))
		case n.Type == "Merge Append":
			in = streamed(r.read(child))
			in.take = n.Rows // any one input may hold all the first rows
		case n.Type == "Recursive Union" && i > 0:
			in = whole(r.again().read(child))
			in.runs = recursions
		default:
			in = whole(r.read(child))
		}
		if n.Parallel && !child.shared() {
			in.runs /= r.processes // one process takes it
		}
		s.inputs = append(s.inputs, in)
	}
	return s
}

// shared reports whether parallel processes divide the node's rows between them.
func (n *pgNode) shared() bool {
	inputs, _ := n.children()
	return n.Parallel || len(inputs) > 0 && inputs[0].shared()
}
