package retrieve

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// Join is a reference from some columns of one table to the key of another, or of itself.
type Join struct {
	From        schema.Name
	FromColumns []string
	To          schema.Name
	ToColumns   []string
	// Declared is set for a foreign key. Other joins are guesses from names and types.
	Declared bool
}

// Joins holds the ways in which a catalog's tables join. It is immutable.
type Joins struct {
	all     []Join
	byTable map[schema.Name][]Join
	targets map[schema.ColumnName][]schema.ColumnName
}

// FindJoins collects the foreign keys, and infers a join for each other column whose name points at a table:
// customer_id, billing_customer_id, custkey, or the name of a key that one table owns.
func FindJoins(catalog *schema.Catalog) *Joins {
	j := &Joins{byTable: map[schema.Name][]Join{}, targets: map[schema.ColumnName][]schema.ColumnName{}}
	guess := newGuesser(catalog)
	for _, table := range catalog.Tables {
		for _, key := range table.ForeignKeys {
			if catalog.Table(key.Table) != nil && len(key.Columns) == len(key.References) {
				j.add(Join{table.Name, key.Columns, key.Table, key.References, true})
			}
		}
		for i := range table.Columns {
			column := &table.Columns[i]
			if j.targets[schema.ColumnName{Table: table.Name, Column: column.Name}] != nil {
				continue
			}
			if to, ok := guess.target(table, column); ok {
				j.add(Join{table.Name, []string{column.Name}, to.table.Name, []string{to.column.Name}, false})
			}
		}
	}
	return j
}

func (j *Joins) add(join Join) {
	j.all = append(j.all, join)
	j.byTable[join.From] = append(j.byTable[join.From], join)
	if join.To != join.From {
		j.byTable[join.To] = append(j.byTable[join.To], join)
	}
	for i, column := range join.FromColumns {
		from := schema.ColumnName{Table: join.From, Column: column}
		j.targets[from] = append(j.targets[from], schema.ColumnName{Table: join.To, Column: join.ToColumns[i]})
	}
}

// Of returns the joins from and to a table. The caller must not change them.
func (j *Joins) Of(table schema.Name) []Join { return j.byTable[table] }

// Connects reports whether two columns hold the same key: one refers to the other, or both to a third, directly
// or through further references.
func (j *Joins) Connects(a, b schema.ColumnName) bool {
	keys := j.reach(a)
	return slices.ContainsFunc(j.reach(b), func(key schema.ColumnName) bool { return slices.Contains(keys, key) })
}

func (j *Joins) reach(column schema.ColumnName) []schema.ColumnName {
	reached := []schema.ColumnName{column}
	for i := 0; i < len(reached); i++ {
		for _, next := range j.targets[reached[i]] {
			if !slices.Contains(reached, next) {
				reached = append(reached, next)
			}
		}
	}
	return reached
}

// keyEndings end the names of columns that identify something.
var keyEndings = []string{"uuid", "id", "key", "code", "number", "num", "no", "ref", "fk", "sk"}

// cutKeyEnding splits a name without separators, such as customerid, into what it identifies and its ending.
func cutKeyEnding(name string) (subject, ending string) {
	for _, ending := range keyEndings {
		if subject, ok := strings.CutSuffix(name, ending); ok {
			return subject, ending
		}
	}
	return name, ""
}

func glue(name string) string { return strings.Join(split(name), "") }

// soleKey returns the column of a one-column primary key, or nil.
func soleKey(table *schema.Table) *schema.Column {
	for _, index := range table.Indexes {
		if index.Primary && len(index.Columns) == 1 {
			return columnNamed(table, index.Columns[0])
		}
	}
	return nil
}

func columnNamed(table *schema.Table, name string) *schema.Column {
	if i := slices.IndexFunc(table.Columns, func(c schema.Column) bool { return c.Name == name }); i >= 0 {
		return &table.Columns[i]
	}
	return nil
}
