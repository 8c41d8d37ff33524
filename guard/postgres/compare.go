package postgres

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy/schema"
)

type operatorKey struct {
	kind pg.A_Expr_Kind
	name string
}

// comparisons are the operations that the guard knows, by the name that it gives them.
var comparisons = map[operatorKey]string{
	{pg.A_Expr_Kind_AEXPR_OP, "="}: "=", {pg.A_Expr_Kind_AEXPR_OP, "<>"}: "<>",
	{pg.A_Expr_Kind_AEXPR_OP, "<"}: "<", {pg.A_Expr_Kind_AEXPR_OP, "<="}: "<=",
	{pg.A_Expr_Kind_AEXPR_OP, ">"}: ">", {pg.A_Expr_Kind_AEXPR_OP, ">="}: ">=",
	{pg.A_Expr_Kind_AEXPR_IN, "="}: "IN", {pg.A_Expr_Kind_AEXPR_IN, "<>"}: "NOT IN",
	{pg.A_Expr_Kind_AEXPR_LIKE, "~~"}: "LIKE", {pg.A_Expr_Kind_AEXPR_LIKE, "!~~"}: "NOT LIKE",
	{pg.A_Expr_Kind_AEXPR_OP_ANY, "="}:                "= ANY",
	{pg.A_Expr_Kind_AEXPR_BETWEEN, "BETWEEN"}:         "BETWEEN",
	{pg.A_Expr_Kind_AEXPR_NOT_BETWEEN, "NOT BETWEEN"}: "NOT BETWEEN",
}

// afterOperand are the words that can follow the last operand of a comparison.
var afterOperand = set(`and or as then when else end is from where group having window order limit offset fetch for
	union intersect except join inner left right full cross natural on using`)

func (b *builder) operation(n *pg.A_Expr) *guard.Expr {
	name, right := names(n.Name), []*pg.Node{n.Rexpr}
	if list := n.Rexpr.GetList(); list != nil {
		right = list.Items
	}
	nodes := append([]*pg.Node{n.Lexpr}, right...)
	e := &guard.Expr{Kind: guard.OperatorExpr, Name: name, Args: b.exprs(nodes)}
	operator, at := comparisons[operatorKey{n.Kind, name[0]}], b.token(n.Location)
	if operator == "" || len(name) > 1 || n.Lexpr == nil || b.src.Is(at, "operator") {
		if strings.Contains(name[0], "BETWEEN") {
			e.Args = append(e.Args, &guard.Expr{Kind: guard.OperatorExpr, Name: []string{">="}})
			e.Name = []string{"<="}
		}
		return e
	}
	e.Kind, e.Name, e.Operator = guard.CompareExpr, nil, operator
	e.Args[0].Stable = isStable(n.Lexpr)
	// The operator's words come first, then a list's parenthesis.
	next := at + len(strings.Fields(operator))
	if strings.HasSuffix(operator, "IN") || operator == "= ANY" || b.src.Is(next, "asymmetric") {
		next++
	}
	for i, node := range right {
		argument := e.Args[i+1]
		if argument.Stable = isStable(node); !argument.Stable {
			break
		}
		span := b.until(next, afterOperand)
		if next = span.To + 1; argument.Kind != guard.ConstantExpr && argument.Kind != guard.ParameterExpr {
			argument.Span = span
		}
	}
	return e
}

var (
	stableOperators = set(`+ - * / % ||`)
	stableFunctions = set(`now transaction_timestamp statement_timestamp date date_trunc date_bin date_part extract
		timezone make_date make_interval make_timestamp make_timestamptz to_date to_timestamp lower upper concat`)
)

// isStable reports whether the planner works an expression out as it estimates
// a comparison, so that it fails, if at all, before any row is read.
func isStable(node *pg.Node) bool {
	allStable := func(nodes ...*pg.Node) bool {
		return !slices.ContainsFunc(nodes, func(node *pg.Node) bool { return node != nil && !isStable(node) })
	}
	switch n := node.Node.(type) {
	case *pg.Node_AConst, *pg.Node_ParamRef, *pg.Node_SqlvalueFunction:
		return true
	case *pg.Node_TypeCast:
		return families[builtinType(names(n.TypeCast.TypeName.Names))].castable && isStable(n.TypeCast.Arg)
	case *pg.Node_AArrayExpr:
		return allStable(n.AArrayExpr.Elements...)
	case *pg.Node_AExpr:
		e := n.AExpr
		return e.Kind == pg.A_Expr_Kind_AEXPR_OP && stableOperators[names(e.Name)[0]] && allStable(e.Lexpr, e.Rexpr)
	case *pg.Node_FuncCall:
		call := n.FuncCall
		return stableFunctions[builtinName(call)] && call.Over == nil && call.AggFilter == nil && allStable(call.Args...)
	}
	return false
}

// builtinType returns the name of a type that may be the server's own, or nothing.
func builtinType(name []string) string {
	if len(name) > 1 && name[len(name)-2] != builtinSchema {
		return ""
	}
	return last(name)
}

// family groups types that compare with each other and cannot fail at it.
type family struct {
	group string
	// index is equal for types that one index serves without loss.
	index string
	// castable says that a cast to it is worked out as the statement is planned.
	castable bool
}

var families = map[string]family{
	"int2": {"number", "integer", true}, "int4": {"number", "integer", true}, "int8": {"number", "integer", true},
	"numeric": {"number", "numeric", true}, "float4": {"float", "float", true}, "float8": {"float", "float", true},
	"text": {"text", "text", true}, "varchar": {"text", "text", true}, "bpchar": {"text", "bpchar", true},
	"name": {"text", "name", true}, "char": {"char", "char", true}, "oid": {"oid", "oid", false},
	"date": {"time", "date", true}, "timestamp": {"time", "timestamp", true}, "timestamptz": {"time", "timestamptz", true},
	"time": {"clock", "clock", true}, "interval": {"interval", "interval", true}, "bool": {"bool", "bool", true},
	"uuid": {"uuid", "uuid", true}, "bytea": {"bytea", "bytea", true}, "inet": {"inet", "inet", true},
	"macaddr": {"macaddr", "macaddr", true},
}

const (
	boolOID    = 16
	int8OID    = 20
	int4OID    = 23
	numericOID = 1700
)

var typeNames = map[uint32]string{
	boolOID: "bool", 17: "bytea", 18: "char", 19: "name", int8OID: "int8", 21: "int2", int4OID: "int4", 25: "text",
	26: "oid", 700: "float4", 701: "float8", 829: "macaddr", 869: "inet", 1042: "bpchar", 1043: "varchar", 1082: "date",
	1083: "time", 1114: "timestamp", 1184: "timestamptz", 1186: "interval", numericOID: "numeric", 2950: "uuid",
}

// familyOf returns the zero family for a type whose comparisons may fail.
func (g *grammar) familyOf(column *schema.Column) family {
	home, name, _ := strings.Cut(column.Type, ".")
	switch builtin := families[typeNames[column.TypeID]]; {
	case g.overloaded(column, builtin.group):
	case builtin.group != "":
		return builtin
	case column.Class == schema.Enum:
		return family{group: column.Type, index: column.Type}
	case name == "citext" && slices.Contains(g.path, home):
		return family{group: "text", index: "citext"}
	}
	return family{}
}

// spelledTypes are the types of families that the catalog spells otherwise.
var spelledTypes = map[string]string{
	"smallint": "int2", "integer": "int4", "bigint": "int8", "real": "float4", "double precision": "float8",
	"character varying": "varchar", "character": "bpchar", `"char"`: "char", "boolean": "bool",
	"timestamp without time zone": "timestamp", "timestamp with time zone": "timestamptz",
	"time without time zone": "time",
}

// overloaded reports whether a user's operator may take the place of the server's
// in comparisons of a column: one for its own type, or for two types of its group.
func (g *grammar) overloaded(column *schema.Column, group string) bool {
	if g.overloads == nil {
		g.overloads = map[string]bool{}
		for i := range g.env.Catalog.Routines {
			r := &g.env.Catalog.Routines[i]
			if r.Kind == schema.Operator && len(r.Arguments) == 2 && comparing[r.Name.Name] && !isHarmlessRoutine(r) {
				g.noteOverload(r.Arguments[0], r.Arguments[1])
			}
		}
	}
	return g.overloads[group] || g.overloads[column.Type]
}

var comparing = set(`= <> < <= > >= ~~ !~~`)

func (g *grammar) noteOverload(left, right string) {
	var groups []string
	for _, typ := range []string{left, right} {
		if strings.Contains(typ, ".") {
			g.overloads[typ] = true
		}
		groups = append(groups, families[cmp.Or(spelledTypes[typ], typ)].group)
	}
	slices.Sort(groups)
	if groups[0] != "" && groups[0] == groups[1] || groups[0] == "float" && groups[1] == "number" {
		g.overloads[groups[0]] = true
	}
}

func (g *grammar) Compare(column *schema.Column, operator string, operand guard.Operand) guard.Comparison {
	token, own := operand.Token, g.familyOf(column)
	result := guard.Comparison{
		Type:     literalType(token, operand.Negative),
		Verbatim: token.Literal() && (token.Class == escapedString || token.Class == bitString || token.Class == oddNumber),
	}
	other := g.operandFamily(column, own, operand)
	switch {
	case strings.HasPrefix(operator, "IS "):
		result.Safe = true
	case own.group == "":
	case strings.HasSuffix(operator, "LIKE"):
		// A pattern that ends in an escape fails only on a row that matches that far.
		plain := token.Kind == guard.String && token.Class == plainString && operand.Cast == nil
		result.Safe = plain && own.group == "text" && column.Collation == ""
	case operand.Stable:
		result.Safe = true
	default:
		// A numeric becomes a float here, and one in a column may be too large for that.
		widened := other.group == "number" && (operand.Column == nil || other.index == "integer")
		result.Safe = own.group == other.group || own.group == "float" && widened
		result.Indexed = result.Safe &&
			(own.index == other.index || own.index == "numeric" || own.group == "float" && other.index == "integer")
	}
	if right := operand.Column; right != nil && right.Collation != "" && right.Collation != column.Collation {
		// Two collations that clash fail at the first row.
		result.Safe, result.Indexed = result.Safe && column.Collation == "", false
	}
	return result
}

// operandFamily returns the family of what a column of the family own is compared with.
func (g *grammar) operandFamily(column *schema.Column, own family, operand guard.Operand) family {
	token := operand.Token
	switch {
	case operand.Column != nil:
		return g.familyOf(operand.Column)
	case operand.Cast != nil && column.Class == schema.Enum:
		if strings.HasSuffix(strings.ReplaceAll(column.Type, `"`, ""), "."+last(operand.Cast)) {
			return own
		}
		return family{}
	case operand.Cast != nil:
		return families[builtinType(operand.Cast)]
	case token.Kind == guard.Number && own.group == "oid" && token.Class == int4Number:
		return own
	case token.Kind == guard.Number && literalType(token, operand.Negative) == numericOID:
		return families["numeric"]
	case token.Kind == guard.Number:
		return families["int8"]
	case token.Kind == guard.String && token.Class == bitString:
		return family{}
	}
	// A string, a placeholder or NULL takes the column's type; TRUE fits it or is an error at once.
	return own
}

// literalType returns the OID that the server gives a literal, or zero if it infers one.
func literalType(token guard.Token, negative bool) uint32 {
	switch {
	case token.Kind == guard.Word:
		return boolOID
	case token.Kind != guard.Number:
		return 0
	case token.Class == int4Number, token.Class == int4Edge && negative:
		return int4OID
	case token.Class == int4Edge, token.Class == int8Number, token.Class == int8Edge && negative:
		return int8OID
	}
	return numericOID
}

// ungroupable are the built-in types that have no equality to group by.
var ungroupable = set(`json jsonpath xml point line lseg box path polygon circle refcursor txid_snapshot pg_snapshot`)

func isGroupable(column *schema.Column) bool {
	// A composite or a domain may hold one of them, and an array cannot be picked from an array.
	userType := column.Class == schema.Other && strings.Contains(column.Type, ".")
	domainOverJSON := column.Class == schema.JSON && column.Type != "jsonb"
	return !ungroupable[column.Type] && !userType && !domainOverJSON
}
