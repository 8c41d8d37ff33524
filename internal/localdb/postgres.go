package localdb

import (
	"cmp"
	"context"
	"database/sql"
	"net/url"
	"strconv"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

type postgres struct{}

func (postgres) admin() string { return "postgres" }

func (postgres) signals() (stop, kill syscall.Signal) { return syscall.SIGINT, syscall.SIGQUIT }

func (p postgres) create(ctx context.Context, s *Server) error {
	tool := "initdb"
	arguments := []string{
		"--username=" + p.admin(), "--pwfile=" + s.path(passwordFile), "--auth=scram-sha-256",
		"--encoding=UTF8", "--locale=C", "--wal-segsize=1",
	}
	if s.Primary != nil {
		tool = "pg_basebackup"
		primary := s.Primary.URL(p.admin(), s.Primary.Password, "")
		arguments = []string{"--dbname=" + primary, "--write-recovery-conf", "--checkpoint=fast"}
	}
	path, err := s.Programs.Tool(tool)
	if err != nil {
		return err
	}
	return run(s.command(ctx, path, append(arguments, "--no-sync", "--pgdata="+s.DataDir())...))
}

func (postgres) arguments(s *Server) []string {
	settings := []string{
		"listen_addresses=127.0.0.1", "port=" + strconv.Itoa(s.Port), "unix_socket_directories=",
		"max_connections=200", "fsync=off", "full_page_writes=off", "max_wal_size=256MB", "min_wal_size=2MB",
	}
	if s.Certificate != nil {
		settings = append(settings, "ssl=on", "ssl_cert_file="+s.path(certificateFile), "ssl_key_file="+s.path(keyFile))
	}
	arguments := []string{"-D", s.DataDir()}
	for _, setting := range append(settings, s.Settings...) {
		arguments = append(arguments, "-c", setting)
	}
	return arguments
}

func (postgres) open(addr, user, password, database string) (*sql.DB, error) {
	// What is spelt out here would otherwise come from the user's PG* variables.
	u := url.URL{
		Scheme: "postgres", User: url.UserPassword(user, password), Host: addr, Path: "/" + cmp.Or(database, "postgres"),
		RawQuery: "sslmode=disable&sslrootcert=&channel_binding=disable&target_session_attrs=any&options=",
	}
	config, err := pgx.ParseConfig(u.String())
	if err != nil {
		return nil, err
	}
	return stdlib.OpenDB(*config), nil
}
