// Package store keeps what outlives a process: translations, traces, feedback,
// budgets and embeddings. One schema and one set of statements serve SQLite and
// PostgreSQL, and any number of processes may share either. Bodies are JSON
// that only their writer understands.
package store

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/mattn/go-sqlite3"
)

// Version is that of the schema and of the bodies in it.
const Version = 1

// Memory is the location of a store that lasts until it is closed.
const Memory = ":memory:"

//go:embed schema.sql
var schemaSQL string

// Store is safe for concurrent use.
//
// SQLite numbers placeholders in the order in which they first appear, so every
// statement here uses $1 before $2.
type Store struct{ db *sql.DB }

// Open opens a SQLite path or a PostgreSQL URL, and creates the schema if it is
// missing. An empty location is the user's state folder.
func Open(ctx context.Context, location string) (*Store, error) {
	open, prepare := openSQLite, prepareSQLite
	if strings.Contains(location, "://") {
		open, prepare = openPostgres, preparePostgres
	}
	db, err := open(location)
	if err != nil {
		return nil, fmt.Errorf("cannot open the store: %w", err)
	}
	s := &Store{db}
	if err := s.transaction(ctx, func(tx *sql.Tx) error { return migrate(ctx, tx, prepare) }); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the store: %w", err), db.Close())
	}
	return s, nil
}

// Validate reports a location that can never open.
func Validate(location string) error {
	if !strings.Contains(location, "://") {
		return nil
	}
	_, err := postgresConfig(location)
	return err
}

// Close closes the connections.
func (s *Store) Close() error { return s.db.Close() }

func postgresConfig(location string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(location)
	if err != nil {
		// The library's error can quote the password.
		return nil, errors.New("store must be a file's path or a valid postgres:// URL")
	}
	return config, nil
}

func openPostgres(location string) (*sql.DB, error) {
	config, err := postgresConfig(location)
	if err != nil {
		return nil, err
	}
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(4)
	return db, nil
}

func openSQLite(path string) (*sql.DB, error) {
	source := path
	if path != Memory {
		file, err := createPrivate(path)
		if err != nil {
			return nil, err
		}
		source = (&url.URL{Scheme: "file", Path: file}).String()
	}
	db, err := sql.Open("sqlite3", source+"?_txlock=immediate&_busy_timeout=2000&_synchronous=NORMAL")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	// Switching to WAL does not wait for other processes, and whichever wins sets it for all.
	_, err = db.Exec("PRAGMA journal_mode = WAL") //nolint:noctx // bounded by the busy timeout
	if failure, ok := errors.AsType[sqlite3.Error](err); err != nil && (!ok || failure.Code != sqlite3.ErrBusy) {
		return nil, errors.Join(fmt.Errorf("%s: %w", source, err), db.Close())
	}
	return db, nil
}

// createPrivate makes the file for its owner alone, and returns its full path.
// SQLite gives its journals the same mode.
func createPrivate(path string) (string, error) {
	if path == "" {
		state := os.Getenv("XDG_STATE_HOME")
		if state == "" {
			home, err := os.UserHomeDir()
			if err != nil {
				return "", err
			}
			state = filepath.Join(home, ".local", "state")
		}
		path = filepath.Join(state, "sluice", "store.db")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	// Closing a descriptor of a file that is in use would drop SQLite's locks, hence O_EXCL.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600) //nolint:gosec // the operator's own path
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	return filepath.Abs(path)
}

// A preparer excludes other processes and reports whether the schema exists.
type preparer func(context.Context, *sql.Tx) (exists bool, err error)

func prepareSQLite(ctx context.Context, tx *sql.Tx) (exists bool, err error) {
	err = tx.QueryRowContext(ctx, `SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'sluice_store'`).Scan(&exists)
	return exists, err
}

func preparePostgres(ctx context.Context, tx *sql.Tx) (exists bool, err error) {
	if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtext('sluice_store'))`); err != nil {
		return false, err
	}
	err = tx.QueryRowContext(ctx, `
		SELECT count(*) > 0 FROM pg_class WHERE relname = 'sluice_store' AND pg_table_is_visible(oid)`).Scan(&exists)
	return exists, err
}

func migrate(ctx context.Context, tx *sql.Tx, prepare preparer) error {
	exists, err := prepare(ctx, tx)
	if err != nil {
		return err
	}
	if !exists {
		if _, err := tx.ExecContext(ctx, schemaSQL); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO sluice_store VALUES ($1, $2)`, Version, time.Now().UnixMicro())
		return err
	}
	var version int
	if err := tx.QueryRowContext(ctx, `SELECT version FROM sluice_store`).Scan(&version); err != nil {
		return err
	}
	if version != Version {
		return fmt.Errorf("it has version %d and this sluice reads version %d; upgrade sluice or name another store",
			version, Version)
	}
	return nil
}

func (s *Store) transaction(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		_ = tx.Rollback() // the work's error is the cause
		return err
	}
	return tx.Commit()
}

func affected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// each calls scan for every row of a query's result.
func each(rows *sql.Rows, err error, scan func() error) error {
	if err != nil {
		return err
	}
	for err == nil && rows.Next() {
		err = scan()
	}
	return errors.Join(err, rows.Err(), rows.Close())
}

// Retention bounds what Prune leaves.
type Retention struct {
	Traces   int
	TraceAge time.Duration
}

const (
	maxTranslations = 100_000
	maxFeedback     = 100_000
	maxVectors      = 100_000
)

// Prune deletes what is too old or too many, the least recent first.
func (s *Store) Prune(ctx context.Context, keep Retention) error {
	var errs []error
	run := func(statement string, argument int64) {
		_, err := s.db.ExecContext(ctx, statement, argument)
		errs = append(errs, err)
	}
	limit := func(table, column string, rows int) {
		run(fmt.Sprintf(`DELETE FROM %[1]s WHERE %[2]s <= (SELECT %[2]s FROM %[1]s ORDER BY %[2]s DESC LIMIT 1 OFFSET $1)`,
			table, column), int64(rows))
	}
	limit("sluice_translations", "used", maxTranslations)
	limit("sluice_traces", "created", keep.Traces)
	limit("sluice_feedback", "created", maxFeedback)
	limit("sluice_vectors", "created", maxVectors)
	now := time.Now()
	run(`DELETE FROM sluice_traces WHERE created < $1`, now.Add(-keep.TraceAge).UnixMicro())
	run(`DELETE FROM sluice_leases WHERE expires < $1`, now.UnixMicro())
	run(`DELETE FROM sluice_rates WHERE due < $1`, now.UnixMicro())
	_, err := s.db.ExecContext(ctx, `DELETE FROM sluice_spend WHERE day < $1`, day(now.AddDate(0, 0, -1)))
	return errors.Join(append(errs, err)...)
}
