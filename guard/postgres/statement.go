package postgres

import (
	"errors"
	"math"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"github.com/pganalyze/pg_query_go/v6/parser"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
)

// builder turns the parser's tree into the guard's.
type builder struct {
	*grammar
	src     *guard.Source
	tree    *guard.Tree
	refusal *policy.Refusal
	// setConfigs are the calls of set_config that may run, and namedSetting the
	// name that they get from pg_settings.
	setConfigs   []*pg.FuncCall
	namedSetting *pg.Node
}

func (g *grammar) Parse(src *guard.Source) (*guard.Tree, error) {
	text := src.Text
	if src.Terminated {
		text += ";"
	}
	result, err := pg.Parse(text)
	if err != nil {
		return nil, syntaxError(text, err)
	}
	if len(result.Stmts) != 1 {
		return nil, unsupported("this text")
	}
	b := &builder{grammar: g, src: src, tree: &guard.Tree{}}
	b.statement(result.Stmts[0].Stmt)
	if b.refusal != nil {
		return nil, b.refusal
	}
	return b.tree, nil
}

func syntaxError(text string, err error) *policy.Refusal {
	parseError, ok := errors.AsType[*parser.Error](err)
	if !ok || strings.HasPrefix(parseError.Message, "memory exhausted") {
		return guard.TooDeep(0)
	}
	// The parser counts characters.
	position, characters := 0, 0
	for offset := range text + " " {
		if characters++; characters == parseError.Cursorpos {
			position = offset + 1
			break
		}
	}
	return guard.Mistake(policy.Syntax, "guard.syntax", parseError.Message, position)
}

func unsupported(what string) *policy.Refusal {
	return guard.Refuse(policy.Unsupported, "guard.statement", what+" is not supported through sluice")
}

func writes(what string) *policy.Refusal {
	return guard.Refuse(policy.Write, "guard.write",
		what+" is refused, as sluice only reads; use a direct connection to write or lock")
}

func (b *builder) fail(refusal *policy.Refusal) {
	if b.refusal == nil {
		b.refusal = refusal
	}
}

func (b *builder) edit(edit guard.Edit) { b.tree.Edits = append(b.tree.Edits, edit) }

func (b *builder) kind(kind guard.Kind, operation string) {
	b.tree.Verdict.Kind, b.tree.Operation = kind, operation
}

// token returns the index of the token at one of the parser's locations.
func (b *builder) token(location int32) int { return b.src.At(int(location)) }

// rest returns the tokens from one to the last.
func (b *builder) rest(from int) guard.Span { return guard.Span{From: from, To: len(b.src.Tokens)} }

func (b *builder) statement(node *pg.Node) {
	verdict := &b.tree.Verdict
	switch n := node.Node.(type) {
	case *pg.Node_SelectStmt:
		if !b.signal(n.SelectStmt) {
			b.findSetConfig(n.SelectStmt)
			b.kind(guard.Query, "SELECT")
			b.read(node, b.rest(0))
			b.tree.Plain = true
		}
	case *pg.Node_ExplainStmt:
		b.explain(n.ExplainStmt)
	case *pg.Node_CopyStmt:
		b.copy(n.CopyStmt)
	case *pg.Node_DeclareCursorStmt:
		b.declare(n.DeclareCursorStmt)
	case *pg.Node_FetchStmt:
		b.kind(guard.Fetch, strings.ToUpper(b.src.Raw(0)))
		verdict.Name, verdict.Count = n.FetchStmt.Portalname, rowsAhead(n.FetchStmt)
	case *pg.Node_ClosePortalStmt:
		b.kind(guard.Close, "CLOSE")
		verdict.Name = n.ClosePortalStmt.Portalname
	case *pg.Node_PrepareStmt:
		b.prepare(n.PrepareStmt)
	case *pg.Node_ExecuteStmt:
		b.execute(n.ExecuteStmt, 0)
	case *pg.Node_DeallocateStmt:
		b.kind(guard.Deallocate, "DEALLOCATE")
		verdict.Name = n.DeallocateStmt.Name
	case *pg.Node_VariableSetStmt:
		b.set(n.VariableSetStmt)
	case *pg.Node_VariableShowStmt:
		b.kind(guard.Show, "SHOW")
	case *pg.Node_TransactionStmt:
		b.transaction(n.TransactionStmt)
	case *pg.Node_DiscardStmt:
		if b.kind(guard.Harmless, "DISCARD"); n.DiscardStmt.Target == pg.DiscardMode_DISCARD_ALL {
			verdict.Kind = guard.Discard
		}
	case *pg.Node_LockStmt:
		b.lock(n.LockStmt)
	case *pg.Node_UnlistenStmt, *pg.Node_ConstraintsSetStmt:
		b.kind(guard.Harmless, strings.ToUpper(b.src.Raw(0)))
	default:
		b.fail(writes(b.writeName(node)))
	}
}

// writeName names a statement that is not allowed.
func (b *builder) writeName(node *pg.Node) string {
	switch node.GetNode().(type) {
	case *pg.Node_InsertStmt:
		return "INSERT"
	case *pg.Node_UpdateStmt:
		return "UPDATE"
	case *pg.Node_DeleteStmt:
		return "DELETE"
	case *pg.Node_MergeStmt:
		return "MERGE"
	}
	if b.src.Is(0, "explain") {
		return "EXPLAIN of this statement"
	}
	return strings.ToUpper(b.src.Raw(0))
}

// read reports the statement's query, which is the span's text.
func (b *builder) read(query *pg.Node, span guard.Span) {
	b.tree.Query = b.subquery(query)
	// Tools ask for a query's columns with LIMIT 0. The server then runs none of it, but plans it as LIMIT 1.
	q := query.GetSelectStmt()
	if count := q.GetLimitCount().GetAConst().GetIval(); count == nil || count.Ival != 0 || q.LimitOffset != nil {
		b.tree.Costed = []guard.Part{{Copy: span}}
	}
}

var explainOptions = set(`analyze verbose costs settings generic_plan buffers serialize wal
	timing summary memory format`)

func (b *builder) explain(s *pg.ExplainStmt) {
	b.kind(guard.Explain, "EXPLAIN")
	b.tree.Explains = true
	for _, node := range s.Options {
		option := node.GetDefElem()
		if !explainOptions[option.Defname] {
			b.fail(guard.Mistake(policy.Syntax, "guard.syntax",
				`unrecognized EXPLAIN option "`+option.Defname+`"`, int(option.Location)+1))
		}
		if option.Defname == "analyze" && !isOff(option.Arg) {
			b.tree.Verdict.Kind = guard.Query
		}
	}
	start := 1 + len(s.Options)
	if len(s.Options) > 0 && b.src.Is(1, "(") {
		start = b.src.Closing(1) + 1
	}
	switch query := s.Query.Node.(type) {
	case *pg.Node_ExecuteStmt:
		b.execute(query.ExecuteStmt, start)
	case *pg.Node_DeclareCursorStmt:
		b.read(query.DeclareCursorStmt.Query, b.cursorQuery(start))
	default:
		b.read(s.Query, b.rest(start))
	}
}

// execute reports the EXECUTE that starts at a token.
func (b *builder) execute(s *pg.ExecuteStmt, start int) {
	b.kind(guard.Execute, "EXECUTE")
	b.tree.Verdict.Name = s.Name
	b.tree.Verdict.Prepared = &guard.Prepared{Explain: b.src.Slice(guard.Span{To: start}), Arguments: b.texts(start + 2)}
}

func isOff(argument *pg.Node) bool {
	if number := argument.GetInteger(); number != nil {
		return number.Ival == 0
	}
	if boolean := argument.GetBoolean(); boolean != nil {
		return !boolean.Boolval
	}
	value := strings.ToLower(argument.GetString_().GetSval())
	return value == "false" || value == "off"
}

func (b *builder) copy(s *pg.CopyStmt) {
	if s.IsFrom || s.IsProgram || s.Filename != "" || !b.copiesToClient(s) {
		b.fail(writes("COPY, other than COPY … TO STDOUT,"))
		return
	}
	b.kind(guard.Query, "COPY")
	b.tree.Verdict.Header = slices.ContainsFunc(s.Options, func(option *pg.Node) bool {
		return option.GetDefElem().Defname == "header" && !isOff(option.GetDefElem().Arg)
	})
	if s.Query != nil {
		b.read(s.Query, guard.Span{From: 2, To: b.src.Closing(1)})
		return
	}
	from := b.table(s.Relation)
	from.Only = true
	query := &guard.Select{From: []*guard.From{from}, Outputs: []guard.Output{{Expr: &guard.Expr{Kind: guard.StarExpr}}}}
	open := guard.Replace(guard.Span{To: from.Span.From}, "COPY (SELECT * FROM")
	list := guard.Span{From: from.Span.To, To: from.Span.To}
	if len(s.Attlist) > 0 {
		list.To, query.Outputs = b.src.Closing(list.From)+1, nil
		columns := guard.Span{From: list.From + 1, To: list.To - 1}
		open.Parts = []guard.Part{{Text: "COPY (SELECT "}, {Copy: columns}, {Text: " FROM"}}
		for i, name := range names(s.Attlist) {
			at := list.From + 1 + 2*i
			column := &guard.Expr{Kind: guard.ColumnExpr, Name: []string{name}, Span: guard.Span{From: at, To: at + 1}}
			query.Outputs = append(query.Outputs, guard.Output{Expr: column})
		}
	}
	// The parentheses come with the words around the table, which keeps them out of Costed.
	from.IfWrapped = []guard.Edit{open, guard.Replace(guard.Span{From: list.From, To: list.To + 1}, ") TO")}
	if b.src.Is(1, "binary") {
		from.IfWrapped = append(from.IfWrapped, guard.Insert(list.To+2, "BINARY"))
	}
	b.tree.Query = query
	b.tree.Costed = []guard.Part{{Text: "SELECT * FROM "}, {Copy: from.Span}}
}

// copiesToClient tells TO STDOUT from a file whose name is empty.
func (b *builder) copiesToClient(s *pg.CopyStmt) bool {
	i := 1
	if s.Query != nil {
		i = b.src.Closing(1)
	}
	for i < len(b.src.Tokens) && (!b.src.Is(i, "to") || b.src.Is(i-1, ".")) {
		i++
	}
	return b.src.Is(i+1, "stdout") || b.src.Is(i+1, "stdin")
}

func (b *builder) declare(s *pg.DeclareCursorStmt) {
	const binaryOption, holdOption = 0x01, 0x20
	b.kind(guard.Declare, "DECLARE")
	verdict := &b.tree.Verdict
	verdict.Name, verdict.Binary, verdict.Hold = s.Portalname, s.Options&binaryOption != 0, s.Options&holdOption != 0
	b.read(s.Query, b.cursorQuery(0))
}

// cursorQuery returns the query of the DECLARE that starts at a token.
func (b *builder) cursorQuery(start int) guard.Span {
	for start < len(b.src.Tokens) && !b.src.Is(start-1, "for") {
		start++
	}
	return b.rest(start)
}

// rowsAhead returns how far a FETCH can move a cursor forward; -1 is to its end.
func rowsAhead(s *pg.FetchStmt) int64 {
	switch {
	case s.Direction == pg.FetchDirection_FETCH_BACKWARD:
		return max(0, -s.HowMany)
	case s.HowMany == math.MaxInt64, s.Direction == pg.FetchDirection_FETCH_ABSOLUTE && s.HowMany < 0:
		return -1
	}
	return max(0, s.HowMany)
}

func (b *builder) prepare(s *pg.PrepareStmt) {
	if s.Query.GetSelectStmt() == nil {
		b.fail(writes(b.writeName(s.Query)))
		return
	}
	b.kind(guard.Prepare, "PREPARE")
	as := 2
	if len(s.Argtypes) > 0 {
		as = b.src.Closing(2) + 1
	}
	b.tree.Verdict.Name = s.Name
	b.tree.Verdict.Prepared = &guard.Prepared{Body: b.src.Slice(b.rest(as + 1)), Types: b.texts(2)}
}

// texts returns the members of the list that opens at a token, if one does.
func (b *builder) texts(open int) []string {
	var texts []string
	for _, span := range b.members(open) {
		texts = append(texts, b.src.Slice(span))
	}
	return texts
}

// members splits the list that opens at a token at its own commas.
func (b *builder) members(open int) []guard.Span {
	if !b.src.Is(open, "(") {
		return nil
	}
	var spans []guard.Span
	for i := open; !b.src.Is(i, ")") && i < len(b.src.Tokens); {
		span := b.until(i+1, nil)
		spans, i = append(spans, span), span.To
	}
	return slices.DeleteFunc(spans, guard.Span.Empty)
}

// until returns the tokens from one up to the next comma, closing bracket or
// ending word that no bracket holds.
func (b *builder) until(from int, enders map[string]bool) guard.Span {
	i := from
	for depth := 0; i < len(b.src.Tokens); i++ {
		switch raw := b.src.Raw(i); {
		case raw == "(" || raw == "[":
			depth++
		case (raw == ")" || raw == "]") && depth > 0:
			depth--
		case depth > 0:
		case raw == ")" || raw == "]" || raw == ",", b.src.Tokens[i].Kind == guard.Word && enders[strings.ToLower(raw)]:
			return guard.Span{From: from, To: i}
		}
	}
	return guard.Span{From: from, To: i}
}

func (b *builder) transaction(s *pg.TransactionStmt) {
	switch s.Kind {
	case pg.TransactionStmtKind_TRANS_STMT_BEGIN, pg.TransactionStmtKind_TRANS_STMT_START:
		b.kind(guard.Begin, "BEGIN")
		b.stayReadOnly()
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT:
		b.kind(guard.End, "COMMIT")
	case pg.TransactionStmtKind_TRANS_STMT_ROLLBACK:
		b.kind(guard.End, "ROLLBACK")
	case pg.TransactionStmtKind_TRANS_STMT_SAVEPOINT, pg.TransactionStmtKind_TRANS_STMT_RELEASE,
		pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
		b.kind(guard.Savepoint, strings.ToUpper(b.src.Raw(0)))
		b.tree.Verdict.Name = s.SavepointName
	default:
		b.fail(writes("two-phase commit"))
	}
}

func (b *builder) lock(s *pg.LockStmt) {
	const accessShare = 1
	if s.Mode != accessShare {
		b.fail(writes("LOCK, other than IN ACCESS SHARE MODE,"))
		return
	}
	b.kind(guard.Harmless, "LOCK")
	for _, node := range s.Relations {
		b.tree.Named = append(b.tree.Named, b.table(node.GetRangeVar()))
	}
}
