package test

import (
	"fmt"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// Drivers decode MariaDB's JSON by a field that the server sends only to those who ask, as its CLI does.
func TestMySQLColumnsKeepTheirExtendedTypes(t *testing.T) {
	t.Parallel()
	secure := testserver.Start(t, schema.MySQL, testserver.Options{TLS: testserver.NewCertificate(t)})
	for _, server := range []*testserver.Server{testserver.Shared(t, schema.MySQL), secure} {
		db := server.NewDatabase(t, `CREATE TABLE t (id int PRIMARY KEY, j json); INSERT INTO t VALUES (1, '[2]')`)
		gateway := testserver.Serve(t, fmt.Sprintf(`
databases: {%[1]s: {url: "%[2]s"}}
users: {%[1]s: {password: %[1]s, role: all}}
roles: {all: {databases: {%[1]s: {allow: ["*"]}}}}`, db.Name, db.URL))
		through := gateway.URL(schema.MySQL, db.Name, db.Name, db.Name)
		describe := func(address string) string {
			u, _ := url.Parse(address)
			printed, err := exec.Command(server.Tool(t, "mariadb", "mysql"), "--no-defaults", "-h"+u.Hostname(),
				"-P"+u.Port(), "-u"+db.Name, "-p"+db.Name, "--table", "--column-type-info", db.Name,
				"-e", "SELECT * FROM t; "+strings.Repeat("SELECT * FROM t WHERE id = 1; ", 20)).CombinedOutput()
			if err != nil {
				t.Fatalf("%v: %s", err, printed)
			}
			return string(printed)
		}
		got, want := describe(through), describe(db.URL)
		if got != want || !strings.Contains(strings.ToLower(got), "json") {
			t.Errorf("got:\n%.1500s\nwant:\n%.1500s", got, want)
		}
		dial(t, through).expect("SELECT * FROM t", "1|[2]") // this driver does not ask
	}
}

// Prisma sends LIKE CONCAT('%', ?, '%'), which fails if the literals and the value differ in collation.
func TestMySQLBoundTextHasTheClientsCollation(t *testing.T) {
	t.Parallel()
	_, address := shop(t, schema.MySQL, "pool: 1", "")
	c, other := dial(t, address), dial(t, address)
	c.must("SET NAMES utf8mb4 COLLATE utf8mb4_unicode_ci")
	other.must("SELECT id FROM products")
	r := c.prepared("SELECT id, COLLATION(CONCAT('%', $1)) FROM products WHERE name LIKE CONCAT('%', $2, '%')", "x", "whisk")
	if len(r.Rows) != 1 || r.Rows[0] != "3|utf8mb4_unicode_ci" {
		t.Errorf("got %v", r)
	}
}

func TestMariaDBShowsASequence(t *testing.T) {
	t.Parallel()
	_, address := shop(t, schema.MySQL, "", "")
	const show = "SHOW CREATE SEQUENCE invoice_seq"
	got, want := dial(t, address).query(show), dial(t, testserver.Shared(t, schema.MySQL).ShopURL()).query(show)
	if !sameRows(got, want) || (got.err == nil) != (want.err == nil) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestWhatDatabaseBrowsersSendAsTheyConnect(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		config := testserver.Shared(t, engine).ConformanceConfig(t)
		c := dial(t, testserver.Serve(t, config).URL(engine, "ana", "ana", "shop"))
		if engine == schema.MySQL {
			c.must("SET character_set_server = 'latin1', read_buffer_size = 262144")
			c.must("SELECT CURRENT_ROLE()")
			return
		}
		const set = "SELECT set_config('%[1]s', '%[2]s', false) FROM pg_show_all_settings() WHERE name = '%[1]s'"
		c.expect(fmt.Sprintf(set, "bytea_output", "escape"), "escape")
		c.expect("SELECT 'a'::bytea", "a")
		c.must(fmt.Sprintf(set, "default_transaction_read_only", "off"))
		c.expect("SHOW default_transaction_read_only", "on")
		c.refused(c.query(fmt.Sprintf(set, "session_replication_role", "replica")), policy.Denied)
		c.refused(c.query("SELECT set_config(name, 'off', false) FROM pg_show_all_settings()"), policy.Denied)
		c.expect("SELECT count(*) FROM pg_replication_slots", "0")
	})
}
