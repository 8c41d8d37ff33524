package catalog

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/internal/sqltext"
	"github.com/sluice/sluice/policy/schema"
)

//go:embed postgres.sql
var postgresFile string

var postgresSQL = namedQueries(postgresFile)

type postgres struct{ url *dburl.URL }

func (postgres) setUp() []string { return []string{postgresSQL["set up"]} }

func (postgres) sessionQuery() string { return "SELECT pg_catalog.pg_backend_pid()" }

func (postgres) hint(ctx context.Context, db *sql.DB) (hint string, certain bool, err error) {
	err = db.QueryRowContext(ctx, postgresSQL["hint"]).Scan(&hint)
	return hint, true, err
}

func (postgres) digest(ctx context.Context, db *sql.DB) (digest string, err error) {
	err = db.QueryRowContext(ctx, postgresSQL["digest"]).Scan(&digest)
	return digest, err
}

func (postgres) sizes(ctx context.Context, db querier, share, shares int) (map[schema.Name]float64, error) {
	sizes, err := readSizes(ctx, db, postgresSQL["sizes"], share, shares)
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == "55P03" {
		return nil, nil // A table was locked just now. Its next turn leaves it out.
	}
	return sizes, err
}

func (postgres) unchanged(ctx context.Context, db *sql.DB, tables []*schema.Table) (bool, error) {
	ids := make([]uint32, len(tables))
	for i, t := range tables {
		ids[i] = t.ID
	}
	var id uint32
	var stamp string
	stamps := map[uint32]string{}
	if err := each(ctx, db, postgresSQL["unchanged"], []any{&id, &stamp}, func() { stamps[id] = stamp }, ids); err != nil {
		return false, err
	}
	for _, t := range tables {
		if stamps[t.ID] != t.Stamp {
			return false, nil
		}
	}
	return true, nil
}

func (postgres) lag(ctx context.Context, db *sql.DB) (lag Lag, err error) {
	err = db.QueryRowContext(ctx, postgresSQL["lag"]).Scan(&lag.Seconds, &lag.Replica, &lag.CutOff)
	return lag, err
}

// checkLogin lets a standby excuse only the power to write, which is all that it takes away.
func (p postgres) checkLogin(ctx context.Context, db *sql.DB) (standbyOnly bool, err error) {
	if err := p.refuseGrant(ctx, db, postgresSQL["powers"]); err != nil {
		return false, err
	}
	refusal := p.refuseGrant(ctx, db, postgresSQL["writes"])
	if !Unfit(refusal) {
		return false, refusal
	}
	if err := db.QueryRowContext(ctx, "SELECT pg_is_in_recovery()").Scan(&standbyOnly); err != nil || standbyOnly {
		return standbyOnly, err
	}
	return false, refusal
}

// refuseGrant returns a *TooStrong for the grant that a query finds, if it finds one.
func (p postgres) refuseGrant(ctx context.Context, db *sql.DB, query string) error {
	var holder, reason, revoke string
	err := db.QueryRowContext(ctx, query).Scan(&holder, &reason, &revoke)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	switch holder {
	case "public":
		reason += " granted to PUBLIC"
	case p.url.User:
		revoke = ""
	default:
		reason, revoke = reason+" through the role "+holder, ""
	}
	login := Login{Engine: schema.Postgres, Database: p.url.Database, Name: p.url.User}
	names, err := column(ctx, db, postgresSQL["user schemas"])
	if err != nil {
		return err
	}
	for _, name := range names {
		login.Schemas = append(login.Schemas, Schema{Name: name, Owners: []string{""}})
	}
	return tooStrong(login, reason, revoke)
}

// probeRows reports, for as many tables as it can in a second, whether row
// security lets no row through. A policy that fails or is slow gives no answer.
func probeRows(ctx context.Context, db *sql.DB, tables []*schema.Table) map[*schema.Table]bool {
	empty := map[*schema.Table]bool{}
	deadline := time.Now().Add(time.Second)
	for _, t := range tables {
		if time.Now().After(deadline) {
			break
		}
		if none, err := probeTable(ctx, db, t.Name); err == nil {
			empty[t] = none
		}
	}
	return empty
}

func probeTable(ctx context.Context, db *sql.DB, name schema.Name) (empty bool, err error) {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return false, err
	}
	if _, err = tx.ExecContext(ctx, "SET LOCAL statement_timeout = '200ms'"); err == nil {
		query := "SELECT NOT EXISTS (SELECT FROM " + sqltext.Name(schema.Postgres, name.Schema, name.Name) + ")"
		err = tx.QueryRowContext(ctx, query).Scan(&empty)
	}
	return empty, errors.Join(err, tx.Rollback())
}
