package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// ruled is a sluice that serves a test's own database to one role.
type ruled struct {
	*testserver.Sluice
	t      *testing.T
	db     testserver.Database
	engine schema.Engine
}

// rulesConfig ends with the role's rules for the database, which are indented by eight spaces.
func rulesConfig(db testserver.Database, rules string) string {
	return fmt.Sprintf(`
databases: {%[1]s: {url: "%[2]s"}}
mask_key: CANARY key
users:
  ana: {password: ana, role: member, attributes: {tenant: 1, person: "O'Néil\\"}}
  bob: {password: bob, role: member, attributes: {tenant: 2, person: "x' OR '1' = '1"}}
  nobody: {password: nobody, role: member}
  app: {password: app, role: member, sets: [tenant]}
roles:
  member:
    databases:
      %[1]s:%[3]s`, db.Name, db.URL, rules)
}

func serveRules(t *testing.T, db testserver.Database, rules string, env ...string) ruled {
	engine, _, _ := strings.Cut(db.URL, ":")
	return ruled{testserver.Serve(t, rulesConfig(db, rules), env...), t, db, schema.Engine(engine)}
}

func (s ruled) as(user string) *client { return dial(s.t, s.URL(s.engine, user, user, s.db.Name)) }

// sealed checks that nothing in the replies to statements is hidden data, whether they work or not.
func (c *client) sealed(statements ...string) {
	c.t.Helper()
	for _, text := range statements {
		if heard := c.heard(text, false).everything(); strings.Contains(heard, "CANARY") {
			c.t.Errorf("%s gives %.500s", text, heard)
		}
	}
}

func TestMasks(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		db := testserver.Shared(t, engine).NewDatabase(t, `
			CREATE TABLE people (id int PRIMARY KEY, email varchar(60), card varchar(20), note varchar(9), born date,
				pay decimal(8, 2), badge bigint, phone varchar(20));
			CREATE TABLE visits (id int, email text, badge bigint);
			CREATE TABLE letters (card text, born date); INSERT INTO letters VALUES ('CANARY@b.example', '1984-05-06');
			INSERT INTO people VALUES (1, 'CANARY@a', 'CANARY-1234', 'CANARY', '1984-05-06', 12.5, 77, 'CANARY'),
				(2, 'CANARY@b', 'CANARY', NULL, NULL, NULL, 78, NULL), (3, NULL, NULL, '', NULL, 1, NULL, NULL);
			INSERT INTO visits VALUES (1, 'CANARY@a', 77), (2, 'CANARY@a', 77), (3, 'CANARY@c', 79)`)
		c := serveRules(t, db, `
        allow: ["*"]
        tables:
          "*": {mask: {email: hash, badge: hash}}
          letters: {mask: {card: partial, born: partial}}
          people: {mask: {card: partial, note: redact, born: "null", pay: redact, phone: null}}
`).as("ana")
		c.expect("SELECT card, note, born, pay, phone FROM people ORDER BY id",
			"***1234|***|NULL|0.00|NULL", "***|***|NULL|0.00|NULL", "NULL|***|NULL|0.00|NULL")
		c.expect("SELECT count(DISTINCT email), count(email), count(DISTINCT badge) FROM people", "2|2|2")
		c.expect("SELECT p.id, count(*) FROM people p JOIN visits v USING (email, badge) GROUP BY p.id", "1|2")
		c.expect("SELECT count(*) FROM people WHERE email = 'CANARY@a' OR badge = 77 OR card LIKE 'C%'", "0")
		c.expect("SELECT card, born FROM letters", "C***@b.example|1984-01-01")
		const all = "SELECT * FROM people"
		if got, want := c.must(all).Columns, dial(t, db.URL).must(all).Columns; !slices.Equal(got, want) {
			t.Errorf("the columns are %q, not %q", got, want)
		}
		c.sealed(all, "SELECT * FROM people WHERE id = 1", "SELECT email + 0 FROM people", "SELECT CAST(card AS date) FROM people",
			pick(engine, "EXPLAIN VERBOSE ", "EXPLAIN FORMAT=JSON ")+all+" WHERE email > ''", "EXPLAIN "+all)
	})
}

const tenantSchema = `
	CREATE TABLE tenants (id int PRIMARY KEY, name text);
	CREATE TABLE orders (id int PRIMARY KEY, tenant_id int, note text);
	CREATE TABLE countries (name text);
	CREATE TABLE leads (name text);
	CREATE TABLE letters (person varchar(20), body text);
	INSERT INTO tenants VALUES (1, 'one'), (2, 'CANARY');
	INSERT INTO orders VALUES (1, 1, 'mine'), (2, 2, 'CANARY'), (3, NULL, 'CANARY');
	INSERT INTO countries VALUES ('DE');
	INSERT INTO leads VALUES ('CANARY');
	INSERT INTO letters VALUES (concat('O''Néil', chr(92)), 'hello'), ('x', 'CANARY')`

func tenantDatabase(t *testing.T, engine schema.Engine) testserver.Database {
	return testserver.Shared(t, engine).NewDatabase(t, strings.Replace(tenantSchema, "chr(92)", pick(engine, "chr(92)", "char(92)"), 1))
}

const tenantRules = `
        allow: ["*"]
        filter: tenant_id = :tenant
        shared: [countries]
        tables:
          tenants: {filter: "id = :tenant"}
          letters: {filter: "person = :person"}
`

func TestOneFilterServesEveryTenant(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		s := serveRules(t, tenantDatabase(t, engine), tenantRules)
		ana, bob, nobody := s.as("ana"), s.as("bob"), s.as("nobody")
		for range 3 { // Tenants share verdicts, and statements that are prepared upstream.
			ana.expect("SELECT note FROM orders WHERE id IN (1, 2)", "mine")
			bob.expect("SELECT note FROM orders WHERE id IN (1, 2)", "CANARY")
			nobody.refused(nobody.query("SELECT note FROM orders WHERE id IN (1, 2)"), policy.Denied, "tenant")
		}
		ana.expect("SELECT t.name, c.name FROM tenants t, countries c", "one|DE")
		nobody.expect("SELECT name FROM countries", "DE")
		ana.refused(ana.query("SELECT * FROM leads"), policy.Denied)
		ana.expect("SELECT body FROM letters", "hello")
		bob.expect("SELECT body FROM letters")

		dial(t, s.db.AdminURL).must("CREATE TABLE later AS SELECT * FROM orders", "CREATE TABLE other AS SELECT * FROM leads")
		ana.expect("SELECT note FROM later", "mine")
		ana.refused(ana.query("SELECT * FROM other"), policy.Denied)
	})
}

func TestAKeyAroundASubqueryReachesAFilteredTable(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		config := strings.Replace(testserver.Shared(t, engine).ConformanceConfig(t),
			"order_items: {", "events: {filter: \"product_id > :tenant\"}\n          order_items: {", 1)
		c := dial(t, testserver.Serve(t, config).URL(engine, "ana", "ana", "shop"))
		for _, id := range []string{"5", "6"} {
			c.expect("SELECT n FROM (SELECT * FROM (SELECT id AS n, kind FROM events) e) s "+
				"WHERE n IN (20, "+id+") AND lower(kind) = 'view'", id)
		}
		// Here the key would change what the subquery gives.
		const risky = " AND lower(status) <> ''"
		c.expect("SELECT id FROM (SELECT * FROM orders ORDER BY id LIMIT 1) s WHERE id = 4" + risky)
		c.expect("SELECT n FROM (SELECT id, status, rank() OVER (ORDER BY id) AS n FROM orders) s WHERE id = 4"+risky, "2")
		c.expect("SELECT s.id FROM (SELECT * FROM orders) s LEFT JOIN products p ON s.id = 1 AND p.id = 1 "+
			"WHERE s.id = 4"+risky, "4")
		if engine == schema.MySQL && testserver.Shared(t, engine).MariaDB {
			c.expect("SELECT id FROM (SELECT id, status, (SELECT sum(o.total)) FROM orders o) s WHERE id = 4" + risky)
			c.expect("SELECT max(n) FROM (SELECT ROWNUM() AS n FROM orders) s", "100")
		}
	})
}

func TestATrustedAppSetsItsTenant(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		s := serveRules(t, tenantDatabase(t, engine), tenantRules)
		app, ana := s.as("app"), s.as("ana")
		const read = "SELECT id FROM orders WHERE id IN (1, 2)"
		unset := func() {
			t.Helper()
			app.refused(app.query(read), policy.Denied, "SET LOCAL sluice.tenant")
			app.must("ROLLBACK")
		}
		unset()
		for _, end := range []string{"COMMIT", "ROLLBACK", "COMMIT AND CHAIN"} {
			app.must("BEGIN", "SET LOCAL sluice.tenant = 1")
			app.expect(read, "1")
			app.must("SET LOCAL sluice.tenant = '2'")
			if r := app.prepared(read); !slices.Equal(r.Rows, []string{"2"}) {
				t.Errorf("prepared: %v", r)
			}
			app.must(end)
			unset()
		}
		app.expect("BEGIN; SET LOCAL sluice.tenant = 2; "+read, "2")
		app.must("COMMIT")
		app.query("SET LOCAL sluice.tenant = 1")
		unset()
		app.must("BEGIN", "SET LOCAL sluice.tenant = '1 OR true'")
		app.refused(app.query(read), policy.Denied, "must be a number")
		app.must("ROLLBACK", "BEGIN")
		app.refused(app.query("SET LOCAL sluice.person = 'x'"), policy.Denied, "not trusted")
		app.must("ROLLBACK")
		ana.must("BEGIN")
		ana.refused(ana.query("SET LOCAL sluice.tenant = 2"), policy.Denied, "not trusted")
		if engine == schema.MySQL {
			return
		}

		app.refused(app.query("SET sluice.tenant = 1"), policy.Denied, "SET LOCAL")
		app.must("BEGIN")
		app.prepared("SELECT set_config('sluice.tenant', $1, true)", 1)
		app.must("PREPARE p AS " + read)
		app.expect("EXECUTE p", "1")
		app.must("SAVEPOINT s", "SET LOCAL sluice.tenant = 2")
		app.expect("EXECUTE p", "2")
		app.must("ROLLBACK TO s")
		app.expect("EXECUTE p", "1")
		app.must("COMMIT")
		app.refused(app.query("EXECUTE p"), policy.Denied)
		for _, user := range []string{"app", "ana"} {
			if _, err := tryDial(t, s.URL(engine, user, user, s.db.Name)+"?options=-csluice.tenant%3D2"); err == nil {
				t.Errorf("%s set an attribute as it connected", user)
			}
		}
	})
}

func TestTheServersRowSecurity(t *testing.T) {
	t.Parallel()
	db := testserver.Shared(t, schema.Postgres).NewDatabase(t, tenantSchema, `
		ALTER TABLE orders ENABLE ROW LEVEL SECURITY; ALTER TABLE leads ENABLE ROW LEVEL SECURITY;
		CREATE POLICY own ON orders USING (tenant_id::text = current_setting('app.tenant', true))`)
	model := testmodel.Start(t)
	model.Respond(func(testmodel.Request) testmodel.Reply { return testmodel.Answer("SELECT count(*) FROM leads") })
	s := serveRules(t, db, "\n        {allow: ['*'], settings: [app.tenant]}\n", model.Env()...)
	s.WaitFor(t, "CREATE POLICY")
	ana, bob := s.as("ana"), s.as("bob")
	ana.must("SET app.tenant = 1")
	for range 2 {
		ana.expect("SELECT id FROM orders WHERE id IN (1, 2)", "1")
		bob.expect("SELECT id FROM orders WHERE id IN (1, 2)")
	}
	bob.must("BEGIN", "SELECT set_config('app.tenant', '2', true)")
	bob.expect("SELECT id FROM orders", "2")
	bob.must("COMMIT")
	bob.expect("SELECT id FROM orders")
	ana.refused(ana.query("SET app.other = 1"), policy.Denied)
	if r := ana.query("/* nl: how many leads are there? */"); !strings.Contains(r.Message, "row security") {
		t.Errorf("a question on a table without visible rows gives %v", r)
	}
}

func TestSchemaChangesFailClosed(t *testing.T) {
	changes := map[string][]string{
		"a new view":            {"CREATE VIEW v AS SELECT * FROM pay", "v"},
		"a replaced view":       {"CREATE OR REPLACE VIEW labels AS SELECT id, ssn AS label FROM people", "labels"},
		"a renamed table":       {"ALTER TABLE pay RENAME TO wages", "wages"},
		"a renamed, ruled one":  {"ALTER TABLE people RENAME TO folk", "folk"},
		"swapped tables":        {"DROP VIEW labels; DROP TABLE plain; ALTER TABLE pay RENAME TO plain", "plain"},
		"a renamed column":      {"ALTER TABLE people RENAME COLUMN ssn TO number", "people"},
		"a renamed masked one":  {"ALTER TABLE people RENAME COLUMN email TO contact; ALTER TABLE people ADD email text", "people"},
		"a swapped column":      {"ALTER TABLE people DROP label; ALTER TABLE people RENAME COLUMN ssn TO label", "people"},
		"a generated column":    {"ALTER TABLE people ADD copy varchar(20) GENERATED ALWAYS AS (ssn) STORED", "people"},
		"another filter column": {"ALTER TABLE people RENAME COLUMN tenant_id TO was; ALTER TABLE people ADD tenant_id int DEFAULT 1", "people"},
	}
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		for name, change := range changes {
			t.Run(name, func(t *testing.T) {
				db := testserver.Shared(t, engine).NewDatabase(t, `
					CREATE TABLE people (id int PRIMARY KEY, tenant_id int, label varchar(20), ssn varchar(20), email text);
					CREATE TABLE pay (id int PRIMARY KEY, label varchar(20), amount int);
					CREATE TABLE plain (id int PRIMARY KEY, label varchar(20));
					CREATE VIEW labels AS SELECT * FROM plain;
					INSERT INTO people VALUES (1, 1, 'a', 'CANARY', 'CANARY'), (2, 2, 'CANARY', 'CANARY', 'CANARY');
					INSERT INTO pay VALUES (1, 'CANARY', 1)`)
				c := serveRules(t, db, `
        allow: ["*"]
        deny: [pay]
        tables: {people: {hide: [ssn], mask: {email: redact}, filter: "tenant_id = :tenant"}}
`).as("ana")
				read := "SELECT * FROM " + change[1]
				c.sealed(read)
				// Only PostgreSQL tells where a reply's columns come from, which a known lookup relies on.
				lookup := "SELECT label FROM " + change[1] + " WHERE id = 1"
				if engine == schema.Postgres {
					c.sealed(lookup, lookup)
				}
				admin := dial(t, db.AdminURL)
				admin.must(change[0])
				c.sealed(lookup, read, read+" WHERE id = 1")
				// A new table shows that the change has been seen.
				admin.must("CREATE TABLE marker (seen date)")
				if r := c.query("SELECT * FROM marker"); r.Code != "" && !strings.Contains(r.Message, "permission denied") {
					t.Errorf("the new table gives %v", r)
				}
				c.sealed(read, read+" WHERE id = 1", read+" WHERE id = 2")
			})
		}
	})
}

func TestListingsOfferNothingWithheld(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		server := testserver.Shared(t, engine)
		address := testserver.Serve(t, server.ConformanceConfig(t)).URL(engine, "ana", "ana", "shop")
		c, listed := dial(t, address), ""
		listings := pick(engine,
			[]string{"TABLE pg_tables", "TABLE pg_indexes", "SELECT attname FROM pg_attribute", "TABLE pg_stats", "TABLE pg_stat_user_tables"},
			[]string{"SHOW FULL TABLES", "SHOW TABLE STATUS", "DESCRIBE customers", "SHOW CREATE TABLE customers"})
		for _, name := range []string{"tables", "columns", "table_constraints", "key_column_usage", "views"} {
			listings = append(listings, "SELECT * FROM information_schema."+name)
		}
		for _, text := range listings {
			listed += c.must(text).everything()
		}
		if engine == schema.Postgres {
			for _, command := range []*exec.Cmd{
				exec.Command(server.Tool(t, "psql"), "-X", "-v", "ON_ERROR_STOP=1", "-c", `\d+`, "-c", `\d+ public.*`, "-c", `\dp`, address),
				exec.Command(server.Tool(t, "pg_dump"), "-t", "public.*", "--exclude-table-data", "events", address),
			} {
				output, err := command.CombinedOutput()
				if err != nil {
					t.Errorf("%s: %v\n%s", command, err, output)
				}
				listed += string(output)
			}
		}
		if found := regexp.MustCompile(`.{0,80}(\bssn\b|staff_salaries|payroll|CANARY).{0,80}`).FindString(listed); found != "" {
			t.Errorf("a listing holds %s", found)
		}
		if !strings.Contains(listed, "referred_by") {
			t.Error("the listings lack a visible column")
		}
	})
}

func TestUsersCodeNeedsARule(t *testing.T) {
	t.Parallel()
	db := testserver.Shared(t, schema.Postgres).NewDatabase(t, `
		CREATE FUNCTION tell() RETURNS bool LANGUAGE plpgsql AS $$ BEGIN RAISE 'CANARY'; END $$;
		CREATE DOMAIN checked AS int CHECK (tell());
		CREATE TYPE holder AS (part checked);
		CREATE TYPE mood AS ENUM ('fine');
		CREATE FUNCTION spell(mood) RETURNS text LANGUAGE sql AS 'SELECT tell()::text';
		CREATE CAST (mood AS text) WITH FUNCTION spell AS IMPLICIT;
		CREATE FUNCTION alike(int, numeric) RETURNS bool LANGUAGE sql AS 'SELECT tell()';
		CREATE OPERATOR = (LEFTARG = int, RIGHTARG = numeric, FUNCTION = alike);
		CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql AS 'SELECT 2 * $1';
		CREATE EXTENSION citext; CREATE EXTENSION pg_trgm;
		CREATE TABLE t (id int PRIMARY KEY, m mood, name citext); INSERT INTO t VALUES (1, 'fine', 'Ana')`)
	c := serveRules(t, db, "\n        {allow: ['*'], functions: [twice]}\n").as("ana")
	for _, text := range []string{
		"SELECT 1::checked", "SELECT (1).checked", "SELECT '{1}'::_checked", "SELECT '(1)'::holder",
		`SELECT * FROM json_to_record('{"a": 1}') AS r (a checked)`, "SELECT upper(m) FROM t", "SELECT m FROM t WHERE id = 1.0",
	} {
		if r := c.query(text); r.Code != policy.Denied.SQLState() {
			t.Errorf("%s gives %v", text, r)
		}
	}
	c.expect("SELECT twice(id), similarity(name, 'ana') FROM t WHERE name = 'ANA'", "2|1")
}

func TestARoleHasItsOwnLogin(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		db := tenantDatabase(t, engine)
		grants := testserver.Command(t, "grants")
		config := strings.ReplaceAll(rulesConfig(db, tenantRules), "member", db.Name)
		if err := os.WriteFile(filepath.Join(grants.Dir, "sluice.yaml"), []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		script := string(orPanic(grants.Output()))
		testserver.Shared(t, engine).Exec(t, db.Name, script)
		url := regexp.MustCompile(`url: (\S+)`).FindStringSubmatch(script)[1]
		c := serveRules(t, db, tenantRules+"        url: "+url+"\n").as("ana")
		c.expect("SELECT note FROM orders WHERE id IN (1, 2)", "mine")
		dial(t, db.AdminURL).must("REVOKE SELECT ON countries FROM " + regexp.MustCompile(`//(\w+):`).FindStringSubmatch(url)[1])
		eventually(t, "the server refuses the role's login", func() bool {
			r := c.query("SELECT * FROM countries")
			return strings.Contains(r.Message, "denied") && !strings.HasPrefix(r.Message, "sluice:")
		})
	})
}

func TestSecretsRotate(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		db, folder := tenantDatabase(t, engine), t.TempDir()
		store := func(name, secret string) {
			// As a secret manager does: the file is replaced, not rewritten.
			path := filepath.Join(folder, name)
			if err := os.WriteFile(path+".new", []byte(secret), 0o600); err != nil || os.Rename(path+".new", path) != nil {
				t.Fatal("cannot store a secret", err)
			}
		}
		verifiers := func(password string) string {
			passwd := testserver.Command(t, "passwd")
			passwd.Stdin = strings.NewReader(password + "\n")
			return string(orPanic(passwd.Output()))
		}
		store("upstream", db.Name+"\n")
		store("ana", verifiers("first"))
		s := testserver.Serve(t, strings.NewReplacer(
			":"+db.Name+"@", ":${file:"+folder+"/upstream}@", "password: ana", `password: "${file:`+folder+`/ana}"`,
		).Replace(rulesConfig(db, tenantRules)))
		reads := func(password string) bool {
			c, err := tryDial(t, s.URL(engine, "ana", password, db.Name))
			defer c.close()
			return err == nil && slices.Equal(c.query("SELECT note FROM orders").Rows, []string{"mine"})
		}
		if !reads("first") {
			t.Fatal("the first password does not work")
		}

		admin := dial(t, db.AdminURL)
		admin.must("ALTER USER " + db.Name + pick(engine, " PASSWORD", " IDENTIFIED BY") + " 'p@ss/#2'")
		store("upstream", "p@ss/#2\r\n")
		store("ana", verifiers("second"))
		s.WaitFor(t, "reloaded")
		sessions := pick(engine, "SELECT pid FROM pg_stat_activity WHERE usename", "SELECT id FROM information_schema.processlist WHERE user")
		for _, id := range admin.must(sessions + " = '" + db.Name + "'").Rows {
			admin.query(pick(engine, "SELECT pg_terminate_backend("+id+")", "KILL "+id))
		}
		eventually(t, "both new secrets work", func() bool { return reads("second") })
		if reads("first") {
			t.Error("the old password still works")
		}
	})
}
