package testserver

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/scratch"
	"github.com/sluice/sluice/policy/schema"
)

func text(t *testing.T, db *sql.DB, query string) (value string) {
	t.Helper()
	check(t, db.QueryRow(query).Scan(&value))
	return value
}

func TestSharedServerHoldsTheFixtureBehindPasswords(t *testing.T) {
	for _, engine := range Engines {
		t.Run(string(engine), func(t *testing.T) {
			s := Shared(t, engine)
			if got := text(t, s.DBAs(t, "shop_ro", "shop_ro", "shop"), "SELECT max(id) FROM events"); got != "1000000" {
				t.Errorf("last event = %s", got)
			}
			for _, user := range []string{"shop_ro", s.Admin} {
				if s.DBAs(t, user, "", "shop").Ping() == nil {
					t.Errorf("%s logged in without a password", user)
				}
			}
			own := s.NewDatabase(t, "CREATE TABLE a (n int); INSERT INTO a VALUES (7)")
			reader := s.DBAs(t, own.Name, own.Name, own.Name)
			if got := text(t, reader, "SELECT n FROM a"); got != "7" {
				t.Errorf("n = %s", got)
			}
			if _, err := reader.Exec("DELETE FROM a"); err == nil {
				t.Error("the read-only login deleted rows")
			}
		})
	}
}

func TestPrivateServerRestartsWithItsDataAndSettings(t *testing.T) {
	queries := map[schema.Engine][2]string{
		schema.Postgres: {"SHOW max_connections", "SHOW ssl_cert_file"},
		schema.MySQL:    {"SELECT @@max_connections", "SELECT @@ssl_cert"},
	}
	for engine, query := range queries {
		t.Run(string(engine), func(t *testing.T) {
			s := Start(t, engine, Options{TLS: NewCertificate(t), Settings: []string{"max_connections=31"}})
			own := s.NewDatabase(t, "CREATE TABLE a (n int); INSERT INTO a VALUES (7)")
			s.Restart(t)
			s.Kill(t)
			if s.DB(t, "").Ping() == nil {
				t.Fatal("a killed server answered")
			}
			s.Restart(t)
			db := s.DB(t, own.Name)
			got := fmt.Sprint(text(t, db, "SELECT n FROM a"), " ", text(t, db, query[0]), " ", text(t, db, query[1]))
			if !strings.HasPrefix(got, "7 31 ") || !strings.HasSuffix(got, "server.crt") {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestReplicaFollowsItsPrimary(t *testing.T) {
	primary := Start(t, schema.Postgres, Options{})
	replica := primary.Replica(t).DB(t, "")
	primary.Exec(t, "", "CREATE TABLE later (n int)")
	Eventually(t, patience, "the replica has the table", func() bool {
		return text(t, replica, "SELECT pg_is_in_recovery() AND to_regclass('later') IS NOT NULL") == "true"
	})
}

func TestServerEndsWithAKilledTestProcess(t *testing.T) {
	const child = "TESTSERVER_CHILD"
	if os.Getenv(child) != "" {
		s := Start(t, schema.Postgres, Options{})
		fmt.Println(s.Port, filepath.Dir(s.local.DataDir()), "started")
		time.Sleep(patience)
	}
	cmd := exec.Command(os.Args[0], "-test.run="+t.Name())
	cmd.Env = append(os.Environ(), child+"=1")
	process := Launch(t, cmd)
	process.WaitFor(t, "started")
	var port int
	var folder string
	_, err := fmt.Sscan(process.Output(), &port, &folder)
	check(t, err)
	process.Signal(t, os.Kill)
	Eventually(t, patience, "the folder and the port are free", func() bool {
		_, err := os.Stat(folder)
		return os.IsNotExist(err) && scratch.IsFree(port)
	})
}
