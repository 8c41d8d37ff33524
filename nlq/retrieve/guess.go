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
	keyless := !slices.ContainsFunc(table.Indexes, func(index schema.Index) bool { return index.Primary })
	own := primary
	for i := range table.Columns {
		column := &table.Columns[i]
		bare := g.bare(table, column)
		subject, ending := cutKeyEnding(bare)
		if ending == "" {
			if column == primary && len(split(column.Name)) > 1 {
				file(g.byColumn, bare, column)
			}
			continue
		}
		// Without a primary key, a table's own key is known by its name: id, customer_id, or a shortening such
		// as custkey or cid, or item_id in order_item.
		short := len(words) == 1 && strings.HasPrefix(name, subject) && (len(subject) == 1 || i == 0) ||
			len(words) > 1 && i == 0 && g.stems.of(subject) == g.stems.of(words[len(words)-1])
		identifies := column == primary || bare == "id" || g.stems.of(subject) == g.stems.of(name) ||
			keyless && subject != "" && short
		if identifies && subject != "" {
			file(g.byColumn, bare, column)
		}
		if identifies && own == nil {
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
	for n := 3; len(words) == 1 && n < min(len(name), 5); n++ {
		file(g.byPart, name[:n], own)
	}
}

// bare is a column's name without separators, and without its table's prefix.
func (g *guesser) bare(table *schema.Table, column *schema.Column) string {
	return strings.TrimPrefix(glue(column.Name), g.prefixes[table])
}

// target returns the key that a column most likely refers to. Where several are as likely, there is none.
func (g *guesser) target(table *schema.Table, column *schema.Column) (key, bool) {
	for _, keys := range g.candidates(table, column) {
		if slices.Contains(keys, key{table, column}) {
			break
		}
		if k, ok := nearest(keys, table); ok {
			if k.column = g.counterpart(k, column); k.column == column {
				break
			}
			if sameClass(column, k.column) {
				return k, true
			}
		}
	}
	return key{}, false
}

// candidates lists the keys that a column's name could mean, the likeliest reading first.
func (g *guesser) candidates(table *schema.Table, column *schema.Column) [][]key {
	bare := g.bare(table, column)
	subject, ending := cutKeyEnding(bare)
	if subject == "" {
		return nil
	}
	var candidates [][]key
	read := func(scope string, from int) {
		candidates = append(candidates,
			g.bySubject[label{scope, g.stems.of(subject[from:])}], g.byColumn[label{scope, bare[from:]}])
	}
	here := table.Name.Schema
	read(here, 0)
	if ending == "" {
		return candidates
	}
	// A role may come first, as in billing_address_id. Where the name has separators, it ends at one.
	words := split(column.Name)
	for from := 1; from+4 <= len(subject); from++ {
		if len(words) == 1 || startsWord(words, len(bare)-from) {
			read(here, from)
		}
	}
	candidates = append(candidates, g.byPart[label{here, g.stems.of(subject)}])
	if ending == "id" || ending == "uuid" || ending == "key" {
		read("", 0)
	}
	return candidates
}

// startsWord reports whether the last so many bytes of some words are whole words.
func startsWord(words []string, tail int) bool {
	for i := len(words) - 1; i >= 0 && tail > 0; i-- {
		tail -= len(words[i])
	}
	return tail == 0
}

// counterpart picks among a table's keys: origin_country_code means its country_code or code, and not its id.
func (g *guesser) counterpart(k key, from *schema.Column) *schema.Column {
	name := glue(from.Name)
	_, ending := cutKeyEnding(name)
	if _, own := cutKeyEnding(glue(k.column.Name)); own == ending && soleKey(k.table) != nil {
		return k.column
	}
	best, longest := k.column, 0
	for i := range k.table.Columns {
		other := g.bare(k.table, &k.table.Columns[i])
		if len(other) > longest && len(other) >= len(ending) && strings.HasSuffix(name, other) {
			best, longest = &k.table.Columns[i], len(other)
		}
	}
	return best
}

// mostNamesakes bounds the keys of one name that are worth telling apart.
const mostNamesakes = 200

// nearest picks the only key or, of several, the one whose table's name starts most like that of from.
func nearest(keys []key, from *schema.Table) (key, bool) {
	if len(keys) > mostNamesakes {
		return key{}, false
	}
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
