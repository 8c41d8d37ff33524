package catalog

import (
	"context"
	"database/sql"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// each scans every row of a query into the same targets, and calls row after each.
func each(ctx context.Context, db querier, query string, targets []any, row func(), args ...any) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		row()
	}
	return rows.Err()
}

// column returns the values of a query with one column.
func column(ctx context.Context, db querier, query string, args ...any) ([]string, error) {
	var values []string
	var value string
	err := each(ctx, db, query, []any{&value}, func() { values = append(values, value) }, args...)
	return values, err
}

// namedQueries splits a file at its "-- name: x" lines. In a query, {x}
// stands for the earlier query of that name.
func namedQueries(file string) map[string]string {
	queries := map[string]string{}
	for _, section := range strings.Split(file, "-- name: ")[1:] {
		name, query, _ := strings.Cut(section, "\n")
		for earlier, text := range queries {
			query = strings.ReplaceAll(query, "{"+earlier+"}", text)
		}
		queries[name] = strings.TrimSpace(query)
	}
	return queries
}

func readSizes(ctx context.Context, db querier, query string, args ...any) (map[schema.Name]float64, error) {
	var name schema.Name
	var rows float64
	sizes := map[schema.Name]float64{}
	err := each(ctx, db, query, []any{&name.Schema, &name.Name, &rows}, func() { sizes[name] = rows }, args...)
	return sizes, err
}
