// Package retrieve picks the tables and columns that a question needs, from a schema too big to send whole.
//
// Build an Index once for a catalog, and Search it for each question. A search favours recall: it matches the
// question's words with names, descriptions and known values, lets each match vouch for the tables that join to
// it, and fills a budget from the best table down. Index.Embedded adds matching by meaning.
//
// FindJoins gives the join paths by themselves, and Texts ranks plain passages.
package retrieve

import (
	"github.com/sluice/sluice/policy/schema"
)

// Values holds known values of columns. They may reach a prompt, so they must be the asker's to see.
type Values map[schema.ColumnName][]string

// What a word counts for, by where the schema has it.
const (
	inTableName     = 1.0
	inColumnName    = 0.5
	inValue         = 0.6
	inTableComment  = 0.45
	inColumnComment = 0.3
	inType          = 0.3
	inSchemaName    = 0.3
)

// Index searches one catalog. It is immutable, and safe for concurrent use.
type Index struct {
	tables []entry
	// owner maps an element to its table. A table's element is followed by one for each of its columns.
	owner   []int32
	tokens  []int32 // by element
	isKey   []bool  // by element
	columns int

	lexicon *lexicon
	joins   *Joins
	graph   graph

	embedder Embedder
	vectors  [][]float32 // by table, of unit length
}

type entry struct {
	*schema.Table
	element int32
}

// New indexes a catalog, which should be the one that the asker's role may see. Values may be nil.
func New(catalog *schema.Catalog, values Values) *Index {
	x := &Index{lexicon: newLexicon(), joins: FindJoins(catalog)}
	for _, table := range catalog.Tables {
		if !table.System && table.Kind != schema.Sequence {
			x.add(table, values)
		}
	}
	x.lexicon.seal()
	x.graph = newGraph(x.tables, x.joins)
	return x
}

func (x *Index) add(table *schema.Table, values Values) {
	id := int32(len(x.tables))
	next := func(bytes int, isKey bool) int32 {
		x.owner = append(x.owner, id)
		x.tokens = append(x.tokens, int32(bytes/bytesPerToken+2))
		x.isKey = append(x.isKey, isKey)
		return int32(len(x.owner) - 1)
	}
	element := next(len(table.Name.String())+len(table.Comment), false)
	x.tables = append(x.tables, entry{table, element})
	x.columns += len(table.Columns)
	x.lexicon.addName(element, table.Name.Name, inTableName)
	x.lexicon.addProse(element, table.Comment, inTableComment)
	x.lexicon.addProse(element, table.Name.Schema, inSchemaName)

	keys := x.keyColumns(table)
	for _, column := range table.Columns {
		name := schema.ColumnName{Table: table.Name, Column: column.Name}
		bytes := len(column.Name) + len(column.Type) + len(column.Comment)
		for _, value := range values[name] {
			bytes += len(value) + len("'', ")
		}
		for _, target := range x.joins.targets[name] {
			bytes += len(target.Table.Name) + len(target.Column)
		}
		element := next(bytes, keys[column.Name])
		x.lexicon.addName(element, column.Name, inColumnName)
		for _, value := range values[name] {
			x.lexicon.addProse(element, value, inValue)
		}
		if column.Class == schema.Enum {
			x.lexicon.addProse(element, column.Type, inValue)
		}
		if column.Class == schema.Date || column.Class == schema.Timestamp {
			x.lexicon.add(anyDate, place{element: element, weight: inType})
		}
		x.lexicon.addProse(element, column.Comment, inColumnComment)
	}
}

// keyColumns returns the columns that identify a table's rows or join it to others.
func (x *Index) keyColumns(table *schema.Table) map[string]bool {
	keys := map[string]bool{}
	note := func(columns []string) {
		for _, column := range columns {
			keys[column] = true
		}
	}
	for _, index := range table.Indexes {
		if index.Primary {
			note(index.Columns)
		}
	}
	for _, join := range x.joins.Of(table.Name) {
		if join.From == table.Name {
			note(join.FromColumns)
		}
		if join.To == table.Name {
			note(join.ToColumns)
		}
	}
	return keys
}

// Joins returns the catalog's join paths.
func (x *Index) Joins() *Joins { return x.joins }
