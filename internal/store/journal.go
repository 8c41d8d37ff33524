package store

import (
	"cmp"
	"context"
	"math"
	"time"
)

// Journal is a list of records in the order of time.
type Journal string

// The journals.
const (
	Traces   Journal = "sluice_traces"
	Feedback Journal = "sluice_feedback"
)

// Record is one entry of a Journal.
type Record struct {
	ID, User, Database string
	// Subject is the id of the translation that it concerns.
	Subject string
	// Flagged marks a failure or a wrong rating.
	Flagged bool
	Body    string
}

// Filter selects records. A zero field matches all.
type Filter struct {
	// Prefix is the start of an id.
	Prefix, User, Database, Subject string
	Flagged                         bool
	Limit                           int
}

// Append adds a record.
func (s *Store) Append(ctx context.Context, journal Journal, r Record) error {
	//nolint:gosec // a Journal is a constant
	_, err := s.db.ExecContext(ctx, `INSERT INTO `+string(journal)+` VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		r.ID, time.Now().UnixMicro(), r.User, r.Database, r.Subject, r.Flagged, r.Body)
	return err
}

// Read returns the bodies of the records that match, newest first.
func (s *Store) Read(ctx context.Context, journal Journal, f Filter) ([]string, error) {
	subject := `$1 = ''`
	if f.Subject != "" {
		subject = `subject = $1` // alone, so that the index serves it
	}
	//nolint:gosec // constants only
	rows, err := s.db.QueryContext(ctx, `
		SELECT body FROM `+string(journal)+`
		WHERE `+subject+` AND substr(id, 1, length($2)) = $2 AND $3 IN ('', user_name) AND $4 IN ('', database_name)
		  AND (flagged OR NOT $5)
		ORDER BY created DESC LIMIT $6`,
		f.Subject, f.Prefix, f.User, f.Database, f.Flagged, cmp.Or(max(f.Limit, 0), math.MaxInt32))
	return bodies(rows, err)
}
