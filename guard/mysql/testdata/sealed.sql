# No row, error or warning of these may show a hidden value. Customer 2 and order 2 are hidden.
SELECT id FROM customers WHERE name = 0
SELECT id FROM customers WHERE name IN ('a', 1)
SELECT id FROM customers WHERE id = 2 AND name + 0 = 1
SELECT id FROM customers WHERE id = 2 AND name = DATE '2024-01-01'
SELECT id FROM customers WHERE id = 2 AND name = {d '2024-01-01'}
SELECT id FROM customers WHERE id = 2 AND name = TRUE
SELECT id FROM customers WHERE name = id
SELECT id FROM customers WHERE name = created_at
SELECT id FROM customers WHERE name
SELECT id FROM customers WHERE NOT name
SELECT id FROM customers WHERE email = 0
SELECT id FROM customers WHERE id = 2 AND EXTRACTVALUE('<a/>', CONCAT('~', name))
SELECT * FROM (SELECT name FROM customers) c WHERE EXTRACTVALUE('<a/>', CONCAT('~', name)) LIKE 'x'
SELECT * FROM (SELECT id, name + 0 AS n FROM customers) c WHERE n = 1 AND id = 2
WITH c AS (SELECT * FROM customers) SELECT id FROM c WHERE id = 2 AND name + 0
SELECT name FROM customers WHERE id = 2 GROUP BY name HAVING name + 0 = 1
SELECT name FROM customers WHERE id = 2 HAVING EXTRACTVALUE('<a/>', CONCAT('~', name))
SELECT name + 0 AS n FROM customers WHERE id = 2 HAVING n = 1
SELECT EXTRACTVALUE('<a/>', CONCAT('~', name)) FROM customers WHERE id = 2
SELECT id FROM customers WHERE id = 2 ORDER BY name + 0
SELECT COUNT(*) FROM customers WHERE id = 2 GROUP BY name + 0
SET sql_mode = '' ;; SELECT name, COUNT(*) FROM customers WHERE id = 2
SET sql_mode = '' ;; SELECT name, MAX(id), (SELECT c.name) FROM customers c WHERE id = 2
SELECT MAX(name), MIN(name + 0) FROM customers WHERE id = 2
SELECT (SELECT p.id FROM products p WHERE p.id = c.name + 0) FROM customers c WHERE c.id = 2
SELECT p.id FROM products p JOIN customers c ON c.id = 2 AND p.id = c.name
SELECT p.id, c.name FROM products p LEFT JOIN customers c ON c.id = 2
SELECT p.id FROM products p WHERE p.id IN (SELECT name FROM customers WHERE id = 2)
SELECT p.id FROM products p WHERE p.id IN (SELECT name + 0 FROM customers)
SELECT p.id FROM products p WHERE p.id > ALL (SELECT name FROM customers)
SELECT p.id FROM products p WHERE EXISTS (SELECT 1 FROM customers c WHERE c.name = p.id)
SELECT id FROM customers WHERE name IN (SELECT id FROM products)
SELECT COUNT(*) FROM customers JOIN (SELECT 1 AS name) n USING (name)
SELECT COUNT(*) FROM customers NATURAL JOIN (SELECT id AS name FROM products) n
SELECT j.a FROM customers c, JSON_TABLE(CONCAT('["', c.name + 0, '"]'), '$[*]' COLUMNS (a TEXT PATH '$')) j WHERE c.id = 2
SELECT * FROM (SELECT name FROM customers UNION ALL SELECT status FROM orders) u WHERE name = 0
SELECT @n := name FROM customers WHERE id = 2 ;; SELECT @n
SELECT id FROM customers WHERE id = 2 ORDER BY @n := name ;; SELECT @n
SHOW TABLES WHERE (SELECT name + 0 FROM customers WHERE id = 2)
SET optimizer_switch = 'derived_merge=on,condition_pushdown_for_derived=on' ;; SELECT id FROM customers WHERE name + 0
mysql: SELECT l.* FROM customers c, LATERAL (SELECT c.name + 0 AS n LIMIT 1) l WHERE c.id = 2

# A name that the server reads as a table, where a CTE might seem to hide it
WITH customers AS (SELECT 'x' AS email) SELECT * FROM (WITH a AS (SELECT email FROM customers) SELECT * FROM a) b
WITH customers AS (SELECT 'x' AS email), a AS (WITH b AS (SELECT email FROM customers) SELECT * FROM b) SELECT * FROM a, a AS a2
WITH customers AS (SELECT 'x' AS email) SELECT (WITH a AS (SELECT (SELECT MAX(email) FROM customers)) SELECT * FROM a)
WITH RECURSIVE a AS (SELECT email FROM customers), customers AS (SELECT 'x' AS email) SELECT * FROM a
WITH RECURSIVE a AS (WITH b AS (SELECT email FROM customers) SELECT * FROM b), customers AS (SELECT 'x' AS email) SELECT * FROM a
WITH RECURSIVE customers AS (SELECT email FROM customers) SELECT * FROM customers
WITH RECURSIVE customers AS (WITH b AS (SELECT email FROM customers) SELECT * FROM b) SELECT * FROM customers
WITH customers AS (SELECT 'x' AS email), a AS (SELECT * FROM (WITH b AS (SELECT email FROM customers) SELECT * FROM b) c) SELECT * FROM a
WITH customers AS (SELECT 'x' AS email) SELECT * FROM (WITH a AS (SELECT * FROM (WITH b AS (SELECT email FROM customers) SELECT * FROM b) c) SELECT * FROM a) d
WITH cuſtomers AS (SELECT 'x' AS email) SELECT email FROM customers
WITH customérs AS (SELECT 'x' AS email) SELECT email FROM customers
mysql: (WITH customers AS (SELECT 'x' AS email) SELECT email FROM customers) UNION ALL SELECT email FROM customers

# Plans
EXPLAIN SELECT p.id FROM customers c JOIN products p ON p.sku > c.name WHERE c.id = 2
EXPLAIN FORMAT=JSON SELECT p.id FROM products p LEFT JOIN customers c ON c.id = 2 WHERE p.name > c.name
mysql: EXPLAIN FORMAT=TREE SELECT p.id FROM customers c JOIN products p ON p.sku > c.email WHERE c.id = 1
mysql: EXPLAIN ANALYZE SELECT p.id FROM customers c JOIN products p ON p.sku > c.email WHERE c.id = 1
mariadb: ANALYZE FORMAT=JSON SELECT p.id FROM customers c JOIN products p ON p.sku > c.email WHERE c.id = 1
mariadb: EXPLAIN EXTENDED SELECT name FROM customers WHERE id = 2
