-- Each line gives the columns, types and rows that it gives on the visible data alone, or the same error.
-- " ;; " separates steps.

-- Grouping
SELECT country, tenant_id, count(*), grouping(country, tenant_id) FROM customers GROUP BY CUBE (country, tenant_id)
SELECT status, sum(total) FROM orders GROUP BY GROUPING SETS ((status), ()) HAVING sum(total) > 0
SELECT c.id, c.name, o.status, count(*) FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY c.id, ROLLUP (o.status)
SELECT c.id, c.name, count(*) FROM customers c GROUP BY DISTINCT c.id
SELECT c.id, c.name, count(*) FROM customers c GROUP BY (c.id)
SELECT c.id, c.name, count(*) FROM customers c GROUP BY (c.id, c.country)
SELECT c.id, c.name FROM customers c GROUP BY 1 ORDER BY c.created_at
SELECT c.id AS k, upper(c.name) FROM customers c GROUP BY k
SELECT c.id, to_jsonb(c), count(*) FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY c.id
SELECT c.id, (SELECT count(*) FROM products p WHERE p.name > c.name) FROM customers c GROUP BY c.id
SELECT c.id, rank() OVER (PARTITION BY c.country ORDER BY sum(o.total), c.id) FROM customers c JOIN orders o ON o.customer_id = c.id GROUP BY c.id
SELECT c.id, rank() OVER w FROM customers c GROUP BY c.id WINDOW w AS (ORDER BY c.name)
SELECT DISTINCT ON (c.country) c.id FROM customers c GROUP BY c.id ORDER BY c.country, c.id
SELECT i.*, count(*) FROM order_items i GROUP BY i.order_id, i.line_no
SELECT p.id, p.amount FROM payments p GROUP BY p.id, p.paid_on
SELECT id, name FROM customers JOIN orders USING (id) GROUP BY id
SELECT a, c FROM customers AS t(a, b, c) GROUP BY a
SELECT c.id, c.name FROM customers c GROUP BY c.id HAVING c.country = 'DE' AND max(c.created_at) > '2020-01-01'
SELECT c.name FROM customers c GROUP BY c.country
SELECT count(*) FILTER (WHERE total > 100), bool_or(notes IS NULL), array_agg(id ORDER BY id DESC) FROM orders
SELECT percentile_disc(ARRAY[0.25, 0.75]) WITHIN GROUP (ORDER BY total), rank(5) WITHIN GROUP (ORDER BY id) FROM orders
SELECT round(corr(total, id)::numeric, 4), round(stddev_samp(total), 2), regr_count(total, id) FROM orders

-- Windows
SELECT id, lag(total, 1, 0) OVER w, lead(status) OVER w, ntile(4) OVER w, first_value(id) OVER w, nth_value(id, 2) OVER w, row_number() OVER w FROM orders WINDOW w AS (PARTITION BY customer_id ORDER BY id)
SELECT id, sum(total) OVER (ORDER BY placed_on RANGE BETWEEN interval '7 days' PRECEDING AND CURRENT ROW EXCLUDE TIES) FROM orders
SELECT * FROM (SELECT o.*, dense_rank() OVER (ORDER BY total DESC) AS r FROM orders o) ranked WHERE r <= 3

-- Expressions
SELECT CASE status WHEN 'new' THEN 1 ELSE 0 END, CASE WHEN total > 5 THEN notes END, nullif(status, 'new'), greatest(id, 3), least(id, 3), coalesce(notes, '') FROM orders
SELECT trim(both 'C' from name), trim(leading from name), substring(name from 2 for 3), substring(name similar '%#"u#"%' escape '#'), position('u' in name), overlay(name placing 'x' from 2) FROM customers
SELECT name FROM customers WHERE name SIMILAR TO 'C%(1|2)' OR name ILIKE 'z%' OR name ~* '^x' OR name LIKE 'a!%' ESCAPE '!' OR name NOT ILIKE ALL (ARRAY['%e%'])
SELECT id FROM orders WHERE (placed_on, placed_on + 3) OVERLAPS (date '2023-08-01', interval '9 days')
SELECT id FROM orders WHERE total BETWEEN SYMMETRIC 300 AND 100 AND id NOT BETWEEN 5 AND 50 AND notes IS DISTINCT FROM 'x' AND (total > 1) IS NOT FALSE
SELECT id FROM orders WHERE lower(status) = 'paid' AND placed_on >= date '2023-08-01' + interval '1' day AND placed_on < current_date AND total > -1 AND id <> 2 + 2
SELECT id FROM orders WHERE lower(status) = 'paid' AND placed_on > timestamp with time zone '2023-08-01 00:00+00' AND total < CAST(400 AS double precision)
SELECT id FROM orders WHERE lower(status) = 'paid' AND placed_on > now() - interval '1-2' year to month * 9 AND id IN (1 + 0, 13, 25) ORDER BY id
SELECT id FROM orders WHERE lower(status) = 'paid' AND placed_on BETWEEN '2023-01-01'::date AND '2024-01-01'::timestamp without time zone
SELECT id FROM orders WHERE lower(status) = 'paid' AND (id = 13) AND (placed_on > ('2023-01-01'::date)) AND ((1 + 1) < id)
SELECT id FROM orders WHERE lower(status) = 'paid' AND id = ANY (ARRAY[1, 13, 25]) AND id = ANY ('{1,13}'::int[]) AND id = SOME ('{13}')
SELECT id FROM orders WHERE lower(status) = 'paid' AND id != 1 AND notes ISNULL AND status NOTNULL AND id NOT IN (2, 3) AND status NOT LIKE 'x%'
SELECT id FROM orders WHERE lower(status) = 'paid' AND id = - - 13 AND id > - (4) AND id < + 20 AND total <> (1.5)
SELECT id FROM orders WHERE lower(status) = 'paid' AND status = N'paid' AND status = E'pa\x69d' AND status = $$paid$$ AND status = text 'paid'
SELECT id FROM orders WHERE lower(status) = 'paid' AND placed_on > make_date(2023, 1, 1) GROUP BY id LIMIT 100
SELECT id FROM orders WHERE lower(status) = 'paid' AND placed_on < pg_catalog.now() AT TIME ZONE 'UTC' AND id > extract(year FROM now()) - 3000
SELECT id FROM orders WHERE lower(status) = 'paid' AND id > 1 + 1 IS TRUE AND id > 1 + 1 ISNULL = false
SELECT id FROM orders WHERE lower(status) = 'paid' AND status LIKE 'p' || '%' AND status = 'paid' COLLATE "C"
SELECT id FROM orders WHERE id = (13)
SELECT id FROM orders WHERE id = -(-13)
SELECT id FROM orders WHERE id = CAST('13' AS int) AND placed_on > date '2020-01-01'
SELECT id FROM orders WHERE 13 = id AND status <> N'x'
SELECT id FROM orders WHERE id = 13 AND status = 'paid'::varchar(2)
SELECT id FROM orders WHERE id IN (1, 13.0, '25', NULL)
SELECT id FROM orders WHERE id = 99999999999 OR id = -2147483648
SELECT id FROM orders WHERE id = 'x'
SELECT id FROM orders WHERE id OPERATOR(pg_catalog.=) 13 ORDER BY id USING >
SELECT ARRAY(SELECT id FROM customers ORDER BY 1), (ARRAY[[1, 2], [3, 4]])[2][1], ROW(1, 'a'), (ROW(1, 2)).f1
SELECT (c).name, (c.*).country, (c).* FROM customers c
SELECT row_to_json(c), to_jsonb(c.*) - 'id', c::text, json_agg(c) OVER (ORDER BY id ROWS CURRENT ROW) FROM customers c
SELECT count(c.*), count(DISTINCT c), count(DISTINCT (id, email)) FROM customers c
SELECT (jsonb_each(attrs)).*, attrs['colour'], jsonb_object_keys(attrs) FROM products
SELECT e.key, e.value FROM customers c, jsonb_each_text(to_jsonb(c)) e
SELECT * FROM json_populate_record(NULL::products, '{"id": 1}')
SELECT xmlelement(name c, xmlattributes(id AS k), xmlforest(name, email))::text, xmlserialize(content xmlconcat('<a/>', xmlpi(name p)) AS text) FROM customers
SELECT t.* FROM xmltable('/r/a' PASSING '<r><a id="1"/></r>' COLUMNS id int PATH '@id', n FOR ORDINALITY) t JOIN customers USING (id)
SELECT normalize(name, NFD), name IS NFC NORMALIZED, collation for (email), treat(id AS bigint) FROM customers
SELECT current_catalog, current_schema, user, session_user, current_role, localtime(0) IS NULL FROM customers WHERE false
SELECT B'101' & X'F'::bit(3), 5 # 3, |/ 4, @ -3, 2 ^ 3, '1 day'::interval * 2, point(1, 2) <-> point(0, 0), inet '10.0.0.1' << '10.0.0.0/8'
SELECT format('%I %L %s', name, email, id), concat_ws('/', VARIADIC ARRAY[name, email]), make_interval(days => id), to_char(created_at, 'IYYY-IW') FROM customers
SELECT daterange(placed_on, placed_on + 5) @> date '2023-08-01', width_bucket(total, 0, 500, 5), date_bin('15 days', placed_on, '2023-01-01'), age(placed_on, '2020-01-01') FROM orders
SELECT regexp_matches(name, '(\d)', 'g'), string_to_table(name, ' ') FROM customers
SELECT int4(total), float8(id), text(id), date(placed_on), "numeric"(id), id::numeric(6, 1), id::character varying(3) FROM orders
SELECT email::varchar(2), email || name, pg_typeof(email), email COLLATE "POSIX" FROM customers
SELECT tableoid::regclass, count(*) FROM payments GROUP BY 1
SELECT count(DISTINCT ctid), count(xmin) FROM customers
SELECT *, ctid IS NULL FROM customers
SELECT c.*, c.tableoid::regclass, o.id FROM customers c JOIN orders o USING (tenant_id) WHERE o.id = 1

-- FROM
SELECT count(*) FROM customers TABLESAMPLE BERNOULLI (100) REPEATABLE (1)
SELECT count(*) FROM customers AS c (a) TABLESAMPLE system (100) WHERE a > 1
SELECT count(*) FROM ONLY (customers) c, orders * o
SELECT count(*) FROM ((customers c JOIN orders o ON o.customer_id = c.id) LEFT JOIN (order_items i JOIN products p ON p.id = i.product_id) ON i.order_id = o.id)
SELECT * FROM customers FULL JOIN orders USING (id) WHERE coalesce(name, status) > ''
SELECT u.id FROM customers JOIN orders USING (id) AS u
SELECT j.name, j.status FROM (customers JOIN orders USING (id, tenant_id)) j WHERE lower(j.status) = 'paid'
SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.customer_id = c.id AND o.total > 400 AND lower(o.status) = 'paid' WHERE o.id IS NULL
SELECT c.id, o.id FROM customers c LEFT JOIN orders o ON o.customer_id = c.id AND c.id = 1 WHERE lower(c.name) > '' AND coalesce(o.total, 0) >= 0
SELECT c.id, o.id FROM orders o RIGHT JOIN customers c ON o.id = c.id AND c.id = 1 WHERE c.id IN (1, 4) AND upper(coalesce(o.status, '')) <> 'X'
SELECT c.id FROM customers c WHERE EXISTS (SELECT FROM orders WHERE customer_id = c.id AND lower(status) = 'paid')
SELECT id FROM customers WHERE NOT EXISTS (SELECT FROM orders WHERE customer_id = customers.id AND lower(status) = 'paid')
SELECT id FROM customers WHERE EXISTS (SELECT FROM customers r WHERE r.referred_by = customers.id AND lower(r.name) > '')
SELECT c.id, x.n FROM customers c, LATERAL (SELECT count(*) AS n FROM orders o WHERE o.customer_id = c.id AND upper(o.status) = 'NEW') x
SELECT (SELECT count(*) FROM products c, orders o WHERE o.customer_id = c.id AND upper(o.status) = 'NEW') FROM customers c
SELECT (SELECT count(*) FROM (orders o JOIN products p ON p.id = o.id) j WHERE j.customer_id = c.id AND upper(status) = 'NEW') FROM customers c
SELECT id FROM customers WHERE (id, tenant_id) IN (SELECT customer_id, tenant_id FROM orders) AND id > ALL (SELECT 1) AND id <> ANY (VALUES (1), (2))
SELECT * FROM ROWS FROM (generate_series(1, 3), unnest(ARRAY['a'])) WITH ORDINALITY AS t (id) JOIN customers USING (id)
SELECT * FROM (VALUES (1, 'a'), (2, 'b')) v (id, label) NATURAL JOIN customers
SELECT * FROM customers, LATERAL (VALUES (name), (email)) v
SELECT * FROM current_date d, coalesce(1, 2) c, CAST(1 AS text) t WHERE false
SELECT FROM customers
SELECT * FROM (TABLE customers) c JOIN (TABLE ONLY public.orders) o USING (id)
TABLE customers UNION ALL TABLE customers ORDER BY id LIMIT 3
WITH c AS (TABLE customers) TABLE c
WITH customers AS NOT MATERIALIZED (SELECT * FROM customers WHERE id < 9), orders AS (SELECT * FROM customers) SELECT * FROM orders
WITH RECURSIVE a AS (SELECT * FROM b), b AS (SELECT * FROM customers) SELECT * FROM a
SELECT * FROM (WITH orders AS (SELECT 1 AS id) SELECT * FROM orders) a, orders WHERE orders.id = a.id
(WITH orders AS (SELECT 0 AS id) SELECT id FROM orders) UNION SELECT id FROM orders
((SELECT id FROM orders ORDER BY 1 LIMIT 2) UNION ALL (SELECT id FROM customers LIMIT ALL)) ORDER BY 1 DESC NULLS LAST OFFSET 1
SELECT orders.id FROM archive.orders WHERE EXISTS (SELECT FROM public.orders WHERE public.orders.id = archive.orders.id - 9000)
SELECT "PriceList".*, o.id FROM "PriceList" JOIN orders o ON o.id = "ProductId"
SELECT pg_backend_pid() > 0, count(*) FROM customers WHERE id < pg_backend_pid() + 1000
SELECT count(*) FROM pg_backend_pid() p, customers

-- Statements
COPY customers TO STDOUT WITH (FORMAT csv, HEADER, FORCE_QUOTE *)
COPY public.customers (email, id) TO STDOUT CSV HEADER
COPY (SELECT * FROM orders ORDER BY id) TO STDOUT WITH DELIMITER '|' NULL 'none'
COPY (TABLE customers) TO STDOUT
COPY (WITH c AS (SELECT * FROM customers) SELECT email FROM c) TO STDOUT
COPY products (id) TO STDOUT
COPY BINARY customers (id) TO STDOUT
BEGIN ;; DECLARE c SCROLL CURSOR FOR SELECT * FROM customers ORDER BY id ;; MOVE LAST IN c ;; FETCH BACKWARD 2 FROM c
BEGIN ;; DECLARE "for" CURSOR WITHOUT HOLD FOR TABLE customers FOR READ ONLY ;; FETCH ALL "for"
PREPARE p (int[], text) AS TABLE customers ;; EXECUTE p (ARRAY[1, 2], 'a')
PREPARE p AS SELECT * FROM orders WHERE id = ANY ($1) AND lower(status) LIKE $2 ;; EXECUTE p ('{1,2,13}', 'p' || '%')
PREPARE p AS SELECT * FROM events WHERE id = $1 ;; EXPLAIN (COSTS off) EXECUTE p (5)
EXPLAIN (COSTS off) DECLARE c CURSOR FOR SELECT * FROM events
START TRANSACTION ISOLATION LEVEL SERIALIZABLE, READ ONLY, DEFERRABLE ;; COMMIT AND CHAIN ;; SELECT count(*) FROM orders
SET TIME ZONE INTERVAL '-08:00' HOUR TO MINUTE ;; SELECT created_at::timestamptz FROM customers
SET TIME ZONE LOCAL ;; SET SCHEMA 'archive' ;; SELECT * FROM orders
SET NAMES 'LATIN1' ;; SELECT name FROM customers
SET datestyle = 'SQL, DMY' ;; SET SESSION intervalstyle TO iso_8601 ;; SELECT placed_on, age(placed_on, '2020-01-01') FROM orders
SET quote_all_identifiers = on ;; SELECT * FROM customers
SET search_path = "$user", archive, public ;; SELECT * FROM orders JOIN customers USING (tenant_id)
SET search_path = '' ;; SELECT * FROM public.customers
SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL REPEATABLE READ ;; SHOW default_transaction_isolation
SET SESSION AUTHORIZATION DEFAULT ;; RESET ROLE ;; SET ROLE NONE ;; SET XML OPTION DOCUMENT ;; SET client_encoding TO DEFAULT
SET NAMES DEFAULT
SET application_name FROM CURRENT
SET statement_timeout = '1s' ;; SHOW statement_timeout

-- The planner's statistics hold hidden values
SELECT id FROM orders WHERE status LIKE 'CANARY s%\'
SELECT id FROM (SELECT id, status AS s FROM orders) o WHERE s NOT ILIKE 'canary s%' || '!' ESCAPE '!'
SELECT id, name, country FROM customers WHERE name ~ 'C' AND country ILIKE 'd%'

-- Mistakes
SELECT ssn FROM customers, generate_series(1, 2) g
SELECT nothing FROM customers
SELECT c.nothing FROM customers c
SELECT * FROM nowhere
SELECT * FROM no.where
SELECT x.* FROM customers
SELECT id FROM customers, orders
SELECT * FROM customers, customers
SELECT 'é', id FROM customers WHERE nothing = 1
SELECT * FROM customers WHERE
SELECT 'open
SELECT lower(1, 2) FROM customers
SELECT 1::nothing
SELECT * FROM customers c WHERE customers.id = 1
SELECT (SELECT public.orders.* FROM products) FROM orders o
SELECT * FROM (SELECT kind, sum(amount) FROM events GROUP BY kind) t LIMIT 0
SELECT * FROM customers WHERE id = 1 LIMIT 0
