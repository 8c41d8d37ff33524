package mysql_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy"
)

const clinic = `
	CREATE TABLE canary_vault (id INT PRIMARY KEY);
	CREATE TABLE plain (id INT PRIMARY KEY AUTO_INCREMENT, note VARCHAR(20), FULLTEXT (note));
	CREATE TABLE people (
		id INT PRIMARY KEY AUTO_INCREMENT, tenant_id INT, canary_pin INT UNIQUE, vault INT, age INT COMMENT 'a\n) b',
		KEY by_pin (age, canary_pin), KEY by_age (age), CONSTRAINT ck CHECK (canary_pin > age),
		FOREIGN KEY (vault) REFERENCES canary_vault (id)
	) AUTO_INCREMENT = 987654;
	CREATE TABLE visits (id INT PRIMARY KEY, pin INT, FOREIGN KEY (pin) REFERENCES people (canary_pin));
	CREATE TABLE parts (id INT, canary_key INT) PARTITION BY RANGE (canary_key) (PARTITION p VALUES LESS THAN (987654));
	CREATE VIEW pins AS SELECT id FROM canary_vault;
	CREATE TRIGGER note BEFORE INSERT ON plain FOR EACH ROW SET NEW.note = 'CANARY';
	INSERT INTO people (tenant_id) VALUES (1), (2);
	INSERT INTO plain () VALUES (), ()`

func clinicAccess(t *testing.T) *policy.Access {
	return bind(t, server(t).NewDatabase(t, clinic).URL, policy.Rules{
		Allow: []string{"*"}, Deny: []string{"canary_vault"},
		Tables: map[string]policy.TableRules{
			"people": {Hide: []string{"canary_pin"}, Filter: tenantFilter},
			"parts":  {Hide: []string{"canary_key"}},
		},
	})
}

// TestMetadata relies on the session's check for the marker, which here is in the hidden names.
func TestMetadata(t *testing.T) {
	access := clinicAccess(t)
	database := access.Catalog.Database
	s, plain := guarded(t, access), direct(t, access.Catalog.Login, database)

	t.Run("information_schema", func(t *testing.T) {
		open := 0
		for _, table := range access.Catalog.Tables {
			if !table.System {
				continue
			}
			text := "SELECT * FROM " + table.Name.String()
			got := s.run(text)
			if policy.CauseOf(got.err) == policy.Denied {
				continue
			}
			want := plain.run(text)
			if want.err != nil {
				continue
			}
			if open++; got.err != nil || strings.Contains(fmt.Sprint(got.Rows), "98765") {
				t.Errorf("%s: %v %v", table.Name, got.err, got.Rows)
			}
			expectEqual(t, want.Columns, got.Columns)
		}
		if open < 20 {
			t.Errorf("only %d views are open", open)
		}
	})

	for _, text := range []string{
		"SHOW TABLES", "SHOW FULL TABLES IN " + database + " LIKE 'p%'", "SHOW TABLES LIKE 'P%'",
		"SHOW FULL TABLES WHERE Table_type <> 'VIEW'", "SHOW DATABASES", "SHOW SCHEMAS LIKE '%'",
		"SHOW TABLE STATUS", "SHOW TABLE STATUS LIKE 'plain'", "SHOW TABLE STATUS WHERE `Rows` IS NULL OR 1",
		"SHOW INDEX FROM people", "SHOW KEYS IN people WHERE Non_unique", "SHOW INDEX FROM plain",
		"SHOW FULL COLUMNS FROM people", "SHOW COLUMNS FROM people WHERE Field + 0 = 0",
		"SHOW TRIGGERS", "SHOW FUNCTION STATUS LIKE '%'", "SHOW STATUS LIKE 'Uptime'", "SHOW CREATE DATABASE " + database,
		"SHOW CREATE TABLE people", "SHOW CREATE TABLE visits", "SHOW CREATE TABLE parts",
	} {
		t.Run(text, func(t *testing.T) {
			want, got := plain.run(text), s.run(text)
			if got.err != nil || strings.Contains(fmt.Sprint(got.Rows), "98765") {
				t.Fatal(got.err, got.Rows)
			}
			expectEqual(t, want.Columns, got.Columns)
			var visible []string
			withheld := regexp.MustCompile(`^canary|^pins$|performance_schema|^note$|^sys$`)
			for _, row := range want.Rows {
				hiddenKey := len(row) > 2 && strings.HasSuffix(row[2], "_pin")
				if !withheld.MatchString(row[0]) && !hiddenKey {
					visible = append(visible, row[0])
				}
			}
			expectEqual(t, visible, firstColumn(got))
		})
	}

	t.Run("definitions load", func(t *testing.T) {
		copied := server(t).NewDatabase(t)
		for _, table := range []string{"people", "visits", "parts", "plain"} {
			server(t).Exec(t, copied.Name, s.run("SHOW CREATE TABLE " + table).Rows[0][1])
			want, got := s.run("DESCRIBE "+table), direct(t, copied.Name, copied.Name).run("DESCRIBE "+table)
			expectEqual(t, firstColumn(want), firstColumn(got))
		}
	})

	t.Run("grants", func(t *testing.T) {
		got := fmt.Sprint(s.run("SHOW GRANTS FOR CURRENT_USER()"))
		if !strings.Contains(got, "ON `"+database+"`.*") || strings.Contains(got, "IDENTIFIED") {
			t.Error(got)
		}
	})

	t.Run("full-text search", func(t *testing.T) {
		const text = `SELECT id, MATCH (note) AGAINST ('a' WITH QUERY EXPANSION) FROM plain
			WHERE MATCH (plain.note) AGAINST ('+none' IN BOOLEAN MODE) > 0`
		expectSame(t, plain.run(text), s.run(text))
	})
}

// TestViewsAreUnderstood has the server print each query as a view's definition, in its own spelling.
func TestViewsAreUnderstood(t *testing.T) {
	database := server(t).NewDatabase(t)
	admin := server(t).DB(t, database.Name)
	for _, table := range []string{"products", "customers", "orders", "order_items"} {
		must(admin.ExecContext(t.Context(), "CREATE TABLE "+table+" LIKE shop."+table))(t)
	}
	for i, text := range statements(t, "same.sql") {
		if !strings.Contains(text, "shop") && !strings.Contains(text, ";") {
			// Not every statement can be a view.
			_, _ = admin.ExecContext(t.Context(), fmt.Sprintf("CREATE VIEW v%d AS %s", i, text))
		}
	}
	views := 0
	for _, view := range bind(t, database.URL, policy.Rules{Allow: []string{"*"}}).Catalog.Tables {
		if view.System || !view.IsView() {
			continue
		}
		// MySQL prints some definitions that are not SQL.
		_, invalid := admin.ExecContext(t.Context(), view.Definition)
		if views++; view.Opaque && invalid == nil || len(view.Calls) > 0 {
			t.Errorf("%v in %s", view.Calls, view.Definition)
		}
	}
	if views < 40 {
		t.Errorf("only %d views", views)
	}
}

// TestCatalogLookupsStayCheap checks that the guard's conditions leave MariaDB
// opening one table, and MySQL using an index.
func TestCatalogLookupsStayCheap(t *testing.T) {
	for _, view := range []string{"tables", "columns", "statistics", "key_column_usage"} {
		text := "SELECT * FROM information_schema." + view + " WHERE table_schema = DATABASE() AND table_name = 'orders'"
		s := guarded(t, shop(t))
		plan := fmt.Sprint(s.send("EXPLAIN FORMAT=TRADITIONAL " + must(s.checker.Check(text))(t).SQL()))
		if !strings.Contains(plan, "Scanned 0 databases") && !strings.Contains(plan, "sch.id,const") &&
			!strings.Contains(plan, "const,const") {
			t.Errorf("%s: %s", view, plan)
		}
	}
}

func firstColumn(r result) []string {
	var values []string
	for _, row := range r.Rows {
		values = append(values, row[0])
	}
	return values
}

func TestPlansKeepTheirShape(t *testing.T) {
	const query = " SELECT * FROM orders o JOIN products p ON p.id = o.customer_id WHERE o.total > 12345"
	formats := []string{"EXPLAIN FORMAT=TRADITIONAL", "EXPLAIN FORMAT=JSON", "EXPLAIN FORMAT=TREE", "EXPLAIN ANALYZE"}
	if server(t).MariaDB {
		formats = []string{"EXPLAIN", "EXPLAIN FORMAT=JSON", "ANALYZE", "ANALYZE FORMAT=JSON"}
	}
	// Orders has 300 rows.
	figure := regexp.MustCompile(`12345|\b[23]\d\d\b|\d\.\d\d|cost|rows`)
	for _, format := range formats {
		got := guarded(t, shop(t)).run(format + query)
		plan := fmt.Sprint(got.Rows)
		if got.err != nil || figure.MatchString(plan) || !strings.Contains(plan, "orders") {
			t.Errorf("%s: %v %s", format, got.err, plan)
		} else if strings.HasSuffix(format, "JSON") && !json.Valid([]byte(got.Rows[0][0])) {
			t.Errorf("%s: %s", format, plan)
		}
	}
}

func TestMasks(t *testing.T) {
	database := server(t).NewDatabase(t, `
		CREATE TABLE t (
			a VARCHAR(40) CHARACTER SET latin1, b VARCHAR(40), c TEXT, d INT, e DECIMAL(8, 2), f DOUBLE, g DATE,
			h DATETIME, i TIME, j VARBINARY(20), k JSON, l ENUM('x', 'y'), m BIGINT
		);
		INSERT INTO t VALUES ('zoë@example.com', 'Zoë@example.com', '4111111111111234', 7, 1.5, 2.5, '2024-05-06',
			'2024-05-06 07:08:09', '07:08:09', 'ab', '[1]', 'y', 7)`)
	original := direct(t, database.Name, database.Name).run("SELECT * FROM t")
	masked := func(mask policy.Mask, columns string) *session {
		masks := map[string]policy.Mask{}
		for _, column := range columns {
			masks[string(column)] = mask
		}
		return guarded(t, bind(t, database.URL, policy.Rules{
			Allow: []string{"*"}, Tables: map[string]policy.TableRules{"t": {Mask: masks}},
		}))
	}
	// No expression gives an ENUM, and MySQL widens a computed INT.
	widened := strings.NewReplacer("ENUM", "VARCHAR", "BIGINT", "INT", "LONGTEXT", "TEXT", "MEDIUMTEXT", "TEXT")
	for _, c := range []struct {
		mask          policy.Mask
		columns, want string
	}{
		{policy.Null, "abcdefghijklm", strings.Repeat("NULL|", 12) + "NULL"},
		{policy.Redact, "abcdefghijlm", "***|***|***|0|0.00|0|1970-01-01|1970-01-01 00:00:00|00:00:00|***|[1]|***|0"},
		{policy.Partial, "abcgh",
			"z***@example.com|Z***@example.com|***1234|7|1.50|2.5|2024-01-01|2024-01-01 00:00:00|07:08:09|ab|[1]|y|7"},
		{policy.Hash, "abcdjm", ""},
	} {
		t.Run(string(c.mask), func(t *testing.T) {
			got := masked(c.mask, c.columns).run("SELECT * FROM t")
			if got.err != nil {
				t.Fatal(got.err)
			}
			expectEqual(t, original.Columns, got.Columns)
			expectEqual(t, widened.Replace(fmt.Sprint(original.Types)), widened.Replace(fmt.Sprint(got.Types)))
			if c.want != "" {
				expectEqual(t, c.want, strings.Join(got.Rows[0], "|"))
			}
		})
	}

	s := masked(policy.Hash, "abcdm")
	expectEqual(t, [][]string{{"1", "1", "0", "0"}}, s.run("SELECT a = b, d = m, a = c, d = 7 FROM t").Rows)
	overflow := s.run("SELECT ~0 + LENGTH(a) FROM t")
	if overflow.err == nil || slices.Contains(strings.Fields(overflow.err.Error()), "sluice:") {
		t.Errorf("no error of the server's, which could print the key: %v", overflow.err)
	}
}
