package guard

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// routineIndex finds the code that users and extensions added, by kind and name.
type routineIndex map[routineKey][]*schema.Routine

type routineKey struct {
	kind schema.RoutineKind
	// name is in lower case. Casts are all listed under the empty name.
	name string
}

func indexRoutines(catalog *schema.Catalog) routineIndex {
	index := routineIndex{}
	for i := range catalog.Routines {
		routine := &catalog.Routines[i]
		key := routineKey{routine.Kind, strings.ToLower(routine.Name.Name)}
		if routine.Kind == schema.Cast {
			key.name = ""
		}
		index[key] = append(index[key], routine)
	}
	return index
}

// candidates returns the routines that a name could reach.
func (a *analysis) candidates(kind schema.RoutineKind, name []string) []*schema.Routine {
	listed := a.routines[routineKey{kind, strings.ToLower(name[len(name)-1])}]
	a.spend(len(listed))
	var found []*schema.Routine
	for _, routine := range listed {
		if a.reaches(name, routine.Name) {
			found = append(found, routine)
		}
	}
	return found
}

// reaches reports whether a name in the statement can mean that routine or type.
func (a *analysis) reaches(name []string, target schema.Name) bool {
	last := len(name) - 1
	homes := a.traits.Path
	if last > 0 {
		homes = name[last-1 : last]
	}
	inHome := func(home string) bool { return a.fold(TableName, home) == a.fold(TableName, target.Schema) }
	return a.fold(FunctionName, name[last]) == a.fold(FunctionName, target.Name) && slices.ContainsFunc(homes, inHome)
}

func (a *analysis) allowed(routine *schema.Routine) bool {
	return a.traits.HarmlessRoutine != nil && a.traits.HarmlessRoutine(routine) ||
		a.access != nil && a.access.AllowsFunction(routine.Name)
}

// checkCall applies the allow-list to a call, and returns the function's class.
func (a *analysis) checkCall(e *Expr) FunctionClass {
	class := a.grammar.Builtin(e.Name)
	if e.Fixed && class == NotBuiltin {
		return Scalar
	}
	overloadable := a.traits.BuiltinSchema != ""
	var found []*schema.Routine
	if !e.Fixed && (class == NotBuiltin || overloadable) {
		found = a.candidates(schema.Function, e.Name)
	}
	a.noteVolatile(e.Name[len(e.Name)-1], class, found)
	denied := slices.DeleteFunc(slices.Clone(found), a.allowed)
	if class == NotBuiltin && len(found) == 0 {
		a.noFunction(e)
		return class
	}
	if class != NotBuiltin && !a.checkBuiltin(e.Name[len(e.Name)-1], class, e.Span.From) {
		return class
	}
	switch {
	case class == NotBuiltin && a.access == nil && overloadable && len(e.Name) == 1 && sameHome(found):
		// A filter's function is the default path's, whatever the client's path is.
		a.qualify(e, found[0].Name.Schema)
		a.denyRoutines(denied, e.Span.From)
	case len(denied) == 0:
	case class != NotBuiltin && len(e.Name) == 1 && denied[0].Name.Schema != a.traits.BuiltinSchema && a.access != nil:
		// Only the server can tell overloads apart, so it is shown the built-in ones alone.
		a.qualify(e, a.traits.BuiltinSchema)
	default:
		a.denyRoutines(denied, e.Span.From)
	}
	return class
}

// noteVolatile exposes every table to a function that may run for each row. A
// planner can put its call beside any table's filter, whatever its arguments.
func (a *analysis) noteVolatile(name string, class FunctionClass, routines []*schema.Routine) {
	impure := func(r *schema.Routine) bool { return !r.Pure && a.allowed(r) }
	if class > Aggregate || a.traits.Volatile[strings.ToLower(name)] || slices.ContainsFunc(routines, impure) {
		a.exposeAll, a.volatile = true, true
	}
}

func sameHome(routines []*schema.Routine) bool {
	return !slices.ContainsFunc(routines, func(r *schema.Routine) bool { return r.Name.Schema != routines[0].Name.Schema })
}

func (a *analysis) qualify(call *Expr, home string) {
	name := Span{call.Span.From, call.Span.From + 1}
	a.edits = append(a.edits, Edit{name, []Part{{Text: a.grammar.QuoteName(home) + "."}, {Copy: name}}})
}

// checkBuiltin reports whether a built-in function may be called.
func (a *analysis) checkBuiltin(name string, class FunctionClass, token int) bool {
	full := schema.Name{Schema: a.traits.BuiltinSchema, Name: a.fold(FunctionName, name)}
	switch {
	case class == Scalar || class == Aggregate:
		return true
	case a.access == nil:
		a.calls = append(a.calls, full)
		return true
	case class == Revealing && !a.access.Restricted(), class != Effect && a.access.AllowsFunction(full):
		return true
	case class == Effect:
		a.fail(Refuse(policy.Write, "guard.function",
			"the function %s writes, locks or changes the session, and sluice only reads; use a direct connection",
			name), token)
	default:
		a.fail(deniedCode("function", name), token)
	}
	return false
}

// fieldCall checks t.f where f is not known to be a column, as it may mean
// f(t), or a cast to the type f.
func (a *analysis) fieldCall(name string, token int) {
	class := a.grammar.Builtin([]string{name})
	if class != NotBuiltin {
		a.checkBuiltin(name, class, token)
	}
	if a.findTable([]string{name}) == nil {
		a.casts = append(a.casts, &Expr{Kind: CastExpr, Name: []string{name}})
	}
	found := a.candidates(schema.Function, []string{name})
	a.noteVolatile(name, class, found)
	a.denyRoutines(slices.DeleteFunc(found, func(r *schema.Routine) bool {
		return len(r.Arguments) == 0 || a.allowed(r)
	}), token)
}

func (a *analysis) noFunction(e *Expr) {
	name := strings.Join(e.Name, ".")
	if a.access == nil {
		a.calls = append(a.calls, schema.Name{Name: e.Name[len(e.Name)-1]})
	}
	a.fail(Refuse(policy.NoFunction, "guard.function", "the function %s does not exist; check its name", name),
		e.Span.From)
}

var routineKinds = map[schema.RoutineKind]string{
	schema.Function: "function", schema.Operator: "operator", schema.Cast: "cast to",
}

func (a *analysis) denyRoutines(routines []*schema.Routine, token int) {
	for _, routine := range routines {
		if a.access == nil {
			a.calls = append(a.calls, routine.Name)
		} else {
			a.fail(deniedCode(routineKinds[routine.Kind], routine.Name.Name), token)
		}
	}
}

func deniedCode(kind, name string) *policy.Refusal {
	refusal := Refuse(policy.Denied, "guard.function", "permission denied for "+kind+
		" %s: it is not on the allow-list; an operator can list it under the role's functions", name)
	refusal.Anonymous = "the query needs a function that is not on your role's allow-list"
	return refusal
}

// comparisonOperators are the operators behind the comparisons that are not named after one.
var comparisonOperators = map[string][]string{
	"IN": {"="}, "= ANY": {"="}, "NOT IN": {"<>", "="}, "BETWEEN": {">=", "<="}, "NOT BETWEEN": {"<", ">"},
	"LIKE": {"~~"}, "NOT LIKE": {"!~~"}, "IS NULL": {}, "IS NOT NULL": {},
}

// checkTypedCode checks the user code that operators and casts may reach. The
// server picks those by type, and the guard does not infer types; so it counts
// each one whose argument types occur in the statement.
func (a *analysis) checkTypedCode() {
	if a.traits.BuiltinOperator == nil {
		return
	}
	for _, cast := range a.casts {
		// A table's row type would show its columns.
		if t := a.findTable(cast.Name); t != nil && a.access != nil && a.access.Table(t).Denied {
			a.fail(deniedTable(cast.Name), -1)
		}
	}
	if len(a.routines) == 0 {
		return
	}
	types := a.userTypes()
	checked := map[string]bool{}
	for _, e := range a.operators {
		for _, name := range operatorNames(e) {
			if key := strings.Join(name, "\x00"); !checked[key] {
				checked[key] = true
				a.checkOperator(name, types)
			}
		}
	}
	for _, routine := range a.routines[routineKey{kind: schema.Cast}] {
		if !a.allowed(routine) && a.mayCast(routine, types) {
			a.denyRoutines([]*schema.Routine{routine}, -1)
		}
	}
}

func operatorNames(e *Expr) [][]string {
	if e.Kind == OperatorExpr {
		return [][]string{e.Name}
	}
	spelt, ok := comparisonOperators[e.Operator]
	if !ok {
		spelt = []string{e.Operator}
	}
	var names [][]string
	for _, name := range spelt {
		names = append(names, []string{name})
	}
	return names
}

func (a *analysis) checkOperator(name []string, types typeSet) {
	builtin := a.traits.BuiltinOperator(name[len(name)-1])
	a.denyRoutines(slices.DeleteFunc(a.candidates(schema.Operator, name), func(r *schema.Routine) bool {
		// An untyped literal fits any type, but then a built-in operator is preferred.
		return a.allowed(r) || builtin && !types.mayFit(r.Arguments)
	}), -1)
}

func (a *analysis) mayCast(routine *schema.Routine, types typeSet) bool {
	a.spend(len(a.casts))
	if slices.ContainsFunc(a.casts, func(cast *Expr) bool { return a.reaches(cast.Name, routine.Name) }) {
		return types.mayFit(routine.Arguments)
	}
	// to_json and its kin use a cast to json without naming it.
	unwritten := routine.Implicit || routine.Name.Name == "json"
	fits := slices.ContainsFunc(routine.Arguments, types.has) || routine.Implicit && types[routine.Name.Name] &&
		routine.Name.Schema != a.traits.BuiltinSchema
	return unwritten && a.risks > 0 && fits
}

// typeSet holds the bare names of users' types.
type typeSet map[string]bool

// userTypes returns the types that the statement reads or names.
func (a *analysis) userTypes() typeSet {
	types := typeSet{}
	for _, r := range a.tables {
		types[r.table.Name.Name] = types[r.table.Name.Name] || r.wholeRow
		for _, f := range r.fields {
			if f.value.read && isUserType(f.value.column.Type) {
				types[bareType(f.value.column.Type)] = true
			}
		}
	}
	for _, cast := range a.casts {
		types[cast.Name[len(cast.Name)-1]] = true
	}
	return types
}

func (s typeSet) has(typ string) bool { return isUserType(typ) && s[bareType(typ)] }

// mayFit reports whether the statement could supply a routine's arguments.
func (s typeSet) mayFit(arguments []string) bool {
	return !slices.ContainsFunc(arguments, isUserType) || slices.ContainsFunc(arguments, s.has)
}

// isUserType relies on the catalog, which qualifies every type but the server's own.
func isUserType(typ string) bool { return strings.Contains(typ, ".") }

func bareType(typ string) string {
	typ, _, _ = strings.Cut(strings.TrimSuffix(typ, "[]"), "(")
	return strings.Trim(typ[strings.LastIndex(typ, ".")+1:], `"`)
}
