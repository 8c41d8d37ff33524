package catalog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

var mysqlClasses = map[schema.Class][]string{
	schema.Integer:   {"tinyint", "smallint", "mediumint", "int", "bigint"},
	schema.Decimal:   {"decimal"},
	schema.Float:     {"float", "double"},
	schema.Text:      {"char", "varchar", "tinytext", "text", "mediumtext", "longtext"},
	schema.Date:      {"date"},
	schema.Time:      {"time"},
	schema.Timestamp: {"datetime", "timestamp"},
	schema.UUID:      {"uuid"},
	schema.Binary:    {"binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"},
	schema.JSON:      {"json"},
	schema.Enum:      {"enum"},
}

var mysqlSystemSchemas = []string{"information_schema", "mysql", "performance_schema", "sys"}

// mysqlLoad reads the tables that one condition selects. The server has no
// snapshot of its catalog, so a table may come or go between two steps.
type mysqlLoad struct {
	db      *sql.DB
	where   string
	args    []any
	catalog *schema.Catalog
	byName  map[schema.Name]*schema.Table
}

func (m mysql) load(ctx context.Context, db *sql.DB) (*schema.Catalog, error) {
	c := &schema.Catalog{Login: m.url.User}
	l := &mysqlLoad{db: db, where: "true", catalog: c, byName: map[schema.Name]*schema.Table{}}
	for _, step := range []func(context.Context) error{
		l.server, l.tables, l.births, l.columns, l.definitions, l.indexes, l.foreignKeys, l.routines,
	} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	sizes, err := m.sizes(ctx, db, 0, 1)
	if err != nil {
		return nil, err
	}
	c.Tables = slices.SortedFunc(maps.Values(l.byName), func(a, b *schema.Table) int {
		return cmp.Or(cmp.Compare(a.Name.Schema, b.Name.Schema), cmp.Compare(a.Name.Name, b.Name.Name))
	})
	for _, t := range c.Tables {
		t.Rows, t.Stamp = sizes[t.Name], mysqlStamp(t)
		t.Unreadable = !t.System && !slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return !c.Unreadable })
	}
	return c, nil
}

func mysqlStamp(t *schema.Table) string {
	sum := sha256.Sum256(fmt.Append(nil, t.Columns, t.Indexes, t.Definition, t.Created))
	return hex.EncodeToString(sum[:16])
}

// each calls row for each row of a query that starts with a known table's name.
func (l *mysqlLoad) each(ctx context.Context, query string, targets []any, row func(*schema.Table)) error {
	var name schema.Name
	query = strings.ReplaceAll(mysqlSQL[query], "{where}", l.where)
	return each(ctx, l.db, query, append([]any{&name.Schema, &name.Name}, targets...), func() {
		if t := l.byName[name]; t != nil {
			row(t)
		}
	}, l.args...)
}

func (l *mysqlLoad) server(ctx context.Context) (err error) {
	c, s := l.catalog, &l.catalog.Server
	row := l.db.QueryRowContext(ctx, mysqlSQL["server"])
	if err := row.Scan(&s.Version, &s.FoldsTableNames, &s.SQLMode, &c.Database); err != nil {
		return err
	}
	var major, minor, patch int
	if _, err := fmt.Sscanf(s.Version, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return fmt.Errorf("the server's version %q: %w", s.Version, err)
	}
	s.Engine, s.MariaDB, s.Number = schema.MySQL, strings.Contains(s.Version, "MariaDB"), major*10000+minor*100+patch
	c.DefaultPath = []string{c.Database}
	c.Schemas, err = column(ctx, l.db, mysqlSQL["schemas"])
	return err
}

func (l *mysqlLoad) tables(ctx context.Context) error {
	var name schema.Name
	var kind, storage, comment string
	query := strings.ReplaceAll(mysqlSQL["tables"], "{where}", l.where)
	return each(ctx, l.db, query, []any{&name.Schema, &name.Name, &kind, &storage, &comment}, func() {
		t := &schema.Table{Name: name, System: slices.Contains(mysqlSystemSchemas, name.Schema), Comment: comment}
		switch {
		case kind == "VIEW", kind == "SYSTEM VIEW":
			t.Kind, t.Comment = schema.View, ""
		case kind == "SEQUENCE":
			t.Kind = schema.Sequence
		case strings.EqualFold(storage, "MRG_MyISAM"):
			t.Kind, t.Opaque = schema.ForeignTable, true // It gives the rows of other tables.
		case slices.Contains([]string{"FEDERATED", "CONNECT", "SPIDER"}, storage):
			t.Kind = schema.ForeignTable
		}
		l.byName[name] = t
	})
}

func (l *mysqlLoad) births(ctx context.Context) error {
	var created string
	return l.each(ctx, "births", []any{&created}, func(t *schema.Table) { t.Created = created })
}

func (l *mysqlLoad) columns(ctx context.Context) error {
	classes := map[string]schema.Class{}
	for class, names := range mysqlClasses {
		for _, name := range names {
			classes[name] = class
		}
	}
	var c schema.Column
	var dataType string
	targets := []any{
		&c.Name, &c.Number, &c.Type, &dataType, &c.Collation, &c.NotNull, &c.Invisible, &c.Unreadable,
		&c.Generated, &c.Comment,
	}
	err := l.each(ctx, "columns", targets, func(t *schema.Table) {
		c.Class = classes[dataType]
		t.Columns = append(t.Columns, c)
	})
	for _, t := range l.byName {
		slices.SortFunc(t.Columns, func(a, b schema.Column) int { return a.Number - b.Number })
	}
	return err
}

func (l *mysqlLoad) definitions(ctx context.Context) error {
	var text string
	return l.each(ctx, "definitions", []any{&text}, func(t *schema.Table) {
		if !t.System {
			t.Definition = text
		}
	})
}

func (l *mysqlLoad) indexes(ctx context.Context) error {
	type part struct {
		index, column string
		position      int
		unique, whole bool
	}
	var p part
	parts := map[*schema.Table]map[string][]part{}
	err := l.each(ctx, "indexes", []any{&p.index, &p.position, &p.unique, &p.column, &p.whole}, func(t *schema.Table) {
		if parts[t] == nil {
			parts[t] = map[string][]part{}
		}
		parts[t][p.index] = append(parts[t][p.index], p)
	})
	for t, indexes := range parts {
		for _, name := range slices.Sorted(maps.Keys(indexes)) {
			own := indexes[name]
			if slices.ContainsFunc(own, func(p part) bool { return !p.whole || t.Column(p.column) == nil }) {
				continue
			}
			slices.SortFunc(own, func(a, b part) int { return a.position - b.position })
			index, place := schema.Index{Name: name, Primary: name == "PRIMARY", Unique: own[0].unique}, len(t.Indexes)
			for _, p := range own {
				index.Columns = append(index.Columns, p.column)
			}
			if index.Primary {
				place = 0
			}
			t.Indexes = slices.Insert(t.Indexes, place, index)
		}
	}
	return err
}

func (l *mysqlLoad) foreignKeys(ctx context.Context) error {
	var position int
	var to schema.Name
	var column, reference string
	return l.each(ctx, "foreign keys", []any{&position, &column, &to.Schema, &to.Name, &reference}, func(t *schema.Table) {
		if position == 1 || len(t.ForeignKeys) == 0 {
			t.ForeignKeys = append(t.ForeignKeys, schema.ForeignKey{Table: to})
		}
		key := &t.ForeignKeys[len(t.ForeignKeys)-1]
		key.Columns, key.References = append(key.Columns, column), append(key.References, reference)
	})
}

func (l *mysqlLoad) routines(ctx context.Context) error {
	var r schema.Routine
	return each(ctx, l.db, mysqlSQL["routines"], []any{&r.Name.Schema, &r.Name.Name}, func() {
		l.catalog.Routines = append(l.catalog.Routines, r)
	})
}
