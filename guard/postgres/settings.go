package postgres

import (
	"slices"
	"strconv"
	"strings"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
)

// freeSettings change how a session's own results look, or only tighten it.
// Planner settings are absent, as they would defeat the cost estimate.
var freeSettings = set(`
	application_name search_path default_text_search_config restrict_nonsystem_relation_kind row_security
	bytea_output datestyle extra_float_digits intervalstyle timezone timezone_abbreviations xmlbinary xmloption
	lc_monetary lc_numeric lc_time quote_all_identifiers escape_string_warning
	default_transaction_isolation default_transaction_deferrable transaction_isolation transaction_deferrable
	lock_timeout transaction_timeout jit synchronize_seqscans stats_fetch_consistency
	check_function_bodies default_table_access_method default_tablespace default_with_oids synchronous_commit
	pg_trgm.similarity_threshold pg_trgm.word_similarity_threshold pg_trgm.strict_word_similarity_threshold
	hnsw.ef_search hnsw.iterative_scan ivfflat.probes ivfflat.iterative_scan`)

var ruledSettings = map[string]guard.SettingRule{
	"default_transaction_read_only":       {Class: guard.Pinned, Value: "on"},
	"transaction_read_only":               {Class: guard.Pinned, Value: "on"},
	"plan_cache_mode":                     {Class: guard.Pinned, Value: "force_custom_plan"},
	"statement_timeout":                   {Class: guard.Timeout, Unit: time.Millisecond},
	"idle_in_transaction_session_timeout": {Class: guard.IdleTimeout, Unit: time.Millisecond},
	// It would end a pooled connection that another client needs.
	"idle_session_timeout":            {Class: guard.Pinned, Value: "0"},
	"client_encoding":                 {Class: guard.Free, Check: checkEncoding},
	"standard_conforming_strings":     {Class: guard.Free, Check: checkConformingStrings},
	"client_min_messages":             {Class: guard.Free, Check: checkMessageLevel},
	"max_parallel_workers_per_gather": {Class: guard.Free, Check: checkNoWorkers},
}

func (g *grammar) Setting(name string) guard.SettingRule {
	switch {
	case freeSettings[name]:
		return guard.SettingRule{Class: guard.Free}
	case name == "role" || name == "session_authorization":
		return guard.SettingRule{Class: guard.Free, Check: g.checkRole}
	}
	return ruledSettings[name]
}

func checkEncoding(value string) (string, error) {
	_, err := findCharset(value)
	return value, err
}

func checkConformingStrings(value string) (string, error) {
	if !isTrue(value) {
		return "", guard.Refuse(policy.Unsupported, "guard.setting",
			"standard_conforming_strings must stay on; write escapes in E'…' strings")
	}
	return value, nil
}

func isTrue(value string) bool {
	return slices.Contains([]string{"on", "true", "t", "yes", "y", "1"}, strings.ToLower(value))
}

// checkMessageLevel keeps the server's log, which can quote rewritten statements, from the client.
func checkMessageLevel(value string) (string, error) {
	if level := strings.ToLower(value); level == "log" || strings.HasPrefix(level, "debug") {
		return "notice", nil
	}
	return value, nil
}

func checkNoWorkers(value string) (string, error) {
	if value != "0" {
		return "", guard.Refuse(policy.Denied, "guard.setting", "max_parallel_workers_per_gather can only be set to 0")
	}
	return value, nil
}

func (g *grammar) checkRole(value string) (string, error) {
	if value != "none" && value != g.env.Catalog.Login {
		return "", guard.Refuse(policy.Denied, "guard.setting",
			"permission denied to become the role %s: connect to sluice as a user who has it", value)
	}
	return value, nil
}

// set reports SET and RESET.
func (b *builder) set(s *pg.VariableSetStmt) {
	b.kind(guard.Set, strings.ToUpper(b.src.Raw(0)))
	name := strings.ToLower(s.Name)
	end := len(b.src.Tokens)
	assignment := guard.Assignment{
		Setting:   guard.Setting{Name: name, Local: s.IsLocal},
		Transient: name == "transaction_isolation" || name == "transaction_read_only" || name == "transaction_deferrable",
	}
	switch s.Kind {
	case pg.VariableSetKind_VAR_SET_MULTI:
		b.setCharacteristics(s)
		return
	case pg.VariableSetKind_VAR_SET_VALUE:
		if first := s.Args[0].GetAConst(); first != nil && first.Location >= 0 {
			assignment.Span = guard.Span{From: b.token(first.Location), To: end}
			assignment.Constant, assignment.Value = len(s.Args) == 1, constantValue(first)
		}
	case pg.VariableSetKind_VAR_SET_DEFAULT:
		class := b.Setting(name).Class
		assignment.Reset = class == guard.Free || class == guard.Refused
		assignment.Span = guard.Span{From: end - 1, To: end}
	case pg.VariableSetKind_VAR_RESET, pg.VariableSetKind_VAR_RESET_ALL:
		assignment.Reset = true
		if name == "transaction_read_only" {
			// Before version 16 this would make the transaction writable.
			b.edit(guard.Replace(guard.Span{To: end}, "SET transaction_read_only TO on"))
		}
	}
	b.tree.Assignments = append(b.tree.Assignments, assignment)
}

// setCharacteristics reports SET TRANSACTION and SET SESSION CHARACTERISTICS.
func (b *builder) setCharacteristics(s *pg.VariableSetStmt) {
	b.stayReadOnly()
	if s.Name != "SESSION CHARACTERISTICS" {
		return
	}
	for _, option := range s.Args {
		if name := option.GetDefElem().GetDefname(); name != "transaction_read_only" {
			setting := guard.Setting{Name: "default_" + name, Local: s.IsLocal}
			b.tree.Assignments = append(b.tree.Assignments, guard.Assignment{Setting: setting})
		}
	}
}

func (b *builder) stayReadOnly() {
	for i := range b.src.Tokens {
		if b.src.Is(i, "write") && b.src.Is(i-1, "read") {
			b.edit(guard.Replace(guard.Span{From: i, To: i + 1}, "ONLY"))
		}
	}
}

// findSetConfig marks the calls of set_config that the session can keep track
// of: those that run once, and at once.
func (b *builder) findSetConfig(s *pg.SelectStmt) {
	var calls []*pg.Node
	for _, target := range s.TargetList {
		calls = append(calls, target.GetResTarget().GetVal())
	}
	switch sole := soleFunction(s); {
	case len(s.FromClause) == 0:
	case builtinName(sole.GetFuncCall()) == "pg_show_all_settings":
		// pgAdmin does as pg_dump below, with the function behind pg_settings.
		if s.FromClause[0].GetRangeFunction().Alias != nil || equated(s, "name").GetAConst() == nil {
			return
		}
		b.namedSetting = equated(s, "name")
	case sole != nil:
		calls = []*pg.Node{sole}
	default:
		// pg_dump sets one only if the server has it: set_config(name, …) FROM pg_settings WHERE name = '…'.
		if b.namedSetting = soleFilter(s, "pg_settings", "name"); b.namedSetting == nil {
			return
		}
	}
	for _, node := range calls {
		if call := node.GetFuncCall(); builtinName(call) == "set_config" && len(call.Args) == 3 {
			b.setConfigs = append(b.setConfigs, call)
		}
	}
}

// soleFunction returns the call that is all of a query's FROM, if one is.
func soleFunction(s *pg.SelectStmt) *pg.Node {
	if len(s.FromClause) != 1 || len(s.FromClause[0].GetRangeFunction().GetFunctions()) != 1 {
		return nil
	}
	return s.FromClause[0].GetRangeFunction().Functions[0].GetList().GetItems()[0]
}

// setConfig reports one call that findSetConfig marked.
func (b *builder) setConfig(call *pg.FuncCall) {
	name := uncast(call.Args[0]).GetAConst()
	if b.namedSetting != nil && isColumn(call.Args[0], "name") {
		name = b.namedSetting.GetAConst()
	}
	// A cast could cut the name short, and so make it another.
	if name.GetSval() == nil || !castKeepsText(call.Args[0]) {
		b.fail(guard.Refuse(policy.Denied, "guard.setting", "set_config needs the setting's name as a constant"))
		return
	}
	assignment := guard.Assignment{Setting: guard.Setting{Name: strings.ToLower(name.GetSval().Sval)}, Quoted: true}
	if local := uncast(call.Args[2]).GetAConst(); local != nil {
		assignment.Local = isTrue(constantValue(local))
	}
	if value := uncast(call.Args[1]).GetAConst(); value.GetSval() != nil && castKeepsText(call.Args[1]) {
		assignment.Constant, assignment.Value = true, value.GetSval().Sval
	}
	if arguments := b.arguments(call); len(arguments) == 3 {
		assignment.Span = arguments[1]
	}
	b.tree.Assignments = append(b.tree.Assignments, assignment)
	b.qualify(call)
}

func castKeepsText(node *pg.Node) bool {
	typ := node.GetTypeCast().GetTypeName()
	return typ == nil || len(typ.Typmods) == 0 &&
		slices.Contains([]string{"text", "varchar"}, builtinType(names(typ.Names)))
}

func uncast(node *pg.Node) *pg.Node {
	if cast := node.GetTypeCast(); cast != nil {
		return cast.Arg
	}
	return node
}

func isColumn(node *pg.Node, name string) bool {
	return slices.Equal(names(node.GetColumnRef().GetFields()), []string{name})
}

// soleFilter returns x if the query is … FROM table WHERE column = x, for a system table.
func soleFilter(s *pg.SelectStmt, table, column string) *pg.Node {
	if len(s.FromClause) != 1 || s.WithClause != nil {
		return nil
	}
	from := s.FromClause[0].GetRangeVar()
	if from.GetRelname() != table || from.Schemaname != "" && from.Schemaname != builtinSchema || from.Alias != nil {
		return nil
	}
	return equated(s, column)
}

// equated returns x if the query's WHERE is column = x.
func equated(s *pg.SelectStmt, column string) *pg.Node {
	where := s.WhereClause.GetAExpr()
	if where.GetKind() != pg.A_Expr_Kind_AEXPR_OP || !slices.Equal(names(where.Name), []string{"="}) ||
		!isColumn(where.Lexpr, column) {
		return nil
	}
	return where.Rexpr
}

// signal reports a lone pg_cancel_backend or pg_terminate_backend, if that is the statement.
func (b *builder) signal(s *pg.SelectStmt) bool {
	if len(s.TargetList) != 1 || s.WithClause != nil || b.env.Access == nil {
		return false
	}
	target := s.TargetList[0].GetResTarget()
	call := target.GetVal().GetFuncCall()
	name := builtinName(call)
	if name != "pg_cancel_backend" && name != "pg_terminate_backend" || len(call.Args) != 1 {
		return false
	}
	id := call.Args[0]
	if isColumn(id, "pid") {
		id = soleFilter(s, "pg_stat_activity", "pid")
	} else if len(s.FromClause) > 0 || s.WhereClause != nil {
		return false
	}
	verdict := guard.Verdict{Kind: guard.Signal, Name: outputName(target), Terminate: name == "pg_terminate_backend"}
	if id = uncast(id); id.GetParamRef().GetNumber() != 1 {
		var err error
		if verdict.Target, err = strconv.ParseInt(constantValue(id.GetAConst()), 10, 64); err != nil {
			return false
		}
	}
	b.tree.Verdict, b.tree.Operation = verdict, "SELECT"
	return true
}
