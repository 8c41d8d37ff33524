package mysql

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sluice/sluice/guard"
)

// selectOf reports a query. Any other kind of node is refused.
func (s *speller) selectOf(node ast.Node) *guard.Select {
	switch node := node.(type) {
	case *ast.SubqueryExpr:
		return s.selectOf(node.Query)
	case *ast.SelectStmt:
		return s.block(node)
	case *ast.SetOprStmt:
		return s.operation(node.With, node.SelectList.Selects, node.OrderBy, node.Limit)
	case *ast.SetOprSelectList:
		return s.operation(node.With, node.Selects, node.OrderBy, node.Limit)
	}
	s.unreadable(s.from)
	return &guard.Select{}
}

func (s *speller) operation(
	with *ast.WithClause, members []ast.Node, order *ast.OrderByClause, limit *ast.Limit,
) *guard.Select {
	// The parser repeats a SELECT's own WITH on the parentheses around it.
	if only, ok := members[0].(*ast.SelectStmt); ok && only.With == with {
		with = nil
	}
	if len(members) == 1 && with == nil && order == nil && limit == nil {
		return s.selectOf(members[0])
	}
	query := s.withOf(with)
	for _, member := range members {
		query.Operands = append(query.Operands, s.selectOf(member))
		query.Blocking = query.Blocking || !appends(member)
	}
	s.orderAndLimit(query, order, limit)
	return query
}

// appends reports whether a member of a set operation is its first, or follows UNION ALL.
func appends(member ast.Node) bool {
	var operator *ast.SetOprType
	switch member := member.(type) {
	case *ast.SelectStmt:
		operator = member.AfterSetOperator
	case *ast.SetOprSelectList:
		operator = member.AfterSetOperator
	}
	return operator == nil || *operator == ast.UnionAll
}

func (s *speller) withOf(with *ast.WithClause) *guard.Select {
	query := &guard.Select{}
	if with != nil {
		query.Recursive = with.IsRecursive
		s.withs++
		for _, member := range with.CTEs {
			name, place, _ := s.qualified(member.Name)
			s.ctes = append(s.ctes, place)
			query.With = append(query.With, &guard.CTE{
				Name: name[0], Columns: s.namesOf(member.ColNameList), Select: s.selectOf(member.Query),
			})
		}
	}
	return query
}

func (s *speller) orderAndLimit(query *guard.Select, order *ast.OrderByClause, limit *ast.Limit) {
	query.OrderBy = s.order(order)
	if limit != nil {
		query.Limit, query.Offset = s.expr(limit.Count), s.expr(limit.Offset)
	}
}

func (s *speller) block(node *ast.SelectStmt) *guard.Select {
	query := s.withOf(node.With)
	if node.From != nil {
		query.From = []*guard.From{s.source(node.From.TableRefs)}
	}
	switch node.Kind {
	case ast.SelectStmtKindTable:
		query.Outputs = []guard.Output{{Expr: &guard.Expr{Kind: guard.StarExpr}}}
	case ast.SelectStmtKindValues:
		s.values(query, node.Lists)
	default:
		for _, field := range node.Fields.Fields {
			query.Outputs = append(query.Outputs, s.output(field))
		}
		s.keepSpelling(query, node.Fields.Fields)
	}
	query.Where = s.expr(node.Where)
	if node.GroupBy != nil {
		query.GroupBy = s.items(node.GroupBy.Items)
	}
	if node.Having != nil {
		query.Having = s.expr(node.Having.Expr)
	}
	for i := range node.WindowSpecs {
		query.Others = append(query.Others, s.window(&node.WindowSpecs[i])...)
	}
	s.orderAndLimit(query, node.OrderBy, node.Limit)
	query.Blocking = node.Distinct || node.SelectStmtOpts != nil && node.CalcFoundRows
	return query
}

func (s *speller) values(query *guard.Select, rows []*ast.RowExpr) {
	for i, value := range s.exprs(rows[0].Values...) {
		output := guard.Output{Expr: value, Name: "column_" + strconv.Itoa(i)}
		if s.server.MariaDB {
			output.Name = cmp.Or(value.Value, unnamed)
		}
		query.Outputs = append(query.Outputs, output)
	}
	for _, row := range rows[1:] {
		query.Others = append(query.Others, s.exprs(row.Values...)...)
	}
}

// unnamed stands for the name of a column that no reference can name.
const unnamed = "\x00"

// outputEnds are the tokens that can follow an entry of a select list.
var outputEnds = wordsOf(", ) from into where having order limit union except intersect fetch")

func (s *speller) output(field *ast.SelectField) guard.Output {
	if star := field.WildCard; star != nil {
		name, from, to := s.qualified(star.Schema, star.Table)
		if name == nil {
			from = s.place(field.Offset)
			to = from - 1
		}
		return guard.Output{Expr: &guard.Expr{Kind: guard.StarExpr, Name: name, Span: s.span(from, to+2)}}
	}
	output := guard.Output{Expr: s.expr(field.Expr), Name: s.nameOf(field.AsName)}
	switch {
	case field.AsName.O != "", output.Expr.Kind == guard.ColumnExpr:
	case output.Expr.Kind == guard.ConstantExpr:
		output.Name = cmp.Or(output.Expr.Value, unnamed)
	default:
		from := s.place(field.Offset)
		to := s.outputEnd(from)
		output.Label = s.span(from, to)
		output.Name = label(s.src.Slice(output.Label))
		partsDashes := func(t guard.Token) bool { return t.Start == t.End }
		if slices.ContainsFunc(s.src.Tokens[output.Label.From:output.Label.To], partsDashes) {
			// The space between them would show in the name. An edit makes the guard keep it.
			s.insert(to, " ")
		}
	}
	return output
}

func (s *speller) outputEnd(i int) int {
	for i < s.to && !s.endsOutput(i) {
		i = s.after(i)
	}
	return i
}

func (s *speller) endsOutput(i int) bool {
	word := s.word(i)
	return outputEnds[word] && s.match(i, "from first over") == 0 || s.match(i, "group by") > 0 ||
		word == "offset" && s.server.MariaDB
}

// source reports an entry of a FROM clause. The parser holds commas as cross joins.
func (s *speller) source(node ast.ResultSetNode) *guard.From {
	switch node := node.(type) {
	case *ast.Join:
		return s.join(node)
	case *ast.TableSource:
		if table, ok := node.Source.(*ast.TableName); ok {
			return s.table(table, node.AsName)
		}
		return s.derived(node)
	case *ast.TableName:
		return s.table(node, ast.CIStr{})
	}
	s.unreadable(s.from)
	return &guard.From{}
}

func (s *speller) join(node *ast.Join) *guard.From {
	if node.Right == nil {
		return s.source(node.Left)
	}
	join := &guard.From{
		Kind: guard.JoinFrom, Left: s.source(node.Left), Right: s.source(node.Right),
		KeepsLeft: node.Tp == ast.LeftJoin, KeepsRight: node.Tp == ast.RightJoin, Natural: node.NaturalJoin,
	}
	if node.On != nil {
		join.On = s.expr(node.On.Expr)
	}
	for _, column := range node.Using {
		join.Using = append(join.Using, s.nameOf(column.Name))
	}
	return join
}

func (s *speller) table(node *ast.TableName, alias ast.CIStr) *guard.From {
	name, from, end := s.qualified(node.Schema, node.Name)
	table := &guard.From{Name: name, NameSpan: s.span(from, end)}
	if len(name) == 1 {
		s.bareTables = append(s.bareTables, table)
	}
	if s.word(end) == "partition" {
		end = s.after(end + 1)
	}
	if alias.O != "" {
		start := end
		if s.word(end) == "as" {
			end++
		}
		s.marked(alias.O)
		table.Alias, table.AliasSpan = s.nameAt(end), s.span(start, end+1)
		end++
	}
	table.Span = s.span(from, end)
	if s.word(from-1) == "table" {
		table.IfWrapped = []guard.Edit{guard.Replace(s.span(from-1, from), "SELECT * FROM")}
	}
	hints := end
	for s.afterHint(hints) > hints {
		hints = s.afterHint(hints)
	}
	if hints > end {
		// A forced index would give the rows in the order of a hidden column.
		table.IfWrapped = append(table.IfWrapped, guard.Edit{Span: s.span(end, hints)})
	}
	return table
}

func (s *speller) derived(node *ast.TableSource) *guard.From {
	table := &guard.From{Kind: guard.DerivedFrom, Alias: s.nameOf(node.AsName), Lateral: node.Lateral}
	if call, place := s.jsonTable(node); call != nil {
		table.Kind, table.Columns, table.Exprs = guard.FunctionFrom, s.columns[place], s.exprs(call.Args...)
		return table
	}
	if alias, ok := s.marked(node.AsName.O); ok {
		table.Columns = s.columns[alias]
	}
	table.Select = s.selectOf(node.Source)
	return table
}

// jsonTable finds the call of JSON_TABLE that was respelled as this subquery, if one was.
func (s *speller) jsonTable(node *ast.TableSource) (*ast.FuncCallExpr, int) {
	block, ok := node.Source.(*ast.SelectStmt)
	if !ok || !node.Lateral || block.Kind != ast.SelectStmtKindSelect {
		return nil, 0
	}
	if call, ok := block.Fields.Fields[0].Expr.(*ast.FuncCallExpr); ok {
		if place, ok := s.marked(call.FnName.O); ok && s.columns[place] != nil {
			return call, place
		}
	}
	return nil, 0
}
