package guard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// filter is one of a table's filters, made ready to stand in a client's statement.
type filter struct {
	parts []Part
	// late is set where the planner may apply it only after a join.
	late bool
	// simple is set where it holds only safe comparisons with constants and attributes.
	simple bool
	// equated are the columns that it fixes to one value each, with that value's type.
	equated []equation
	// compared is the column that each attribute is compared with, by index in parts.
	compared map[int]*schema.Column
	tables   []*schema.Table
}

type equation struct {
	column    *schema.Column
	attribute Part
}

type filterKey struct {
	table *schema.Table
	text  string
}

// filtersOf returns a table's filters. It refuses the table where one does not
// fit it, or needs an attribute that the user lacks.
func (a *analysis) filtersOf(r *relation) []*filter {
	var filters []*filter
	for _, text := range r.access.Filters {
		key := filterKey{r.table, text}
		f := a.filters[key]
		if f == nil {
			var err error
			if f, err = a.compileFilter(r.table, text); err != nil {
				a.fail(Refuse(policy.Denied, "guard.filter", "the filter on table %s does not fit the database; "+
					"an operator can find the cause with sluice policy check", r.table.Name.Name), r.node.NameSpan.From)
				return nil
			}
			if a.filters == nil {
				a.filters = map[filterKey]*filter{}
			}
			a.filters[key] = f
			a.filterTables = append(a.filterTables, f.tables...)
		}
		for _, part := range f.parts {
			switch value, has := a.attributes[part.attribute]; {
			case part.attribute == "":
			case !has:
				a.fail(a.missingAttribute(r, part.attribute), r.node.NameSpan.From)
			case value.forms[part.form].sql == "":
				a.fail(Refuse(policy.Denied, "guard.attribute", "the table %s is filtered by the attribute "+
					part.attribute+", which must be a number there; give it one", r.table.Name.Name), r.node.NameSpan.From)
			}
		}
		filters = append(filters, f)
	}
	return filters
}

func (a *analysis) missingAttribute(r *relation, name string) *policy.Refusal {
	remedy := "an operator can add it to the user's attributes"
	if containsFold(a.trusted, name) {
		remedy = "set it first, in a transaction, with SET LOCAL " + attributePrefix + name
	}
	return Refuse(policy.Denied, "guard.attribute",
		"the table %s is filtered by the attribute "+name+", which is not set; "+remedy, r.table.Name.Name)
}

// compileFilter reads a filter as the operator meant it: on the default path and
// under default settings, whatever the client's are.
func (s *session) compileFilter(t *schema.Table, text string) (*filter, error) {
	env := s.env
	env.Settings = nil
	reader, err := openSession(s.dialect, s.routines, env)
	if err != nil {
		return nil, err
	}
	src, first, attributes, err := reader.filterSource(t, text)
	if err != nil {
		return nil, err
	}
	tree, err := reader.parse(src)
	if err != nil {
		return nil, err
	}
	a := reader.analyse(src, tree)
	switch {
	case a.refusal != nil:
		return nil, a.refusal
	case len(tree.Edits)+len(tree.Assignments) > 0 || a.parameters() > 0:
		return nil, fmt.Errorf("it depends on the session; use an :attribute")
	case a.unknown != nil:
		return nil, fmt.Errorf("it names the unknown column %s", strings.Join(a.unknown.Name, "."))
	}
	f := &filter{late: len(a.blocks) > 1 || t.Kind == schema.View, compared: map[int]*schema.Column{}}
	f.simple = !f.late && a.risks == 0
	for _, r := range a.tables[1:] {
		a.qualifyTable(r)
		f.tables = append(f.tables, r.table)
	}
	compared := a.comparedConstants()
	slots := map[int]Part{}
	for token, name := range attributes {
		slots[token] = Part{attribute: name, form: formBeside(compared[token])}
	}
	f.write(a, s.grammar, first, slots, compared)
	f.findEquations(a, slots)
	return f, nil
}

// filterSource returns SELECT * FROM t WHERE (filter), with NULL for each
// attribute; the index of its parenthesis; and the attributes, by token.
func (s *session) filterSource(t *schema.Table, text string) (*Source, int, map[int]string, error) {
	head := "SELECT * FROM " + s.quoteTable(t) + " WHERE "
	src, err := s.lexAll(head + "(" + text + "\n)")
	if err != nil {
		return nil, 0, nil, err
	}
	first := src.At(len(head))
	if src.Closing(first) != len(src.Tokens)-1 {
		return nil, 0, nil, fmt.Errorf("its parentheses do not match")
	}
	attributes := map[int]string{}
	var b strings.Builder
	done := 0
	for i := first; i < len(src.Tokens); i++ {
		if isAttribute(src, i) {
			attributes[i-len(attributes)] = src.Raw(i + 1)
			b.WriteString(src.Text[done:src.Tokens[i].Start] + " NULL ")
			done = int(src.Tokens[i+1].End)
		}
	}
	src, err = s.lexAll(b.String() + src.Text[done:])
	return src, first, attributes, err
}

// isAttribute tells :name from an array's slice, as in a[1:n].
func isAttribute(src *Source, i int) bool {
	if !src.Is(i, ":") || i+1 == len(src.Tokens) {
		return false
	}
	before, colon, after := src.Tokens[i-1], src.Tokens[i], src.Tokens[i+1]
	return after.Kind == Word && after.Start == colon.End && (before.Kind == Symbol || before.End < colon.Start)
}

// write fills the filter's parts from its tokens, for the client's grammar.
func (f *filter) write(a *analysis, client Grammar, first int, slots map[int]Part, compared map[int]*schema.Column) {
	edits := map[int]Edit{}
	for _, edit := range a.edits {
		edits[edit.Span.From] = edit
	}
	src := a.src
	for i := first; i < len(src.Tokens); i++ {
		token, raw := src.Tokens[i], src.Raw(i)
		if i > first && src.Tokens[i-1].End < token.Start {
			f.parts = append(f.parts, Part{Text: " "})
		}
		edit, edited := edits[i]
		switch slot, isSlot := slots[i]; {
		case isSlot:
			f.compared[len(f.parts)] = compared[i]
			f.parts = append(f.parts, slot)
		case edited:
			for _, part := range edit.Parts {
				f.parts = append(f.parts, Part{Text: part.Text + src.Slice(part.Copy)})
			}
			i = edit.Span.To - 1
		case token.Kind == Dropped:
			f.parts = append(f.parts, Part{Text: " "})
		case token.Kind == String && (raw[0] == '"' || strings.Contains(raw, `\`)):
			f.parts = append(f.parts, Part{Text: client.Quote(a.grammar.Value(src, i))})
		default:
			f.parts = append(f.parts, Part{Text: raw})
		}
	}
}

func (f *filter) findEquations(a *analysis, slots map[int]Part) {
	for _, c := range a.blocks[0].conditions {
		if c.operator == "=" && c.on(a.tables[0]) && c.operands[0].expr.Kind == ConstantExpr && c.operands[0].Indexed {
			f.equated = append(f.equated, equation{c.left.value.column, slots[c.operands[0].expr.Span.From]})
		}
	}
}

// comparedConstants returns the column that each plain constant is compared with, by token.
func (a *analysis) comparedConstants() map[int]*schema.Column {
	compared := map[int]*schema.Column{}
	for _, c := range a.comparisons {
		for _, o := range c.operands {
			if o.expr.Kind == ConstantExpr && !o.expr.Span.Empty() {
				compared[o.expr.Span.From] = c.left.value.column
			}
		}
	}
	return compared
}

// attributeComparison says how the user's value of an attribute compares with a column.
func (s *session) attributeComparison(column *schema.Column, part Part) Comparison {
	if column == nil {
		return Comparison{}
	}
	return s.grammar.Compare(column, "=", s.attributes[part.attribute].forms[part.form].operand)
}

func anyLate(filters []*filter) bool {
	return slices.ContainsFunc(filters, func(f *filter) bool { return f.late })
}
