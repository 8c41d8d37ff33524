package mysql

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy/schema"
)

var nextIdentity = regexp.MustCompile(` AUTO_INCREMENT=\d+`)

// definition redacts what SHOW CREATE TABLE gives for one table. It is immutable.
type definition struct {
	// grammar reads the server's text, which escapes with backslashes under any sql_mode.
	grammar
	table *schema.Table
}

func (r *reader) showCreate(table *schema.Table) {
	if table == nil {
		return
	}
	d := &definition{grammar: *r.grammar, table: table}
	d.mode, d.env.Settings = ansiQuotes, nil
	pointsAtHidden := func(key schema.ForeignKey) bool { return !d.shows(key.Table, key.References) }
	if r.withheld(table).Protected() || slices.ContainsFunc(table.ForeignKeys, pointsAtHidden) {
		r.tree.Verdict.Redact = d.redact
	}
}

// shows reports whether the role may see a table and those columns of it.
func (d *definition) shows(name schema.Name, columns []string) bool {
	table := d.env.Catalog.Table(name)
	if table == nil || d.withheld(table).Denied {
		return false
	}
	return !slices.ContainsFunc(columns, func(column string) bool {
		return table.Column(column) == nil || d.withheld(table).Hidden[column]
	})
}

func (d *definition) redact(column string, value []byte) (redacted []byte, keep bool) {
	switch column {
	case "Table", "View", "character_set_client", "collation_connection":
		return value, true
	case "Create Table":
		return []byte(d.redactTable(string(value))), true
	case "Create View":
		return []byte(d.redactView()), true
	}
	return nil, true
}

// redactView gives the view's columns and nothing of its query.
func (d *definition) redactView() string {
	var outputs []string
	for _, column := range d.table.Columns {
		if !d.withheld(d.table).Hidden[column.Name] {
			outputs = append(outputs, "NULL AS "+quoteName(column.Name))
		}
	}
	return "CREATE ALGORITHM=UNDEFINED SQL SECURITY INVOKER VIEW " + quoteName(d.table.Name.Name) +
		" AS select " + strings.Join(outputs, ",")
}

// redactTable relies on the server's layout: a line for the name, one for each
// column and key, one for the options, and then the partitions, which it drops.
func (d *definition) redactTable(text string) string {
	head, rest, _ := strings.Cut(text, "\n")
	body, rest, _ := strings.Cut(rest, "\n)")
	options, _, _ := strings.Cut(rest, "\n")
	var members []string
	for line := range strings.SplitSeq(body, "\n") {
		if d.showsMember(line) {
			members = append(members, strings.TrimSuffix(line, ","))
		}
	}
	return head + "\n" + strings.Join(members, ",\n") + "\n)" + nextIdentity.ReplaceAllString(options, "")
}

// showsMember judges the line of one column, key or constraint.
func (d *definition) showsMember(line string) bool {
	src := &guard.Source{Text: line}
	if _, err := d.Lex(src); err != nil || len(src.Tokens) == 0 {
		return false
	}
	quoted := func(from, to int) (names []string) {
		for i := from; i < to; i++ {
			if src.Tokens[i].Kind == guard.QuotedName {
				names = append(names, unquote(src.Raw(i), false))
			}
		}
		return names
	}
	find := func(from int, word string) int {
		for from < len(src.Tokens) && !src.Is(from, word) {
			from++
		}
		return from
	}
	if column := quoted(0, 1); column != nil {
		return d.shows(d.table.Name, column)
	}
	open := find(0, "(")
	if !d.shows(d.table.Name, quoted(open, src.Closing(open))) {
		return false
	}
	references := find(open, "references")
	open = find(references, "(")
	switch target, columns := quoted(references, open), quoted(open, len(src.Tokens)); len(target) {
	case 1:
		return d.shows(schema.Name{Schema: d.table.Name.Schema, Name: target[0]}, columns)
	case 2:
		return d.shows(schema.Name{Schema: target[0], Name: target[1]}, columns)
	}
	return true
}
