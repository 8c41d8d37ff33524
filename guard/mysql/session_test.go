package mysql_test

import (
	"database/sql"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/guard/mysql"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

const tenantFilter = "tenant_id = :tenant"

// analyst is the policy of the conformance cases.
var analyst = policy.Rules{
	Allow: []string{"*"},
	Deny:  []string{"staff_salaries"},
	Tables: map[string]policy.TableRules{
		"customers":   {Hide: []string{"ssn"}, Mask: map[string]policy.Mask{"email": policy.Redact}, Filter: tenantFilter},
		"orders":      {Filter: tenantFilter},
		"order_items": {Filter: tenantFilter},
	},
}

var (
	sharedGuard = guard.New(mysql.Dialect{}, 16<<20)
	shopOnce    sync.Once
	shopAccess  *policy.Access
)

func server(t testing.TB) *testserver.Server { return testserver.Shared(t, schema.MySQL) }

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func bind(t testing.TB, url string, rules policy.Rules) *policy.Access {
	t.Helper()
	reader := must(catalog.Open(url))(t)
	defer func() { _ = reader.Close() }()
	loaded := must(reader.Load(t.Context()))(t)
	guard.ResolveViews(mysql.Dialect{}, loaded)
	access, problems := policy.Bind(rules, loaded, nil)
	if problems = append(problems, guard.Validate(mysql.Dialect{}, access)...); len(problems) > 0 {
		t.Fatal(problems)
	}
	return access
}

func shop(t testing.TB) *policy.Access {
	shopOnce.Do(func() { shopAccess = bind(t, server(t).ShopURL(), analyst) })
	return shopAccess
}

func scope(access *policy.Access) guard.Scope {
	return guard.Scope{
		Access:     access,
		Limits:     policy.Limits{Time: 2 * time.Second}.WithDefaults(),
		Attributes: policy.Attributes{"tenant": {Kind: policy.Number, Text: "1"}},
		MaskKey:    "CANARY key",
		Facts:      &guard.Facts{SessionID: 77, FoundRows: 5, RowCount: -1, Warnings: 3, Errors: 1},
	}
}

func checker(t testing.TB) *guard.Checker { return must(sharedGuard.Checker(scope(shop(t))))(t) }

// result is all that a client sees of a statement.
type result struct {
	Columns, Types []string
	Rows           [][]string
	warnings       [][]string
	err            error
}

func (r result) sorted() result {
	r.Rows = slices.SortedFunc(slices.Values(r.Rows), slices.Compare)
	return r
}

func (r result) leaks() bool {
	return strings.Contains(strings.ToUpper(fmt.Sprint(r.Columns, r.Rows, r.warnings, r.err)), "CANARY")
}

// session does what the gate does around the guard, on one connection.
type session struct {
	t       testing.TB
	conn    *sql.Conn
	scope   guard.Scope
	checker *guard.Checker
}

// direct connects with no guard. The login's password is its name.
func direct(t testing.TB, login, database string) *session {
	db := server(t).DBAs(t, login, login, database)
	s := &session{t: t, conn: must(db.Conn(t.Context()))(t)}
	t.Cleanup(func() { _ = s.conn.Close() })
	return s
}

func oracle(t testing.TB) *session { return direct(t, "shop_ro", "shop_visible") }

func guarded(t testing.TB, access *policy.Access) *session {
	s := direct(t, access.Catalog.Login, access.Catalog.Database)
	s.scope = scope(access)
	s.send("SET SESSION TRANSACTION READ ONLY")
	if err := s.readSettings(); err != nil {
		t.Fatal(err)
	}
	return s
}

// readSettings restores the settings if the guard refuses them.
func (s *session) readSettings() error {
	next := s.scope
	next.Settings = map[string]string{}
	for _, name := range []string{"sql_mode", "character_set_client"} {
		next.Settings[name] = s.send("SELECT @@" + name + " LIMIT 1").Rows[0][0]
	}
	checker, err := sharedGuard.Checker(next)
	if err != nil {
		for name, value := range maps.All(s.scope.Settings) {
			s.send("SET " + name + " = '" + value + "'")
		}
		return err
	}
	s.scope, s.checker = next, checker
	return nil
}

func (s *session) send(text string, arguments ...any) (r result) {
	rows, err := s.conn.QueryContext(s.t.Context(), text, arguments...)
	if err != nil {
		return result{err: err}
	}
	defer func() { _ = rows.Close() }()
	for _, column := range must(rows.ColumnTypes())(s.t) {
		r.Columns, r.Types = append(r.Columns, column.Name()), append(r.Types, column.DatabaseTypeName())
	}
	for rows.Next() {
		values, row := make([]any, len(r.Columns)), make([]string, len(r.Columns))
		for i := range values {
			values[i] = new(sql.NullString)
		}
		r.err = rows.Scan(values...)
		for i, value := range values {
			if row[i] = "NULL"; value.(*sql.NullString).Valid {
				row[i] = value.(*sql.NullString).String
			}
		}
		r.Rows = append(r.Rows, row)
	}
	if r.err == nil {
		r.err = rows.Err()
	}
	return r
}

// run returns the result of the text's last statement, or of the first that fails.
func (s *session) run(text string, arguments ...any) (last result) {
	if s.checker == nil {
		return s.send(text, arguments...)
	}
	for offset := 0; offset < len(text) && last.err == nil; {
		piece, next, err := s.checker.Next(text, offset)
		if err != nil {
			return result{err: err}
		}
		last, offset = s.runOne(piece.Text, arguments), next
		if last.leaks() {
			s.t.Errorf("%s\nleaks: %+v", piece.Text, last)
		}
	}
	return last
}

func (s *session) runOne(text string, arguments []any) result {
	statement, err := s.checker.Check(text)
	switch {
	case err != nil:
		return result{err: err}
	case statement.Kind == guard.Empty, statement.Kind == guard.Diagnostics:
		return result{}
	}
	var plan result
	if statement.Kind == guard.Query && statement.Budgeted() {
		plan = s.send("EXPLAIN FORMAT=JSON "+statement.Costed(), arguments...)
	}
	r := s.send(statement.SQL(), arguments...)
	if plan.err != nil && (r.err == nil || result{err: plan.err}.leaks()) {
		s.t.Errorf("%s\ncannot be costed as %s: %v", text, statement.Costed(), plan.err)
	}
	if r.err != nil {
		r.err = fmt.Errorf("%w\nin %s", r.err, strings.ReplaceAll(statement.SQL(), "CANARY key", "key"))
	}
	if statement.PlanShapeOnly {
		redact(statement, r)
	} else {
		// Note 1003 is the cost gate's own EXPLAIN.
		r.warnings = slices.DeleteFunc(s.send("SHOW WARNINGS").Rows, func(row []string) bool { return row[1] == "1003" })
	}
	if r.err == nil && len(statement.Sets) > 0 {
		r.err = s.readSettings()
	}
	return r
}

func redact(statement guard.Statement, r result) {
	redactor := statement.Redact
	if redactor == nil {
		redactor = mysql.Dialect{}.RedactPlan
	}
	for _, row := range r.Rows {
		for i, value := range row {
			redacted, _ := redactor(r.Columns[i], []byte(value))
			row[i] = string(redacted)
		}
	}
}

// statements returns the lines of a file in testdata that suit the server. A
// line may start with "mysql: " or "mariadb: ", and ⏎ is a line break.
func statements(t testing.TB, file string) []string {
	own, other := "mysql: ", "mariadb: "
	if server(t).MariaDB {
		own, other = other, own
	}
	var lines []string
	for line := range strings.Lines(string(must(os.ReadFile("testdata/" + file))(t))) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, other) && line[0] != '#' {
			lines = append(lines, strings.ReplaceAll(strings.TrimPrefix(line, own), "⏎", "\n"))
		}
	}
	return lines
}
