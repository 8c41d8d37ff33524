package retrieve

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// A key is a column that other tables may refer to.
type key struct {
	table  *schema.Table
	column *schema.Column
}

// A label is a name under which a key is known, in one schema or, where that is empty, in all.
type label struct{ schema, name string }

// guesser infers joins from names, for the many databases that declare none.
type guesser struct {
	stems stems
	// byColumn knows keys by their own names, bySubject by their tables' names, and byPart by the end or a
	// shortening of those.
	byColumn, bySubject, byPart map[label][]key
	// prefixes holds what all of a table's columns start with, such as o_ in o_orderkey.
	prefixes map[*schema.Table]string
}

func newGuesser(catalog *schema.Catalog) *guesser {
	g := &guesser{
		stems: stems{}, prefixes: map[*schema.Table]string{},
		byColumn: map[label][]key{}, bySubject: map[label][]key{}, byPart: map[label][]key{},
	}
	names := map[string][]string{}
	for _, table := range catalog.Tables {
		names[table.Name.Schema] = append(names[table.Name.Schema], glue(table.Name.Name))
		columns := make([]string, len(table.Columns))
		for i, column := range table.Columns {
			columns[i] = glue(column.Name)
		}
		g.prefixes[table] = sharedPrefix(columns)
	}
	tablePrefixes := map[string]string{}
	for name, tables := range names {
		tablePrefixes[name] = sharedPrefix(tables)
	}
	for _, table := range catalog.Tables {
		if len(table.Parents) == 0 {
			g.learn(table, tablePrefixes[table.Name.Schema])
		}
	}
	return g
}

// sharedPrefix returns what three or more names all start with.
func sharedPrefix(names []string) string {
	if len(names) < 3 {
		return ""
	}
	prefix := names[0]
	for _, name := range names {
		prefix = prefix[:min(commonPrefix(prefix, name), max(len(name)-1, 0))]
	}
	return prefix
}

func (g *guesser) learn(table *schema.Table, prefix string) {
	name := strings.TrimPrefix(glue(table.Name.Name), prefix)
	words := split(table.Name.Name)
	file := func(under map[label][]key, name string, column *schema.Column) {
		for _, l := range []label{{table.Name.Schema, name}, {"", name}} {
			if k := (key{table, column}); len(under[l]) == 0 || under[l][len(under[l])-1] != k {
				under[l] = append(under[l], k)
			}
		}
	}
	primary := soleKey(table)
	own := primary
	for i := range table.Columns {
		column := &table.Columns[i]
		bare := g.bare(table, column)
		subject, ending := cutKeyEnding(bare)
		named := ending != "" && subject != "" && g.stems.of(subject) == g.stems.of(name)
		// A key may go by a shortening of its table's name, down to the initial: custkey, pid.
		short := subject != "" && ending != "" && strings.HasPrefix(name, subject) &&
			(primary == column || primary == nil && len(words) == 1 && (len(subject) == 1 || i == 0))
		if named || short || column == primary && subject != "" && (ending != "" || len(split(column.Name)) > 1) {
			file(g.byColumn, bare, column)
		}
		if own == nil && (named || short || bare == "id") {
			own = column
		}
	}
	if own == nil {
		return
	}
	file(g.bySubject, g.stems.of(name), own)
	for i := 1; i < len(words); i++ {
		file(g.byPart, g.stems.of(strings.Join(words[i:], "")), own)
	}
	for n := 3; n < min(len(name), 6); n++ {
		file(g.byPart, name[:n], own)
	}
}

// bare is a column's name without separators, and without its table's prefix.
func (g *guesser) bare(table *schema.Table, column *schema.Column) string {
	return strings.TrimPrefix(glue(column.Name), g.prefixes[table])
}

// target returns the key that a column most likely refers to. Where several are as likely, there is none.
func (g *guesser) target(table *schema.Table, column *schema.Column) (key, bool) {
	bare := g.bare(table, column)
	subject, ending := cutKeyEnding(bare)
	if subject == "" {
		return key{}, false
	}
	for _, scope := range []string{table.Name.Schema, ""} {
		choices := [][]key{g.bySubject[label{scope, g.stems.of(subject)}], g.byColumn[label{scope, bare}]}
		if ending == "" && scope == "" {
			break // Across schemas, a plain word that is also a table's name is chance.
		}
		if ending != "" && scope != "" {
			// A role may come first, as in billing_address_id.
			for i := 1; i+4 <= len(subject); i++ {
				choices = append(choices, g.bySubject[label{scope, g.stems.of(subject[i:])}], g.byColumn[label{scope, bare[i:]}])
			}
			choices = append(choices, g.byPart[label{scope, g.stems.of(subject)}])
		}
		for _, keys := range choices {
			if slices.ContainsFunc(keys, func(k key) bool { return k.table == table && k.column == column }) {
				return key{}, false
			}
			k, ok := nearest(keys, table)
			if !ok {
				continue
			}
			// A table may have several keys, as in country_id and country_code.
			if same := columnNamed(k.table, column.Name); same != nil {
				k.column = same
			} else if same := columnNamed(k.table, ending); same != nil {
				k.column = same
			}
			if k.column == column {
				return key{}, false
			}
			if sameClass(column, k.column) {
				return k, true
			}
		}
	}
	return key{}, false
}

// nearest picks the only key or, of several, the one whose table's name starts most like that of from.
func nearest(keys []key, from *schema.Table) (key, bool) {
	var best key
	longest, tied := -1, true
	for _, k := range keys {
		switch n := commonPrefix(k.table.Name.Name, from.Name.Name); {
		case n > longest:
			best, longest, tied = k, n, false
		case n == longest:
			tied = true
		}
	}
	return best, !tied && (len(keys) == 1 || longest >= 3)
}

func sameClass(a, b *schema.Column) bool {
	whole := func(c *schema.Column) bool { return c.Class == schema.Integer || c.Class == schema.Decimal }
	return a.Class == b.Class || whole(a) && whole(b)
}
