package nlq

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq/retrieve"
	"github.com/sluice/sluice/nlq/review"
	"github.com/sluice/sluice/policy/schema"
)

const (
	maxComment = 400
	// largeTable is the size from which a prompt warns of scans and shows indexes.
	largeTable = 100_000
)

var (
	plainPostgres = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)
	plainMySQL    = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// reserved are the keywords of either engine that people use as names.
	reserved = strings.Fields(`all and as asc both by case change check column condition constraint create cross
		current_date current_time current_user database default delete desc distinct do end for foreign from full
		function grant group groups having in index insert interval is join key keys lead leading left like limit lines
		load lock long match not null of offset on only option or order out outer over primary range rank read references
		release repeat replace return right row rows schema select set show signal system table then to trigger union
		unique update usage use user using values when where window with write`)
)

// quote spells a name as SQL needs it.
func (g *grounding) quote(name string) string {
	plain, mark := plainPostgres, `"`
	if g.access.Catalog.Server.Engine == schema.MySQL {
		plain, mark = plainMySQL, "`"
	}
	if plain.MatchString(name) && !slices.Contains(reserved, strings.ToLower(name)) {
		return name
	}
	return mark + strings.ReplaceAll(name, mark, mark+mark) + mark
}

// spell leaves out the default schema.
func (g *grounding) spell(name schema.Name) string {
	if path := g.access.Catalog.DefaultPath; len(path) > 0 && path[0] == name.Schema {
		return g.quote(name.Name)
	}
	return g.quote(name.Schema) + "." + g.quote(name.Name)
}

// describe writes a table for a prompt: one line, then one for each column.
func (g *grounding) describe(out *strings.Builder, m retrieve.Match, values retrieve.Values) {
	t := m.Table
	rules := g.access.Table(g.access.Catalog.Table(t.Name))
	line := g.spell(t.Name)
	// The size of a filtered table would count hidden rows.
	large := t.Rows >= largeTable && len(rules.Filters) == 0 && !t.RowSecurity
	switch {
	case t.Kind == schema.View || t.Kind == schema.MaterializedView:
		line += " (view)"
	case large:
		line += fmt.Sprintf(" (large: over %.0f rows)", math.Pow10(int(math.Log10(t.Rows))))
	}
	fmt.Fprintf(out, "\n%s%s\n", render.Line(line), g.comment(t.Comment))
	for _, c := range m.Columns {
		words := []string{g.quote(c.Name), c.Type}
		if keys := keyWords(t, c.Name, large); keys != "" {
			words = append(words, keys)
		}
		if rules.Masks[c.Name] != "" {
			words = append(words, "masked")
		}
		fmt.Fprintf(out, "  %s", render.Line(strings.Join(append(words, g.arrows(t, c.Name)...), " ")))
		if known := values[schema.ColumnName{Table: t.Name, Column: c.Name}]; known != nil {
			out.WriteString(" values " + review.Data(known))
		}
		out.WriteString(g.comment(c.Comment) + "\n")
	}
	if omitted := len(t.Columns) - len(m.Columns); omitted > 0 {
		fmt.Fprintf(out, "  (%d more columns omitted)\n", omitted)
	}
}

// comment drops a comment that names something that the role lacks.
func (g *grounding) comment(text string) string {
	if text == "" || g.view.Withholds(text) {
		return ""
	}
	return " -- " + render.Clip(text, maxComment)
}

func keyWords(t *schema.Table, column string, large bool) string {
	for _, index := range t.Indexes {
		switch alone := len(index.Columns) == 1; {
		case !slices.Contains(index.Columns, column):
		case index.Primary && alone:
			return "primary key"
		case index.Primary:
			return "part of primary key"
		case index.Unique && alone:
			return "unique"
		case large && index.Columns[0] == column:
			return "indexed"
		}
	}
	return ""
}

// arrows are the join paths from a column.
func (g *grounding) arrows(t *schema.Table, column string) []string {
	var arrows []string
	for _, join := range g.words().Joins().Of(t.Name) {
		if i := slices.Index(join.FromColumns, column); i >= 0 && join.From == t.Name {
			arrow := "-> " + g.spell(join.To) + "." + g.quote(join.ToColumns[i])
			if !join.Declared {
				arrow += " (guessed)"
			}
			arrows = append(arrows, arrow)
		}
	}
	return arrows
}
