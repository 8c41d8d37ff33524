package mysql

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// listing is a SHOW as a query on information_schema, for where a WHERE cannot
// hide enough or would change a column's name.
type listing struct {
	view string
	// columns are pairs of a column of the view and the name that SHOW gives it.
	// Those that this server lacks are left out. LIKE tests the first.
	columns      []string
	where, order string
	// namesPattern is set where the first column's name shows LIKE's pattern.
	namesPattern bool
}

func (r *reader) showDatabases() {
	r.list(listing{
		view: "SCHEMATA", columns: []string{"SCHEMA_NAME", "Database"},
		where: "TRUE", order: "CAST(SCHEMA_NAME AS BINARY)", namesPattern: true,
	})
}

func (r *reader) showTables(full bool) {
	database := r.fromDatabase()
	columns := []string{"TABLE_NAME", "Tables_in_" + database}
	if full {
		columns = append(columns, "TABLE_TYPE", "Table_type")
	}
	r.list(listing{
		view: "TABLES", columns: columns,
		where: "TABLE_SCHEMA = " + r.Quote(database), order: "CAST(TABLE_NAME AS BINARY)", namesPattern: true,
	})
}

func (r *reader) showTableStatus() {
	r.list(listing{
		view: "TABLES",
		columns: strings.Fields(`
			TABLE_NAME Name ENGINE Engine VERSION Version ROW_FORMAT Row_format TABLE_ROWS Rows
			AVG_ROW_LENGTH Avg_row_length DATA_LENGTH Data_length MAX_DATA_LENGTH Max_data_length
			INDEX_LENGTH Index_length DATA_FREE Data_free AUTO_INCREMENT Auto_increment CREATE_TIME Create_time
			UPDATE_TIME Update_time CHECK_TIME Check_time TABLE_COLLATION Collation CHECKSUM Checksum
			CREATE_OPTIONS Create_options TABLE_COMMENT Comment MAX_INDEX_LENGTH Max_index_length
			TEMPORARY Temporary`),
		where: "TABLE_SCHEMA = " + r.Quote(r.fromDatabase()), order: "CAST(TABLE_NAME AS BINARY)",
	})
}

func (r *reader) showIndex() {
	r.expect("from", "in")
	table := r.namedTable(true)
	if table == nil || !r.withheld(table).Protected() {
		r.where()
		return
	}
	r.list(listing{
		view: "STATISTICS",
		columns: strings.Fields(`
			TABLE_NAME Table NON_UNIQUE Non_unique INDEX_NAME Key_name SEQ_IN_INDEX Seq_in_index
			COLUMN_NAME Column_name COLLATION Collation CARDINALITY Cardinality SUB_PART Sub_part PACKED Packed
			NULLABLE Null INDEX_TYPE Index_type COMMENT Comment INDEX_COMMENT Index_comment IGNORED Ignored
			IS_VISIBLE Visible EXPRESSION Expression`),
		where: "TABLE_SCHEMA = " + r.Quote(table.Name.Schema) + " AND TABLE_NAME = " + r.Quote(table.Name.Name),
		order: "INDEX_NAME <> 'PRIMARY', NON_UNIQUE, INDEX_NAME, SEQ_IN_INDEX",
	})
}

// list reads a SHOW's LIKE or WHERE, and puts the listing in the statement's place.
func (r *reader) list(l listing) {
	view := r.env.Catalog.Table(schema.Name{Schema: informationSchema, Name: l.view})
	if view == nil {
		r.fail(r.NoTable([]string{informationSchema, l.view}))
		return
	}
	restriction, err := r.System(view)
	r.fail(err)
	if pattern, ok := r.pattern(); ok {
		name := l.columns[0]
		if !r.server.FoldsTableNames {
			name = "CONVERT(" + name + " USING utf8mb4) COLLATE utf8mb4_bin"
		}
		l.where += " AND " + name + " LIKE " + r.Quote(pattern)
		if l.namesPattern {
			l.columns[1] = label(l.columns[1] + " (" + pattern + ")")
		}
	}
	var outputs []string
	for i := 0; i < len(l.columns); i += 2 {
		if column := l.columns[i]; view.Column(column) != nil {
			outputs = append(outputs, cmp.Or(restriction.Columns[column], quoteName(column))+" AS "+quoteName(l.columns[i+1]))
		}
	}
	query := fmt.Sprintf("SELECT %s FROM %s.%s WHERE %s AND (%s) ORDER BY %s",
		strings.Join(outputs, ", "), informationSchema, l.view, l.where, cmp.Or(restriction.Where, "TRUE"), l.order)
	end := r.at
	if r.where() {
		query = "SELECT * FROM (" + query + " " + fence + ") AS shown"
	}
	if r.refusal == nil {
		r.replace(r.showPlace(), end, query)
	}
}
