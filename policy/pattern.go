package policy

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// glob is one part of a pattern: the literal pieces between its stars.
type glob []string

func (g glob) exact() bool { return len(g) == 1 }

func (g glob) matches(name string, anyCase bool) bool {
	fold := func(s string) string { return s }
	if anyCase {
		fold = strings.ToLower
	}
	rest, ok := strings.CutPrefix(fold(name), fold(g[0]))
	if !ok || g.exact() {
		return ok && rest == ""
	}
	for _, piece := range g[1 : len(g)-1] {
		if _, rest, ok = strings.Cut(rest, fold(piece)); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, fold(g[len(g)-1]))
}

// splitPattern splits text at its dots and stars. Both stand for themselves
// inside double quotes or backticks.
func splitPattern(text string) []glob {
	var parts []glob
	var part glob
	var piece strings.Builder
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quote == 0 && (c == '"' || c == '`'):
			quote = c
		case quote != 0 && c == quote && i+1 < len(text) && text[i+1] == quote:
			piece.WriteByte(c)
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '*' || c == '.'):
			part = append(part, piece.String())
			piece.Reset()
			if c == '.' {
				parts, part = append(parts, part), nil
			}
		default:
			piece.WriteByte(c)
		}
	}
	return append(parts, append(part, piece.String()))
}

// pattern names tables or functions. The zero pattern names nothing.
type pattern struct{ schema, name glob }

func parsePattern(text string, catalog *schema.Catalog) pattern {
	switch parts := splitPattern(text); {
	case text == "*" && catalog.Server.Engine == schema.Postgres:
		return pattern{parts[0], parts[0]}
	case len(parts) == 1:
		return pattern{glob{catalog.DefaultSchema()}, parts[0]}
	case len(parts) == 2:
		return pattern{parts[0], parts[1]}
	}
	return pattern{}
}

func (p pattern) exact() bool { return p.schema.exact() && p.name.exact() }

func (p pattern) matches(name schema.Name, anyCase bool) bool {
	return p.name != nil && p.schema.matches(name.Schema, anyCase) && p.name.matches(name.Name, anyCase)
}

// Pattern returns the pattern that names one table and no other.
func Pattern(catalog *schema.Catalog, name schema.Name) string {
	if name.Schema == catalog.DefaultSchema() {
		return patternPart(name.Name)
	}
	return patternPart(name.Schema) + "." + patternPart(name.Name)
}

func patternPart(name string) string {
	if strings.ContainsAny(name, ".*\"`") {
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return name
}

// effect says which way a rule errs where letter case leaves doubt.
type effect bool

const (
	opens effect = false
	shuts effect = true
)

// finder finds the user tables that patterns name.
type finder struct {
	catalog *schema.Catalog
	tables  []*schema.Table
	folded  map[schema.Name][]*schema.Table
}

func newFinder(catalog *schema.Catalog) *finder {
	f := &finder{catalog: catalog, folded: make(map[schema.Name][]*schema.Table, len(catalog.Tables))}
	for _, t := range catalog.Tables {
		if !t.System {
			f.tables = append(f.tables, t)
			f.folded[lowerName(t.Name)] = append(f.folded[lowerName(t.Name)], t)
		}
	}
	return f
}

func lowerName(name schema.Name) schema.Name {
	return schema.Name{Schema: strings.ToLower(name.Schema), Name: strings.ToLower(name.Name)}
}

// find prefers a name's own spelling, and otherwise takes it in any letter case.
func (f *finder) find(p pattern, e effect) []*schema.Table {
	if !p.exact() {
		anyCase := e == shuts || f.catalog.Server.FoldsTableNames
		return slices.DeleteFunc(slices.Clone(f.tables), func(t *schema.Table) bool { return !p.matches(t.Name, anyCase) })
	}
	name := schema.Name{Schema: p.schema[0], Name: p.name[0]}
	if t := f.catalog.Table(name); t != nil && !t.System {
		return []*schema.Table{t}
	}
	if found := f.folded[lowerName(name)]; len(found) == 1 || e == shuts {
		return found
	}
	return nil
}

// suggest proposes a table for a pattern that names none.
func (f *finder) suggest(text string) string {
	for _, t := range f.tables {
		if strings.EqualFold(t.Name.Name, text) {
			full := Pattern(f.catalog, t.Name)
			return DidYouMean(full, slices.Values([]string{full}))
		}
	}
	return DidYouMean(text, func(yield func(string) bool) {
		for _, t := range f.tables {
			if !yield(Pattern(f.catalog, t.Name)) || !yield(t.Name.String()) {
				return
			}
		}
	})
}

// findColumns returns the columns that a hide or mask entry names.
func findColumns(t *schema.Table, text string) []string {
	if slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Name == text }) {
		return []string{text}
	}
	var found []string
	if parts := splitPattern(text); len(parts) == 1 {
		for _, c := range t.Columns {
			if parts[0].matches(c.Name, true) {
				found = append(found, c.Name)
			}
		}
	}
	return found
}
