# The cause of the refusal, then the statement.
write SELECT 1 FROM products FOR UPDATE NOWAIT
write SELECT (SELECT id FROM products LIMIT 1 FOR SHARE)
write SELECT 1 INTO DUMPFILE '/nonexistent/x'
write SELECT 1 /*!50000 INTO OUTFILE '/nonexistent/x' */
write SELECT NEXT VALUE FOR invoice_seq
write SELECT NEXTVAL(invoice_seq)
write SELECT GET_LOCK('a', 1)
write SELECT LAST_INSERT_ID(5)
write WITH a AS (SELECT 1) UPDATE products SET price = 1
write EXPLAIN DELETE FROM audit_log
write EXPLAIN ANALYZE UPDATE products SET price = 1
write ANALYZE TABLE products
write SET STATEMENT time_zone = '+00:00' FOR ANALYZE TABLE products
write HANDLER customers OPEN
write CHECKSUM TABLE customers
write XA START 'a'
write START REPLICA
write SET STATEMENT time_zone = '+00:00' FOR DELETE FROM audit_log

denied SELECT BENCHMARK(1, 1)
denied SELECT shop.top_earner()
denied SELECT `top_earner` ()
denied SELECT {fn top_earner()}
denied SELECT 1 FROM products ORDER BY top_earner()
denied SELECT SUM(1) OVER (ORDER BY top_earner())
denied SELECT * FROM JSON_TABLE(top_earner(), '$' COLUMNS (a TEXT PATH '$')) j
denied DO top_earner()
denied SELECT * FROM star_employee
denied SELECT * FROM shop_visible.orders
denied SELECT * FROM information_schema.processlist
denied SELECT * FROM information_schema.OPTIMIZER_TRACE
denied SELECT * FROM information_schema.innodb_trx
mariadb: denied SELECT * FROM information_schema.user_variables
mariadb: denied SELECT * FROM information_schema.session_status
mysql: denied SELECT * FROM performance_schema.processlist
denied SELECT @@GLOBAL.`report_password`
denied SHOW PROCESSLIST
denied SHOW ENGINE INNODB STATUS
denied SELECT * FROM mysql.tables_priv
denied SHOW CREATE FUNCTION top_earner
denied SHOW GRANTS FOR root
denied SHOW CREATE TABLE staff_salaries
denied SHOW CREATE VIEW payroll
denied SHOW COLUMNS FROM staff_salaries
denied SHOW INDEX FROM orders FROM shop_visible
denied DESCRIBE staff_salaries
denied EXPLAIN FOR CONNECTION 1
denied EXPLAIN FORMAT=JSON INTO @plan SELECT 1
denied SET @@global.time_zone = '+00:00'
denied SET autocommit = 1, PERSIST max_connections = 5
denied SET GLOBAL TRANSACTION READ WRITE
denied SET NAMES gbk
denied SET CHARACTER SET 'sjis'
denied SET optimizer_trace = 'enabled=on'
denied SET timestamp = 1
denied SET `@a` = 1
denied SET completion_type = 2
denied SET DEFAULT ROLE a
denied SET STATEMENT sql_mode = '' FOR SELECT 1
denied SET STATEMENT tx_read_only = 0 FOR SELECT 1
denied SET LOCAL sluice.tenant = 2
denied SET @sluice.tenant = 2

no_database USE shop_visible
no_database SHOW TABLES FROM mysql
no_table SELECT * FROM nothing
no_table SELECT * FROM Customers
no_function SELECT nothing()
no_function SELECT count (1)
no_function SELECT `sum`(1)
no_function SELECT shop.concat('a')

unsupported COMMIT RELEASE
unsupported KILL USER root
unsupported KILL (SELECT 1)
unsupported PREPARE q FROM CONCAT('SELECT ', 1)
unsupported EXECUTE q USING top_earner()
unsupported SET @`a b` = 1

syntax select $$
syntax SELECT 'a
syntax SELECT 1 /* a
syntax SELECT 1 /*! + 1
syntax SELECT (1
syntax SELECT 1)
syntax SELECT 1.5e
syntax SELECT \N
syntax SELECT @@session. report_password
syntax SELEC 1
syntax SET @a = 1 FROM staff_salaries
syntax SELECT CAST(1 AS top_earner())
syntax SELECT CONVERT(1, CHAR(SELECT 1))
syntax SELECT * FROM products PROCEDURE ANALYSE()
syntax SELECT * FROM orders FOR SYSTEM_TIME ALL
syntax SELECT GROUP_CONCAT(id ORDER BY top_earner()) OVER () FROM products
syntax WITH a AS (SELECT 1) (WITH b AS (SELECT * FROM staff_salaries) SELECT * FROM b)
