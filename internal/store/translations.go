package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Translation returns the body stored under an id, or "", and notes the use.
func (s *Store) Translation(ctx context.Context, id string) (body string, err error) {
	err = s.db.QueryRowContext(ctx, `UPDATE sluice_translations SET used = $1 WHERE id = $2 RETURNING body`,
		time.Now().UnixMicro(), id).Scan(&body)
	if errors.Is(err, sql.ErrNoRows) {
		return "", nil
	}
	return body, err
}

// PutTranslation adds or replaces a translation.
func (s *Store) PutTranslation(ctx context.Context, id, database, body string) error {
	_, err := s.db.ExecContext(ctx, `
		INSERT INTO sluice_translations VALUES ($1, $2, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET created = $2, used = $2, body = $4`,
		id, time.Now().UnixMicro(), database, body)
	return err
}

// translationFilter matches an id's prefix, $1, and a database, $2. Empty matches all.
const translationFilter = `substr(id, 1, length($1)) = $1 AND $2 IN ('', database_name)`

// Translations returns the bodies whose ids start with prefix, newest first.
func (s *Store) Translations(ctx context.Context, prefix, database string) ([]string, error) {
	rows, err := s.db.QueryContext(ctx,
		`SELECT body FROM sluice_translations WHERE `+translationFilter+` ORDER BY created DESC`, prefix, database)
	return bodies(rows, err)
}

// Evict deletes what Translations would return, and starts a new generation.
func (s *Store) Evict(ctx context.Context, prefix, database string) (int64, error) {
	deleted, err := affected(s.db.ExecContext(ctx,
		`DELETE FROM sluice_translations WHERE `+translationFilter, prefix, database))
	if err != nil {
		return 0, err
	}
	return deleted, s.NewGeneration(ctx)
}

// Generation changes when copies of translations must be read again.
func (s *Store) Generation(ctx context.Context) (generation int64, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT generation FROM sluice_store`).Scan(&generation)
	return generation, err
}

// NewGeneration tells every process to read its translations again.
func (s *Store) NewGeneration(ctx context.Context) error {
	_, err := s.db.ExecContext(ctx, `UPDATE sluice_store SET generation = generation + 1`)
	return err
}

// Lease takes or renews the right to work on an id, unless another holder has it.
func (s *Store) Lease(ctx context.Context, id, holder string, term time.Duration) (bool, error) {
	now := time.Now()
	taken, err := affected(s.db.ExecContext(ctx, `
		INSERT INTO sluice_leases VALUES ($1, $2, $3)
		ON CONFLICT (id) DO UPDATE SET holder = $2, expires = $3
		WHERE sluice_leases.holder = $2 OR sluice_leases.expires < $4`,
		id, holder, now.Add(term).UnixMicro(), now.UnixMicro()))
	return taken > 0, err
}

// Release ends a holder's lease.
func (s *Store) Release(ctx context.Context, id, holder string) error {
	_, err := s.db.ExecContext(ctx, `DELETE FROM sluice_leases WHERE id = $1 AND holder = $2`, id, holder)
	return err
}

func bodies(rows *sql.Rows, err error) ([]string, error) {
	var all []string
	err = each(rows, err, func() error {
		all = append(all, "")
		return rows.Scan(&all[len(all)-1])
	})
	return all, err
}
