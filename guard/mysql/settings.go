package mysql

import (
	"strings"
	"time"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
)

// NextTransaction names what SET TRANSACTION, without a scope, changes.
const NextTransaction = "transaction"

// valueSettings change only how values are computed or shown. They may also be set for one statement.
var valueSettings = wordsOf(`
	block_encryption_mode cte_max_recursion_depth default_regex_flags default_week_format div_precision_increment
	group_concat_max_len lc_messages lc_time_names max_error_count max_join_size max_recursive_iterations
	sql_big_selects sql_notes sql_select_limit sql_warnings time_zone windowing_use_high_precision`)

// sessionSettings are the other harmless ones. Grammar judges the values of sql_mode and the character sets.
var sessionSettings = wordsOf(NextTransaction, `
	autocommit character_set_client character_set_connection character_set_results collation_connection sql_mode
	end_markers_in_json explain_format explain_json_format_version foreign_key_checks sql_auto_is_null
	sql_safe_updates unique_checks wsrep_sync_wait`)

// ignoredSettings are accepted and keep their values. They tune the pooled
// connection, bear only on what it cannot create, or would run another plan than
// the one whose cost is known.
var ignoredSettings = wordsOf(`
	big_tables character_set_server collation_server default_tmp_storage_engine explicit_defaults_for_timestamp
	idle_transaction_timeout long_query_time profiling read_buffer_size read_rnd_buffer_size
	default_storage_engine information_schema_stats_expiry innodb_lock_wait_timeout innodb_strict_mode
	interactive_timeout join_buffer_size lock_wait_timeout max_heap_table_size net_read_timeout net_write_timeout
	optimizer_prune_level optimizer_search_depth optimizer_switch query_cache_type session_track_gtids
	session_track_schema session_track_state_change session_track_system_variables session_track_transaction_info
	sort_buffer_size sql_buffer_result sql_quote_show_create terminology_use_previous tmp_table_size wait_timeout`)

// secretVariables hold passwords, and cannot be read.
var secretVariables = wordsOf(`
	report_password wsrep_sst_auth authentication_ldap_sasl_bind_root_pwd authentication_ldap_simple_bind_root_pwd`)

// linkedSettings lists what else the server changes with a setting.
var linkedSettings = map[string]string{
	"character_set_connection": "collation_connection",
	"collation_connection":     "character_set_connection",
	"max_join_size":            "sql_big_selects",
}

func (g *grammar) Setting(name string) guard.SettingRule {
	switch {
	case strings.HasPrefix(name, "@"), valueSettings[name], sessionSettings[name]:
		return guard.SettingRule{Class: guard.Free}
	case name == "tx_read_only", name == "transaction_read_only":
		return guard.SettingRule{Class: guard.Pinned, Value: "ON"}
	case name == "max_statement_time":
		return guard.SettingRule{Class: guard.Timeout, Unit: time.Second}
	case name == "max_execution_time":
		return guard.SettingRule{Class: guard.Timeout, Unit: time.Millisecond}
	case isIsolation(name):
		return guard.SettingRule{Class: guard.Free, Check: isolationLevel}
	}
	return guard.SettingRule{}
}

func isIsolation(name string) bool { return name == "tx_isolation" || name == "transaction_isolation" }

// isolationVariable is the name that every version of the flavour knows.
func (g *grammar) isolationVariable() string {
	if g.server.MariaDB {
		return "tx_isolation"
	}
	return "transaction_isolation"
}

// isolationLevel never gives SERIALIZABLE, under which reads block writers.
func isolationLevel(level string) (string, error) {
	switch strings.ToUpper(level) {
	case "READ-UNCOMMITTED", "0":
		return "READ-UNCOMMITTED", nil
	case "READ-COMMITTED", "1":
		return "READ-COMMITTED", nil
	case "REPEATABLE-READ", "2", "SERIALIZABLE", "3", "DEFAULT":
		return "REPEATABLE-READ", nil
	}
	return "", policy.Refuse(policy.Denied, "guard.setting",
		"%q is no isolation level; use READ-UNCOMMITTED, READ-COMMITTED or REPEATABLE-READ", level)
}
