package mysql

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy/schema"
)

// catalogTable returns the relation with that name, whether or not a CTE hides it.
func (g *grammar) catalogTable(name []string) *schema.Table {
	full := schema.Name{Schema: g.database, Name: name[len(name)-1]}
	if len(name) > 1 {
		full.Schema = name[0]
	}
	return g.env.Catalog.Table(full)
}

// renameCTEs guards against MariaDB's scopes: inside a nested WITH it can miss
// an outer CTE, and then reads the table of that name. So in such a statement
// each CTE gets a name that no table has, not even one newer than the catalog.
func (s *speller) renameCTEs() {
	if !s.server.MariaDB || s.withs < 2 {
		return
	}
	renamed := func(name string) string { return quoteName("/" + s.Fold(guard.CTEName, name)) }
	names := words{}
	for _, place := range s.ctes {
		name := s.nameAt(place)
		names[renamed(name)] = true
		s.replace(place, place+1, renamed(name))
	}
	for _, table := range s.bareTables {
		name := table.Name[0]
		switch {
		case !names[renamed(name)]:
		case s.catalogTable(table.Name) != nil:
			s.unsupported(s.from, "a CTE named after a table, in a statement with several WITH clauses,", "rename it")
		case table.Alias == "":
			s.tree.Edits = append(s.tree.Edits, guard.Replace(table.NameSpan, renamed(name)+" AS "+quoteName(name)))
		default:
			s.tree.Edits = append(s.tree.Edits, guard.Replace(table.NameSpan, renamed(name)))
		}
	}
}

// respelt collects, by folded name, the columns of a FROM entry that a subquery
// will stand in for. A table's column is named as the statement spells it, but
// a subquery's as the subquery does.
func (s *speller) respelt(from *guard.From, columns map[string]string) {
	if from.Kind == guard.JoinFrom {
		s.respelt(from.Left, columns)
		s.respelt(from.Right, columns)
	}
	if from.Kind != guard.TableFrom || from.Name == nil {
		return
	}
	table := s.catalogTable(from.Name)
	if table != nil && (table.System && s.server.MariaDB || !table.IsView() && s.withheld(table).Protected()) {
		for _, column := range table.Columns {
			columns[strings.ToLower(column.Name)] = column.Name
		}
	}
}

// keepSpelling gives an alias to each output that would lose its letter case.
func (s *speller) keepSpelling(query *guard.Select, fields []*ast.SelectField) {
	if len(query.From) == 0 || !slices.ContainsFunc(query.Outputs, isBareColumn) {
		return
	}
	columns := map[string]string{}
	s.respelt(query.From[0], columns)
	for i, output := range query.Outputs {
		if !isBareColumn(output) {
			continue
		}
		typed := output.Expr.Name[len(output.Expr.Name)-1]
		if spelt, ok := columns[strings.ToLower(typed)]; ok && spelt != typed {
			s.insert(s.outputEnd(s.place(fields[i].Offset)), "AS "+quoteName(typed))
		}
	}
}

func isBareColumn(output guard.Output) bool {
	return output.Expr.Kind == guard.ColumnExpr && output.Name == ""
}
