// Package testserver starts real servers for tests: databases, and sluice itself.
//
// Shared returns the test binary's one server of an engine, which holds the
// conformance fixture; make your own tables in a NewDatabase. Start returns a
// private server that a test may stop or configure. Serve runs the sluice
// binary on a configuration.
//
// No TestMain is needed: whatever is started here ends with the test process.
// SLUICE_POSTGRES_BIN and SLUICE_MYSQL_BIN name folders of server programs, to
// test other versions. A missing server fails the test.
package testserver

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/localdb"
	"github.com/sluice/sluice/policy/schema"
)

// AdminPassword is the password of every server's administrator.
const AdminPassword = "admin"

// Engines lists the engines, for tests that run over both.
var Engines = []schema.Engine{schema.Postgres, schema.MySQL}

// Server is a running database server. Every login needs its password.
type Server struct {
	Engine  schema.Engine
	MariaDB bool
	// Addr is Host:Port.
	Addr string
	Host string
	Port int
	// Admin is the administrator's login: postgres or root.
	Admin string

	local  *localdb.Server
	shared bool
}

// Options configure a private server.
type Options struct {
	// Shop loads the conformance fixture.
	Shop bool
	// Settings are the server's own, each as name=value.
	Settings []string
	// TLS is offered with this certificate, if set.
	TLS *Certificate
}

var shared = map[schema.Engine]func() (*Server, error){
	schema.Postgres: sharedServer(schema.Postgres),
	schema.MySQL:    sharedServer(schema.MySQL),
}

func sharedServer(engine schema.Engine) func() (*Server, error) {
	return sync.OnceValues(func() (*Server, error) {
		s, err := start(engine, Options{Shop: true})
		if err == nil {
			s.shared = true
		}
		return s, err
	})
}

// Shared returns the server that all tests of this binary share, with the
// conformance fixture: the databases shop and shop_visible and the login
// shop_ro. Tests must leave those as they are.
func Shared(t testing.TB, engine schema.Engine) *Server {
	t.Helper()
	s, err := shared[engine]()
	check(t, err)
	return s
}

// Start returns a private server, which is removed when the test ends.
func Start(t testing.TB, engine schema.Engine, options Options) *Server {
	t.Helper()
	s, err := start(engine, options)
	check(t, err)
	s.closeAfter(t)
	return s
}

// Replica returns a streaming replica of a PostgreSQL server. A primary with
// settings that a standby must match needs them given here too.
func (s *Server) Replica(t testing.TB, settings ...string) *Server {
	t.Helper()
	if s.Engine != schema.Postgres {
		t.Fatal("testserver: only PostgreSQL has streaming replicas")
	}
	replica, err := launch(localdb.Options{
		Programs: s.local.Programs, Password: AdminPassword, Primary: s.local, Settings: settings,
	})
	check(t, err)
	replica.closeAfter(t)
	return replica
}

func start(engine schema.Engine, options Options) (*Server, error) {
	programs, err := localdb.Find(engine, os.Getenv(localdb.BinVariable(engine)))
	if err != nil {
		return nil, fmt.Errorf("%w (make test installs the servers)", err)
	}
	local := localdb.Options{Programs: programs, Password: AdminPassword, Settings: options.Settings}
	if options.TLS != nil {
		local.Certificate, local.Key = options.TLS.CertPEM, options.TLS.KeyPEM
	}
	if local.Image, err = image(programs, options.Shop); err != nil {
		return nil, err
	}
	return launch(local)
}

func launch(options localdb.Options) (*Server, error) {
	local, err := localdb.New(context.Background(), options)
	if err != nil {
		return nil, err
	}
	if err := local.Start(context.Background()); err != nil {
		return nil, errors.Join(err, local.Close())
	}
	return &Server{
		Engine: options.Programs.Engine, MariaDB: options.Programs.MariaDB,
		Addr: local.Addr(), Host: "127.0.0.1", Port: local.Port, Admin: local.Admin(), local: local,
	}, nil
}

func (s *Server) closeAfter(t testing.TB) {
	t.Cleanup(func() { check(t, s.local.Close()) })
}

// URL returns a postgres:// or mysql:// URL without options.
func (s *Server) URL(user, password, database string) string {
	return s.local.URL(user, password, database)
}

// AdminURL is the administrator's URL for a database.
func (s *Server) AdminURL(database string) string { return s.URL(s.Admin, AdminPassword, database) }

// ShopURL is the URL of the fixture's database and read-only login.
func (s *Server) ShopURL() string { return s.URL("shop_ro", "shop_ro", "shop") }

// OracleURL is ShopURL for shop_visible, which holds only what ana may see.
func (s *Server) OracleURL() string { return s.URL("shop_ro", "shop_ro", "shop_visible") }

// DB connects as the administrator until the test ends. The database may be empty.
func (s *Server) DB(t testing.TB, database string) *sql.DB {
	t.Helper()
	return s.DBAs(t, s.Admin, AdminPassword, database)
}

// DBAs is DB for any login.
func (s *Server) DBAs(t testing.TB, user, password, database string) *sql.DB {
	t.Helper()
	db, err := s.local.OpenAs(user, password, database)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Exec runs scripts as the administrator, on one connection. Each may hold
// several statements. The database may be empty.
func (s *Server) Exec(t testing.TB, database string, scripts ...string) {
	t.Helper()
	db, err := s.local.Open(database)
	check(t, err)
	defer db.Close()
	for _, script := range scripts {
		if _, err := db.Exec(script); err != nil {
			t.Fatalf("testserver: %v\nin: %.500s", err, script)
		}
	}
}

// Database is a test's own database, with a login of the same name and password
// that may read every table in it (on PostgreSQL, in public), future ones too.
type Database struct {
	Name string
	// URL is the read-only login's, AdminURL the administrator's.
	URL, AdminURL string
}

// NewDatabase makes a database and runs the scripts in it as the administrator.
// It lasts as long as the server.
func (s *Server) NewDatabase(t testing.TB, scripts ...string) Database {
	t.Helper()
	name := "t_" + strings.ToLower(rand.Text()[:10])
	grant := `CREATE USER %[1]s IDENTIFIED BY '%[1]s'; GRANT SELECT, SHOW VIEW ON %[1]s.* TO %[1]s`
	if s.Engine == schema.Postgres {
		grant = `CREATE USER %[1]s PASSWORD '%[1]s'; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO %[1]s`
	}
	s.Exec(t, "", "CREATE DATABASE "+name)
	s.Exec(t, name, append([]string{fmt.Sprintf(grant, name)}, scripts...)...)
	return Database{Name: name, URL: s.URL(name, name, name), AdminURL: s.AdminURL(name)}
}

// Tool returns the path of a program of the server's installation, such as psql:
// the first of the names that it has.
func (s *Server) Tool(t testing.TB, names ...string) string {
	t.Helper()
	path, err := s.local.Programs.Tool(names...)
	check(t, err)
	return path
}

// Log returns what the server has printed.
func (s *Server) Log() string { return s.local.Log() }

// Stop shuts a private server down cleanly.
func (s *Server) Stop(t testing.TB) {
	t.Helper()
	check(t, s.private(t).Stop())
}

// Kill ends a private server as a crash would.
func (s *Server) Kill(t testing.TB) {
	t.Helper()
	check(t, s.private(t).Kill())
}

// Restart stops a private server if it runs, and starts it on the same port,
// with any further settings.
func (s *Server) Restart(t testing.TB, settings ...string) {
	t.Helper()
	s.Stop(t)
	s.local.Settings = append(s.local.Settings, settings...)
	check(t, s.local.Start(context.Background()))
}

func (s *Server) private(t testing.TB) *localdb.Server {
	t.Helper()
	if s.shared {
		t.Fatal("testserver: the shared server must keep running; use Start")
	}
	return s.local
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("testserver: %v", err)
	}
}
