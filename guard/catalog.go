package guard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// ResolveViews fills Reads, ReadColumns, Calls and Opaque for each view of a
// catalog that is not shared yet.
func ResolveViews(dialect Dialect, catalog *schema.Catalog) {
	s, err := openSession(dialect, indexRoutines(catalog), Environment{
		Catalog: catalog, Limits: policy.Limits{}.WithDefaults(),
	})
	for _, view := range catalog.Tables {
		if view.IsView() && !view.System {
			view.Opaque = err != nil || !s.resolveView(view)
		}
	}
}

// resolveView adds to what the catalog's reader already knows of a view, and
// reports whether it understood the definition.
func (s *session) resolveView(view *schema.Table) bool {
	src, err := s.lexAll(view.Definition)
	if err != nil {
		return false
	}
	tree, err := s.parse(src)
	if err != nil || tree.Query == nil || tree.Verdict.Kind != Query || len(tree.Assignments) > 0 {
		return false
	}
	a := s.analyse(src, tree)
	for _, r := range a.tables {
		view.Reads = append(view.Reads, r.table.Name)
	}
	view.Reads = sortedNames(append(view.Reads, a.missing...))
	view.Calls = sortedNames(append(view.Calls, a.calls...))
	if !a.unsure && a.refusal == nil {
		view.ReadColumns = append([]schema.ColumnName{}, a.readColumns()...)
	}
	return a.refusal == nil || a.refusal.Cause.Mistake()
}

func sortedNames(names []schema.Name) []schema.Name {
	slices.SortFunc(names, func(a, b schema.Name) int {
		return cmp.Or(strings.Compare(a.Schema, b.Schema), strings.Compare(a.Name, b.Name))
	})
	return slices.Compact(names)
}

// Validate reports filters that do not parse or that name unknown columns, and
// masks that do not fit their columns' types.
func Validate(dialect Dialect, access *policy.Access) []policy.Problem {
	s, err := newSession(dialect, Scope{Access: access}, indexRoutines(access.Catalog))
	if err != nil {
		return []policy.Problem{{Message: err.Error()}}
	}
	var problems []policy.Problem
	// One rule may cover thousands of tables, and is reported once.
	report := func(path []string, format string, args ...any) {
		if !slices.ContainsFunc(problems, func(p policy.Problem) bool { return slices.Equal(p.Path, path) }) {
			problems = append(problems, policy.Problem{Path: path, Message: fmt.Sprintf(format, args...)})
		}
	}
	for _, t := range access.Catalog.Tables {
		rules := access.Table(t)
		for _, text := range rules.Filters {
			if _, err := s.compileFilter(t, text); err != nil {
				report(filterPath(access.Rules, t, text), "the filter %q does not fit %s: %s",
					text, t.Name, asRefusal(err).Message)
			}
		}
		for i := range t.Columns {
			column := &t.Columns[i]
			if mask := rules.Masks[column.Name]; mask != "" {
				if _, err := s.grammar.Mask(column, mask, "key"); err != nil {
					report(maskPath(access.Rules, t, column), "%s.%s: %s", t.Name, column.Name, asRefusal(err).Message)
				}
			}
		}
	}
	return problems
}

func filterPath(rules policy.Rules, t *schema.Table, text string) []string {
	if key, ok := ruleFor(rules, t, func(r policy.TableRules) bool { return r.Filter == text }); ok {
		return []string{"tables", key, "filter"}
	}
	return []string{"filter"}
}

func maskPath(rules policy.Rules, t *schema.Table, column *schema.Column) []string {
	key, ok := ruleFor(rules, t, func(r policy.TableRules) bool { return r.Mask[column.Name] != "" })
	if !ok {
		return []string{"tables"}
	}
	return []string{"tables", key, "mask", column.Name}
}

// ruleFor returns the key of a matching entry of Rules.Tables, the table's own if there are several.
func ruleFor(rules policy.Rules, t *schema.Table, matches func(policy.TableRules) bool) (found string, ok bool) {
	for _, key := range slices.Sorted(maps.Keys(rules.Tables)) {
		own := strings.EqualFold(key, t.Name.Name) || strings.EqualFold(key, t.Name.String())
		if matches(rules.Tables[key]) && (!ok || own) {
			found, ok = key, true
		}
	}
	return found, ok
}
