package dburl_test

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/internal/testserver"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://ro:p%40ss@db/shop?sslmode=require":          "postgres ro p@ss shop tcp db:5432 true false",
		" PostgreSQL://ro:p@ss@[::1]:1/shop?sslmode=disable\n":  "postgres ro p@ss shop tcp [::1]:1 false true",
		"postgres:///shop?host=/run/pg&user=ro&password=p%40ss": "postgres ro p@ss shop unix /run/pg/.s.PGSQL.5432 false true",
		"mysql://ro:p%40ss@db/shop":                             "mysql ro p@ss shop tcp db:3306 true true",
		"mariadb://ro:p%40ss@db:1/my%20shop?sslMode=REQUIRED":   "mysql ro p@ss my shop tcp db:1 true false",
		"mysql://ro:p%40ss@/shop?socket=/run/my.sock":           "mysql ro p@ss shop unix /run/my.sock false true",
	} {
		u, err := dburl.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprintln(u.Engine, u.User, u.Password, u.Database, u.Network, u.Address, u.TLS != nil, u.TLSOptional)
		if got != want+"\n" || strings.Contains(u.String(), "ss") {
			t.Errorf("%s is %s", u, got)
		}
		text := u.WithLogin("a b", "x/y")
		other, err := dburl.Parse(text)
		if err != nil || other.User != "a b" || other.Password != "x/y" || other.Address != u.Address ||
			other.Database != u.Database || strings.Contains(text, "p%40ss") {
			t.Errorf("another login: %s, %v", text, err)
		}
	}
}

func TestErrorsHoldNoPassword(t *testing.T) {
	for _, text := range []string{
		"ro:hunter2@db/shop", "postgres://ro:hunter2/x@db/shop", "postgres://ro:1/hunter2@db/shop",
		"postgres://ro:hunter2%zz@db/shop", "postgres://ro:1?hunter2@db/shop", "mysql://ro:1#hunter2@db/shop",
		"postgres://ro:hunter2@db/shop?sslmode=yes", "postgres://db/shop?password=hunter2&sslmode=yes",
		"mysql://ro:hunter2@db", "mysql://ro:hunter2@db/shop?ssl-mod=required", "mysql://ro:hunter2@db/shop?tls=yes",
		"mysql://ro:hunter2@db/shop?ssl-mode=required&sslmode=disabled",
	} {
		if _, err := dburl.Parse(text); err == nil || strings.Contains(err.Error()+dburl.Redact(text), "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestTLS(t *testing.T) {
	own, other := testserver.NewCertificate(t), testserver.NewCertificate(t)
	for _, engine := range testserver.Engines {
		secure := testserver.Start(t, engine, testserver.Options{TLS: own})
		url := secure.AdminURL(string(engine)) // Each server has a database with its engine's name.
		for options, works := range map[string]bool{
			"sslmode=require": true,
			"sslmode=verify-full&sslrootcert=" + own.CertFile:   true,
			"sslmode=verify-ca&sslrootcert=" + own.CertFile:     true,
			"sslmode=verify-ca&sslrootcert=" + other.CertFile:   false,
			"sslmode=require&sslrootcert=" + other.CertFile:     false,
			"sslmode=verify-full&sslrootcert=" + other.CertFile: false,
		} {
			u, err := dburl.Parse(url + "?" + options)
			if err != nil {
				t.Fatal(err)
			}
			connector, err := u.Connector()
			if err != nil {
				t.Fatal(err)
			}
			db := sql.OpenDB(connector)
			if err := db.PingContext(t.Context()); (err == nil) != works {
				t.Errorf("%s with %s: %v", engine, options, err)
			}
			db.Close()
		}
	}
}
