package catalog

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"strconv"

	driver "github.com/go-sql-driver/mysql"

	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/policy/schema"
)

//go:embed mysql.sql
var mysqlFile string

var mysqlSQL = namedQueries(mysqlFile)

type mysql struct{ url *dburl.URL }

func (mysql) setUp() []string {
	return []string{mysqlSQL["set up"], "SET SESSION TRANSACTION READ ONLY"}
}

func (mysql) sessionQuery() string { return "SELECT connection_id()" }

func (mysql) hint(ctx context.Context, db *sql.DB) (hint string, certain bool, err error) {
	var name, count string
	err = each(ctx, db, mysqlSQL["hint"], []any{&name, &count}, func() { hint += count + " " })
	return hint, false, err
}

func (mysql) digest(ctx context.Context, db *sql.DB) (digest string, err error) {
	err = db.QueryRowContext(ctx, mysqlSQL["digest"]).Scan(&digest)
	return digest, err
}

func (mysql) sizes(ctx context.Context, db querier, share, shares int) (map[schema.Name]float64, error) {
	return readSizes(ctx, db, mysqlSQL["sizes"], share, shares)
}

func (mysql) unchanged(ctx context.Context, db *sql.DB, tables []*schema.Table) (bool, error) {
	for _, t := range tables {
		now := &schema.Table{Name: t.Name}
		l := &mysqlLoad{
			db: db, byName: map[schema.Name]*schema.Table{t.Name: now},
			where: "table_schema = ? AND table_name = ?", args: []any{t.Name.Schema, t.Name.Name},
		}
		steps := []func(context.Context) error{l.columns, l.births, l.indexes}
		if t.IsView() {
			steps = append(steps[:1], l.definitions)
		}
		for _, step := range steps {
			if err := step(ctx); err != nil {
				return false, err
			}
		}
		if mysqlStamp(now) != t.Stamp {
			return false, nil
		}
	}
	return true, nil
}

func (m mysql) lag(ctx context.Context, db *sql.DB) (lag Lag, err error) {
	rows, err := db.QueryContext(ctx, "SHOW /*M! ALL REPLICAS */ /*!80000 REPLICA */ STATUS")
	if denied, ok := errors.AsType[*driver.MySQLError](err); ok && denied.Number == 1227 {
		return lag, m.excuseHiddenLag(ctx, db)
	}
	if err != nil {
		return lag, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return lag, err
	}
	var behind sql.NullString
	targets := make([]any, len(names))
	for i, name := range names {
		targets[i] = new(sql.RawBytes)
		if name == "Seconds_Behind_Source" || name == "Seconds_Behind_Master" {
			targets[i] = &behind
		}
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return lag, err
		}
		seconds, err := strconv.ParseFloat(behind.String, 64)
		if err != nil {
			seconds, lag.CutOff = math.Inf(1), true
		}
		lag.Seconds, lag.Replica = max(lag.Seconds, seconds), true
	}
	return lag, rows.Err()
}

// excuseHiddenLag lets a login that may not see replication use a server that shows no sign of it.
func (m mysql) excuseHiddenLag(ctx context.Context, db *sql.DB) error {
	var replica bool
	const query = "SELECT @@read_only /*M! NOT IN ('0', 'OFF') OR @@gtid_slave_pos <> '' */"
	if err := db.QueryRowContext(ctx, query).Scan(&replica); err != nil || !replica {
		return err
	}
	return fmt.Errorf("%s may not see how far this replica is behind; "+
		"grant it REPLICATION CLIENT (on MariaDB, REPLICA MONITOR) ON *.*", m.url)
}
