package catalog_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

type grantCase struct{ grant, want string }

// In each grant, ME is the login, which is also the database's name. An empty
// want means that the login is fit.
var grants = map[schema.Engine][]grantCase{
	schema.Postgres: {
		{"CREATE SEQUENCE s; GRANT ALL ON s TO ME; GRANT CREATE ON SCHEMA public TO ME", ""},
		{"CREATE VIEW v AS SELECT count(*) FROM t; GRANT ALL ON v TO ME; GRANT pg_monitor TO ME", ""},
		{"ALTER ROLE ME SUPERUSER", "is a superuser"},
		{"CREATE ROLE ME_r SUPERUSER; GRANT ME_r TO ME", "is a superuser through the role ME_r"},
		{"GRANT pg_read_server_files TO ME", "files through the role pg_read_server_files"},
		{"GRANT EXECUTE ON FUNCTION pg_read_file(text) TO PUBLIC", "pg_read_file(text) granted to PUBLIC"},
		{"ALTER ROLE ME REPLICATION", "REPLICATION"},
		{"GRANT UPDATE (a) ON t TO ME", "public.t, with UPDATE"},
		{"GRANT TRUNCATE ON t TO PUBLIC", "TRUNCATE granted to PUBLIC"},
		{"ALTER TABLE t OWNER TO ME; REVOKE ALL ON t FROM ME", "with ownership"},
		{"ALTER SCHEMA public OWNER TO ME", "ownership of the schema"},
		{"ALTER ROLE ME NOINHERIT; CREATE ROLE ME_r; GRANT DELETE ON t TO ME_r; GRANT ME_r TO ME", "through the role ME_r"},
		{"CREATE VIEW v AS SELECT a FROM t; GRANT INSERT ON v TO ME", "public.v, with INSERT"},
	},
	schema.MySQL: {
		{"GRANT ALL ON other.* TO ME; GRANT CREATE TEMPORARY TABLES, EXECUTE ON ME.* TO ME", ""},
		{"GRANT INSERT ON `ME\\_`.* TO ME; GRANT SELECT, PROCESS ON *.* TO ME", ""},
		{"GRANT ALL ON *.* TO ME", "sluice needs a login"},
		{"GRANT FILE ON *.* TO ME", "FILE ON *.*"},
		{"GRANT DELETE ON *.* TO ME", "DELETE ON *.*"},
		{"GRANT SELECT, DELETE ON `ME%`.* TO ME; REVOKE ALL ON ME.* FROM ME", "DELETE ON `ME%`.*"},
		{"GRANT SELECT (a), UPDATE (a) ON t TO ME", "UPDATE ON `ME`.`t`"},
		{"GRANT DROP ON t TO ME", "DROP ON"},
		{"CREATE ROLE ME_a, ME_b; GRANT DELETE ON t TO ME_b; GRANT ME_b TO ME_a; GRANT ME_a TO ME", "DELETE ON"},
	},
}

func TestCheckLogin(t *testing.T) {
	eachEngine(t, func(t *testing.T, s *testserver.Server) {
		if standbyOnly, err := open(t, s.ShopURL()).CheckLogin(t.Context()); standbyOnly || err != nil {
			t.Errorf("shop_ro: %v, %v", standbyOnly, err)
		}
		cases := grants[s.Engine]
		if s.MariaDB {
			cases = append(cases, grantCase{"GRANT DELETE ON ME.* TO PUBLIC", "granted to PUBLIC"},
				grantCase{`CREATE USER ''@'%'; GRANT INSERT ON ME.* TO ''@'%'; REVOKE ALL ON ME.* FROM ME;
					GRANT SELECT ON t TO ME`, "anonymous user"})
		}
		for _, c := range cases {
			t.Run(c.grant, func(t *testing.T) {
				db := s.NewDatabase(t, "CREATE TABLE t (a int)")
				me := strings.NewReplacer("SCHEMA", "SCHEMA", "ME", db.Name)
				s.Exec(t, db.Name, me.Replace(c.grant))
				_, err := open(t, db.URL).CheckLogin(t.Context())
				strong, refused := errors.AsType[*catalog.TooStrong](err)
				if c.want == "" && err == nil {
					return
				}
				if c.want == "" || !refused || !strings.Contains(err.Error(), me.Replace(c.want)) {
					t.Fatalf("got %v, want %q", err, c.want)
				}

				if c.want == "anonymous user" {
					s.Exec(t, "", "DROP USER ''@'%'")
				}
				fixed := db.Name + "_fixed"
				s.Exec(t, db.Name, strings.ReplaceAll(strong.Fix, "sluice_ro", fixed))
				r := open(t, s.URL(fixed, "choose a password", db.Name))
				if _, err := r.CheckLogin(t.Context()); err != nil {
					t.Errorf("the login from the fix: %v", err)
				}
				if _, table := load(t, r); table("t").Unreadable {
					t.Error("the login from the fix cannot read")
				}
			})
		}
	})
}

func TestADatabaseThatIsDownIsNotUnfit(t *testing.T) {
	for _, engine := range testserver.Engines {
		_, err := open(t, fmt.Sprintf("%s://u:hunter2@%s/d", engine, testserver.FreeAddr(t))).CheckLogin(t.Context())
		if err == nil || catalog.Unfit(err) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", engine, err)
		}
	}
}

func TestPoolers(t *testing.T) {
	s := testserver.Shared(t, schema.Postgres)
	for settings, refused := range map[string]bool{
		"pool_mode = session":     false,
		"pool_mode = transaction": true,
		"pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 2": true,
	} {
		address := testserver.FreeAddr(t)
		_, port, _ := net.SplitHostPort(address)
		config := fmt.Sprintf("[databases]\nshop = host=%s port=%d user=shop_ro password=shop_ro\n[pgbouncer]\n"+
			"listen_addr = 127.0.0.1\nlisten_port = %s\nunix_socket_dir =\nauth_type = any\n%s\n",
			s.Host, s.Port, port, settings)
		if os.Geteuid() == 0 {
			config += "user = nobody\n"
		}
		path := filepath.Join(t.TempDir(), "pgbouncer.ini")
		if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		testserver.Launch(t, exec.Command(s.Tool(t, "pgbouncer"), path)).WaitFor(t, "process up")
		_, err := open(t, "postgres://shop_ro@"+address+"/shop").CheckLogin(t.Context())
		if _, pooler := errors.AsType[*catalog.Pooler](err); pooler != refused || !refused && err != nil {
			t.Errorf("%q: %v", settings, err)
		}
	}
}
