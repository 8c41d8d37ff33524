//go:build clients

package clients

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

// recording is one line of $SLUICE_CLIENTS/ENGINE.jsonl: what a client sent on one connection.
type recording struct {
	ID    string
	Steps []string
}

// TestRecorded wants each recording that works directly to work through sluice, under both roles.
func TestRecorded(t *testing.T) {
	testserver.OverEngines(t, func(t *testing.T, engine schema.Engine) {
		g := startGateway(t, engine)
		file, err := os.Open(filepath.Join(setting(t, "SLUICE_CLIENTS"), string(engine)+".jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		replayed, total := 0, 0
		for decoder := json.NewDecoder(file); decoder.More(); total++ {
			var r recording
			if err := decoder.Decode(&r); err != nil {
				t.Fatal(err)
			}
			if _, err := r.replay(t.Context(), g.direct); err != nil {
				t.Logf("%s does not work on this server: %v", r.ID, err)
				continue
			}
			replayed++
			if _, err := r.replay(t.Context(), g.open); err != nil {
				t.Errorf("%s: %v", r.ID, err)
			}
			if heard, err := r.replay(t.Context(), g.restricted); err != nil || withheld.MatchString(heard) {
				t.Errorf("%s, restricted: error %v; shows %q", r.ID, err, withheld.FindString(heard))
			}
		}
		if t.Logf("replayed %d of %d", replayed, total); replayed == 0 {
			t.Error("nothing was replayed")
		}
	})
}

// replay returns the values of all rows.
func (r recording) replay(ctx context.Context, to login) (string, error) {
	send, hangUp, err := testserver.Pick(schema.Engine(to.Scheme), dialPostgres, dialMySQL)(ctx, to)
	if err != nil {
		return "", err
	}
	defer hangUp()
	var heard strings.Builder
	for _, step := range r.Steps {
		if err := send(step, &heard); err != nil {
			return heard.String(), fmt.Errorf("%.200q: %w", step, err)
		}
	}
	return heard.String(), nil
}

type sender func(statement string, heard *strings.Builder) error

func dialPostgres(ctx context.Context, to login) (sender, func() error, error) {
	conn, err := pgconn.Connect(ctx, to.String())
	send := func(statement string, heard *strings.Builder) error {
		results, err := conn.Exec(ctx, statement).ReadAll()
		for _, result := range results {
			fmt.Fprintf(heard, "%s\n", result.Rows)
		}
		return err
	}
	return send, func() error { return conn.Close(ctx) }, err
}

func dialMySQL(ctx context.Context, to login) (sender, func() error, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.Addr, config.DBName = to.User.Username(), to.password(), to.Host, "shop"
	db, err := sql.Open("mysql", config.FormatDSN())
	// Used by one goroutine, the pool has one connection.
	send := func(statement string, heard *strings.Builder) error {
		rows, err := db.QueryContext(ctx, statement)
		if err != nil {
			return err
		}
		defer rows.Close()
		columns, _ := rows.Columns()
		row := make([]any, len(columns))
		for i := range row {
			row[i] = new(sql.RawBytes)
		}
		for rows.Next() && rows.Scan(row...) == nil {
			for _, value := range row {
				fmt.Fprintf(heard, "%s ", *value.(*sql.RawBytes))
			}
		}
		return rows.Err()
	}
	return send, db.Close, err
}
