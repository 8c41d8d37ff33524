package nlq

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/nlq/review"
	"github.com/sluice/sluice/policy"
)

const (
	// leaseTerm is how long a process that died holds up the others.
	leaseTerm = 6 * time.Second
	leasePoll = 50 * time.Millisecond
)

// flight is one translation under way, which identical questions wait for. It
// runs on its first asker's context and Database. If that asker leaves, or
// fails for a reason of its own, the next one takes over.
type flight struct {
	access *policy.Access
	done   chan struct{}

	translation *Translation
	// failure is set where it would be the same for everyone.
	failure    error
	clarifying string
}

// once returns the translation, from the store or from the one model call that
// identical questions share. It returns none, and no error, for an answer that
// is the asker's alone.
func (j *job) once(ctx context.Context) (*Translation, error) {
	for {
		j.t.mu.Lock()
		f, waiting := j.t.flights[j.id]
		if !waiting {
			f = &flight{access: j.g.access, done: make(chan struct{})}
			j.t.flights[j.id] = f
		}
		j.t.mu.Unlock()
		if !waiting {
			return j.lead(ctx, f)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-f.done:
		}
		if f.translation != nil && j.holds(f.translation) {
			return f.translation, nil
		}
		if f.failure != nil && f.access == j.g.access {
			j.answer.Clarifying = f.clarifying
			return nil, f.failure
		}
	}
}

func (j *job) lead(ctx context.Context, f *flight) (*Translation, error) {
	defer func() {
		j.t.mu.Lock()
		delete(j.t.flights, j.id)
		j.t.mu.Unlock()
		close(f.done)
	}()
	tr, err := j.loadOrGenerate(ctx)
	f.translation, f.clarifying = tr, j.answer.Clarifying
	shared := []policy.Cause{policy.Clarify, policy.NoAnswer, policy.ModelFailed, policy.OverBudget}
	if ctx.Err() == nil && !j.private && slices.Contains(shared, policy.CauseOf(err)) {
		// Denials are left out: each asker's audit record needs its own refused SQL.
		f.failure = err
	}
	return tr, err
}

func (j *job) loadOrGenerate(ctx context.Context) (*Translation, error) {
	if tr := j.load(ctx); tr != nil {
		return tr, nil
	}
	release, err := j.lease(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if tr := j.load(ctx); tr != nil {
		return tr, nil
	}
	err = j.generate(ctx)
	j.saveTrace(ctx, err)
	if err != nil || j.private {
		return nil, err
	}
	now := j.t.now().In(j.g.file.Zone())
	tr := &Translation{
		ID: j.id, Created: now, Database: j.q.Database, Role: j.q.Role, Model: j.t.config.Name,
		Question: j.q.Text, FollowUp: len(j.answer.History) > 0,
		SQL: j.answer.SQL, Assumptions: j.answer.Assumptions, Confidence: j.answer.Confidence,
		Expires: review.Expiry(j.asked(), j.asked()+j.knowledgeText(), j.answer.SQL, now),
		Tables:  j.reads, Basis: j.basis(j.reads),
	}
	j.t.storage.do(ctx, func(ctx context.Context, s *store.Store) error {
		return s.PutTranslation(ctx, tr.ID, tr.Database, encode(*tr))
	})
	return tr, nil
}

// lease waits until no other process is translating the question, and keeps
// them waiting until release.
func (j *job) lease(ctx context.Context) (release func(), err error) {
	holder := rand.Text()
	take := func() bool {
		taken := true // a store that fails must not hold a question up
		j.t.storage.do(ctx, func(ctx context.Context, s *store.Store) error {
			got, err := s.Lease(ctx, j.id, holder, leaseTerm)
			taken = got || err != nil
			return err
		})
		return taken
	}
	waiting, cancel := context.WithTimeout(ctx, j.t.config.Budget.Time)
	defer cancel()
	for !take() {
		select {
		case <-time.After(leasePoll):
		case <-waiting.Done():
			if errors.Is(waiting.Err(), context.DeadlineExceeded) && ctx.Err() == nil {
				return nil, j.t.outOfTime()
			}
			return nil, ctx.Err()
		}
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-time.After(leaseTerm / 3):
				take()
			case <-stop:
				return
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
		j.t.storage.do(ctx, func(ctx context.Context, s *store.Store) error { return s.Release(ctx, j.id, holder) })
	}, nil
}
