package localdb

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"syscall"

	"github.com/go-sql-driver/mysql"
)

type mysqld struct{}

func (mysqld) admin() string { return "root" }

func (mysqld) signals() (stop, kill syscall.Signal) { return syscall.SIGTERM, syscall.SIGKILL }

// initSQL runs at each start, before the first login. The other root accounts
// have no password, and are reached only by a socket in the private folder.
func initSQL(password string) []byte {
	return fmt.Appendf(nil, `CREATE USER IF NOT EXISTS 'root'@'127.0.0.1';
ALTER USER 'root'@'127.0.0.1' IDENTIFIED BY '%s';
GRANT ALL ON *.* TO 'root'@'127.0.0.1' WITH GRANT OPTION;
`, password)
}

// storage holds the options that must be the same at creation and at start.
func (mysqld) storage(s *Server) []string {
	options := []string{
		"--no-defaults", "--datadir=" + s.DataDir(), "--skip-name-resolve",
		"--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--innodb-use-native-aio=0",
	}
	if s.Programs.MariaDB {
		options = append(options, "--innodb-log-file-size=32M", "--innodb-flush-method=nosync")
	} else {
		options = append(options, "--innodb-redo-log-capacity=32M", "--innodb-flush-method=nosync", "--skip-log-bin")
	}
	for _, setting := range s.Settings {
		options = append(options, "--"+setting)
	}
	return options
}

func (m mysqld) create(ctx context.Context, s *Server) error {
	if !s.Programs.MariaDB {
		return run(s.command(ctx, s.Programs.Server, append(m.storage(s), "--initialize-insecure")...))
	}
	tool, err := s.Programs.Tool("mariadb-install-db", "mysql_install_db")
	if err != nil {
		return err
	}
	arguments := append(m.storage(s), "--auth-root-authentication-method=normal", "--skip-test-db")
	return run(s.command(ctx, tool, arguments...))
}

func (m mysqld) arguments(s *Server) []string {
	options := []string{
		"--bind-address=127.0.0.1", "--port=" + strconv.Itoa(s.Port), "--socket=mysql.sock", "--loose-mysqlx=0",
		"--init-file=" + s.path(initFile), "--character-set-server=utf8mb4", "--max-connections=300",
		"--max-allowed-packet=64M", "--innodb-buffer-pool-load-at-startup=0",
	}
	if s.Certificate != nil {
		certificate := s.path(certificateFile)
		options = append(options, "--ssl-ca="+certificate, "--ssl-cert="+certificate, "--ssl-key="+s.path(keyFile))
	}
	// --no-defaults must come first, and the caller's settings last.
	return slices.Insert(m.storage(s), 1, options...)
}

func (mysqld) open(addr, user, password, database string) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr, config.DBName = "tcp", addr, database
	config.User, config.Passwd = user, password
	config.MultiStatements = true
	config.TLSConfig = "preferred"
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}
