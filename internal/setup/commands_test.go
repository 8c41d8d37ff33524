package setup_test

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/internal/password"
	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

func eachEngine(t *testing.T, test func(*testing.T, *testserver.Server, *operator)) {
	t.Parallel()
	testserver.OverEngines(t, func(t *testing.T, engine schema.Engine) {
		test(t, testserver.Shared(t, engine), newOperator(t))
	})
}

// operator runs the built program in one folder.
type operator struct {
	*testing.T
	path  string
	stdin string
}

func newOperator(t *testing.T) *operator {
	return &operator{T: t, path: filepath.Join(t.TempDir(), "sluice.yaml")}
}

const works, fails = true, false

// run checks how a command ends and that it prints each of want.
func (o *operator) run(arguments []string, outcome bool, want ...string) string {
	o.Helper()
	cmd := testserver.Command(o, arguments...)
	cmd.Dir, cmd.Stdin = filepath.Dir(o.path), strings.NewReader(o.stdin)
	raw, err := cmd.CombinedOutput()
	output := string(raw)
	o.Logf("$ sluice %s\n%s", strings.Join(arguments, " "), output)
	if (err == nil) != outcome {
		o.Fatalf("it ended with %v", err)
	}
	for _, text := range want {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), text) {
			o.Errorf("it did not print %q", text)
		}
	}
	return output
}

func words(arguments ...string) []string { return arguments }

func (o *operator) write(text string) {
	o.Helper()
	if err := os.WriteFile(o.path, []byte(text), 0o600); err != nil {
		o.Fatal(err)
	}
}

func (o *operator) read() string {
	text, _ := os.ReadFile(o.path)
	return string(text)
}

func (o *operator) connect(s *testserver.Server, url string) *sql.DB {
	o.Helper()
	u, err := dburl.Parse(url)
	if err != nil {
		o.Fatal(err)
	}
	return s.DBAs(o, u.User, u.Password, u.Database)
}

const smallShop = `
	CREATE TABLE customers (id int PRIMARY KEY, tenant_id int, name varchar(40), email varchar(40), ssn varchar(20));
	INSERT INTO customers VALUES (1, 1, 'Ana', 'ana@example.invalid', '123');
	CREATE TABLE salaries (amount int);
	CREATE TABLE members (tenant_id int, person varchar(20), note varchar(20));
	CREATE TABLE numbers (n int);
	INSERT INTO numbers VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
	CREATE VIEW contacts AS SELECT email FROM customers;
	CREATE VIEW digits AS SELECT n FROM numbers`

func shopConfig(db testserver.Database) string {
	return strings.NewReplacer("SHOP", db.Name, "URL", db.URL).Replace(`
databases:
  SHOP: {url: "URL"}
users:
  ana: {password: ana, role: SHOP_role, attributes: {person: ana}}
roles:
  SHOP_role:
    limits: {time: 300ms}
    databases:
      SHOP:
        allow: ["*"]
        deny: [salaries, members]
        tables:
          customers:
            hide: [ssn, tenant_id]
            mask: {email: redact}
            filter: tenant_id IN (SELECT tenant_id FROM members WHERE person = :person)
`)
}

func TestTheServerEnforcesGrants(t *testing.T) {
	eachEngine(t, func(t *testing.T, s *testserver.Server, o *operator) {
		db := s.NewDatabase(t, smallShop)
		o.write(shopConfig(db))
		script := o.run(words("grants"), works)
		s.Exec(t, db.Name, script, script)
		url := regexp.MustCompile(`url: (\S+)`).FindStringSubmatch(script)[1]
		direct := o.connect(s, url)
		if _, err := direct.Exec("SELECT id, name, n FROM customers, digits"); err != nil {
			t.Fatal(err)
		}
		refused := []string{
			"INSERT INTO numbers VALUES (1)", "DELETE FROM numbers", "CREATE TABLE mine (a int)",
			"SELECT * FROM salaries", "SELECT ssn FROM customers", "SELECT * FROM contacts", "SELECT note FROM members",
		}
		if s.Engine == schema.Postgres {
			refused = append(refused, "BEGIN READ WRITE; DELETE FROM numbers")
		}
		if s.Engine == schema.Postgres || s.MariaDB { // MySQL has no time limit for an account.
			refused = append(refused, "SELECT sum(a.n) FROM numbers a, numbers b, numbers c, numbers d, numbers e, "+
				"numbers f, numbers g, numbers h, numbers i, numbers j, numbers k, numbers l")
		}
		byServer := regexp.MustCompile(`denied|read-only|statement timeout|max_statement_time`)
		for _, statement := range refused {
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			if _, err := o.connect(s, url).ExecContext(ctx, statement); err == nil || !byServer.MatchString(err.Error()) {
				t.Errorf("%s: %v", statement, err)
			}
			cancel()
		}

		// The login has all that the rewritten statements need, until the rules change.
		o.write(o.read() + "        url: " + url + "\n")
		o.run(words("policy", "check", "SELECT * FROM customers, digits"), works, "admitted")
		if strings.Contains(o.run(words("doctor"), works), "grants differ") {
			t.Error("fresh grants are called stale")
		}
		o.write(strings.Replace(o.read(), "[salaries,", "[salaries, numbers,", 1))
		o.run(words("doctor"), works, "grants differ")
		s.Exec(t, db.Name, o.run(words("grants"), works))
		if _, err := o.connect(s, url).Exec("SELECT n FROM numbers"); err == nil || !byServer.MatchString(err.Error()) {
			t.Errorf("a table that is denied now: %v", err)
		}

		o.write(shopConfig(db) + "        url: " + db.URL + "\n")
		o.run(words("grants"), fails, "sluice.yaml:18", "has another use")
	})
}

// manager makes an administrator who is no superuser, as a managed service does.
func manager(t *testing.T, s *testserver.Server, db testserver.Database) string {
	name := db.Name + "_admin"
	s.Exec(t, db.Name, strings.NewReplacer("ADMIN", name, "SHOP", db.Name).Replace(map[schema.Engine]string{
		schema.Postgres: `CREATE ROLE ADMIN LOGIN CREATEROLE PASSWORD 'hunter2'; ALTER DATABASE SHOP OWNER TO ADMIN;
			ALTER TABLE customers OWNER TO ADMIN; ALTER TABLE numbers OWNER TO ADMIN; ALTER VIEW contacts OWNER TO ADMIN`,
		schema.MySQL: `CREATE USER ADMIN IDENTIFIED BY 'hunter2'; GRANT CREATE USER ON *.* TO ADMIN;
			GRANT ALL ON SHOP.* TO ADMIN WITH GRANT OPTION`,
	}[s.Engine]))
	return s.URL(name, "hunter2", db.Name)
}

func TestInit(t *testing.T) {
	eachEngine(t, func(t *testing.T, s *testserver.Server, o *operator) {
		db := s.NewDatabase(t, smallShop)
		admin := manager(t, s, db)
		o.run(words("init", admin), fails, "GRANT SELECT", "customers: ssn hidden, email masked (hash)", "--yes")
		o.run(words("init", "--dry-run", admin), works)
		o.run(words("init", "-y", db.URL), fails)
		o.run(words("init", "-y", "--login", db.Name, admin), fails, "exists")
		if _, err := os.Stat(o.path); err == nil {
			t.Fatal("a file was left behind")
		}

		o.stdin = "y\nyes\n"
		output := o.run(words("init", admin), works, "Created the login sluice_ro", "views are refused", "contacts")
		written := o.read()
		t.Log(written)
		if info, _ := os.Stat(o.path); strings.Contains(output+written, "hunter2") || info.Mode().Perm() != 0o600 {
			t.Error("a password is exposed")
		}
		file, err := config.Load(o.path)
		if err != nil {
			t.Fatal(err)
		}
		if file.Model.Share != "values" || file.Roles["bi"].Limits.Rows < 1_048_576 {
			t.Errorf("model %+v, roles %+v", file.Model, file.Roles)
		}
		o.run(words("doctor"), works, "can only read")
		o.run(words("policy", "check", "--role", "bi"), works, "customers ssn hidden, email masked (hash)", "numbers all")
		o.run(words("policy", "check", "SELECT count(DISTINCT email) FROM customers"), works, "As analyst", "As bi")

		o.run(words("init", "-y", admin), fails, "never overwrites")
		o.run(words("init", "-y", "-c", "second.yaml", admin), works, "Created the login sluice_ro_")
		if _, err := o.connect(s, file.Databases[db.Name].URL).Exec("SELECT n FROM numbers"); err != nil || o.read() != written {
			t.Errorf("a second run harmed the first: %v", err)
		}
	})
}

func TestInitWithOddNames(t *testing.T) {
	eachEngine(t, func(t *testing.T, s *testserver.Server, o *operator) {
		script := "CREATE TABLE \"a.b*: #x\n'é\" (id int, \"${HOME} password\" text, \"e-mail, [x]\" text, \"null\" text)"
		if s.Engine == schema.MySQL {
			script = strings.ReplaceAll(script, `"`, "`")
		}
		db := s.NewDatabase(t, script)
		o.run(words("init", "-y", "--login", db.Name+`'"x`, s.AdminURL(db.Name)), works)
		o.run(words("policy", "check"), works, "${HOME} password hidden, e-mail, [x] masked (hash)")
		s.Exec(t, db.Name, o.run(words("grants"), works))
	})
}

func TestRowSecurityAndPublicGrantsAreReported(t *testing.T) {
	s, o := testserver.Shared(t, schema.Postgres), newOperator(t)
	db := s.NewDatabase(t, smallShop, "ALTER TABLE numbers ENABLE ROW LEVEL SECURITY; GRANT INSERT ON salaries TO PUBLIC")
	output := o.run(words("init", "-y", "--login", db.Name+"_ro", s.AdminURL(db.Name)), fails, "no rows in public.numbers")
	o.run(words("doctor"), fails, "granted to PUBLIC", "CREATE POLICY")
	s.Exec(t, db.Name, regexp.MustCompile(`(CREATE POLICY|REVOKE) .*`).FindAllString(output, -1)...)
	if strings.Contains(o.run(words("doctor"), works), "row security") {
		t.Error("the fixes did not work")
	}
}

func TestPolicyCheck(t *testing.T) {
	eachEngine(t, func(t *testing.T, s *testserver.Server, o *operator) {
		o.write(strings.ReplaceAll(s.ConformanceConfig(t), "_ADDR}", "_ADDR:-off}"))
		o.run(words("policy", "check"), works, "Role analyst on shop (users: ana)", "product_catalog all",
			"customers ssn hidden, email masked (redact); rows where tenant_id = :tenant",
			"payroll denied: it reads", "star_employee denied: it calls top_earner")
		o.run(words("policy", "check", "SELECT * FROM customers"), works, "admitted", "'***'", "rows read")
		o.run(words("policy", "check", "-u", "ana", "SELECT ssn FROM customers"), fails, "42501")
		o.run(words("policy", "check", "SELECT sum(amount) FROM events"), fails, "53400", "estimate:")
		o.run(words("policy", "check", "-u", "anna"), fails, `did you mean "ana"?`)
		o.write(strings.Replace(o.read(), "[ssn]", "[snn]", 1))
		o.run(words("policy", "check"), fails, "sluice.yaml:", `did you mean "ssn"?`)
	})
}

func TestDoctor(t *testing.T) {
	eachEngine(t, func(t *testing.T, s *testserver.Server, o *operator) {
		o.run(words("doctor"), fails, "sluice init")
		db := s.NewDatabase(t, smallShop)
		model := func(url string) string { return "model: {name: m, base_url: '" + url + "'}\n" }
		endpoint := testmodel.Start(t)
		endpoint.Respond(func(testmodel.Request) testmodel.Reply { return testmodel.Answer("SELECT 1") })
		healthy := shopConfig(db) + model(endpoint.URL)
		o.write(healthy)
		o.run(words("doctor"), works, "ok model: it answers")
		for _, c := range []struct {
			old, fault string
			outcome    bool
			want       string
		}{
			{db.URL, s.AdminURL(db.Name), fails, "is a superuser"},
			{db.URL, s.URL(db.Name, "wrong", db.Name), fails, "the URL at sluice.yaml:3"},
			{s.Addr, testserver.FreeAddr(t), fails, "Check that the server runs"},
			{"[salaries", "[salary", fails, "sluice.yaml:12"},
			{"{person: ana}", "{}", works, "needs the attribute person"},
			{"users:", "audit: {path: gone/audit.jsonl}\nusers:", fails, "FAIL audit log"},
			{healthy, shopConfig(db) + model("http://"+testserver.FreeAddr(t)), fails, "FAIL model"},
		} {
			o.write(strings.Replace(healthy, c.old, c.fault, 1))
			o.run(words("doctor"), c.outcome, c.want)
		}
	})
}

func TestPasswd(t *testing.T) {
	o := newOperator(t)
	o.run(words("passwd"), fails, "empty")
	o.stdin = "\ufeffpä ss\r\n"
	secret, err := password.New("ana", strings.TrimSpace(o.run(words("passwd"), works, "SCRAM-SHA-256$")))
	if err != nil || !secret.Check("pä ss") || !secret.ServesMySQL() {
		t.Errorf("the verifiers do not fit the password: %v", err)
	}
}
