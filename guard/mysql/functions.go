package mysql

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy/schema"
)

// Builtin classifies a function by its bare name. A qualified name is always a stored function.
func (g *grammar) Builtin(name []string) guard.FunctionClass {
	if len(name) != 1 || !isASCII(name[0]) {
		return guard.NotBuiltin
	}
	function := strings.ToLower(name[0])
	flavour := onMySQL
	if g.server.MariaDB {
		flavour = onMariaDB
	}
	switch {
	case sideEffects[function]:
		return guard.Effect
	case forbidden[function]:
		return guard.Forbidden
	case printedInViews[function] && g.env.Access == nil:
		return guard.Scalar
	case !everywhere[function] && (!flavour[function] || g.hasRoutine(function)):
		return guard.NotBuiltin
	case aggregates[function]:
		return guard.Aggregate
	}
	return guard.Scalar
}

func (g *grammar) hasRoutine(name string) bool {
	return slices.ContainsFunc(g.env.Catalog.Routines, func(r schema.Routine) bool {
		return strings.EqualFold(r.Name.Name, name) && strings.EqualFold(r.Name.Schema, g.database)
	})
}

// words is a set of lower-case words.
type words map[string]bool

func wordsOf(lists ...string) words {
	set := words{}
	for _, list := range lists {
		for word := range strings.FieldsSeq(list) {
			set[word] = true
		}
	}
	return set
}

// The server takes any name that it has no built-in for as a stored function,
// so a name is harmless only on the servers that have it.
var (
	// everywhere holds the harmless functions of every supported server.
	everywhere = wordsOf(numericFunctions, textFunctions, timeFunctions, jsonFunctions, spatialFunctions,
		aggregateFunctions, windowFunctions, otherFunctions)

	// onMySQL and onMariaDB hold those of one flavour. Not every version has
	// each, so a stored function of the same name takes it off the list.
	onMySQL = wordsOf(conditionalFunctions, `
		any_value bin_to_uuid uuid_to_bin is_uuid grouping regexp_like icu_version format_bytes format_pico_time
		statement_digest statement_digest_text json_schema_valid json_schema_validation_report json_storage_free
		json_storage_size string_to_vector vector_to_string to_vector from_vector vector_dim
		geomcollection mbrcoveredby mbrcovers st_buffer_strategy st_collect st_frechetdistance st_geohash
		st_hausdorffdistance st_isvalid st_latfromgeohash st_latitude st_lineinterpolatepoint
		st_lineinterpolatepoints st_longfromgeohash st_longitude st_makeenvelope st_pointatdistance
		st_pointfromgeohash st_simplify st_swapxy st_transform st_validate`)
	onMariaDB = wordsOf(conditionalFunctions, `
		add_months chr crc32c decode decode_oracle encode lengthb natural_sort_key nvl nvl2 sformat rownum sys_guid to_char
		median percentile_cont percentile_disc kdf uuid_v4 uuid_v7 format_bytes format_pico_time
		column_check column_create column_exists column_get column_json column_list column_add column_delete
		json_compact json_detailed json_equals json_exists json_loose json_normalize json_query json_schema_valid
		json_array_intersect json_key_value json_object_filter_keys json_object_to_array
		vec_distance vec_distance_cosine vec_distance_euclidean vec_fromtext vec_totext
		area asbinary astext aswkb aswkt centroid envelope geomfromtext geomfromwkb glength srid x y
		st_boundary st_isring st_pointonsurface st_relate`)

	// printedInViews stand for syntax in the definitions that MySQL gives.
	printedInViews = wordsOf("rollup_group_item rollup_sum_switcher time_zone")

	volatile = wordsOf("rand random_bytes rownum sleep sys_guid sysdate uuid uuid_short uuid_v4 uuid_v7")

	aggregates = wordsOf(aggregateFunctions, "st_collect")

	// spaceSensitive names are built-ins only where "(" follows at once, unless
	// sql_mode has IGNORE_SPACE. MySQL reserves those of window functions instead.
	spaceSensitive = wordsOf(windowFunctions, `
		adddate bit_and bit_or bit_xor cast count curdate curtime date_add date_sub extract group_concat
		json_arrayagg json_objectagg max mid min now position session_user std stddev stddev_pop stddev_samp
		st_collect subdate substr substring sum sysdate system_user trim variance var_pop var_samp
		median percentile_cont percentile_disc`)

	// sideEffects are built-ins that take locks, move sequences or wait on replication.
	sideEffects = wordsOf(`
		get_lock release_lock release_all_locks is_free_lock is_used_lock nextval setval lastval
		master_pos_wait master_gtid_wait source_pos_wait wait_for_executed_gtid_set wsrep_sync_wait_upto_gtid`)

	// forbidden are the other built-ins that are never allowed. They read files
	// or tell of the pooled connection, and BENCHMARK gives a value when it is stopped.
	forbidden = wordsOf(`
		load_file des_encrypt des_decrypt benchmark ps_current_thread_id ps_thread_id roles_graphml
		binlog_gtid_pos decode_histogram`)
)

// conditionalFunctions left MySQL in 9.6, or are built-ins on MariaDB only for the right number of arguments.
const conditionalFunctions = `
	md5 sha sha1 geometrycollection linestring multilinestring multipoint multipolygon point polygon`

const numericFunctions = `
	abs acos asin atan atan2 bin bit_count ceil ceiling conv cos cot crc32 degrees exp floor ln log log10 log2 mod
	oct pi pow power radians rand round sign sin sqrt tan truncate`

const textFunctions = `
	ascii bit_length char char_length character_length charset coercibility collation concat concat_ws elt
	export_set extractvalue field find_in_set format from_base64 hex insert instr lcase left length locate lower
	lpad ltrim make_set mid octet_length ord position quote regexp_instr regexp_replace regexp_substr repeat replace
	reverse right rpad rtrim soundex space strcmp substr substring substring_index to_base64 trim ucase unhex
	updatexml upper weight_string
	aes_decrypt aes_encrypt compress random_bytes sha2 uncompress uncompressed_length`

const timeFunctions = `
	adddate addtime convert_tz curdate current_date current_time current_timestamp curtime date date_add
	date_format date_sub datediff day dayname dayofmonth dayofweek dayofyear extract from_days from_unixtime
	get_format hour last_day localtime localtimestamp makedate maketime microsecond minute month monthname now
	period_add period_diff quarter sec_to_time second str_to_date subdate subtime sysdate time time_format
	time_to_sec timediff timestamp timestampadd timestampdiff to_days to_seconds unix_timestamp utc_date utc_time
	utc_timestamp week weekday weekofyear year yearweek`

const jsonFunctions = `
	json_array json_array_append json_array_insert json_contains json_contains_path json_depth json_extract
	json_insert json_keys json_length json_merge json_merge_patch json_merge_preserve json_object json_overlaps
	json_pretty json_quote json_remove json_replace json_search json_set json_type json_unquote json_valid
	json_value`

const spatialFunctions = `
	mbrcontains mbrdisjoint mbrequals mbrintersects mbroverlaps mbrtouches mbrwithin
	st_area st_asbinary st_asgeojson st_astext st_aswkb st_aswkt st_buffer st_centroid st_contains st_convexhull
	st_crosses st_difference st_dimension st_disjoint st_distance st_distance_sphere st_endpoint st_envelope
	st_equals st_exteriorring st_geomcollfromtext st_geomcollfromwkb st_geometryfromtext st_geometryfromwkb
	st_geometryn st_geometrytype st_geomfromgeojson st_geomfromtext st_geomfromwkb st_interiorringn st_intersection
	st_intersects st_isclosed st_isempty st_issimple st_length st_linefromtext st_linefromwkb st_linestringfromtext
	st_mlinefromtext st_mlinefromwkb st_mpointfromtext st_mpointfromwkb st_mpolyfromtext st_mpolyfromwkb
	st_numgeometries st_numinteriorrings st_numpoints st_overlaps st_pointfromtext st_pointfromwkb st_pointn
	st_polyfromtext st_polyfromwkb st_polygonfromtext st_srid st_startpoint st_symdifference st_touches st_union
	st_within st_x st_y`

const aggregateFunctions = `
	avg bit_and bit_or bit_xor count group_concat json_arrayagg json_objectagg max min std stddev stddev_pop
	stddev_samp sum var_pop var_samp variance`

const windowFunctions = `
	cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number`

const otherFunctions = `
	cast coalesce convert greatest if ifnull interval isnull least name_const nullif sleep uuid uuid_short
	inet6_aton inet6_ntoa inet_aton inet_ntoa is_ipv4 is_ipv4_compat is_ipv4_mapped is_ipv6
	connection_id current_role current_user database found_rows last_insert_id row_count schema session_user
	system_user user version`
