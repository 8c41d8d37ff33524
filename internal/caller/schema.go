package caller

import (
	"math"
	"slices"

	"github.com/sluice/sluice/nlq/knowledge"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

// Schema is a database as one role sees it.
type Schema struct {
	Database      string        `json:"database"`
	Engine        schema.Engine `json:"engine"`
	DefaultSchema string        `json:"default_schema"`
	Tables        []Table       `json:"tables"`
	// Examples are questions that have verified SQL.
	Examples []string `json:"examples"`
}

// Table is one visible table or view.
type Table struct {
	Schema   string   `json:"schema"`
	Name     string   `json:"name"`
	View     bool     `json:"view"`
	Comment  string   `json:"comment,omitempty"`
	Rows     float64  `json:"estimated_rows"`
	Filtered bool     `json:"filtered"`
	Columns  []Column `json:"columns"`
}

// Column is one visible column.
type Column struct {
	Name       string      `json:"name"`
	Type       string      `json:"type"`
	Nullable   bool        `json:"nullable"`
	PrimaryKey bool        `json:"primary_key,omitempty"`
	References string      `json:"references,omitempty"`
	Mask       policy.Mask `json:"mask,omitempty"`
	Comment    string      `json:"comment,omitempty"`
}

// Schema describes the database of a session.
func (c Caller) Schema(s *proxy.Session) Schema {
	access := s.Access()
	visible, view := access.Visible(), new(knowledge.File).For(access)
	comment := func(text string) string {
		if view.Withholds(text) {
			return ""
		}
		return text
	}
	described := Schema{
		Database: s.Login().Database, Engine: visible.Server.Engine, DefaultSchema: visible.DefaultSchema(),
		Tables:   []Table{},
		Examples: append([]string{}, c.Gate.Translator().Examples(s.Database(), s.Asker())...),
	}
	for _, t := range visible.Tables {
		if t.Kind == schema.Sequence {
			continue
		}
		rules := access.Table(access.Catalog.Table(t.Name))
		table := Table{
			Schema: t.Name.Schema, Name: t.Name.Name, View: t.IsView(), Comment: comment(t.Comment),
			Rows: math.Round(max(t.Rows, 0)), Filtered: len(rules.Filters) > 0, Columns: []Column{},
		}
		for _, c := range t.Columns {
			table.Columns = append(table.Columns, Column{
				Name: c.Name, Type: c.Type, Nullable: !c.NotNull, Mask: rules.Masks[c.Name], Comment: comment(c.Comment),
				PrimaryKey: len(t.Indexes) > 0 && t.Indexes[0].Primary && slices.Contains(t.Indexes[0].Columns, c.Name),
				References: referenced(t, c.Name),
			})
		}
		described.Tables = append(described.Tables, table)
	}
	return described
}

// referenced is the column that a foreign key points column at, as schema.table.column.
func referenced(t *schema.Table, column string) string {
	for _, key := range t.ForeignKeys {
		if i := slices.Index(key.Columns, column); i >= 0 {
			return key.Table.String() + "." + key.References[i]
		}
	}
	return ""
}
