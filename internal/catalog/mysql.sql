MariaDB 10.6 and later, and MySQL 8 and later. Only MySQL runs /*!80000 */, and only MariaDB /*M! */.
The loader puts a condition on table_schema and table_name in place of each {where}. MariaDB opens every
table that such a condition lets through, so no query joins these views.

-- name: set up
SET SESSION sql_mode = '', autocommit = 1, lock_wait_timeout = 5, sql_select_limit = 18446744073709551615,
  sql_quote_show_create = 1
  /*!80000 , max_execution_time = 120000, information_schema_stats_expiry = 0 */
  /*M! , max_statement_time = 120 */

-- name: own
table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')

-- name: created
CASE WHEN table_type = 'VIEW' THEN '' ELSE coalesce(CAST(create_time AS CHAR), '') END

-- name: server
SELECT version(), @@lower_case_table_names <> 0, @@global.sql_mode, database()

-- name: schemas
SELECT schema_name FROM information_schema.schemata ORDER BY 1

-- name: tables
SELECT table_schema, table_name, table_type, coalesce(engine, ''), coalesce(table_comment, '')
FROM information_schema.tables WHERE {where} AND table_type <> 'TEMPORARY'

-- name: births
SELECT table_schema, table_name, {created} FROM information_schema.tables WHERE {where} AND {own}

-- name: columns
SELECT table_schema, table_name, column_name, ordinal_position, coalesce(column_type, ''), coalesce(data_type, ''),
  coalesce(collation_name, ''), is_nullable = 'NO', coalesce(extra, '') LIKE '%INVISIBLE%',
  coalesce(privileges, '') NOT LIKE '%select%', coalesce(generation_expression, ''), column_comment
FROM information_schema.columns WHERE {where}

-- name: definitions
SELECT table_schema, table_name, coalesce(view_definition, '') FROM information_schema.views WHERE {where}

-- name: indexes
SELECT table_schema, table_name, index_name, seq_in_index, non_unique = 0, coalesce(column_name, ''),
  sub_part IS NULL AND index_type = 'BTREE' /*!80000 AND is_visible = 'YES' */ /*M!100600 AND ignored = 'NO' */
FROM information_schema.statistics WHERE {where}

-- name: foreign keys
SELECT table_schema, table_name, ordinal_position, column_name,
  referenced_table_schema, referenced_table_name, referenced_column_name
FROM information_schema.key_column_usage WHERE {where} AND referenced_table_name IS NOT NULL
ORDER BY CAST(table_schema AS BINARY), CAST(table_name AS BINARY), constraint_name, ordinal_position

-- name: routines
SELECT routine_schema, routine_name FROM information_schema.routines
WHERE routine_type = 'FUNCTION' AND routine_schema <> 'sys' ORDER BY 1, 2

-- name: sizes
SELECT table_schema, table_name, coalesce(table_rows, 0) FROM information_schema.tables
WHERE {own} AND ? = crc32(table_name) % ? AND table_type <> 'VIEW'

-- name: hint
-- These count statements as they start, so one that is still running changes the schema with no further sign.
SHOW GLOBAL STATUS WHERE variable_name IN ('Com_alter_table', 'Com_create_table', 'Com_drop_table', 'Com_rename_table',
  'Com_create_view', 'Com_drop_view', 'Com_create_index', 'Com_drop_index', 'Com_create_db', 'Com_drop_db',
  'Com_create_function', 'Com_drop_function', 'Com_create_sequence', 'Com_drop_sequence', 'Com_grant', 'Com_revoke')

-- name: digest
SELECT concat_ws(':',
  (SELECT concat(count(*), '/', coalesce(sum(crc32(concat_ws('/', table_schema, table_name, column_name,
      ordinal_position, column_type, collation_name, is_nullable, extra, privileges, generation_expression,
      column_comment))), 0))
    FROM information_schema.columns WHERE {own}),
  (SELECT sum(crc32(concat_ws('/', table_schema, table_name, index_name, seq_in_index, non_unique, column_name, sub_part
      /*!80000 , is_visible */ /*M!100600 , ignored */)))
    FROM information_schema.statistics WHERE {own}),
  (SELECT sum(crc32(concat_ws('/', table_schema, table_name, view_definition)))
    FROM information_schema.views WHERE {own}),
  (SELECT sum(crc32(concat_ws('/', table_schema, table_name, {created}))) FROM information_schema.tables WHERE {own}),
  (SELECT sum(crc32(concat_ws('/', routine_schema, routine_name))) FROM information_schema.routines),
  (SELECT sum(crc32(schema_name)) FROM information_schema.schemata))

-- name: roles
SELECT role_name FROM information_schema.applicable_roles WHERE grantee = current_user()

-- name: ordinary tables
SELECT table_name FROM information_schema.tables WHERE table_schema = database() AND table_type <> 'SEQUENCE'

-- name: writable columns
SELECT DISTINCT table_name FROM information_schema.columns
WHERE table_schema = database() AND (privileges LIKE '%insert%' OR privileges LIKE '%update%')
