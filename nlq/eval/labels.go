package eval

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// labels finds what a question file's names of tables and columns mean. One file serves both engines, so
// invoice_line also finds InvoiceLine.
type labels struct {
	catalog *schema.Catalog
	tables  map[string][]schema.Name
	columns int
}

var decoration = strings.NewReplacer("_", "", `"`, "", "`", "")

func loose(name string) string { return strings.ToLower(decoration.Replace(strings.TrimSpace(name))) }

func newLabels(catalog *schema.Catalog) *labels {
	l := &labels{catalog: catalog, tables: map[string][]schema.Name{}}
	for _, table := range catalog.Tables {
		l.columns += len(table.Columns)
		for _, label := range []string{loose(table.Name.Name), loose(table.Name.String())} {
			l.tables[label] = append(l.tables[label], table.Name)
		}
	}
	return l
}

// table looks for a bare name in one schema, then along the default path, then anywhere. A label that means
// nothing gives a name that is in no catalog.
func (l *labels) table(label, in string) schema.Name {
	found := l.tables[loose(label)]
	if found == nil {
		return schema.Name{Name: label}
	}
	path := append([]string{in}, l.catalog.DefaultPath...)
	place := func(name schema.Name) int {
		if i := slices.Index(path, name.Schema); i >= 0 {
			return i
		}
		return len(path)
	}
	inexact := func(name schema.Name) float64 { return count(name.Name != label && name.String() != label) }
	return slices.MinFunc(found, func(a, b schema.Name) int {
		return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(inexact(a), inexact(b)))
	})
}

func (l *labels) column(label, in string) schema.ColumnName {
	// Either name may hold a dot of its own, so each dot is tried.
	for dot := strings.LastIndexByte(label, '.'); dot >= 0; dot = strings.LastIndexByte(label[:dot], '.') {
		table := l.catalog.Table(l.table(label[:dot], in))
		if table == nil {
			continue
		}
		for _, spell := range []func(string) string{strings.TrimSpace, loose} {
			for _, column := range table.Columns {
				if spell(column.Name) == spell(label[dot+1:]) {
					return schema.ColumnName{Table: table.Name, Column: column.Name}
				}
			}
		}
	}
	return schema.ColumnName{Column: label}
}
