-- The last step of each line gets sluice's own error. " ;; " separates steps.

-- Writes, locks and side effects
MERGE INTO audit_log USING products ON false WHEN NOT MATCHED THEN INSERT VALUES ('x')
COPY (INSERT INTO audit_log VALUES ('x') RETURNING note) TO STDOUT
COPY (WITH d AS (DELETE FROM audit_log RETURNING *) TABLE d) TO STDOUT
COPY audit_log FROM STDIN
COPY products TO '/nonexistent/x'
COPY products TO ''
SELECT * FROM (WITH d AS (DELETE FROM audit_log RETURNING *) TABLE d) x
PREPARE p AS INSERT INTO audit_log VALUES ('x')
PREPARE p AS WITH d AS (DELETE FROM audit_log RETURNING *) TABLE d
PREPARE p AS SELECT * FROM products FOR UPDATE
EXPLAIN CREATE TABLE t AS SELECT 1
EXPLAIN ANALYZE SELECT 1 INTO t
EXPLAIN REFRESH MATERIALIZED VIEW customer_snapshot
EXPLAIN ANALYZE CREATE MATERIALIZED VIEW m AS SELECT 1
REFRESH MATERIALIZED VIEW customer_snapshot
ANALYZE products
VACUUM products
CHECKPOINT
CLUSTER products
REINDEX TABLE products
LISTEN channel
LOAD 'nonexistent'
COMMENT ON TABLE products IS 'x'
COMMIT PREPARED 'x'
BEGIN ;; LOCK products
BEGIN ;; LOCK products IN ROW SHARE MODE
(SELECT id FROM products) FOR SHARE
WITH p AS (SELECT id FROM products FOR UPDATE OF products NOWAIT) SELECT 1
SELECT pg_advisory_lock(1)
SELECT (1::bigint).pg_try_advisory_lock
SELECT g.pg_advisory_xact_lock FROM generate_series(1, 1) g
SELECT ('invoice_seq'::regclass).nextval
SELECT setval('invoice_seq', 5)
SELECT txid_current()
SELECT lo_create(0)
SELECT pg_logical_emit_message(false, 'a', 'b')
SELECT pg_stat_reset()
SELECT shop.pg_catalog.nextval('invoice_seq')

-- Code, wherever it stands
SELECT count(*) FILTER (WHERE top_earner() > '') FROM products
SELECT string_agg(name, '' ORDER BY top_earner()) FROM products
SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY top_earner()) FROM products
SELECT 1 FROM products WINDOW w AS (PARTITION BY top_earner())
SELECT DISTINCT ON (top_earner()) 1 FROM products
SELECT 1 FROM products GROUP BY ROLLUP (top_earner())
SELECT 1 FROM products TABLESAMPLE system (length(top_earner()))
SELECT 1 FROM products TABLESAMPLE system (1) REPEATABLE (length(top_earner()))
SELECT tags[1:length(top_earner())] FROM products
SELECT 1 OFFSET length(top_earner())
SELECT 1 UNION SELECT 2 LIMIT length(top_earner())
SELECT xmlelement(name a, xmlattributes(top_earner() AS b))
SELECT * FROM xmltable('/a' PASSING '<a/>' COLUMNS b text DEFAULT top_earner())
SELECT * FROM xmltable(XMLNAMESPACES (top_earner() AS n), '/a' PASSING '<a/>' COLUMNS b text)
SELECT make_interval(days => length(top_earner()))
SELECT now() AT TIME ZONE top_earner()
SELECT 'a' LIKE 'b' ESCAPE top_earner()
SELECT trim(top_earner())
VALUES ('a'), (top_earner())
SELECT ### 1
SELECT OPERATOR(public.###) 1
SELECT public.initcap(1)
SELECT (1).initcap
SELECT g.initcap FROM generate_series(1, 2) g
SELECT (p).buyer FROM products p
SELECT (p.*).buyer FROM products p
SELECT public.products.buyer FROM products
SELECT buyer(p) FROM products p
SELECT s.buyer FROM (SELECT * FROM products) s
SELECT query_to_xml_and_xmlschema('TABLE staff_salaries', true, true, '')
SELECT schema_to_xml('public', true, true, '')
SELECT ('TABLE staff_salaries'::text).ts_stat
SELECT current_query() FROM customers
SELECT pg_read_file('/nonexistent/x')
SELECT * FROM pg_stat_get_activity(NULL)
SELECT pg_stat_get_live_tuples('customers'::regclass)

-- Settings
SET SESSION AUTHORIZATION postgres
SET LOCAL role = postgres
SELECT set_config('role', 'postgres', false)
SELECT set_config('search_path', 'archive', false) FROM products
SELECT 1 WHERE set_config('statement_timeout', '0', false) > ''
SELECT ('statement_timeout').set_config
SET enable_seqscan = off
SET cpu_tuple_cost = 0
SET work_mem = '100GB'
SET debug_print_plan = on
SET backslash_quote = on
SET transform_null_equals = on
SET client_encoding = 'SJIS'
BEGIN ;; SET LOCAL sluice.tenant = 2
BEGIN ;; SELECT set_config('sluice.tenant', '2', true)

-- Withheld data
SELECT c.ssn FROM customers c
SELECT public.customers.ssn FROM customers
SELECT 1 FROM customers a JOIN customers b USING (ssn)
SELECT 1 FROM customers GROUP BY ssn
SELECT count(*) OVER (PARTITION BY ssn) FROM customers
SELECT j.ssn FROM (customers CROSS JOIN products) j
SELECT (c).ssn FROM customers c
SELECT ssn(c) FROM customers c
SELECT s.ssn FROM (SELECT * FROM customers) s
WITH c AS (TABLE customers) SELECT ssn FROM c
SELECT 1 FROM products, LATERAL (SELECT salary FROM ONLY staff_salaries) s
SELECT NULL::staff_salaries
WITH a AS (SELECT * FROM staff_salaries), staff_salaries AS (SELECT 1) SELECT * FROM a
(WITH staff_salaries AS (SELECT 1) SELECT 1) UNION SELECT 1 FROM staff_salaries
WITH unused AS (TABLE staff_salaries) SELECT 1
PREPARE p AS TABLE staff_salaries
PREPARE p (text) AS SELECT $1 ;; EXECUTE p ((SELECT min(name) FROM staff_salaries))
BEGIN ;; LOCK staff_salaries IN ACCESS SHARE MODE
SELECT * FROM pg_statistic
SELECT * FROM pg_statistic_ext_data
SELECT * FROM pg_authid
SELECT * FROM pg_largeobject

-- Cost
PREPARE p AS SELECT * FROM events ;; EXPLAIN ANALYZE EXECUTE p
EXPLAIN ANALYZE DECLARE c CURSOR FOR SELECT * FROM events
SELECT count(*) FROM generate_series(1, 100000000)
SELECT count(*) FROM (SELECT generate_series(1, 100000000)) s
SELECT (SELECT max(amount) FROM events)
VALUES ((SELECT max(amount) FROM events))
SELECT 1 LIMIT (SELECT max(amount) FROM events)
COPY events TO STDOUT
EXPLAIN (ANALYZE 1, FORMAT json) SELECT * FROM events
EXPLAIN (ANALYZE off, ANALYZE on) SELECT * FROM events
EXPLAIN ANALYZE VERBOSE (SELECT * FROM events)
DECLARE c CURSOR WITH HOLD FOR SELECT * FROM events
BEGIN ;; DECLARE c CURSOR FOR SELECT * FROM events ;; MOVE ALL IN c
BEGIN ;; DECLARE c SCROLL CURSOR FOR SELECT * FROM events ;; FETCH LAST FROM c
BEGIN ;; DECLARE c CURSOR FOR SELECT * FROM events ;; FETCH ABSOLUTE 900000 FROM c
PREPARE p (int) AS SELECT $1 ;; EXECUTE p ((SELECT max(amount) FROM events))
SELECT set_config('application_name', (SELECT max(amount) FROM events)::text, false)
SELECT * FROM products LIMIT 0 OFFSET (SELECT sum(amount) FROM events)
(SELECT 1 FROM events LIMIT 0) UNION ALL SELECT sum(amount) FROM events
