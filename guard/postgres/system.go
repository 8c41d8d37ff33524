package postgres

import (
	"fmt"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

const informationSchema = "information_schema"

var (
	// definitions describe the schema and the server, and hold no row of a user's.
	definitions = set(`
		pg_aggregate pg_am pg_amop pg_amproc pg_attrdef pg_attribute pg_auth_members pg_available_extension_versions
		pg_available_extensions pg_cast pg_class pg_collation pg_constraint pg_conversion pg_database
		pg_db_role_setting pg_default_acl pg_depend pg_description pg_enum pg_event_trigger pg_extension
		pg_foreign_data_wrapper pg_foreign_server pg_foreign_table pg_group pg_index pg_indexes pg_inherits
		pg_init_privs pg_language pg_largeobject_metadata pg_matviews pg_namespace pg_opclass pg_operator
		pg_opfamily pg_parameter_acl pg_partitioned_table pg_policies pg_policy pg_proc pg_publication
		pg_publication_namespace pg_publication_rel pg_publication_tables pg_range pg_replication_origin pg_rewrite
		pg_roles pg_rules pg_seclabel pg_seclabels pg_sequence pg_sequences pg_settings pg_shdepend pg_shdescription
		pg_shseclabel pg_statistic_ext pg_subscription pg_subscription_rel pg_tables pg_tablespace
		pg_timezone_abbrevs pg_timezone_names pg_transform pg_trigger pg_ts_config pg_ts_config_map pg_ts_dict
		pg_ts_parser pg_ts_template pg_type pg_user pg_user_mappings pg_views pg_wait_events`)
	// samples hold values from users' tables.
	samples = set(`pg_stats pg_stats_ext pg_stats_ext_exprs`)
	// tableCounters count each table's rows and reads.
	tableCounters = set(`
		pg_stat_all_indexes pg_stat_all_tables pg_stat_sys_indexes pg_stat_sys_tables pg_stat_user_indexes
		pg_stat_user_tables pg_statio_all_indexes pg_statio_all_sequences pg_statio_all_tables pg_statio_sys_indexes
		pg_statio_sys_sequences pg_statio_sys_tables pg_statio_user_indexes pg_statio_user_sequences
		pg_statio_user_tables`)
	// serverCounters count work on all tables together, so they are for roles that see all.
	serverCounters = set(`
		pg_stat_archiver pg_stat_bgwriter pg_stat_checkpointer pg_stat_database pg_stat_database_conflicts pg_stat_io
		pg_stat_recovery_prefetch pg_stat_replication pg_stat_replication_slots pg_stat_slru pg_stat_subscription
		pg_stat_subscription_stats pg_stat_user_functions pg_stat_wal pg_replication_slots pg_stat_progress_analyze
		pg_stat_progress_basebackup pg_stat_progress_cluster pg_stat_progress_create_index pg_stat_progress_vacuum`)
	// connectionState is the pooled connection's and not the client's. Drivers ask
	// for it, and cope without.
	connectionState = set(`pg_cursors pg_stat_ssl pg_stat_gssapi`)
)

// System allows the relations listed above, and information_schema.
func (g *grammar) System(t *schema.Table) (guard.Restriction, error) {
	name := t.Name.Name
	standard := t.Name.Schema == informationSchema && !strings.HasPrefix(name, "_") && name != "user_mapping_options"
	own := t.Name.Schema == builtinSchema
	switch {
	case own && connectionState[name]:
		return guard.Restriction{Where: "false"}, nil
	case own && name == "pg_user_mappings":
		// The options hold passwords.
		return guard.Restriction{Columns: map[string]string{"umoptions": "NULL::pg_catalog.text[]"}}, nil
	case !standard && (!own || !definitions[name] && !samples[name] && !tableCounters[name] && !serverCounters[name]):
	case !g.restricted():
		return guard.Restriction{}, nil
	case own && name == "pg_replication_slots":
		// pgAdmin counts them as it connects.
		return guard.Restriction{Where: "false"}, nil
	case standard:
		return g.restrictByName(t), nil
	case !serverCounters[name]:
		return g.restrictCatalog(t), nil
	}
	return guard.Restriction{}, guard.Refuse(policy.Denied, "guard.system",
		"permission denied for the system relation %s: it shows other sessions, secrets or withheld data; "+
			"use a direct connection", name)
}

// tableColumns are the catalogs' columns that hold a table's OID.
var tableColumns = set(`ftrelid partrelid polrelid prrelid srrelid tgrelid tgconstrrelid ev_class stxrelid`)

// restrictCatalog makes pg_catalog look as if withheld tables did not exist, and
// hidden columns had been dropped. pg_dump checks that what it finds fits together.
func (g *grammar) restrictCatalog(t *schema.Table) guard.Restriction {
	denied := g.withheld(isDenied)
	switch name := t.Name.Name; {
	case name == "pg_class":
		return guard.Restriction{Where: denied.lacks("oid"), Columns: g.classColumns(denied)}
	case name == "pg_attribute":
		return guard.Restriction{Where: denied.lacks("attrelid"), Columns: droppedColumns(denied)}
	case name == "pg_index":
		return guard.Restriction{Where: denied.lacks("indexrelid")}
	case name == "pg_sequence":
		return guard.Restriction{Where: denied.lacks("seqrelid")}
	case name == "pg_inherits":
		return guard.Restriction{Where: denied.lacks("inhrelid") + " AND " + denied.lacks("inhparent")}
	case name == "pg_constraint":
		return guard.Restriction{Where: "NOT " + denied.constraint("pg_constraint")}
	case name == "pg_attrdef":
		return guard.Restriction{Where: "NOT (" + denied.table("adrelid") + " OR " + denied.column("adrelid", "adnum") + ")"}
	case name == "pg_type":
		return guard.Restriction{Where: "oid NOT IN (" + denied.rowTypes() + ")"}
	case name == "pg_description":
		return guard.Restriction{Where: fmt.Sprintf("classoid <> %d OR %s AND NOT %s",
			classOID, denied.lacks("objoid"), denied.column("objoid", "objsubid"))}
	case name == "pg_sequences":
		restriction := g.restrictByName(t)
		restriction.Columns = map[string]string{"last_value": "NULL::bigint"}
		return restriction
	case samples[name]:
		// The catalogs' own samples hold the names of what is withheld.
		where := "schemaname <> 'pg_catalog' AND " + g.withheld(isProtected).lacksName("schemaname", "tablename")
		return guard.Restriction{Where: where, Fence: true}
	case tableCounters[name]:
		return guard.Restriction{Where: g.withheld(hasHiddenRows).lacks("relid"), Fence: true}
	}
	var terms []string
	for _, column := range t.Columns {
		if tableColumns[column.Name] {
			terms = append(terms, "NOT "+denied.table(column.Name))
		}
	}
	if len(terms) == 0 {
		return g.restrictByName(t)
	}
	return guard.Restriction{Where: strings.Join(terms, " AND ")}
}

func (g *grammar) classColumns(denied withheld) map[string]string {
	counted := "relnamespace <> " + toastOID + " AND " + g.withheld(hasHiddenRows).lacks("oid")
	columns := map[string]string{
		"reltuples": "CASE WHEN " + counted + " THEN reltuples ELSE -1 END",
		"relpages":  "CASE WHEN " + counted + " THEN relpages ELSE 0 END",
		// Nothing needs these, and each would repeat the list.
		"relallvisible": "0", "relallfrozen": "0",
	}
	if denied.columns != "" {
		columns["relchecks"] = "CASE WHEN relchecks = 0 THEN relchecks ELSE (SELECT pg_catalog.count(*)::smallint " +
			"FROM pg_catalog.pg_constraint c WHERE c.conrelid = pg_class.oid AND c.contype = 'c' AND NOT " +
			denied.anyColumn("c.conrelid", "c.conkey") + ") END"
	}
	return columns
}

// droppedColumns shows hidden columns as the server shows dropped ones.
func droppedColumns(denied withheld) map[string]string {
	if denied.columns == "" {
		return nil
	}
	hidden := denied.column("attrelid", "attnum")
	columns := map[string]string{"attisdropped": "(attisdropped OR " + hidden + ")"}
	for name, dropped := range map[string]string{
		"attname":       "('........pg.dropped.' || attnum || '........')::pg_catalog.name",
		"atttypid":      "0::pg_catalog.oid",
		"attnotnull":    "false",
		"attmissingval": "NULL",
	} {
		columns[name] = "CASE WHEN " + hidden + " THEN " + dropped + " ELSE " + name + " END"
	}
	return columns
}

// nameColumns are the ways in which the system's views name a relation, and maybe one of its columns.
var nameColumns = [][3]string{
	{"table_schema", "table_name", "column_name"}, {"view_schema", "view_name"},
	{"event_object_schema", "event_object_table", "event_object_column"},
	{"foreign_table_schema", "foreign_table_name"}, {"sequence_schema", "sequence_name"},
	{"object_schema", "object_name"}, {"schemaname", "tablename"}, {"schemaname", "viewname"},
	{"schemaname", "matviewname"}, {"schemaname", "sequencename"}, {"schemaname", "indexname"},
}

func (g *grammar) restrictByName(t *schema.Table) guard.Restriction {
	denied := g.withheld(isDenied)
	var terms []string
	for _, names := range nameColumns {
		if t.Column(names[0]) == nil || t.Column(names[1]) == nil {
			continue
		}
		terms = append(terms, denied.lacksName(names[0], names[1]))
		if t.Column(names[2]) != nil && denied.columns != "" {
			terms = append(terms, denied.lacksColumnName(names))
		}
	}
	if t.Column("constraint_schema") != nil && t.Column("constraint_name") != nil {
		terms = append(terms, denied.lacksConstraintName())
	}
	return guard.Restriction{Where: strings.Join(terms, " AND ")}
}

// sizeFunctions tell how much a relation holds, and give NULL for NULL.
var sizeFunctions = set(`pg_relation_size pg_table_size pg_indexes_size pg_total_relation_size pg_get_sequence_data
	pg_sequence_last_value`)

// withholdSize makes a size function give NULL for a relation with hidden rows.
func (b *builder) withholdSize(call *pg.FuncCall) {
	relation := b.arguments(call)[0]
	b.qualify(call)
	b.edit(guard.Insert(relation.From, "(SELECT sized.relation FROM (SELECT ("))
	b.edit(guard.Insert(relation.To, ")::pg_catalog.regclass) AS sized(relation) "+
		"JOIN pg_catalog.pg_class c ON c.oid = sized.relation WHERE c.relnamespace <> "+toastOID+
		" AND "+b.withheld(hasHiddenRows).lacks("c.oid")+")"))
}
