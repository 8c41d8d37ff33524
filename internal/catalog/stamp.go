package catalog

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/policy/schema"
)

const (
	// tablesPerStamp bounds the tables that one Stamp measures; they take turns.
	tablesPerStamp = 250
	// Without a sign of change, a costly look is repeated after this many times its length.
	restFactor = 20
	// A size is clearly different past this factor, and this many rows.
	sizeFactor, sizeSlack = 1.5, 500
	retryAfter            = 2 * time.Second
)

// watch is what Stamp remembers between calls.
type watch struct {
	mu           sync.Mutex
	hint, digest string
	digestDue    time.Time
	// rows holds each table's size when it was last loaded or found to differ.
	rows          map[schema.Name]float64
	turn, changes int
	// retryDue is set where a lock kept Load from reading a view's definition.
	retryDue time.Time
	// empty holds the tables with NoRowsUnset, which any new row can end.
	empty    []*schema.Table
	probeDue time.Time
}

func (w *watch) loaded(catalog *schema.Catalog) {
	rows := map[schema.Name]float64{}
	var retryDue time.Time
	var empty []*schema.Table
	for _, t := range catalog.Tables {
		if !t.System && t.Kind != schema.View {
			rows[t.Name] = t.Rows
		}
		if t.NoRowsUnset {
			empty = append(empty, t)
		}
		if catalog.Server.Engine == schema.Postgres && t.IsView() && !t.System && t.Definition == "" {
			retryDue = time.Now().Add(retryAfter)
		}
	}
	for _, t := range catalog.Tables {
		for _, parent := range t.Parents {
			rows[parent] -= t.Rows // Each table is measured without its children.
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.rows, w.retryDue, w.empty = rows, retryDue, empty
}

// Stamp is cheap, and changes whenever Load would give other relations, columns,
// indexes, views or routines, or a table of a clearly different size. Call it
// before Load, and compare only the stamps of one Reader.
func (r *Reader) Stamp(ctx context.Context) (string, error) {
	return call(ctx, r, loadTimeout, func(ctx context.Context) (string, error) {
		w := &r.watch
		w.mu.Lock()
		defer w.mu.Unlock()
		if err := r.watchDefinitions(ctx); err != nil {
			return "", err
		}
		if err := r.watchSizes(ctx); err != nil {
			return "", err
		}
		r.watchEmpty(ctx)
		if !w.retryDue.IsZero() && time.Now().After(w.retryDue) {
			w.changes, w.retryDue = w.changes+1, time.Time{}
		}
		return fmt.Sprintf("%s/%d", w.digest, w.changes), nil
	})
}

func (r *Reader) watchDefinitions(ctx context.Context) error {
	w := &r.watch
	probe, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	hint, certain, err := r.engine.hint(probe, r.db)
	if err != nil || hint == w.hint && (certain || time.Now().Before(w.digestDue)) {
		return err
	}
	start := time.Now()
	digest, err := r.engine.digest(ctx, r.db)
	if err != nil {
		return err
	}
	w.hint, w.digest = hint, digest
	w.digestDue = nextDue(start)
	return nil
}

func nextDue(start time.Time) time.Time { return start.Add(time.Since(start) * restFactor) }

func (r *Reader) watchEmpty(ctx context.Context) {
	w, start := &r.watch, time.Now()
	if start.Before(w.probeDue) {
		return
	}
	for _, empty := range probeRows(ctx, r.db, w.empty) {
		if !empty {
			w.changes, w.empty = w.changes+1, nil
		}
	}
	w.probeDue = nextDue(start)
}

func (r *Reader) watchSizes(ctx context.Context) error {
	w := &r.watch
	if len(w.rows) == 0 {
		return nil
	}
	w.turn++
	shares := len(w.rows)/tablesPerStamp + 1
	sizes, err := r.engine.sizes(ctx, r.db, w.turn%shares, shares)
	for name, now := range sizes {
		if was, known := w.rows[name]; known && max(now, was) > min(now, was)*sizeFactor+sizeSlack {
			w.rows[name] = now
			w.changes++
		}
	}
	return err
}
