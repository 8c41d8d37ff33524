package postgres

import (
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
)

// plainNodes run no code of a user's choosing; only what they hold matters.
var plainNodes = set(`
	List String Integer Float Boolean A_Star Alias ResTarget ColumnDef NamedArgExpr
	A_ArrayExpr A_Indices BooleanTest CaseExpr CaseWhen CoalesceExpr CollateClause MinMaxExpr RowExpr
	SQLValueFunction GroupingFunc GroupingSet WindowDef XmlExpr XmlSerialize RangeTableFunc RangeTableFuncCol
	JsonFormat JsonReturning JsonValueExpr JsonIsPredicate JsonBehavior JsonOutput JsonArgument JsonKeyValue
	JsonTablePathSpec JsonTableColumn JsonAggConstructor`)

// jsonCalls are syntax from the given version on, and calls of any user's function before it.
var jsonCalls = map[string]int{
	"JsonObjectConstructor": 160000, "JsonArrayConstructor": 160000, "JsonArrayQueryConstructor": 160000,
	"JsonObjectAgg": 160000, "JsonArrayAgg": 160000,
	"JsonFuncExpr": 170000, "JsonTable": 170000, "JsonParseExpr": 170000, "JsonScalarExpr": 170000,
	"JsonSerializeExpr": 170000,
}

func (b *builder) exprs(list []*pg.Node) []*guard.Expr {
	exprs := make([]*guard.Expr, 0, len(list))
	for _, node := range list {
		if e := b.expr(node); e != nil {
			exprs = append(exprs, e)
		}
	}
	return exprs
}

// expr returns nil for an absent node.
func (b *builder) expr(node *pg.Node) *guard.Expr {
	switch n := node.GetNode().(type) {
	case nil:
		return nil
	case *pg.Node_ColumnRef:
		return b.column(n.ColumnRef)
	case *pg.Node_AConst:
		return b.constant(n.AConst)
	case *pg.Node_ParamRef:
		at := b.token(n.ParamRef.Location)
		return &guard.Expr{Kind: guard.ParameterExpr, Number: int(n.ParamRef.Number), Span: guard.Span{From: at, To: at + 1}}
	case *pg.Node_AExpr:
		return b.operation(n.AExpr)
	case *pg.Node_BoolExpr:
		return &guard.Expr{Kind: boolKinds[n.BoolExpr.Boolop], Args: b.exprs(n.BoolExpr.Args)}
	case *pg.Node_NullTest:
		operator := strings.ReplaceAll(n.NullTest.Nulltesttype.String(), "_", " ")
		return &guard.Expr{Kind: guard.CompareExpr, Operator: operator, Args: []*guard.Expr{b.expr(n.NullTest.Arg)}}
	case *pg.Node_FuncCall:
		return b.call(n.FuncCall)
	case *pg.Node_TypeCast:
		cast := b.typeName(n.TypeCast.TypeName)
		cast.Args = append([]*guard.Expr{b.expr(n.TypeCast.Arg)}, cast.Args...)
		return cast
	case *pg.Node_SubLink:
		return b.subLink(n.SubLink)
	case *pg.Node_SelectStmt:
		return &guard.Expr{Kind: guard.SubqueryExpr, Select: b.query(n.SelectStmt)}
	case *pg.Node_AIndirection:
		return b.indirection(n.AIndirection)
	case *pg.Node_SortBy:
		e := b.expr(n.SortBy.Node)
		if len(n.SortBy.UseOp) > 0 {
			return &guard.Expr{Kind: guard.OperatorExpr, Name: names(n.SortBy.UseOp), Args: []*guard.Expr{e}}
		}
		return e
	}
	message := node.ProtoReflect()
	return b.other(message.Get(message.WhichOneof(message.Descriptor().Oneofs().Get(0))).Message())
}

var boolKinds = map[pg.BoolExprType]guard.ExprKind{
	pg.BoolExprType_AND_EXPR: guard.AndExpr, pg.BoolExprType_OR_EXPR: guard.OrExpr,
	pg.BoolExprType_NOT_EXPR: guard.NotExpr,
}

// other reports a node on the allow-list, with everything that any of its fields holds.
func (b *builder) other(message protoreflect.Message) *guard.Expr {
	switch m := message.Interface().(type) {
	case *pg.Node:
		return b.expr(m)
	case *pg.TypeName:
		return b.typeName(m)
	}
	e, fields := &guard.Expr{}, message.Descriptor().Fields()
	name := string(message.Descriptor().Name())
	if since, isJSON := jsonCalls[name]; isJSON {
		b.jsonCall(e, message, since)
	} else if !plainNodes[name] {
		b.fail(unsupported("an expression of the kind " + name))
		return e
	}
	add := func(value protoreflect.Value) {
		if argument := b.other(value.Message()); argument != nil {
			e.Args = append(e.Args, argument)
		}
	}
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.Message() == nil || !message.Has(field):
		case field.IsList():
			for j, list := 0, message.Get(field).List(); j < list.Len(); j++ {
				add(list.Get(j))
			}
		default:
			add(message.Get(field))
		}
	}
	if c, ok := message.Interface().(*pg.CaseExpr); ok && c.Arg != nil {
		e.Kind, e.Name = guard.OperatorExpr, []string{"="}
	}
	return e
}

func (b *builder) jsonCall(e *guard.Expr, message protoreflect.Message, since int) {
	aggregate, isAggregate := message.Interface().(interface{ GetConstructor() *pg.JsonAggConstructor })
	switch {
	case b.env.Catalog.Server.Number < since:
		var at int
		if isAggregate {
			at = b.token(aggregate.GetConstructor().GetLocation())
		} else {
			at = b.token(message.Interface().(interface{ GetLocation() int32 }).GetLocation())
		}
		e.Kind, e.Name, e.Span = guard.CallExpr, []string{strings.ToLower(b.src.Raw(at))}, guard.Span{From: at, To: at + 1}
	case isAggregate:
		e.Kind, e.Name, e.Fixed = guard.CallExpr, []string{"json_agg"}, true
		e.Window = aggregate.GetConstructor().GetOver() != nil
	}
}

func (b *builder) column(ref *pg.ColumnRef) *guard.Expr {
	e := &guard.Expr{Kind: guard.ColumnExpr, Name: names(ref.Fields)}
	if isStar(ref) {
		e.Kind = guard.StarExpr
	}
	if ref.Location >= 0 {
		at := b.token(ref.Location)
		e.Span = guard.Span{From: at, To: at + 2*len(ref.Fields) - 1}
	}
	return e
}

func (b *builder) constant(c *pg.A_Const) *guard.Expr {
	e := &guard.Expr{Kind: guard.ConstantExpr, Value: constantValue(c)}
	if c.Location < 0 {
		return e
	}
	first := b.token(c.Location)
	value := first
	if b.src.Is(first, "-") {
		value++
	}
	isWord := b.src.Is(value, "null") || b.src.Is(value, "true") || b.src.Is(value, "false")
	if isWord || value < len(b.src.Tokens) && b.src.Tokens[value].Literal() {
		e.Span = guard.Span{From: first, To: value + 1}
	}
	return e
}

func constantValue(c *pg.A_Const) string {
	switch v := c.GetVal().(type) {
	case *pg.A_Const_Ival:
		return strconv.Itoa(int(v.Ival.Ival))
	case *pg.A_Const_Fval:
		return v.Fval.Fval
	case *pg.A_Const_Boolval:
		return strconv.FormatBool(v.Boolval.Boolval)
	case *pg.A_Const_Sval:
		return v.Sval.Sval
	case *pg.A_Const_Bsval:
		return v.Bsval.Bsval
	}
	return "NULL"
}

func (b *builder) typeName(t *pg.TypeName) *guard.Expr {
	// A modifier that is not a constant is an error, or a word such as PostGIS's Point.
	cast := &guard.Expr{Kind: guard.CastExpr, Name: names(t.Names)}
	for _, modifier := range t.Typmods {
		if modifier.GetAConst() == nil && modifier.GetColumnRef() == nil {
			cast.Args = append(cast.Args, b.expr(modifier))
		}
	}
	return cast
}

func (b *builder) indirection(n *pg.A_Indirection) *guard.Expr {
	e := b.expr(n.Arg)
	for _, step := range n.Indirection {
		if field := step.GetString_(); field != nil {
			e = &guard.Expr{Kind: guard.FieldExpr, Name: []string{field.Sval}, Args: []*guard.Expr{e}, Span: e.Span}
		} else {
			e = &guard.Expr{Args: []*guard.Expr{e, b.expr(step)}}
		}
	}
	return e
}

func (b *builder) subLink(link *pg.SubLink) *guard.Expr {
	e := &guard.Expr{Kind: guard.SubqueryExpr, Select: b.subquery(link.Subselect)}
	if link.SubLinkType == pg.SubLinkType_EXISTS_SUBLINK {
		e.Operator = "EXISTS"
	}
	if link.Testexpr == nil {
		return e
	}
	e.Operator = "IN"
	args, operator := []*guard.Expr{b.expr(link.Testexpr), e}, names(link.OperName)
	if len(operator) == 0 || link.SubLinkType == pg.SubLinkType_ANY_SUBLINK && slices.Equal(operator, []string{"="}) {
		return &guard.Expr{Kind: guard.CompareExpr, Operator: "IN", Args: args}
	}
	return &guard.Expr{Kind: guard.OperatorExpr, Name: operator, Args: args}
}

func (b *builder) call(call *pg.FuncCall) *guard.Expr {
	at := b.token(call.Location)
	e := &guard.Expr{
		Kind:     guard.CallExpr,
		Name:     names(call.Funcname),
		Span:     guard.Span{From: at, To: at + 1},
		Fixed:    call.Funcformat == pg.CoercionForm_COERCE_SQL_SYNTAX,
		Distinct: call.AggDistinct,
		Window:   call.Over != nil,
		Args:     b.exprs(slices.Concat(call.Args, call.AggOrder, []*pg.Node{call.AggFilter})),
	}
	if call.Over != nil {
		e.Args = append(e.Args, b.other(call.Over.ProtoReflect()))
	}
	name := builtinName(call)
	b.tree.MakesRows = b.tree.MakesRows || name == "" || builtins[name].returnsSet
	// These are checked or rewritten here, so the guard need only see their arguments.
	switch {
	case slices.Contains(b.setConfigs, call):
		b.setConfig(call)
	case name == "set_config" && b.env.Access != nil:
		b.fail(guard.Refuse(policy.Denied, "guard.setting",
			"set_config can only be called on its own, as in SELECT set_config('name', 'value', false)"))
	case name == "pg_backend_pid" && len(e.Args) == 0 && b.env.Access != nil:
		b.sessionID(call)
	case sizeFunctions[name] && len(call.Args) > 0 && b.restricted():
		b.withholdSize(call)
	default:
		return e
	}
	return &guard.Expr{Args: e.Args}
}

// builtinName returns the name of a call that may be of a built-in function, or nothing.
func builtinName(call *pg.FuncCall) string {
	name := names(call.GetFuncname())
	if classOf(name) == guard.NotBuiltin {
		return ""
	}
	return last(name)
}

// parenthesis returns the token that opens a call's arguments.
func (b *builder) parenthesis(call *pg.FuncCall) int {
	return b.token(call.Location) + 2*len(call.Funcname) - 1
}

func (b *builder) arguments(call *pg.FuncCall) []guard.Span { return b.members(b.parenthesis(call)) }

// qualify keeps a user's overload from taking a built-in function's place.
func (b *builder) qualify(call *pg.FuncCall) {
	name := guard.Span{From: b.token(call.Location), To: b.parenthesis(call)}
	b.edit(guard.Replace(name, builtinSchema+"."+builtinName(call)))
}

// sessionID puts sluice's own id in the place of pg_backend_pid(). The subquery
// keeps the column's name, and is valid wherever the call was, but in FROM.
func (b *builder) sessionID(call *pg.FuncCall) {
	span := guard.Span{From: b.token(call.Location), To: b.src.Closing(b.parenthesis(call)) + 1}
	parts := []guard.Part{{Text: "(SELECT "}, {Fact: guard.SessionID}, {Text: "::pg_catalog.int4 AS pg_backend_pid)"}}
	if b.src.Is(span.From-1, "from") && span.To == len(b.src.Tokens) {
		parts = append(parts, guard.Part{Text: " AS pg_backend_pid"})
	}
	b.edit(guard.Edit{Span: span, Parts: parts})
}
