PostgreSQL 13 and later. These run with search_path = pg_catalog, so no user's code can stand in for a
built-in, and the server prints each of a user's names with its schema. OIDs from 16384 are users' objects.

-- name: set up
SET default_transaction_read_only = on; SET statement_timeout = '2min'; SET lock_timeout = '2s';
SET idle_in_transaction_session_timeout = '2min'; SET search_path = pg_catalog, pg_temp; SET jit = off;
SET standard_conforming_strings = on; SET quote_all_identifiers = off; SET max_parallel_workers_per_gather = 0

-- name: server
SELECT current_setting('server_version'), current_setting('server_version_num')::int, current_database(), current_user

-- name: path
SELECT pg_catalog.unnest(pg_catalog.current_schemas(false))

-- name: schemas
SELECT nspname FROM pg_namespace
WHERE has_schema_privilege(oid, 'USAGE') AND nspname !~ '^pg_(temp|toast)' ORDER BY 1

-- name: stamp of c
md5(concat_ws('/', n.nspname, c.relname, c.relkind, c.relrowsecurity,
  (SELECT string_agg(concat_ws(':', attnum, attname, atttypid, atttypmod, attcollation, attgenerated), ','
    ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
  (SELECT sum(xmin::text::bigint) FROM pg_rewrite WHERE ev_class = c.oid),
  (SELECT sum(indexrelid::bigint) FROM pg_index WHERE indrelid = c.oid AND indisvalid),
  (SELECT sum(inhparent::bigint) FROM pg_inherits WHERE inhrelid = c.oid),
  (SELECT sum(inhrelid::bigint) FROM pg_inherits WHERE inhparent = c.oid)))

-- name: tables
SELECT c.oid, n.nspname, c.relname, c.relkind::text, n.nspname IN ('pg_catalog', 'information_schema'),
  coalesce(d.description, ''), greatest(c.reltuples, 0)::float8,
  NOT (has_schema_privilege(n.oid, 'USAGE') AND coalesce(has_any_column_privilege(c.oid, 'SELECT'), false)),
  c.relrowsecurity AND row_security_active(c.oid),
  c.relrowsecurity AND row_security_active(c.oid) AND NOT EXISTS (
    SELECT FROM pg_policy p
    WHERE p.polrelid = c.oid AND p.polpermissive AND p.polcmd IN ('r', '*') AND p.polqual IS NOT NULL
      AND EXISTS (SELECT FROM unnest(p.polroles) r WHERE CASE r WHEN 0 THEN true ELSE pg_has_role(r, 'USAGE') END)),
  c.relkind IN ('r', 'm') AND s.tablename IS NULL, {stamp of c}
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_description d ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass AND d.objsubid = 0
LEFT JOIN (SELECT DISTINCT schemaname, tablename FROM pg_stats) s ON (schemaname, tablename) = (n.nspname, c.relname)
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND c.relpersistence <> 't'
ORDER BY n.nspname, c.relname

-- name: unchanged
SELECT c.oid, {stamp of c}
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = ANY ($1::oid[])

-- name: locked
SELECT relation FROM pg_locks
WHERE mode = 'AccessExclusiveLock' AND relation IS NOT NULL
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())

-- name: definitions
-- Printing a view locks what it names. One that would wait is left out, and the caller asks again later.
WITH locked AS MATERIALIZED ({locked})
SELECT r.ev_class, coalesce(pg_get_viewdef(r.ev_class), '')
FROM pg_rewrite r JOIN pg_class c ON c.oid = r.ev_class
WHERE r.rulename = '_RETURN' AND r.ev_class >= 16384 AND c.relpersistence <> 't'
  AND r.ev_class NOT IN (SELECT relation FROM locked)
  AND r.oid NOT IN (
    SELECT objid FROM pg_depend JOIN locked ON refobjid = relation
    WHERE refclassid = 'pg_class'::regclass AND classid = 'pg_rewrite'::regclass)

-- name: types
SELECT t.oid, t.typname, t.typcategory::text, t.typbasetype,
  CASE WHEN t.typbasetype <> 0 THEN format_type(t.typbasetype, t.typtypmod) ELSE '' END
FROM pg_type t WHERE t.typrelid = 0

-- name: columns
SELECT a.attrelid, a.attname, a.attnum, format_type(a.atttypid, a.atttypmod), a.atttypid,
  CASE WHEN a.attcollation <> t.typcollation THEN a.attcollation::regcollation::text ELSE '' END,
  a.attnotnull, NOT coalesce(has_column_privilege(a.attrelid, a.attnum, 'SELECT'), false),
  CASE WHEN a.attgenerated <> '' THEN coalesce((
    SELECT CASE WHEN a.attrelid NOT IN ({locked}) THEN pg_get_expr(adbin, adrelid) END
    FROM pg_attrdef WHERE adrelid = a.attrelid AND adnum = a.attnum), (
    SELECT string_agg(attname, ', ') FROM pg_attribute WHERE attrelid = a.attrelid AND attnum > 0)) ELSE '' END,
  coalesce(d.description, '')
FROM pg_attribute a
JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND c.relpersistence <> 't'
JOIN pg_type t ON t.oid = a.atttypid
LEFT JOIN pg_description d ON d.objoid = a.attrelid AND d.classoid = 'pg_class'::regclass AND d.objsubid = a.attnum
WHERE a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attrelid, a.attnum

-- name: parents
SELECT inhrelid, inhparent FROM pg_inherits ORDER BY inhrelid, inhseqno

-- name: indexes
SELECT i.indrelid, c.relname, i.indisprimary,
  i.indisunique AND i.indimmediate AND NOT EXISTS (
    SELECT FROM generate_series(0, i.indnkeyatts - 1) k
    WHERE i.indcollation[k] <> (
        SELECT attcollation FROM pg_attribute WHERE attrelid = i.indrelid AND attnum = i.indkey[k])
      OR NOT (SELECT opcdefault FROM pg_opclass WHERE oid = i.indclass[k])),
  array_to_string((i.indkey::int2[])[0:i.indnkeyatts - 1], ' ')
FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid JOIN pg_am am ON am.oid = c.relam
WHERE i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL AND am.amname IN ('btree', 'hash')
  AND c.relnamespace <> 'pg_toast'::regnamespace
ORDER BY i.indisprimary DESC, c.relname

-- name: foreign keys
-- A key to a partitioned table has a hidden copy for each partition.
SELECT k.conrelid, k.confrelid, array_to_string(k.conkey, ' '), array_to_string(k.confkey, ' ')
FROM pg_constraint k LEFT JOIN pg_constraint parent ON parent.oid = k.conparentid
WHERE k.contype = 'f' AND (parent.oid IS NULL OR parent.confrelid = k.confrelid)
ORDER BY k.conname

-- name: routines
-- The server marks every aggregate immutable, so its parts are judged instead.
WITH RECURSIVE pure AS MATERIALIZED (
  SELECT p.oid FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
  WHERE p.provolatile = 'i' AND l.lanname IN ('c', 'internal') AND p.prokind <> 'a'
), checked (type) AS (
  SELECT k.contypid
  FROM pg_constraint k JOIN pg_depend d ON d.classid = 'pg_constraint'::regclass AND d.objid = k.oid
  WHERE k.contypid <> 0 AND d.refobjid >= 16384 AND CASE d.refclassid
    WHEN 'pg_proc'::regclass THEN d.refobjid NOT IN (TABLE pure)
    WHEN 'pg_operator'::regclass THEN (SELECT oprcode::oid FROM pg_operator WHERE oid = d.refobjid) NOT IN (TABLE pure)
    END
  UNION
  SELECT holder FROM checked JOIN (
    SELECT oid, typbasetype FROM pg_type UNION ALL SELECT oid, typelem FROM pg_type
    UNION ALL SELECT rngtypid, rngsubtype FROM pg_range
    UNION ALL SELECT c.reltype, a.atttypid FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid AND c.reltype <> 0
  ) AS types (holder, part) ON part = checked.type
), routine (class, oid, namespace, name, kind, arguments, pure) AS (
  SELECT p.tableoid, p.oid, p.pronamespace, p.proname, 'function', p.proargtypes::oid[],
    p.oid IN (SELECT oid FROM pure) OR p.prokind = 'a' AND NOT EXISTS (
      SELECT FROM pg_aggregate a, unnest(ARRAY[a.aggtransfn, a.aggfinalfn, a.aggcombinefn, a.aggserialfn,
        a.aggdeserialfn, a.aggmtransfn, a.aggminvtransfn, a.aggmfinalfn]::oid[]) part
      WHERE a.aggfnoid = p.oid AND part <> 0 AND part NOT IN (SELECT oid FROM pure))
  FROM pg_proc p WHERE p.oid >= 16384 AND p.prokind <> 'p'
  UNION ALL
  SELECT o.tableoid, o.oid, o.oprnamespace, o.oprname, 'operator', array_remove(ARRAY[o.oprleft, o.oprright], 0::oid),
    o.oprcode::oid IN (SELECT oid FROM pure)
  FROM pg_operator o WHERE o.oid >= 16384
  UNION ALL
  SELECT c.tableoid, c.oid, t.typnamespace, t.typname, 'cast', ARRAY[c.castsource], c.castfunc IN (SELECT oid FROM pure)
  FROM pg_cast c JOIN pg_type t ON t.oid = c.casttarget WHERE c.oid >= 16384 AND c.castfunc <> 0
  UNION ALL
  SELECT t.tableoid, t.oid, t.typnamespace, t.typname, 'cast', '{}', false
  FROM checked JOIN pg_type t ON t.oid = checked.type
)
SELECT n.nspname, r.name, r.kind, to_json(ARRAY(SELECT format_type(a, NULL) FROM unnest(r.arguments) a))::text,
  coalesce(e.extname, ''), r.pure,
  r.class = 'pg_cast'::regclass AND EXISTS (SELECT FROM pg_cast WHERE oid = r.oid AND castcontext = 'i')
FROM routine r
JOIN pg_namespace n ON n.oid = r.namespace AND n.nspname !~ '^pg_temp'
LEFT JOIN pg_depend d ON d.classid = r.class AND d.objid = r.oid AND d.deptype = 'e'
LEFT JOIN pg_extension e ON e.oid = d.refobjid
ORDER BY 1, 2, r.oid

-- name: sizes
-- Rows a page come from the last ANALYZE. Where there was none, or it saw too few pages to go by, from the
-- number of columns. Measuring a table waits for its lock, so locked ones are left out.
WITH measured AS MATERIALIZED (
  SELECT c.relnamespace, c.relname, c.relnatts, c.reltuples, c.relpages,
    coalesce(pg_relation_size(c.oid), 0) / current_setting('block_size')::float8 AS pages
  FROM pg_class c
  WHERE c.relkind IN ('r', 'm') AND c.relpersistence <> 't' AND c.oid::bigint / 8 % $2::int = $1::int
    AND c.oid NOT IN ({locked})
)
SELECT n.nspname, m.relname, round(m.pages * greatest(
  CASE WHEN m.reltuples > 0 AND m.relpages > 0 THEN m.reltuples / m.relpages ELSE 0 END,
  CASE WHEN m.reltuples <= 0 OR m.relpages < 10 AND m.pages > m.relpages
    THEN current_setting('block_size')::float8 / (28 + 8 * m.relnatts) ELSE 0 END))
FROM measured m JOIN pg_namespace n ON n.oid = m.relnamespace

-- name: hint
-- No catalog changes unless a transaction that wrote has ended.
SELECT pg_current_snapshot()::text || pg_postmaster_start_time()::text

-- name: digest
-- Each change to a catalog row gives it a new xmin. Temporary objects come and go, and are left out.
WITH temporary AS MATERIALIZED (SELECT oid FROM pg_class WHERE relpersistence = 't'),
versions (catalog, version) AS (
  SELECT 1, xmin FROM pg_class WHERE relpersistence <> 't' AND relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
  UNION ALL SELECT 2, xmin FROM pg_attribute
    WHERE attnum > 0 AND attrelid >= 16384 AND attrelid NOT IN (TABLE temporary)
  UNION ALL SELECT 3, xmin FROM pg_index WHERE indisvalid AND indrelid NOT IN (TABLE temporary)
  UNION ALL SELECT 4, xmin FROM pg_namespace WHERE nspname !~ '^pg_(temp|toast)'
  UNION ALL SELECT 5, xmin FROM pg_rewrite WHERE ev_class NOT IN (TABLE temporary)
  UNION ALL SELECT 6, xmin FROM pg_proc WHERE oid >= 16384
  UNION ALL SELECT 7, xmin FROM pg_operator WHERE oid >= 16384
  UNION ALL SELECT 8, xmin FROM pg_cast WHERE oid >= 16384
  UNION ALL SELECT 9, xmin FROM pg_constraint WHERE oid >= 16384 AND conrelid NOT IN (TABLE temporary)
  UNION ALL SELECT 10, xmin FROM pg_inherits
  UNION ALL SELECT 11, xmin FROM pg_policy
  UNION ALL SELECT 12, xmin FROM pg_description WHERE objoid >= 16384
  UNION ALL SELECT 13, xmin FROM pg_auth_members
  UNION ALL SELECT 14, xmin FROM pg_type WHERE oid >= 16384 AND typrelid = 0 AND typelem = 0
)
SELECT concat_ws(':', count(*), sum(version::text::bigint * catalog),
  (SELECT count(*) FROM pg_class WHERE relkind IN ('r', 'm') AND oid >= 16384 AND relpersistence <> 't'
    AND pg_stat_get_analyze_count(oid) + pg_stat_get_autoanalyze_count(oid) > 0),
  (SELECT rolbypassrls FROM pg_roles WHERE rolname = current_user))
FROM versions

-- name: lag
SELECT CASE
  WHEN NOT pg_is_in_recovery() THEN 0
  WHEN EXISTS (SELECT FROM pg_stat_wal_receiver) AND pg_last_wal_replay_lsn() >= pg_last_wal_receive_lsn() THEN 0
  ELSE greatest(0, extract(epoch FROM now() - coalesce(pg_last_xact_replay_timestamp(), pg_postmaster_start_time())))
END::float8, pg_is_in_recovery(), pg_is_in_recovery() AND NOT EXISTS (SELECT FROM pg_stat_wal_receiver)

-- name: reachable
-- The roles that the login can act as, whether or not it inherits from them. PUBLIC comes first and the
-- login last, so that a grant is reported where it was made.
SELECT 0 AS rank, 0::oid AS oid, 'public'::name AS name
UNION ALL
SELECT CASE rolname WHEN session_user THEN 2 ELSE 1 END, oid, rolname
FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER')

-- name: powers
WITH reachable AS ({reachable}), power (rank, name, text, revoke) AS (
  SELECT -2 - r.rank, r.name, 'is a superuser', '' FROM reachable r JOIN pg_roles USING (oid) WHERE rolsuper
  UNION ALL
  SELECT r.rank, r.name, 'can reach the server''s files', '' FROM reachable r
  WHERE r.name IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program')
  UNION ALL
  SELECT r.rank, r.name, 'can copy the server''s files, with REPLICATION', ''
  FROM reachable r JOIN pg_roles USING (oid) WHERE rolreplication AND rolname = session_user
  UNION ALL
  SELECT r.rank, r.name, 'can give itself any role that is no superuser, with CREATEROLE', ''
  FROM reachable r JOIN pg_roles USING (oid)
  WHERE rolcreaterole AND current_setting('server_version_num')::int < 160000
  UNION ALL
  SELECT r.rank, r.name, 'can reach the server''s files, with EXECUTE on ' || p.oid::regprocedure,
    'REVOKE EXECUTE ON FUNCTION ' || p.oid::regprocedure || ' FROM PUBLIC'
  FROM reachable r, pg_proc p
  WHERE p.pronamespace = 'pg_catalog'::regnamespace AND p.prolang <> 14 -- A wrapper in SQL has its caller's rights.
    AND p.proname IN ('pg_read_file', 'pg_read_binary_file', 'pg_ls_dir', 'lo_import', 'lo_export', 'pg_file_write',
      'pg_file_rename', 'pg_file_unlink')
    AND p.prosrc <> 'pg_read_file' -- Before 14, this old form checks for a superuser itself.
    AND has_function_privilege(r.name, p.oid, 'EXECUTE')
)
SELECT name, text, revoke FROM power ORDER BY rank, text LIMIT 1

-- name: writes
WITH reachable AS MATERIALIZED ({reachable}), target AS MATERIALIZED (
  SELECT c.oid, c.relkind, c.relowner, n.nspowner, n.nspname
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'p', 'f', 'v') AND c.relpersistence <> 't'
    AND n.nspname NOT IN ('pg_catalog', 'information_schema')
    AND EXISTS (SELECT FROM reachable r WHERE has_schema_privilege(r.name, n.oid, 'USAGE'))
), held AS MATERIALIZED (
  SELECT r.rank, r.name, t.oid, t.relkind, CASE
    WHEN t.relowner = r.oid AND t.relkind <> 'v' THEN 'ownership'
    WHEN has_any_column_privilege(r.name, t.oid, 'INSERT') THEN 'INSERT'
    WHEN has_any_column_privilege(r.name, t.oid, 'UPDATE') THEN 'UPDATE'
    WHEN has_table_privilege(r.name, t.oid, 'DELETE') THEN 'DELETE'
    WHEN has_table_privilege(r.name, t.oid, 'TRUNCATE') AND t.relkind <> 'v' THEN 'TRUNCATE'
    WHEN t.nspowner = r.oid AND t.relkind <> 'v' THEN 'ownership of the schema'
  END AS privilege
  FROM reachable r, target t
  WHERE t.relowner <> r.oid OR t.relkind <> 'v' -- A view writes with its owner's rights, which are judged anyway.
)
SELECT name, format('can change %s, with %s', oid::regclass, privilege),
  format('REVOKE INSERT, UPDATE, DELETE, TRUNCATE ON %s FROM PUBLIC', oid::regclass)
FROM held
WHERE CASE WHEN privilege IS NULL THEN false WHEN relkind = 'v' THEN pg_relation_is_updatable(oid, true) <> 0
  ELSE true END
ORDER BY rank, oid LIMIT 1

-- name: user schemas
SELECT nspname FROM pg_namespace n
WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'
  AND (nspname = 'public'
    OR EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relkind IN ('r', 'p', 'v', 'm', 'f')))
ORDER BY 1

-- name: grantable
-- Each relation, whether this login may let others read it, and its owner if this login can act as them.
SELECT n.nspname, c.relname,
  has_table_privilege(c.oid, 'SELECT WITH GRANT OPTION') AND has_schema_privilege(n.oid, 'USAGE')
    AND (has_schema_privilege(n.oid, 'USAGE WITH GRANT OPTION') OR has_schema_privilege('public', n.oid, 'USAGE')),
  CASE WHEN pg_has_role(c.relowner, 'USAGE') THEN pg_get_userbyid(c.relowner) ELSE '' END
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
ORDER BY 1, 2
