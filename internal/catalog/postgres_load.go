package catalog

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

var postgresKinds = map[string]schema.TableKind{
	"r": schema.BaseTable, "p": schema.PartitionedTable, "v": schema.View, "m": schema.MaterializedView,
	"f": schema.ForeignTable, "S": schema.Sequence,
}

var postgresClasses = map[string]schema.Class{
	"int2": schema.Integer, "int4": schema.Integer, "int8": schema.Integer, "numeric": schema.Decimal,
	"float4": schema.Float, "float8": schema.Float, "bool": schema.Boolean,
	"text": schema.Text, "varchar": schema.Text, "bpchar": schema.Text, "name": schema.Text, "citext": schema.Text,
	"date": schema.Date, "time": schema.Time, "timetz": schema.Time,
	"timestamp": schema.Timestamp, "timestamptz": schema.Timestamp,
	"uuid": schema.UUID, "bytea": schema.Binary, "json": schema.JSON, "jsonb": schema.JSON,
}

var postgresCategories = map[string]schema.Class{"A": schema.Array, "E": schema.Enum}

var routineKinds = map[string]schema.RoutineKind{
	"function": schema.Function, "operator": schema.Operator, "cast": schema.Cast,
}

// postgresLoad reads one snapshot of the catalog.
type postgresLoad struct {
	tx      *sql.Tx
	catalog *schema.Catalog
	byID    map[uint32]*schema.Table
}

func (postgres) load(ctx context.Context, db *sql.DB) (*schema.Catalog, error) {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return nil, err
	}
	l := &postgresLoad{tx: tx, catalog: &schema.Catalog{}, byID: map[uint32]*schema.Table{}}
	for _, step := range []func(context.Context) error{
		l.server, l.tables, l.columns, l.definitions, l.parents, l.indexes, l.foreignKeys, l.routines, l.sizes, l.path,
	} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, tx.Rollback())
		}
	}
	if err := tx.Rollback(); err != nil {
		return nil, err
	}
	secured := slices.DeleteFunc(slices.Clone(l.catalog.Tables), func(t *schema.Table) bool {
		return !t.RowSecurity || t.NoRows || t.Unreadable || t.Rows == 0
	})
	for t, empty := range probeRows(ctx, db, secured) {
		t.NoRowsUnset = empty
	}
	return l.catalog, nil
}

func (l *postgresLoad) server(ctx context.Context) (err error) {
	c := l.catalog
	c.Server.Engine = schema.Postgres
	row := l.tx.QueryRowContext(ctx, postgresSQL["server"])
	if err := row.Scan(&c.Server.Version, &c.Server.Number, &c.Database, &c.Login); err != nil {
		return err
	}
	c.Schemas, err = column(ctx, l.tx, postgresSQL["schemas"])
	return err
}

// path must be the last step, because it puts the login's own search path back.
func (l *postgresLoad) path(ctx context.Context) (err error) {
	if _, err := l.tx.ExecContext(ctx, "SET LOCAL search_path TO DEFAULT"); err != nil {
		return err
	}
	l.catalog.DefaultPath, err = column(ctx, l.tx, postgresSQL["path"])
	return err
}

func (l *postgresLoad) tables(ctx context.Context) error {
	var t schema.Table
	var kind string
	targets := []any{
		&t.ID, &t.Name.Schema, &t.Name.Name, &kind, &t.System, &t.Comment, &t.Rows, &t.Unreadable,
		&t.RowSecurity, &t.NoRows, &t.Unanalyzed, &t.Stamp,
	}
	return each(ctx, l.tx, postgresSQL["tables"], targets, func() {
		table := t
		table.Kind = postgresKinds[kind]
		l.catalog.Tables, l.byID[t.ID] = append(l.catalog.Tables, &table), &table
	})
}

func (l *postgresLoad) columns(ctx context.Context) error {
	type postgresType struct {
		name, category, baseName string
		base                     uint32
	}
	var id uint32
	var t postgresType
	types := map[uint32]postgresType{}
	err := each(ctx, l.tx, postgresSQL["types"], []any{&id, &t.name, &t.category, &t.base, &t.baseName}, func() {
		types[id] = t
	})
	if err != nil {
		return err
	}
	var c schema.Column
	targets := []any{
		&id, &c.Name, &c.Number, &c.Type, &c.TypeID, &c.Collation, &c.NotNull, &c.Unreadable, &c.Generated, &c.Comment,
	}
	return each(ctx, l.tx, postgresSQL["columns"], targets, func() {
		c.BaseType = ""
		for t = types[c.TypeID]; t.base != 0; t = types[t.base] {
			c.TypeID, c.BaseType = t.base, t.baseName
		}
		c.Class = cmp.Or(postgresCategories[t.category], postgresClasses[t.name])
		l.byID[id].Columns = append(l.byID[id].Columns, c)
	})
}

func (l *postgresLoad) definitions(ctx context.Context) error {
	var id uint32
	var text string
	return each(ctx, l.tx, postgresSQL["definitions"], []any{&id, &text}, func() {
		l.byID[id].Definition = strings.TrimSuffix(strings.TrimSpace(text), ";")
	})
}

func (l *postgresLoad) parents(ctx context.Context) error {
	var childID, parentID uint32
	return each(ctx, l.tx, postgresSQL["parents"], []any{&childID, &parentID}, func() {
		if child, parent := l.byID[childID], l.byID[parentID]; child != nil && parent != nil {
			child.Parents, parent.HasChildren = append(child.Parents, parent.Name), true
		}
	})
}

func (l *postgresLoad) indexes(ctx context.Context) error {
	var id uint32
	var index schema.Index
	var numbers string
	targets := []any{&id, &index.Name, &index.Primary, &index.Unique, &numbers}
	return each(ctx, l.tx, postgresSQL["indexes"], targets, func() {
		if t := l.byID[id]; t != nil {
			index.Columns = numberedColumns(t, numbers)
			// Children by inheritance can repeat their parent's keys.
			index.Unique = index.Unique && (!t.HasChildren || t.Kind == schema.PartitionedTable)
			t.Indexes = append(t.Indexes, index)
		}
	})
}

func (l *postgresLoad) foreignKeys(ctx context.Context) error {
	var fromID, toID uint32
	var columns, references string
	return each(ctx, l.tx, postgresSQL["foreign keys"], []any{&fromID, &toID, &columns, &references}, func() {
		if from, to := l.byID[fromID], l.byID[toID]; from != nil && to != nil {
			from.ForeignKeys = append(from.ForeignKeys, schema.ForeignKey{
				Columns: numberedColumns(from, columns), Table: to.Name, References: numberedColumns(to, references),
			})
		}
	})
}

func numberedColumns(t *schema.Table, numbers string) []string {
	var names []string
	for number := range strings.FieldsSeq(numbers) {
		if i := slices.IndexFunc(t.Columns, func(c schema.Column) bool { return strconv.Itoa(c.Number) == number }); i >= 0 {
			names = append(names, t.Columns[i].Name)
		}
	}
	return names
}

func (l *postgresLoad) routines(ctx context.Context) error {
	var r schema.Routine
	var kind string
	var arguments []byte
	var malformed error
	targets := []any{&r.Name.Schema, &r.Name.Name, &kind, &arguments, &r.Extension, &r.Pure, &r.Implicit}
	err := each(ctx, l.tx, postgresSQL["routines"], targets, func() {
		r.Kind, r.Arguments = routineKinds[kind], nil
		malformed = errors.Join(malformed, json.Unmarshal(arguments, &r.Arguments))
		l.catalog.Routines = append(l.catalog.Routines, r)
	})
	return errors.Join(err, malformed)
}

// sizes counts a table's rows in each of its ancestors too.
func (l *postgresLoad) sizes(ctx context.Context) error {
	sizes, err := readSizes(ctx, l.tx, postgresSQL["sizes"], 0, 1)
	if err != nil {
		return err
	}
	byName, own := map[schema.Name]*schema.Table{}, map[*schema.Table]float64{}
	for _, t := range l.catalog.Tables {
		if rows, ok := sizes[t.Name]; ok || t.Kind == schema.PartitionedTable {
			t.Rows = rows
		}
		byName[t.Name], own[t], t.Rows = t, t.Rows, 0
	}
	var add func(t *schema.Table, rows float64)
	add = func(t *schema.Table, rows float64) {
		t.Rows += rows
		for _, parent := range t.Parents {
			add(byName[parent], rows)
		}
	}
	for _, t := range l.catalog.Tables {
		add(t, own[t])
	}
	return nil
}
