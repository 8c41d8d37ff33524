package mysql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// flavoured writes the variables whose names or units differ.
func flavoured(t *testing.T, text string) string {
	if server(t).MariaDB {
		return strings.NewReplacer("$timeout", "max_statement_time", "$ms", "@@max_statement_time * 1000", "$tx", "tx").
			Replace(text)
	}
	return strings.NewReplacer("$timeout", "max_execution_time", "$ms", "@@max_execution_time", "$tx", "transaction").
		Replace(text)
}

func TestSettingsLoosenNothing(t *testing.T) {
	for _, c := range []struct{ set, read, want string }{
		{"SET $timeout = 0", "$ms", "2000"},
		{"SET @@session.$timeout := DEFAULT", "$ms", "2000"},
		{"SET $timeout = 99999", "$ms", "2000"},
		{"SET $timeout = 1 - 1", "$ms", "2000"},
		{"SET $timeout = -1", "$ms", "2000"},
		{"SET @a = 1, `$timeout`=FALSE, @b = 2", "$ms + @a + @b", "2003"},
		{"/*!40100 SET $timeout = /*!99999 1 + */ 0 */", "$ms", "2000"},
		{"SET $timeout = 1", "$ms BETWEEN 1 AND 1000", "1"},
		{"SET $tx_read_only = DEFAULT", "@@$tx_read_only + 0", "1"},
		{"SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE, READ WRITE",
			"CONCAT(@@$tx_isolation, @@$tx_read_only + 0)", "REPEATABLE-READ1"},
		{"SET $tx_isolation = 'serializable'", "@@$tx_isolation", "REPEATABLE-READ"},
		{"SET $tx_isolation = 3", "@@$tx_isolation", "REPEATABLE-READ"},
		{"SET @@$tx_isolation = 'READ-COMMITTED'", "@@$tx_isolation", "READ-COMMITTED"},
		{"SET wait_timeout = 1, optimizer_switch = 'derived_merge=off'",
			"@@wait_timeout > 1 AND @@optimizer_switch LIKE '%derived_merge=on%'", "1"},
	} {
		s := guarded(t, shop(t))
		if err := s.run(flavoured(t, c.set)).err; err != nil {
			t.Errorf("%s: %v", c.set, err)
		}
		if got := s.run(flavoured(t, "SELECT "+c.read)); fmt.Sprint(got.Rows) != "[["+c.want+"]]" {
			t.Errorf("after %s: want %s, got %+v", c.set, c.want, got)
		}
	}
}

func TestTransactionsStayReadOnly(t *testing.T) {
	for _, text := range []string{
		"START TRANSACTION WITH CONSISTENT SNAPSHOT, READ /*! WRITE */",
		"SET TRANSACTION READ WRITE; BEGIN WORK",
		"SET @@$tx_read_only = 0; BEGIN; COMMIT WORK AND CHAIN NO RELEASE",
	} {
		s := guarded(t, shop(t))
		if err := s.run(flavoured(t, text)).err; err != nil {
			t.Errorf("%s: %v", text, err)
		}
		if err := s.send("SELECT log_visit('x')").err; err == nil || !strings.Contains(err.Error(), "1792") {
			t.Errorf("after %s the server answers a write with %v", text, err)
		}
		s.send("ROLLBACK")
	}
}

func TestUnmodelledSettings(t *testing.T) {
	for name, values := range map[string][]string{
		"sql_mode":                 {"PIPES_AS_CONCAT,ORACLE", "MSSQL", "PAD_CHAR_TO_FULL_LENGTH"},
		"character_set_client":     {"gbk", "sjis", "big5", "cp932", "gb18030", "swe7"},
		"character_set_connection": {"utf16"},
	} {
		for _, value := range values {
			changed := scope(shop(t))
			changed.Settings = map[string]string{name: value}
			if _, err := sharedGuard.Checker(changed); policy.CauseOf(err) != policy.Denied {
				t.Errorf("%s = %s: %v", name, value, err)
			}
		}
	}
}

func TestModeCannotChangeFilter(t *testing.T) {
	filter := `NOT id > 4 && (status <> "new" || status = 'it\'s')`
	access := bind(t, server(t).ShopURL(), policy.Rules{
		Allow: []string{"orders"}, Tables: map[string]policy.TableRules{"orders": {Filter: "tenant_id = 1 AND " + filter}},
	})
	for mode, refused := range map[string]bool{
		"ANSI_QUOTES": false, "NO_BACKSLASH_ESCAPES": false, "PIPES_AS_CONCAT": true, "HIGH_NOT_PRECEDENCE": true,
	} {
		s := guarded(t, access)
		if err := s.run("SET sql_mode = '" + mode + "'").err; (err != nil) != refused {
			t.Errorf("%s: %v", mode, err)
		}
		expectEqual(t, [][]string{{"1"}}, s.run("SELECT id FROM orders").Rows)
	}
}

func TestSessionVerdicts(t *testing.T) {
	trusting := scope(shop(t))
	trusting.Trusted = []string{"tenant"}
	c := must(sharedGuard.Checker(trusting))(t)
	set := func(kind guard.Kind, names string) guard.Verdict {
		verdict := guard.Verdict{Kind: kind}
		for name := range strings.FieldsSeq(flavoured(t, names)) {
			verdict.Sets = append(verdict.Sets, guard.Setting{Name: name})
		}
		return verdict
	}
	only := func(setting guard.Setting) guard.Verdict {
		return guard.Verdict{Kind: guard.Set, Sets: []guard.Setting{setting}}
	}
	const charsets = "character_set_client character_set_results character_set_connection collation_connection"
	for text, want := range map[string]guard.Verdict{
		"/*!99999 SET a = 1 */":                  {Kind: guard.Empty},
		"SET NAMES utf8mb4 COLLATE utf8mb4_bin":  set(guard.Set, charsets),
		"SET CHARACTER SET latin1, @A = 1":       set(guard.Set, charsets+" @a"),
		"SET collation_connection = 'utf8_bin'":  set(guard.Set, "collation_connection character_set_connection"),
		"SET SESSION TRANSACTION READ ONLY":      set(guard.Set, "$tx_isolation"),
		"SET @a = @b := (SELECT 1)":              set(guard.Query, "@b @a"),
		"SELECT @c := 1, 2 INTO @a, @'b'":        set(guard.Query, "@a @b @c"),
		"SET STATEMENT time_zone = 'x' FOR DO 1": {Kind: guard.Query},
		"SET TRANSACTION READ WRITE":             only(guard.Setting{Name: "transaction", Local: true}),
		"SET LOCAL sluice.tenant = 'a''b'":       only(guard.Setting{Name: "sluice.tenant", Value: "a'b", Local: true}),
		"SET @sluice.tenant = -2":                only(guard.Setting{Name: "sluice.tenant", Value: "-2", Local: true}),
		"SET @sluice.tenant = NULL":              only(guard.Setting{Name: "sluice.tenant", Local: true, Reset: true}),
		"KILL QUERY 12":                          {Kind: guard.Signal, Target: 12},
		"KILL HARD CONNECTION 12":                {Kind: guard.Signal, Target: 12, Terminate: true},
		"SHOW WARNINGS LIMIT 0, 3":               {Kind: guard.Diagnostics, Name: "warnings", Count: 3},
		"SHOW COUNT(*) ERRORS":                   {Kind: guard.Diagnostics, Name: "error_count", Count: -1},
		"USE `shop`":                             {Kind: guard.Use, Name: "shop"},
		"ROLLBACK WORK TO `a`":                   {Kind: guard.Savepoint},
		"DROP PREPARE Q":                         {Kind: guard.Deallocate, Name: "q"},
		`PREPARE Q FROM 'SELECT \'a\''`: {
			Kind: guard.Prepare, Name: "q", Prepared: &guard.Prepared{Body: "SELECT 'a'"},
		},
		"PREPARE q FROM @S": {Kind: guard.Prepare, Name: "q", Prepared: &guard.Prepared{FromVariable: "@s"}},
		"EXECUTE q USING @a, -1": {
			Kind: guard.Execute, Name: "q", Prepared: &guard.Prepared{Arguments: []string{"@a", "-1"}},
		},
	} {
		t.Run(text, func(t *testing.T) {
			got := *must(c.Check(text))(t).Verdict
			got.ID, got.Shape, got.Summary, got.Whole = 0, "", "", false
			expectEqual(t, want, got)
		})
	}
	for _, text := range []string{"SET @sluice.tenant = 1 + 1", "SET @sluice.tenant = 1, @a = 1"} {
		if _, err := c.Check(text); err == nil {
			t.Errorf("%s is admitted", text)
		}
	}
}

func TestFactsAreTheSessions(t *testing.T) {
	const text = "SELECT CONNECTION_ID(), found_rows( ), 1--ROW_COUNT(), @@warning_count, @@SESSION.error_count"
	want := oracle(t).run(text)
	want.Rows = [][]string{{"77", "5", "0", "3", "1"}}
	got := guarded(t, shop(t)).run(text)
	expectEqual(t, want.Columns, got.Columns)
	expectEqual(t, want.Rows, got.Rows)
}

func TestHints(t *testing.T) {
	for hint, kept := range map[string]bool{
		"MAX_EXECUTION_TIME(100)": true, "MAX_EXECUTION_TIME(2001)": false, "MAX_EXECUTION_TIME(0)": false,
		"MAX_EXECUTION_TIME(1) SET_VAR(max_execution_time = 0)": false, "NO_INDEX(events)": false,
	} {
		sql := must(checker(t).Check("SELECT /*+ " + hint + " */ 1"))(t).SQL()
		if strings.Contains(sql, "/*") != kept {
			t.Errorf("%s is sent as %s", hint, sql)
		}
	}
}

func TestLookups(t *testing.T) {
	for text, rows := range map[string]int64{
		"SELECT * FROM events WHERE id = 5":                                             1,
		"SELECT * FROM events WHERE id = '5'":                                           1,
		"SELECT * FROM events WHERE id = ? LIMIT 1":                                     1,
		"SELECT * FROM events WHERE id IN (1, -2, 3)":                                   3,
		"SELECT id FROM products WHERE sku = 'SKU-001'":                                 1,
		"SELECT email FROM customers WHERE id = 4":                                      1,
		"SELECT * FROM order_items WHERE order_id = 1 AND line_no = 1":                  1,
		"SELECT * FROM events e JOIN products p ON p.id = e.product_id WHERE e.id = 12": 1,
		"SELECT id FROM products WHERE sku = 1":                                         0,
		"SELECT id FROM products WHERE sku IN ('a', 1)":                                 0,
		"SELECT id FROM products WHERE sku = 'a' COLLATE utf8mb4_bin":                   0,
		"SELECT id FROM products WHERE sku = _binary'a'":                                0,
		"SELECT * FROM events IGNORE INDEX (PRIMARY) WHERE id = 5":                      0,
		"SELECT * FROM events WHERE id = 5 || amount = 1":                               0,
		"SELECT * FROM events e JOIN products p ON p.sku = e.amount WHERE e.id = 12":    0,
		"SELECT SLEEP(1) FROM events WHERE id = 5":                                      0,
		"SELECT id INTO @a FROM events WHERE id = 5":                                    0,
	} {
		lookup := must(checker(t).Check(text))(t).Lookup
		if (lookup != nil) != (rows > 0) || lookup != nil && lookup.Rows < rows {
			t.Errorf("%s: want %d rows, got %+v", text, rows, lookup)
		}
	}
}

func TestUsage(t *testing.T) {
	type shape struct {
		Limit, Offset     int64
		Blocking, Ordered bool
	}
	for text, want := range map[string]shape{
		"SELECT * FROM events e":                                        {Limit: -1},
		"SELECT * FROM events e LIMIT 20, 10":                           {Limit: 10, Offset: 20},
		"SELECT * FROM events AS e ORDER BY id LIMIT 10 OFFSET 20":      {Limit: 10, Offset: 20, Ordered: true},
		"SELECT * FROM events e LIMIT ?":                                {Limit: -1},
		"SELECT SQL_CALC_FOUND_ROWS * FROM events e LIMIT 1":            {Limit: 1, Blocking: true},
		"SELECT DISTINCTROW kind FROM events e LIMIT 1":                 {Limit: 1, Blocking: true},
		"SELECT STD(amount) FROM events e LIMIT 1":                      {Limit: 1, Blocking: true},
		"SELECT RANK() OVER () FROM events e LIMIT 1":                   {Limit: 1, Blocking: true},
		"SET STATEMENT sql_select_limit = 7 FOR SELECT 1 FROM events e": {Limit: 7},
	} {
		t.Run(text, func(t *testing.T) {
			block := must(checker(t).Check(text))(t).Usage().Blocks[0]
			expectEqual(t, want, shape{block.Limit, block.Offset, block.Blocking, block.Ordered})
			expectEqual(t, []schema.Source{{Alias: "e", Table: schema.Name{Schema: "shop", Name: "events"}}}, block.Sources)
		})
	}
}

func TestFenceKeepsIndexes(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT * FROM orders WHERE id = 4 AND LENGTH(status) > 1":                        "`id` = 4",
		"SELECT * FROM orders WHERE placed_on > NOW() - INTERVAL 1 DAY AND LENGTH(notes)": "`placed_on` > NOW() - INTERVAL 1 DAY",
	} {
		if sql := must(checker(t).Check(text))(t).SQL(); !strings.Contains(sql, want) {
			t.Errorf("%s is not inside the fence of %s", want, sql)
		}
	}
	if got := guarded(t, shop(t)).run("SELECT id FROM customers WHERE name = ? AND id = ?", 0, 2); got.err != nil {
		t.Error(got.err)
	}
}

func TestSize(t *testing.T) {
	const many = 100_000
	for name, c := range map[string]struct {
		text  string
		cause policy.Cause
	}{
		"list":        {"SELECT 1 FROM orders WHERE id IN (1" + strings.Repeat(", 2", many/2) + ")", 0},
		"disjunction": {"SELECT 1 FROM orders WHERE id = 1" + strings.Repeat(" OR id = 2", 5000), 0},
		"literal":     {"SELECT LENGTH('" + strings.Repeat("a", 4<<20) + "')", 0},
		"sum":         {"SELECT 1" + strings.Repeat("+1", many), policy.OverLimit},
		"negation":    {"SELECT " + strings.Repeat("-", many) + "a", policy.OverLimit},
		"union":       {"SELECT 1" + strings.Repeat(" UNION SELECT 1", many), policy.OverLimit},
		"parentheses": {"SELECT " + strings.Repeat("(", many) + "1" + strings.Repeat(")", many), policy.OverLimit},
		"braces":      {"SELECT " + strings.Repeat("{a ", many) + "1" + strings.Repeat("}", many), policy.OverLimit},
		"tables":      {"SELECT 1 FROM orders" + strings.Repeat(", orders", many), policy.OverLimit},
	} {
		if _, err := checker(t).Check(c.text); policy.CauseOf(err) != c.cause {
			t.Errorf("%s: %.200v", name, err)
		}
	}
}
