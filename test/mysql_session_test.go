package test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// TestMySQLPoolingIsInvisible has another client use the one connection between any two steps.
func TestMySQLPoolingIsInvisible(t *testing.T) {
	t.Parallel()
	_, address := shop(t, schema.MySQL, "pool: 1", "")
	const curious = "SELECT @a, @s, @@time_zone, @@sql_mode, @@sql_select_limit, @@collation_connection, DATABASE(), " +
		"@@collation_database, @@autocommit, @@group_concat_max_len FROM products WHERE id < 3"
	other := dial(t, address)
	unchanged := other.must(curious).Rows
	for _, steps := range [][]string{
		{"SET @a = 1, @b = 1.50, @c = 1e-3, @d = 18446744073709551615, @e = CAST(5 AS DECIMAL), @f = -7, @g = 2e0",
			"SELECT @a, @b, @c, @d, @e, @f, @g, @a / 3, @b * 2, @d - 1", "SET @a = @a + 1, @b = NULL", "SELECT @a, @b IS NULL"},
		{`SET @s = 'Zoë''s \\ \0', @x = X'FF00', @l = _latin1 X'E9' COLLATE latin1_bin, @n = '', @t = CURDATE() - 0 > 0`,
			"SELECT @s, HEX(@x), @l, @n, @t, COLLATION(@s), COLLATION(@x), COLLATION(@l)"},
		{"SELECT name, id INTO @s, @a FROM products WHERE id = 3", "SELECT @s, @a", "SELECT ROW_COUNT()",
			"SELECT @a := @a + id FROM products WHERE id < 4", "SELECT @a"},
		{"SET time_zone = '+09:00', group_concat_max_len = 4, div_precision_increment = 1, lc_time_names = 'de_DE'",
			"SELECT FROM_UNIXTIME(0), 1 / 3, MONTHNAME('2024-03-01'), GROUP_CONCAT(id) FROM products", "SHOW WARNINGS",
			"SET time_zone = 'Nowhere', @a = 2", "SHOW ERRORS", "SET time_zone = DEFAULT", "SELECT @@time_zone, @a"},
		{"SET sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES,PIPES_AS_CONCAT')", `SELECT "id" || 'x' FROM products WHERE id = 1`,
			"SET sql_mode = ''", `SELECT "id", @@sql_mode`},
		{"SET NAMES latin1 COLLATE latin1_bin", "SELECT HEX('\xe9'), 'a' = 'A', _utf8mb4 X'C3A9' AS e",
			"SET character_set_results = NULL", "SELECT _utf8mb4 X'C3A9' AS e, @@character_set_results"},
		{"SET sql_select_limit = 2", "SELECT id FROM events", "SET sql_select_limit = 0", "SET @a = 1",
			"SELECT id FROM products WHERE id < 5", "SELECT @a, 1 / 0 LIMIT 1", "SELECT @@warning_count LIMIT 1"},
		{"SELECT SQL_CALC_FOUND_ROWS id, 1 / 0 FROM products ORDER BY id LIMIT 2", "SELECT FOUND_ROWS()",
			"SELECT id FROM products WHERE id < 4", "SELECT FOUND_ROWS(), ROW_COUNT()"},
		{"SELECT CAST('mine' AS SIGNED)", "SHOW WARNINGS", "SHOW COUNT(*) WARNINGS", "SHOW WARNINGS LIMIT 0", "SELECT 1",
			"SHOW WARNINGS", "SELECT nope FROM products", "SHOW WARNINGS", "SELECT id FROM products WHERE id = 1", "SHOW WARNINGS"},
		{"SET @s = 'SELECT name, ? FROM products WHERE id > ? ORDER BY id LIMIT ?', @a = 2, @t = 'ë'", "PREPARE q FROM @s",
			"EXECUTE q USING @t, @a, @a", "EXECUTE q USING @a", "USE information_schema", "EXECUTE q USING @t, @a, @a",
			"SELECT DATABASE(), count(*) > 0 FROM tables", "DEALLOCATE PREPARE q", "EXECUTE q"},
	} {
		direct, c := dial(t, testserver.Shared(t, schema.MySQL).ShopURL()), dial(t, address)
		for _, step := range steps {
			want, got := direct.query(step), c.query(step)
			if !slices.Equal(want.Rows, got.Rows) || !slices.Equal(names(want), names(got)) || want.Number != got.Number {
				t.Errorf("%s\n got: %v\nwant: %v", step, got, want)
			}
			other.expect(curious, unchanged...)
			other.expect("SHOW WARNINGS")
			other.must("SELECT CAST('theirs' AS SIGNED), @z := 1 FROM products")
		}
	}
}

func TestMySQLARefusedSettingChangesNothing(t *testing.T) {
	t.Parallel()
	_, address := shop(t, schema.MySQL, "pool: 1", "")
	c := dial(t, address)
	for _, transaction := range []string{"COMMIT", "BEGIN"} {
		c.must(transaction, "SET @a = 1")
		c.refused(c.query("SET @a = 2, sql_mode = CONCAT('PAD_CHAR', '_TO_FULL_LENGTH')"), policy.Denied, "sql_mode")
		c.refused(c.query("SET character_set_client = CONCAT('g', 'bk')"), policy.Denied, "gbk")
		c.refused(c.query("SET @a = REPEAT('x', 2 << 20)"), policy.OverLimit, "variables")
		c.expect("SELECT @a, @@sql_mode LIKE '%PAD%', @@character_set_client", "1|0|utf8mb4")
	}
}

func TestMySQLWithoutAutocommit(t *testing.T) {
	t.Parallel()
	database := testserver.Shared(t, schema.MySQL).NewDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, n int)",
		"INSERT INTO t VALUES (1, 1)", "CREATE TABLE plain (id int) ENGINE = MyISAM")
	sluice := testserver.Serve(t, openConfig(database.Name, database.URL, "pool: 1, queue_time: 5s", ""))
	address, admin := sluice.URL(schema.MySQL, "ana", "ana", database.Name), dial(t, database.AdminURL)
	c, other := dial(t, address), dial(t, address)
	const read = "SELECT n FROM t WHERE id = 1"
	c.must(read, read, "SET autocommit = 0", "SELECT VERSION()", "SHOW TABLES")
	other.expect("SELECT count(*) FROM t", "1")
	c.expect(read, "1")
	admin.must("UPDATE t SET n = 2")
	c.expect(read, "1")
	c.must("COMMIT")
	other.expect("SELECT sum(n) FROM t", "2")
	c.must("SET TRANSACTION ISOLATION LEVEL READ COMMITTED", read)
	admin.must("UPDATE t SET n = 3")
	c.expect(read, "3")
	c.must("ROLLBACK", "SELECT * FROM plain", "ROLLBACK")
	if r := c.prepared("SHOW COLUMNS FROM plain"); r.err != nil {
		t.Fatal(r.err)
	}
	// No lock is left on the pooled connection.
	admin.must("SET lock_wait_timeout = 5", "DROP TABLE plain")
	other.expect("SELECT sum(n) FROM t", "3")
}

func TestMySQLTheServersModeHolds(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, schema.MySQL, testserver.Options{Settings: []string{"sql_mode=ANSI,NO_BACKSLASH_ESCAPES"}})
	database := server.NewDatabase(t, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (7)")
	sluice := testserver.Serve(t, openConfig(database.Name, database.URL, "", ""))
	dial(t, sluice.URL(schema.MySQL, "ana", "ana", database.Name)).expect(`SELECT "id" || '\' FROM t`, `7\`)
}

func TestMySQLUseMovesBetweenDatabases(t *testing.T) {
	t.Parallel()
	server := testserver.Shared(t, schema.MySQL)
	second := server.NewDatabase(t, "CREATE TABLE t (id int)", "INSERT INTO t VALUES (7)")
	sluice := testserver.Serve(t, fmt.Sprintf(`
databases: {shop: {url: %q}, %[2]s: {url: %[3]q}}
users: {ana: {password: ana, role: reader}}
roles: {reader: {databases: {shop: {allow: [products]}, %[2]s: {allow: ["*"]}}}}
`, server.ShopURL(), second.Name, second.URL))
	c := dial(t, sluice.URL(schema.MySQL, "ana", "ana", ""))
	id := c.must("SET @a = 5", "SELECT CONNECTION_ID()").Rows[0]
	c.expect("USE "+second.Name+"; SELECT id, @a, CONNECTION_ID() FROM t", "7|5|"+id)
	c.refused(c.query("USE mysql"), policy.NoDatabase)
	c.expect("USE shop; SELECT count(*) FROM products", "20")
	c.refused(c.query("SELECT * FROM orders"), policy.Denied)
}

func TestMySQLKeepsThePolicyToItself(t *testing.T) {
	t.Parallel()
	config := strings.NewReplacer("email: redact", "email: hash", "attributes: {tenant: 1}", "sets: [tenant]").
		Replace(testserver.Shared(t, schema.MySQL).ConformanceConfig(t))
	c := dial(t, testserver.Serve(t, config+"mask_key: a-key-that-must-stay-secret\n").URL(schema.MySQL, "ana", "ana", "shop"))
	const tenants = "SELECT DISTINCT tenant_id FROM customers"
	for _, tenant := range []string{"2", "1"} {
		c.must("COMMIT")
		c.refused(c.query(tenants), policy.Denied)
		c.refused(c.query("SET @sluice.tenant = 1"), policy.Denied, "BEGIN")
		c.must("BEGIN", "SET @sluice.tenant = "+tenant)
		c.expect(tenants, tenant)
	}
	for _, text := range []string{
		"EXPLAIN SELECT email FROM customers WHERE email > 'a'", "EXPLAIN FORMAT=JSON SELECT email FROM customers",
		"SELECT LENGTH(email) + 9223372036854775807 FROM customers", "SELECT EXP(LENGTH(email) * 999) FROM customers",
		"SELECT email FROM customers WHERE id = 1 AND POINT(email, 1) = ST_X(email)", "SELECT (SELECT email FROM customers) + 0",
	} {
		for _, send := range []func(string) reply{c.query, func(text string) reply { return c.prepared(text) }} {
			r := send(text)
			said := strings.ToLower(r.everything() + c.notices(r))
			if strings.Contains(said, "secret") || strings.Contains(said, "sha") || strings.Contains(said, "tenant_id` =") ||
				strings.HasPrefix(text, "EXPLAIN") && !strings.Contains(said, "customers") {
				t.Errorf("%s gives %s", text, said)
			}
		}
	}
}

// JDBC's setMaxRows is how a BI tool previews a table.
func TestMySQLSelectLimitCountsInTheCost(t *testing.T) {
	t.Parallel()
	_, address := shop(t, schema.MySQL, "", "scan_rows: 200000")
	c := dial(t, address)
	if r := c.must("SET sql_select_limit = 2000", "SELECT * FROM events"); len(r.Rows) != 2000 {
		t.Errorf("the preview has %d rows", len(r.Rows))
	}
	for _, text := range []string{
		"SELECT * FROM events LIMIT 900000", "(SELECT * FROM events LIMIT 900000)", "SELECT sum(amount) FROM events",
		"SELECT SQL_CALC_FOUND_ROWS * FROM events", "SELECT amount FROM events UNION SELECT 1",
		"SELECT SQL_CALC_FOUND_ROWS id FROM products UNION ALL SELECT id FROM events",
		"SET sql_select_limit = DEFAULT; SELECT * FROM events",
	} {
		c.refused(c.query(text), policy.OverBudget)
	}
}
