package mysql

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

const informationSchema = "information_schema"

func isInformationSchema(name string) bool { return strings.EqualFold(name, informationSchema) }

// serverViews describe the server's software, and nothing that it holds.
var serverViews = wordsOf(`
	character_sets collations collation_character_set_applicability engines keywords plugins sql_functions
	spatial_ref_sys st_spatial_reference_systems st_units_of_measure`)

// emptyViews are read by common tools, and show stored code, files, histograms or the upstream login's grants.
var emptyViews = wordsOf(`
	administrable_role_authorizations applicable_roles column_statistics enabled_roles events files tablespaces triggers
	role_column_grants role_routine_grants role_table_grants view_routine_usage view_table_usage`)

// dataColumns are the columns of information_schema that tell of a table's rows
// or may name any of its columns. They are NULL for a protected table.
var dataColumns = wordsOf(`
	table_rows avg_row_length data_length index_length data_free auto_increment update_time checksum cardinality
	expression partition_expression subpartition_expression partition_description view_definition`)

// System opens the views of information_schema that describe what the role may
// see. All other system tables show other sessions, statistics or accounts.
func (g *grammar) System(table *schema.Table) (guard.Restriction, error) {
	view := strings.ToLower(table.Name.Name)
	if isInformationSchema(table.Name.Schema) {
		if serverViews[view] {
			return guard.Restriction{}, nil
		}
		if emptyViews[view] {
			return guard.Restriction{Where: "FALSE", Fence: true}, nil
		}
		if where := g.visibleRows(view); where != "" {
			return guard.Restriction{Where: where, Columns: g.withheldColumns(table)}, nil
		}
	}
	refusal := policy.Refuse(policy.Denied, "guard.table",
		"the system table %s is not open to this role; information_schema describes the tables that are", table.Name)
	refusal.Anonymous = "a system table is not open to this role"
	return guard.Restriction{}, refusal
}

// visibleRows returns the condition on a view's rows, or nothing if the view is closed.
func (g *grammar) visibleRows(view string) string {
	constraint := func() string { return g.visibleKey("TABLE_SCHEMA", "TABLE_NAME", "CONSTRAINT_NAME") }
	switch view {
	case "schemata", "schemata_extensions":
		return g.visibleDatabase("SCHEMA_NAME")
	case "schema_privileges":
		return g.visibleDatabase("TABLE_SCHEMA")
	case "user_privileges":
		return "GRANTEE = CONCAT('''', REPLACE(CURRENT_USER(), '@', '''@'''), '''')"
	case "tables", "tables_extensions", "views", "partitions", "table_privileges":
		return g.visibleTable("TABLE_SCHEMA", "TABLE_NAME")
	case "columns", "columns_extensions", "column_privileges", "st_geometry_columns":
		return g.visibleColumn("")
	case "statistics":
		return g.visibleColumn("") + " AND " + g.visibleKey("TABLE_SCHEMA", "TABLE_NAME", "INDEX_NAME")
	case "table_constraints":
		return g.visibleTable("TABLE_SCHEMA", "TABLE_NAME") + " AND " + constraint()
	case "key_column_usage":
		return g.visibleColumn("") + " AND " + constraint() +
			" AND (REFERENCED_TABLE_NAME IS NULL OR " + g.visibleColumn("REFERENCED_") + ")"
	case "referential_constraints":
		return g.visibleTable("CONSTRAINT_SCHEMA", "TABLE_NAME") + " AND " +
			g.visibleTable("UNIQUE_CONSTRAINT_SCHEMA", "REFERENCED_TABLE_NAME") + " AND " +
			g.visibleKey("UNIQUE_CONSTRAINT_SCHEMA", "REFERENCED_TABLE_NAME", "UNIQUE_CONSTRAINT_NAME")
	case "check_constraints":
		return g.visibleCheck()
	case "global_variables", "session_variables", "system_variables":
		return publicVariable
	case "routines":
		return g.allowedRoutine("ROUTINE_SCHEMA", "ROUTINE_NAME")
	case "parameters":
		return g.allowedRoutine("SPECIFIC_SCHEMA", "SPECIFIC_NAME")
	}
	return ""
}

func (g *grammar) withheldColumns(view *schema.Table) map[string]string {
	var protected [][]string
	for _, table := range g.tables() {
		if g.withheld(table).Protected() {
			protected = append(protected, []string{table.Name.Schema, table.Name.Name})
		}
	}
	columns := map[string]string{}
	for _, column := range view.Columns {
		switch name := strings.ToLower(column.Name); {
		case name == "routine_definition":
			columns[column.Name] = "IF(TRUE, NULL, ROUTINE_DEFINITION)"
		case dataColumns[name] && protected != nil:
			columns[column.Name] = "IF(" + among(protected, "TABLE_SCHEMA", "TABLE_NAME") + ", NULL, " +
				quoteName(column.Name) + ")"
		}
	}
	return columns
}

// withheld is what the role lacks of a table. While views are resolved there is no role.
func (g *grammar) withheld(table *schema.Table) *policy.TableAccess {
	if g.env.Access == nil {
		return &policy.TableAccess{}
	}
	return g.env.Access.Table(table)
}

// tables returns the users' tables that the role may read.
func (g *grammar) tables() []*schema.Table {
	return slices.DeleteFunc(slices.Clone(g.env.Catalog.Tables), func(table *schema.Table) bool {
		return table.System || g.withheld(table).Denied
	})
}

// databases returns those that the role may see.
func (g *grammar) databases() []string {
	names := []string{informationSchema, g.env.Catalog.Database}
	for _, table := range g.tables() {
		names = append(names, table.Name.Schema)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// among returns the condition that some columns spell one of the rows, letter
// case included.
func among(rows [][]string, columns ...string) string {
	if len(rows) == 0 {
		return "FALSE"
	}
	tuple := func(values []string, write func(string) string) string {
		written := make([]string, len(values))
		for i, value := range values {
			written[i] = write(value)
		}
		if len(written) == 1 {
			return written[0]
		}
		return "(" + strings.Join(written, ", ") + ")"
	}
	tuples := make([]string, len(rows))
	for i, row := range rows {
		tuples[i] = tuple(row, quoteBytes)
	}
	asBytes := func(column string) string { return "CAST(" + column + " AS BINARY)" }
	return tuple(columns, asBytes) + " IN (" + strings.Join(tuples, ", ") + ")"
}

func (g *grammar) visibleDatabase(column string) string {
	var names [][]string
	for _, database := range g.databases() {
		names = append(names, []string{database})
	}
	return among(names, column)
}

// visibleTable lists the tables that are open, so that a new one is not.
func (g *grammar) visibleTable(database, name string) string {
	names := map[string][][]string{}
	for _, table := range g.tables() {
		names[table.Name.Schema] = append(names[table.Name.Schema], []string{table.Name.Name})
	}
	var terms []string
	for _, home := range g.databases() {
		term := among([][]string{{home}}, database)
		if !isInformationSchema(home) && !g.opensEveryTable(home) {
			term += " AND " + among(names[home], name)
		}
		terms = append(terms, term)
	}
	return "(" + strings.Join(terms, " OR ") + ")"
}

// opensEveryTable reports whether no table of a database is denied, nor will a new one be.
func (g *grammar) opensEveryTable(database string) bool {
	if g.env.Access == nil {
		return true
	}
	rules := g.env.Access.Rules
	denied := func(table *schema.Table) bool { return table.Name.Schema == database && g.withheld(table).Denied }
	return database == g.env.Catalog.Database && slices.Contains(rules.Allow, "*") &&
		len(rules.Deny) == 0 && rules.Filter == "" && !slices.ContainsFunc(g.env.Catalog.Tables, denied)
}

// visibleColumn tests TABLE_SCHEMA, TABLE_NAME and COLUMN_NAME, each after a prefix.
func (g *grammar) visibleColumn(prefix string) string {
	var hidden [][]string
	for _, table := range g.tables() {
		for _, column := range g.hiddenColumns(table) {
			hidden = append(hidden, []string{table.Name.Schema, table.Name.Name, column})
		}
	}
	return g.visibleTable(prefix+"TABLE_SCHEMA", prefix+"TABLE_NAME") + " AND (" +
		among(hidden, prefix+"TABLE_SCHEMA", prefix+"TABLE_NAME", prefix+"COLUMN_NAME") + ") IS NOT TRUE"
}

func (g *grammar) hiddenColumns(table *schema.Table) []string {
	var names []string
	if hidden := g.withheld(table).Hidden; len(hidden) > 0 {
		for _, column := range table.Columns {
			if hidden[column.Name] {
				names = append(names, column.Name)
			}
		}
	}
	return names
}

// visibleKey leaves out the indexes over a hidden column, and the constraints named after one.
func (g *grammar) visibleKey(database, tableName, name string) string {
	var hidden [][]string
	for _, table := range g.tables() {
		keys := g.hiddenColumns(table)
		for _, index := range table.Indexes {
			if slices.ContainsFunc(index.Columns, func(column string) bool { return g.withheld(table).Hidden[column] }) {
				keys = append(keys, index.Name)
			}
		}
		for _, key := range keys {
			hidden = append(hidden, []string{table.Name.Schema, table.Name.Name, key})
		}
	}
	return "(" + among(hidden, database, tableName, name) + ") IS NOT TRUE"
}

// visibleCheck leaves out the checks that may name a hidden column. MySQL's view does not name their tables.
func (g *grammar) visibleCheck() string {
	visible := g.visibleTable("CONSTRAINT_SCHEMA", "TABLE_NAME")
	if !g.server.MariaDB {
		visible = "(CONSTRAINT_SCHEMA, CONSTRAINT_NAME) IN (SELECT CONSTRAINT_SCHEMA, CONSTRAINT_NAME " +
			"FROM information_schema.TABLE_CONSTRAINTS WHERE CONSTRAINT_TYPE = 'CHECK' AND " + visible + ")"
	}
	var hidden []string
	for _, table := range g.tables() {
		hidden = append(hidden, g.hiddenColumns(table)...)
	}
	slices.Sort(hidden)
	// Under ANSI_QUOTES the server prints names in double quotes.
	const clause = "CAST(REPLACE(CHECK_CLAUSE, '\"', '`') AS BINARY)"
	conditions := []string{visible}
	for _, column := range slices.Compact(hidden) {
		conditions = append(conditions, "LOCATE("+quoteBytes(quoteName(column))+", "+clause+") = 0")
	}
	return strings.Join(conditions, " AND ")
}

func (g *grammar) allowedRoutine(database, name string) string {
	var names [][]string
	for _, routine := range g.env.Catalog.Routines {
		if g.env.Access != nil && g.env.Access.AllowsFunction(routine.Name) {
			names = append(names, []string{routine.Name.Schema, routine.Name.Name})
		}
	}
	return among(names, database, name)
}
