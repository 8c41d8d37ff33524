package postgres

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sluice/sluice/guard"
)

// subquery reports a node that must be a SELECT.
func (b *builder) subquery(node *pg.Node) *guard.Select {
	s := node.GetSelectStmt()
	if s == nil {
		b.fail(writes(b.writeName(node)))
		return &guard.Select{}
	}
	return b.query(s)
}

func (b *builder) query(s *pg.SelectStmt) *guard.Select {
	if s.IntoClause != nil {
		b.fail(writes("SELECT INTO"))
	}
	if len(s.LockingClause) > 0 {
		b.fail(writes("SELECT with FOR UPDATE or FOR SHARE"))
	}
	q := &guard.Select{
		Recursive: s.WithClause.GetRecursive(),
		Where:     b.expr(s.WhereClause),
		Having:    b.expr(s.HavingClause),
		GroupBy:   b.groupBy(s.GroupClause),
		OrderBy:   b.exprs(s.SortClause),
		Limit:     b.expr(s.LimitCount),
		Offset:    b.expr(s.LimitOffset),
		Others:    b.exprs(s.WindowClause),
		Blocking:  len(s.DistinctClause) > 0,
	}
	for _, node := range s.WithClause.GetCtes() {
		q.With = append(q.With, b.cte(node.GetCommonTableExpr(), q))
	}
	if s.Larg != nil {
		q.Operands = []*guard.Select{b.query(s.Larg), b.query(s.Rarg)}
		q.Blocking = s.Op != pg.SetOperation_SETOP_UNION || !s.All
	}
	// DISTINCT ON names outputs as ORDER BY does.
	q.OrderBy = append(q.OrderBy, b.exprs(s.DistinctClause)...)
	for _, node := range s.FromClause {
		q.From = append(q.From, b.from(node))
	}
	for _, node := range s.TargetList {
		target := node.GetResTarget()
		q.Outputs = append(q.Outputs, guard.Output{Expr: b.expr(target.Val), Name: outputName(target)})
		if target.Location < 0 && len(q.From) == 1 {
			keyword := q.From[0].Span.From - 1
			q.From[0].IfWrapped = []guard.Edit{guard.Replace(guard.Span{From: keyword, To: keyword + 1}, "SELECT * FROM")}
		}
	}
	b.values(s.ValuesLists, q)
	return q
}

// groupBy flattens (a, b), as the server does.
func (b *builder) groupBy(list []*pg.Node) []*guard.Expr {
	var exprs []*guard.Expr
	for _, node := range list {
		if row := node.GetRowExpr(); row.GetRowFormat() == pg.CoercionForm_COERCE_IMPLICIT_CAST {
			exprs = append(exprs, b.groupBy(row.Args)...)
		} else {
			exprs = append(exprs, b.expr(node))
		}
	}
	return exprs
}

func (b *builder) values(rows []*pg.Node, q *guard.Select) {
	for i, row := range rows {
		exprs := b.exprs(row.GetList().GetItems())
		if i > 0 {
			q.Others = append(q.Others, exprs...)
			continue
		}
		for n, e := range exprs {
			// With more rows, a column is not the first row's expression.
			merged := &guard.Expr{Args: []*guard.Expr{e}}
			q.Outputs = append(q.Outputs, guard.Output{Expr: merged, Name: "column" + strconv.Itoa(n+1)})
		}
	}
}

func (b *builder) cte(c *pg.CommonTableExpr, q *guard.Select) *guard.CTE {
	member := &guard.CTE{Name: c.Ctename, Columns: names(c.Aliascolnames), Select: b.subquery(c.Ctequery)}
	if search := c.SearchClause; search != nil {
		member.Added = append(member.Added, search.SearchSeqColumn)
	}
	if cycle := c.CycleClause; cycle != nil {
		member.Added = append(member.Added, cycle.CycleMarkColumn, cycle.CyclePathColumn)
		q.Others = append(q.Others, b.exprs([]*pg.Node{cycle.CycleMarkValue, cycle.CycleMarkDefault})...)
	}
	return member
}

func (b *builder) from(node *pg.Node) *guard.From {
	switch n := node.Node.(type) {
	case *pg.Node_RangeVar:
		return b.table(n.RangeVar)
	case *pg.Node_RangeTableSample:
		return b.sample(n.RangeTableSample)
	case *pg.Node_JoinExpr:
		return b.join(n.JoinExpr)
	case *pg.Node_RangeSubselect:
		r := n.RangeSubselect
		return aliased(&guard.From{Kind: guard.DerivedFrom, Select: b.subquery(r.Subquery), Lateral: r.Lateral}, r.Alias)
	case *pg.Node_RangeFunction:
		return b.function(n.RangeFunction)
	case *pg.Node_RangeTableFunc:
		from := &guard.From{Kind: guard.FunctionFrom, Alias: "xmltable", Exprs: []*guard.Expr{b.expr(node)}}
		return aliased(from, n.RangeTableFunc.Alias)
	case *pg.Node_JsonTable:
		from := &guard.From{Kind: guard.FunctionFrom, Alias: "json_table", Exprs: []*guard.Expr{b.expr(node)}}
		return aliased(from, n.JsonTable.Alias)
	}
	b.fail(unsupported("this kind of FROM entry"))
	return &guard.From{}
}

func aliased(from *guard.From, alias *pg.Alias) *guard.From {
	if alias != nil {
		from.Alias, from.Columns = alias.Aliasname, names(alias.Colnames)
	}
	return from
}

// table finds the tokens of [ONLY] name [*] [[AS] alias [(columns)]].
func (b *builder) table(r *pg.RangeVar) *guard.From {
	name := slices.DeleteFunc([]string{r.Catalogname, r.Schemaname, r.Relname}, func(s string) bool { return s == "" })
	from := aliased(&guard.From{Name: name}, r.Alias)
	first := b.token(r.Location)
	from.NameSpan = guard.Span{From: first, To: first + 2*len(name) - 1}
	span := from.NameSpan
	switch {
	case !r.Inh && b.src.Is(first-1, "only"):
		span.From--
	case !r.Inh && b.src.Is(first-2, "only"):
		span = guard.Span{From: span.From - 2, To: span.To + 1}
	case b.src.Is(span.To, "*"):
		span.To++
	}
	if r.Alias != nil {
		end := span.To + 1
		if b.src.Is(span.To, "as") {
			end++
		}
		if len(from.Columns) > 0 {
			end = b.src.Closing(end) + 1
		}
		from.AliasSpan = guard.Span{From: span.To, To: end}
		span.To = end
	}
	from.Span = span
	return from
}

func (b *builder) sample(s *pg.RangeTableSample) *guard.From {
	from := b.table(s.Relation.GetRangeVar())
	method, at := names(s.Method), b.token(s.Location)
	call := &guard.Expr{Kind: guard.CallExpr, Name: method, Span: guard.Span{From: at, To: at + 1}, Args: b.exprs(s.Args)}
	from.Exprs = append(b.exprs([]*pg.Node{s.Repeatable}), call)
	from.Span.To = b.src.Closing(at+2*len(method)-1) + 1
	if s.Repeatable != nil {
		from.Span.To = b.src.Closing(from.Span.To+1) + 1
	}
	return from
}

func (b *builder) join(j *pg.JoinExpr) *guard.From {
	return aliased(&guard.From{
		Kind:       guard.JoinFrom,
		Left:       b.from(j.Larg),
		Right:      b.from(j.Rarg),
		KeepsLeft:  j.Jointype == pg.JoinType_JOIN_LEFT || j.Jointype == pg.JoinType_JOIN_FULL,
		KeepsRight: j.Jointype == pg.JoinType_JOIN_RIGHT || j.Jointype == pg.JoinType_JOIN_FULL,
		On:         b.expr(j.Quals),
		Using:      names(j.UsingClause),
		UsingAlias: j.JoinUsingAlias.GetAliasname(),
		Natural:    j.IsNatural,
	}, j.Alias)
}

func (b *builder) function(f *pg.RangeFunction) *guard.From {
	from := &guard.From{Kind: guard.FunctionFrom, Exprs: b.exprs(slices.Concat(f.Functions, f.Coldeflist))}
	from.Alias, _ = columnName(f.Functions[0].GetList().GetItems()[0])
	aliased(from, f.Alias)
	for _, definition := range f.Coldeflist {
		from.Columns = append(from.Columns, definition.GetColumnDef().GetColname())
	}
	return from
}

const unnamed = "?column?"

// outputName returns the name that the server gives an output, or nothing if it is not known.
func outputName(target *pg.ResTarget) string {
	// (x).* stands for any number of columns, whatever its alias.
	if path := target.Val.GetAIndirection().GetIndirection(); len(path) > 0 && path[len(path)-1].GetAStar() != nil {
		return ""
	}
	if target.Name != "" {
		return target.Name
	}
	name, _ := columnName(target.Val)
	return name
}

// columnName follows the server's FigureColname. A weak name gives way to a cast's or a CASE's own.
func columnName(node *pg.Node) (name string, strong bool) {
	switch n := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		return last(names(n.ColumnRef.Fields)), true
	case *pg.Node_FuncCall:
		return last(names(n.FuncCall.Funcname)), true
	case *pg.Node_AIndirection:
		if fields := names(n.AIndirection.Indirection); len(fields) > 0 {
			return last(fields), true
		}
		return columnName(n.AIndirection.Arg)
	case *pg.Node_CollateClause:
		return columnName(n.CollateClause.Arg)
	case *pg.Node_TypeCast:
		return nameOr(n.TypeCast.Arg, last(names(n.TypeCast.TypeName.Names)))
	case *pg.Node_CaseExpr:
		return nameOr(n.CaseExpr.Defresult, "case")
	case *pg.Node_SubLink:
		return subqueryName(n.SubLink)
	case *pg.Node_AExpr:
		if n.AExpr.Kind == pg.A_Expr_Kind_AEXPR_NULLIF {
			return "nullif", true
		}
	case *pg.Node_CoalesceExpr:
		return "coalesce", true
	case *pg.Node_MinMaxExpr:
		return strings.ToLower(strings.TrimPrefix(n.MinMaxExpr.Op.String(), "IS_")), true
	case *pg.Node_SqlvalueFunction:
		return strings.ToLower(strings.TrimSuffix(strings.TrimPrefix(n.SqlvalueFunction.Op.String(), "SVFOP_"), "_N")), true
	case *pg.Node_AArrayExpr:
		return "array", true
	case *pg.Node_RowExpr:
		return "row", true
	case *pg.Node_GroupingFunc:
		return "grouping", true
	case nil, *pg.Node_AConst, *pg.Node_ParamRef, *pg.Node_BoolExpr, *pg.Node_NullTest, *pg.Node_BooleanTest:
	default:
		return "", true
	}
	return unnamed, false
}

func nameOr(node *pg.Node, weak string) (string, bool) {
	if name, strong := columnName(node); strong {
		return name, true
	}
	return weak, false
}

func subqueryName(link *pg.SubLink) (string, bool) {
	switch link.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return "exists", true
	case pg.SubLinkType_ARRAY_SUBLINK:
		return "array", true
	case pg.SubLinkType_EXPR_SUBLINK:
		targets := link.Subselect.GetSelectStmt().GetTargetList()
		if len(targets) != 1 || isStar(targets[0].GetResTarget().GetVal().GetColumnRef()) {
			return "", true
		}
		return outputName(targets[0].GetResTarget()), true
	}
	return unnamed, false
}

func isStar(ref *pg.ColumnRef) bool {
	return ref != nil && ref.Fields[len(ref.Fields)-1].GetAStar() != nil
}

// names returns the strings of a list.
func names(list []*pg.Node) []string {
	var strs []string
	for _, node := range list {
		if s := node.GetString_(); s != nil {
			strs = append(strs, s.Sval)
		}
	}
	return strs
}

func last(name []string) string {
	if len(name) == 0 {
		return ""
	}
	return name[len(name)-1]
}
