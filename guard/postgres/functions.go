package postgres

import (
	_ "embed"
	"strings"

	"github.com/sluice/sluice/guard"
)

//go:embed functions.txt
var functionList string

type builtin struct {
	class      guard.FunctionClass
	returnsSet bool
}

var builtins = readBuiltins()

func readBuiltins() map[string]builtin {
	groups := map[string]builtin{
		"[scalar]": {class: guard.Scalar}, "[set]": {class: guard.Scalar, returnsSet: true},
		"[aggregate]": {class: guard.Aggregate}, "[revealing]": {class: guard.Revealing, returnsSet: true},
		"[forbidden]": {class: guard.Forbidden, returnsSet: true}, "[effect]": {class: guard.Effect},
	}
	all := map[string]builtin{}
	var group builtin
	for line := range strings.Lines(functionList) {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsSeq(line) {
			if heading, ok := groups[word]; ok {
				group = heading
			} else {
				all[word] = group
			}
		}
	}
	return all
}

func (*grammar) Builtin(name []string) guard.FunctionClass { return classOf(name) }

func classOf(name []string) guard.FunctionClass {
	if n := len(name); n > 1 && name[n-2] != builtinSchema && name[n-2] != informationSchema {
		return guard.NotBuiltin
	}
	return builtins[last(name)].class
}

// volatile are those of the harmless functions that the server marks so.
var volatile = set(`
	array_sample array_shuffle clock_timestamp gen_random_uuid random random_normal timeofday uuidv4 uuidv7
	pg_advisory_unlock_all pg_collation_actual_version pg_current_wal_flush_lsn pg_current_wal_insert_lsn
	pg_current_wal_lsn pg_database_collation_actual_version pg_database_size pg_get_wal_replay_pause_state
	pg_get_wait_events pg_get_wal_resource_managers pg_is_in_recovery pg_is_wal_replay_paused pg_jit_available
	pg_last_committed_xact pg_last_wal_receive_lsn pg_last_wal_replay_lsn pg_last_xact_replay_timestamp
	pg_notification_queue_usage pg_partition_ancestors pg_partition_tree pg_replication_origin_progress pg_sleep
	pg_sleep_for pg_sleep_until pg_tablespace_size pg_xact_commit_timestamp pg_xact_commit_timestamp_origin
	pg_xact_status txid_status`)

var builtinOperators = set(`!! !~ !~* !~~ !~~* # ## #- #> #>> % & && &< &<| &> * *< *<= *<> *= *> *>= + - -> ->> -|- /
	< <-> << <<= <<| <= <> <@ <^ = > >= >> >>= >^ ? ?# ?& ?- ?-| ?| ?|| @ @-@ @> @? @@ @@@ ^ ^@ | |&> |/ |>> || ||/
	~ ~* ~<=~ ~<~ ~= ~>=~ ~>~ ~~ ~~*`)

func isBuiltinOperator(name string) bool { return builtinOperators[name] }
