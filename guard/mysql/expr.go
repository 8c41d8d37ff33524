package mysql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"
	"github.com/pingcap/tidb/pkg/parser/opcode"
	"github.com/pingcap/tidb/pkg/parser/test_driver"

	"github.com/sluice/sluice/guard"
)

var comparisonOperators = map[opcode.Op]string{
	opcode.EQ: "=", opcode.NE: "<>", opcode.LT: "<", opcode.LE: "<=", opcode.GT: ">", opcode.GE: ">=",
}

// expr reports an expression. A kind of node that is not named here is refused.
func (s *speller) expr(node ast.ExprNode) *guard.Expr {
	switch node := node.(type) {
	case nil:
		return nil
	case *ast.ParenthesesExpr:
		return s.expr(node.Expr)
	case *ast.ColumnNameExpr:
		name, from, to := s.qualified(node.Name.Schema, node.Name.Table, node.Name.Name)
		return &guard.Expr{Kind: guard.ColumnExpr, Name: name, Span: s.span(from, to)}
	case *test_driver.ParamMarkerExpr:
		return s.constantAt(s.place(node.Offset))
	case *test_driver.ValueExpr:
		return s.constant(node.GetValue())
	case *ast.PositionExpr:
		if node.P != nil {
			return s.expr(node.P)
		}
		return s.constant(node.N)
	case *ast.VariableExpr:
		return s.variable(node)
	case *ast.UnaryOperationExpr:
		return s.unary(node)
	case *ast.BinaryOperationExpr:
		return s.binary(node)
	case *ast.BetweenExpr:
		return s.comparison(negated(node.Not, "BETWEEN"), node.Expr, node.Left, node.Right)
	case *ast.IsNullExpr:
		return s.comparison("IS "+negated(node.Not, "NULL"), node.Expr)
	case *ast.PatternInExpr:
		return s.in(node)
	case *ast.PatternLikeOrIlikeExpr:
		if node.EscapeExplicit {
			return s.other(node.Expr, node.Pattern)
		}
		return s.comparison(negated(node.Not, "LIKE"), node.Expr, node.Pattern)
	case *ast.SubqueryExpr:
		s.subqueries = true
		return &guard.Expr{Kind: guard.SubqueryExpr, Select: s.selectOf(node.Query)}
	case *ast.ExistsSubqueryExpr:
		exists := s.expr(node.Sel)
		exists.Operator = "EXISTS"
		if node.Not {
			return &guard.Expr{Kind: guard.NotExpr, Args: []*guard.Expr{exists}}
		}
		return exists
	case *ast.FuncCallExpr:
		return s.function(node)
	case *ast.AggregateFuncExpr:
		return s.aggregate(node, node.F, node.Distinct, append(s.exprs(node.Args...), s.order(node.Order)...))
	case *ast.WindowFuncExpr:
		call := s.aggregate(node, node.Name, node.Distinct, append(s.exprs(node.Args...), s.window(&node.Spec)...))
		call.Window = true
		return call
	}
	return s.opaque(node)
}

// opaque reports the expressions of which the rules need only the operands.
func (s *speller) opaque(node ast.ExprNode) *guard.Expr {
	switch node := node.(type) {
	case *ast.CaseExpr:
		operands := []ast.ExprNode{node.Value}
		for _, when := range node.WhenClauses {
			operands = append(operands, when.Expr, when.Result)
		}
		return s.other(append(operands, node.ElseClause)...)
	case *ast.CompareSubqueryExpr:
		quantified := s.other(node.L, node.R)
		quantified.Args[1].Operator = "IN"
		return quantified
	case *ast.PatternRegexpExpr:
		return s.other(node.Expr, node.Pattern)
	case *ast.IsTruthExpr:
		return s.other(node.Expr)
	case *ast.RowExpr:
		return s.other(node.Values...)
	case *ast.SetCollationExpr:
		return s.other(node.Expr)
	case *ast.FuncCastExpr:
		return s.other(node.Expr)
	case *ast.TimeUnitExpr, *ast.TrimDirectionExpr, *ast.GetFormatSelectorExpr:
	default:
		s.unreadable(s.place(node.OriginTextPosition()))
	}
	return s.other()
}

func (s *speller) exprs(nodes ...ast.ExprNode) []*guard.Expr {
	exprs := make([]*guard.Expr, 0, len(nodes))
	for _, node := range nodes {
		if node != nil {
			exprs = append(exprs, s.expr(node))
		}
	}
	return exprs
}

func (s *speller) other(operands ...ast.ExprNode) *guard.Expr {
	return &guard.Expr{Args: s.exprs(operands...)}
}

func (s *speller) comparison(operator string, operands ...ast.ExprNode) *guard.Expr {
	comparison := &guard.Expr{Kind: guard.CompareExpr, Operator: operator, Args: s.exprs(operands...)}
	s.markStable(comparison)
	return comparison
}

func negated(not bool, operator string) string {
	if not {
		return "NOT " + operator
	}
	return operator
}

func (s *speller) in(node *ast.PatternInExpr) *guard.Expr {
	in := s.comparison(negated(node.Not, "IN"), slices.Concat([]ast.ExprNode{node.Expr, node.Sel}, node.List)...)
	if node.Sel != nil {
		in.Args[1].Operator = "IN"
	}
	return in
}

// constant reports the literal of a marker. One that the parser made up is no constant.
func (s *speller) constant(marker any) *guard.Expr {
	if place, ok := s.marked(fmt.Sprint(marker)); ok {
		return s.constantAt(place)
	}
	return s.other()
}

func (r *reader) constantAt(i int) *guard.Expr {
	if t := r.tokens[i]; t.Kind == guard.Placeholder {
		return &guard.Expr{Kind: guard.ParameterExpr, Number: int(t.parameter), Span: r.span(i, i+1)}
	}
	return &guard.Expr{Kind: guard.ConstantExpr, Value: r.value(i), Span: r.span(i, i+1)}
}

func (s *speller) unary(node *ast.UnaryOperationExpr) *guard.Expr {
	operand := s.expr(node.V)
	sign := operand.Span.From - 1
	switch {
	case node.Op == opcode.Not, node.Op == opcode.Not2:
		return &guard.Expr{Kind: guard.NotExpr, Args: []*guard.Expr{operand}}
	case node.Op == opcode.Minus && operand.Kind == guard.ConstantExpr && s.src.Is(sign, "-") &&
		s.src.Tokens[sign+1].Kind == guard.Number:
		operand.Span.From, operand.Value = sign, "-"+operand.Value
		return operand
	}
	return &guard.Expr{Args: []*guard.Expr{operand}}
}

func (s *speller) binary(node *ast.BinaryOperationExpr) *guard.Expr {
	if operator, ok := comparisonOperators[node.Op]; ok {
		return s.comparison(operator, node.L, node.R)
	}
	// A chain leans to the left. As a list it costs no stack.
	operands := []ast.ExprNode{node.R}
	for {
		left, ok := node.L.(*ast.BinaryOperationExpr)
		if !ok || left.Op != node.Op {
			break
		}
		node, operands = left, append(operands, left.R)
	}
	operands = append(operands, node.L)
	slices.Reverse(operands)
	chain := s.other(operands...)
	switch node.Op {
	case opcode.LogicAnd:
		chain.Kind = guard.AndExpr
	case opcode.LogicOr:
		chain.Kind = guard.OrExpr
	default:
	}
	return chain
}

// facts are the functions and variables that tell of the client's session, and not of the pooled connection.
var facts = map[string]struct {
	fact guard.Fact
	cast string
}{
	"connection_id":      {guard.SessionID, "UNSIGNED"},
	"found_rows":         {guard.FoundRows, "SIGNED"},
	"row_count":          {guard.RowCount, "SIGNED"},
	"@@pseudo_thread_id": {guard.SessionID, "UNSIGNED"},
	"@@warning_count":    {guard.WarningCount, "UNSIGNED"},
	"@@error_count":      {guard.ErrorCount, "UNSIGNED"},
}

// replaceFact puts the session's own value in place of some tokens, if name is a fact.
func (r *reader) replaceFact(name string, from, to int) bool {
	own, ok := facts[name]
	if ok {
		open, closing := "CAST(", " AS "+own.cast+")"
		if own.fact != guard.SessionID {
			// These are BIGINTs, and MariaDB casts a short number to INT.
			open, closing = open+"IF(FALSE, 9223372036854775807, ", ")"+closing
		}
		parts := []guard.Part{{Text: open}, {Fact: own.fact}, {Text: closing}}
		r.tree.Edits = append(r.tree.Edits, guard.Edit{Span: r.span(from, to), Parts: parts})
	}
	return ok
}

func (s *speller) variable(node *ast.VariableExpr) *guard.Expr {
	place, _ := s.marked(strings.TrimPrefix(node.Name, "v"))
	switch {
	case s.tokens[place].isVariable(systemVariable):
		_, name := s.systemVariable(place)
		if secretVariables[name] {
			s.refuseSetting(place, name)
		}
		s.replaceFact("@@"+name, place, place+1)
	case node.Value != nil:
		s.assignVariable(place)
	default:
		s.userVariable(place) // other names are sluice's own
	}
	return s.other(node.Value)
}

func (s *speller) function(node *ast.FuncCallExpr) *guard.Expr {
	if _, ok := s.marked(node.FnName.O); !ok {
		return s.builtinSyntax(node)
	}
	name, from, to := s.qualified(node.Schema, node.FnName)
	call := &guard.Expr{Kind: guard.CallExpr, Name: name, Span: s.span(from, to), Args: s.exprs(node.Args...)}
	switch word := s.word(from); {
	case len(name) > 1:
	case s.stored(from):
		call.Name = []string{s.database, name[0]}
	case word == "match", word == "rollup" && s.word(from-1) == "by" && s.word(from-2) == "group" && !s.server.MariaDB,
		len(call.Args) == 0 && s.replaceFact(word, from, s.after(to)):
		call.Kind, call.Name = guard.OtherExpr, nil
	case word == "last_insert_id" && len(call.Args) > 0:
		s.refuseWrite(from, "LAST_INSERT_ID with an argument")
	}
	return call
}

// builtinSyntax reports what the parser holds as a call and the speller wrote as keywords.
func (s *speller) builtinSyntax(node *ast.FuncCallExpr) *guard.Expr {
	expr := s.other(node.Args...)
	if name := node.FnName.L; name == ast.DateLiteral || name == ast.TimeLiteral || name == ast.TimestampLiteral {
		span := expr.Args[0].Span
		span.From--
		if typ := strings.ToLower(s.src.Raw(span.From)); temporalTypes[typ] {
			expr.Kind, expr.Name, expr.Span = guard.CastExpr, []string{typ}, span
		}
	}
	return expr
}

func (s *speller) aggregate(node ast.ExprNode, name string, distinct bool, args []*guard.Expr) *guard.Expr {
	place := s.place(node.OriginTextPosition())
	return &guard.Expr{
		Kind: guard.CallExpr, Name: []string{name}, Span: s.span(place, place+1), Distinct: distinct, Args: args,
	}
}

func (s *speller) items(items []*ast.ByItem) []*guard.Expr {
	exprs := make([]*guard.Expr, len(items))
	for i, item := range items {
		exprs[i] = s.expr(item.Expr)
	}
	return exprs
}

func (s *speller) order(clause *ast.OrderByClause) []*guard.Expr {
	if clause == nil {
		return nil
	}
	return s.items(clause.Items)
}

func (s *speller) window(spec *ast.WindowSpec) []*guard.Expr {
	s.marked(spec.Name.O)
	s.marked(spec.Ref.O)
	exprs := s.order(spec.OrderBy)
	if spec.PartitionBy != nil {
		exprs = append(exprs, s.items(spec.PartitionBy.Items)...)
	}
	if spec.Frame != nil {
		exprs = append(exprs, s.exprs(spec.Frame.Extent.Start.Expr, spec.Frame.Extent.End.Expr)...)
	}
	return exprs
}
