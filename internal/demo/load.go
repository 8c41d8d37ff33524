package demo

import (
	"context"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/localdb"
	"github.com/sluice/sluice/internal/sqltext"
	"github.com/sluice/sluice/policy/schema"
)

const reader = "shop_ro"

// load creates the shop as of today, and returns the URL of a read-only login.
func load(ctx context.Context, server *localdb.Server, today time.Time) (url string, err error) {
	password := secret()
	scripts, err := Scripts(server.Programs.Engine, Database, password, today)
	if err != nil {
		return "", err
	}
	if err := run(ctx, server, "", "CREATE DATABASE "+Database); err != nil {
		return "", err
	}
	return server.URL(reader, password, Database), run(ctx, server, Database, scripts...)
}

// Scripts fill an empty database with the shop as of today, and create the
// read-only login shop_ro.
func Scripts(engine schema.Engine, database, password string, today time.Time) ([]string, error) {
	today = today.UTC()
	var definitions strings.Builder
	err := templates.ExecuteTemplate(&definitions, "schema.sql.tmpl", struct {
		MySQL    bool
		Today    string
		Products int
	}{engine == schema.MySQL, today.Format(time.DateOnly), len(products)})
	if err != nil {
		return nil, err
	}

	scripts := []string{definitions.String()}
	analyze := "ANALYZE "
	if engine == schema.MySQL {
		analyze += "TABLE "
	}
	for _, table := range generate(today) {
		scripts = append(scripts, table.insert(engine), analyze+table.name)
	}
	login := catalog.Login{
		Engine: engine, Database: database, Name: reader, Password: password,
		Schemas: []catalog.Schema{{Name: "public"}},
	}
	scripts = append(scripts, analyze+"events")
	return append(scripts, login.Statements()...), nil
}

func run(ctx context.Context, server *localdb.Server, database string, scripts ...string) error {
	db, err := server.Open(database)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, script := range scripts {
		if _, err := db.ExecContext(ctx, script); err != nil {
			return err
		}
	}
	return nil
}

// insert is one INSERT of all the rows. Both servers convert a string to its column's type.
func (t *table) insert(engine schema.Engine) string {
	rows := make([]string, len(t.rows))
	for i, row := range t.rows {
		values := make([]string, len(row))
		for j, value := range row {
			values[j] = sqltext.String(engine, value)
		}
		rows[i] = "(" + strings.Join(values, ", ") + ")"
	}
	return "INSERT INTO " + t.name + " VALUES " + strings.Join(rows, ", ")
}
