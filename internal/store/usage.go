package store

import (
	"context"
	"time"
)

// TakeCall takes one of a user's model calls, if one is left. The allowance
// holds perMinute calls and refills evenly.
func (s *Store) TakeCall(ctx context.Context, user string, perMinute int) (bool, error) {
	now := time.Now().UnixMicro()
	interval := time.Minute.Microseconds() / int64(perMinute)
	taken, err := affected(s.db.ExecContext(ctx, `
		INSERT INTO sluice_rates VALUES ($1, $2)
		ON CONFLICT (user_name) DO UPDATE
		SET due = CASE WHEN sluice_rates.due < $3 THEN $2 ELSE sluice_rates.due + $4 END
		WHERE sluice_rates.due <= $5`,
		user, now+interval, now, interval, now+time.Minute.Microseconds()-interval))
	return taken > 0, err
}

// AddSpend adds to what a user has spent today, in UTC, and returns the total.
// A negative amount gives back what was reserved.
func (s *Store) AddSpend(ctx context.Context, user string, dollars float64) (total float64, err error) {
	err = s.db.QueryRowContext(ctx, `
		INSERT INTO sluice_spend VALUES ($1, $2, $3)
		ON CONFLICT (user_name, day) DO UPDATE SET dollars = sluice_spend.dollars + $3
		RETURNING dollars`,
		user, day(time.Now()), dollars).Scan(&total)
	return total, err
}

func day(t time.Time) string { return t.UTC().Format(time.DateOnly) }

// Count adds to a named total.
func (s *Store) Count(ctx context.Context, name string, n int64) error {
	_, err := s.db.ExecContext(ctx, `
		INSERT INTO sluice_counts VALUES ($1, $2)
		ON CONFLICT (name) DO UPDATE SET total = sluice_counts.total + $2`, name, n)
	return err
}

// Counts returns every total.
func (s *Store) Counts(ctx context.Context) (map[string]int64, error) {
	counts := map[string]int64{}
	rows, err := s.db.QueryContext(ctx, `SELECT name, total FROM sluice_counts`)
	return counts, each(rows, err, func() error {
		var name string
		var total int64
		err := rows.Scan(&name, &total)
		counts[name] = total
		return err
	})
}
