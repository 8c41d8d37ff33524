# Each line gives the same rows, names and types as on the visible data. " ;; " parts its steps.

# Lexing
SELECT 1e0FROM orders
SELECT 1e1x, 1.e1y, 1.x, .5z, 5--1, 5---1, 5--id, 1--(2) FROM orders
SELECT 1e, t.1e1, t.select, 0x1g, 0b12 FROM (SELECT 1 AS 1e, 2 AS `1e1`, 3 AS `select`, 4 AS 0x1g, id AS 0b12 FROM orders) t
SELECT 5--shop.orders.id AS b, '⏎' AS a FROM shop.orders
SELECT`shop`.orders.id FROM`shop`.`orders`WHERE`id`<20
SELECT x'41'a, n'a''b\'c', "a""b", _latin1'x' 'y', 0b11 + 0, COUNT(*) FROM orders
SELECT 123456789012345678901234567890123456789012345678901234567890123456789012345678901234567890123456789012345 > id AS a FROM orders
SELECT id /*!50000 + 1 */ AS a /*!99999 , 'x */ /*T! , ssn */ FROM customers
SELECT id /*!50700 + 1 */ /*M!50700 + 2 */ /*!100000 + 4 */ /*!99999 /* a */ + 8 */ /*! + 16 /* b */ */ AS a FROM orders
SELECT /*+ NO_MERGE(orders) SET_VAR(sql_select_limit = 1000) */ id FROM orders
SET sql_mode = 'ANSI' ;; SELECT "name" || '!', "customers"."email", count (*) FROM "customers" GROUP BY 1, 2
SET sql_mode = 'NO_BACKSLASH_ESCAPES' ;; SELECT 'a\', name FROM customers WHERE name <> '\'
SET sql_mode = 'HIGH_NOT_PRECEDENCE' ;; SELECT id FROM orders WHERE NOT id = 1 AND LENGTH(status) > 0
SELECT id FROM orders WHERE id = 1 || id = 4 && LENGTH(status) > 0 XOR NOT id <=> 7
SET NAMES latin1 ;; SELECT name FROM customers WHERE name LIKE 'Zo%'

# Names
SELECT (SELECT COUNT(*) FROM orders), (SELECT MAX(email) FROM customers WHERE name <> '🍵 `x`') , 1 + (SELECT 1 /* a */ FROM orders LIMIT 1)
SELECT `(SELECT COUNT(*) FROM orders)` AS n FROM (SELECT (SELECT COUNT(*) FROM orders)) t
SELECT EXISTS (SELECT 1 FROM orders WHERE id = 2) UNION SELECT 7
SELECT id year, status AS end, total 'a b', placed_on month FROM orders day WHERE day.id < 20
SELECT year, end, date, offset_, current, unbounded, any, member, escape FROM (SELECT id year, 1 AS end, 2 date, 3 offset_, 4 current, 5 unbounded, 6 any, 7 AS member, 8 escape FROM orders) time
WITH count (position) AS (SELECT id FROM orders), user(status) AS (SELECT 1) SELECT position, status FROM count, user
SELECT ID, Customers.NAME, EMAIL FROM customers Customers ORDER BY Id
mariadb: WITH Customers AS (SELECT 1 AS email) SELECT * FROM customers
mysql: WITH Customers AS (SELECT 1 AS email) SELECT * FROM customers
mariadb: SELECT rank, window, row, groups FROM (SELECT id rank, 1 AS window, 2 AS row, 3 groups FROM orders) lateral

# Expressions
SELECT CAST(total AS DECIMAL(12, 3)), CAST(id AS CHAR(5) CHARACTER SET latin1), CONVERT(id, UNSIGNED INTEGER), CONVERT(status USING utf8mb3), BINARY status, CHAR(65, 66 USING ascii) FROM orders
SELECT TRIM(BOTH 'd' FROM status), TRIM(LEADING FROM status), SUBSTRING(status FROM 2 FOR 2), POSITION('e' IN status), LEFT(status, 1), MOD(id, 2), id MOD (3), id DIV 2, IF(id, 1, 2) FROM orders
SELECT INTERVAL(id, 1, 10), placed_on + INTERVAL (1) DAY, INTERVAL 1 YEAR + placed_on, DATE_SUB(placed_on, INTERVAL '1:2' HOUR_MINUTE), TIMESTAMPADD(WEEK, 1, placed_on), GET_FORMAT(DATE, 'ISO'), ADDDATE(placed_on, 1) FROM orders
SELECT CASE WHEN id > 9 THEN SUM(total) ELSE MAX(total) END, CASE id WHEN 1 THEN NULL END end FROM orders GROUP BY id
SELECT id IS NOT UNKNOWN, notes IS NULL, id IS TRUE, (id, 1) IN ((1, 1), (4, 1)), ROW(id, 2) = ROW(4, 2), id NOT BETWEEN 3 AND 9, ~id, !id, +id FROM orders
SELECT id FROM orders WHERE status SOUNDS LIKE 'pad' OR status NOT REGEXP '^[nd]' OR status LIKE 'n|%' ESCAPE '|' OR status COLLATE utf8mb4_bin = 'new'
SELECT id FROM orders WHERE total > ALL (SELECT price FROM products) AND id = ANY (SELECT order_id FROM order_items) AND NOT EXISTS (SELECT 1 FROM customers WHERE id = 2)
SELECT {d '2024-01-01'}, {fn UCASE(status)}, CURRENT_DATE > placed_on, UTC_TIMESTAMP() IS NULL FROM orders WHERE placed_on >= DATE '2024-01-01' AND LENGTH(status) > 3
SELECT COUNT(DISTINCT status, customer_id), STD(id) > 0, VARIANCE(id) > 0, BIT_OR(id), JSON_LENGTH(JSON_ARRAYAGG(id)), JSON_LENGTH(JSON_OBJECTAGG(id, 1)) FROM orders
SELECT NTILE(3) OVER w, NTH_VALUE(id, 2) OVER w, LEAD(id, 2) OVER w, COUNT(*) OVER (ORDER BY id RANGE BETWEEN UNBOUNDED PRECEDING AND 3 FOLLOWING), ROW_NUMBER() OVER (ORDER BY id) FROM orders WINDOW w AS (ORDER BY id)
SELECT JSON_VALUE(attrs, '$.weight'), HEX(WEIGHT_STRING(sku AS CHAR(3))) FROM products
SELECT j.* FROM orders o, JSON_TABLE(CONCAT('[{"a":', o.id, ',"b":[1,2]}]'), '$[*]' COLUMNS (n FOR ORDINALITY, status DECIMAL(9, 1) PATH '$.a' DEFAULT '1' ON EMPTY, NESTED PATH '$.b[*]' COLUMNS (b INT PATH '$'))) j
mysql: SELECT attrs->'$.weight', attrs->>'$.colour', 10 MEMBER OF (JSON_ARRAY(id)), JSON_VALUE(attrs, '$.x' RETURNING DECIMAL(5, 1) DEFAULT 1 ON EMPTY NULL ON ERROR) FROM products
mysql: SELECT CAST(TIMESTAMP '2024-01-01 00:00:00' AT TIME ZONE '+00:00' AS DATETIME(2)), CAST(id AS YEAR), ANY_VALUE(id), RANK () OVER () FROM orders WHERE id = 1
mysql: SELECT status, GROUPING(status), SUM(total) FROM orders GROUP BY status WITH ROLLUP
mysql: SELECT status, SUM(total) FROM orders GROUP BY ROLLUP (status)
mariadb: SELECT MEDIAN(total) OVER (), PERCENTILE_DISC(0.5) WITHIN GROUP (ORDER BY total DESC) OVER (PARTITION BY status), CAST(id AS INTEGER), CAST(id AS VARCHAR(4)), NVL(notes, '') FROM orders
mariadb: SELECT GROUP_CONCAT(id ORDER BY id LIMIT 2), JSON_ARRAYAGG(DISTINCT status ORDER BY status LIMIT 1) FROM orders
SET @r = 0 ;; SELECT MAX(@r := @r + 1) > 0 AS a FROM orders
SELECT MAX(id), MIN(status) INTO @a, @`B` FROM orders ;; SELECT @a, @b
SELECT MAX(id) FROM orders INTO @a ;; SELECT @a
SET @a = (SELECT COUNT(*) FROM orders), @b := 2, @c = (SELECT MAX(email) FROM customers) ;; SELECT @a, @b, @c
DO 1, (SELECT COUNT(*) FROM orders)

# Clauses
SELECT SQL_NO_CACHE DISTINCT SQL_SMALL_RESULT status FROM orders
SELECT STRAIGHT_JOIN c.id, o.id FROM customers c USE INDEX (PRIMARY) STRAIGHT_JOIN orders AS o FORCE INDEX FOR JOIN (orders_customer_idx) IGNORE KEY FOR ORDER BY (PRIMARY) ON o.customer_id = c.id
SELECT c.name, o.id FROM { OJ customers c LEFT OUTER JOIN orders o ON o.customer_id = c.id }
SELECT COUNT(*) FROM (customers c, products p) LEFT JOIN (orders o JOIN order_items i ON i.order_id = o.id) ON o.customer_id = c.id AND i.product_id = p.id
SELECT COUNT(*) FROM customers c CROSS JOIN products p JOIN orders o ON o.customer_id = c.id AND p.id = 1 WHERE LENGTH(c.name) > 1
SELECT c.id, c.name, c.email, COUNT(*) FROM customers c JOIN orders o ON o.customer_id = c.id WHERE LENGTH(c.name) > 1 GROUP BY c.id
SELECT status s, COUNT(*) n FROM orders GROUP BY 1 HAVING n > 1 AND s <> '' ORDER BY CONCAT(s, 'x'), NULL LIMIT 3 OFFSET 1
SELECT id FROM orders INTERSECT SELECT id FROM customers EXCEPT (SELECT 4) ORDER BY 1 LIMIT 5
(SELECT id FROM orders ORDER BY id LIMIT 9) ORDER BY id DESC LIMIT 2
((SELECT id FROM orders)) UNION ALL (SELECT id FROM customers UNION SELECT 0)
WITH RECURSIVE up AS (SELECT id, referred_by FROM customers WHERE id = 55 UNION ALL SELECT c.id, c.referred_by FROM customers c JOIN up ON up.referred_by = c.id) SELECT * FROM up
WITH a AS (SELECT id FROM orders), B AS (WITH c AS (SELECT a.id FROM a) SELECT * FROM c x) SELECT * FROM B JOIN a USING (id)
SELECT id FROM orders WHERE placed_on BETWEEN DATE('2023-08-01') - INTERVAL 1 DAY AND CONCAT('2024', '-01-01') AND placed_on < CURDATE() AND LENGTH(status) > 3
SELECT * FROM (WITH customers AS (SELECT 1 AS a) SELECT * FROM customers) a, customers
WITH a AS (SELECT email FROM customers), customers AS (SELECT 1) SELECT * FROM a
mysql: SELECT 'a' UNION (WITH x AS (SELECT email FROM customers) SELECT * FROM x)
mysql: WITH RECURSIVE a AS (SELECT email FROM customers), customers AS (SELECT 'x' AS email) SELECT * FROM a
mysql: SELECT a, b FROM (SELECT id, email FROM customers) AS t (a, b)
mysql: SELECT * FROM (VALUES ROW(1, (SELECT COUNT(*) FROM orders)), ROW(2, 3)) v (a, b)
mysql: SELECT * FROM (TABLE orders ORDER BY id LIMIT 3) t
mysql: SELECT (SELECT n FROM (SELECT COUNT(*) n FROM orders WHERE customer_id = c.id) d) AS n FROM customers c
mariadb: SELECT id FROM orders WHERE id IN (VALUES (1), (2), (4))
mariadb: WITH v (a, b) AS (VALUES (1, 'x'), (2, 'y')) SELECT * FROM v JOIN orders ON id = a
mariadb: SELECT id FROM orders ORDER BY id OFFSET 2 ROWS FETCH FIRST 3 ROWS ONLY
mariadb: SELECT status FROM orders ORDER BY status FETCH NEXT ROW WITH TIES
mariadb: SET STATEMENT max_statement_time = 900, SQL_SELECT_LIMIT = 2 FOR SELECT id FROM orders ORDER BY id

# Metadata
SHOW COLUMNS FROM customers
SHOW FULL FIELDS IN customers FROM `shop` LIKE '%a%'
SHOW COLUMNS FROM shop.customers WHERE `Null` = 'NO' OR Field = 'ssn'
DESCRIBE customers
DESC customers 's%'
EXPLAIN customers name
SHOW COLLATION WHERE Charset = 'latin1'
SHOW VARIABLES LIKE 'character_set_c%'
SHOW SESSION VARIABLES WHERE Variable_name = 'version' AND (SELECT COUNT(*) FROM orders) = 100
SELECT column_name, data_type FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 'customers'
SELECT information_schema.COLUMNS.column_name FROM information_schema.COLUMNS WHERE table_schema = DATABASE() AND table_name = 'customers'
