package nlq

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/store"
)

const (
	storeTimeout = 3 * time.Second
	storeRetry   = 5 * time.Second
)

// storage is a store that opens on first use, and a stand-in in memory for while
// it fails. Translators of one location share it, so a reload loses nothing.
type storage struct {
	location string
	users    int // guarded by storages
	// epoch grows whenever translations in memory must be read again.
	epoch atomic.Int64
	// failure is set while the store is out of use. Only poll clears it.
	failure atomic.Pointer[outage]
	standIn func() (*store.Store, error)

	mu         sync.Mutex
	store      *store.Store
	memory     *store.Store
	generation int64
}

type outage struct {
	err error
	at  time.Time
}

var storages = struct {
	sync.Mutex
	open map[string]*storage
}{open: map[string]*storage{}}

func acquireStorage(location string) *storage {
	storages.Lock()
	defer storages.Unlock()
	s := storages.open[location]
	if s == nil {
		s = &storage{location: location}
		s.standIn = sync.OnceValues(func() (_ *store.Store, err error) {
			s.memory, err = store.Open(context.Background(), store.Memory)
			return s.memory, err
		})
		storages.open[location] = s
	}
	s.users++
	return s
}

func (s *storage) release() error {
	storages.Lock()
	defer storages.Unlock()
	if s.users--; s.users > 0 {
		return nil
	}
	delete(storages.open, s.location)
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	for _, opened := range []*store.Store{s.store, s.memory} {
		if opened != nil {
			err = errors.Join(err, opened.Close())
		}
	}
	return err
}

// open returns the store itself, for callers that must hear of its errors.
func (s *storage) open(ctx context.Context) (*store.Store, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.store != nil {
		return s.store, nil
	}
	opened, err := store.Open(ctx, s.location)
	if err != nil {
		return nil, err
	}
	if s.generation, err = opened.Generation(ctx); err != nil {
		return nil, errors.Join(err, opened.Close())
	}
	s.store = opened
	return opened, nil
}

// storeWork is a few statements. It may run twice.
type storeWork func(context.Context, *store.Store) error

// do runs work on the store, or on the stand-in if that fails, and reports
// which. A cancelled context does not stop it, so that spend is always counted.
func (s *storage) do(ctx context.Context, work storeWork) (stored bool) {
	ctx = context.WithoutCancel(ctx)
	if s.failure.Load() == nil && s.attempt(ctx, work) {
		return true
	}
	memory, err := s.standIn()
	if err == nil {
		err = work(ctx, memory)
	}
	if err != nil {
		slog.WarnContext(ctx, "the store's stand-in in memory failed", "error", err)
	}
	return false
}

func (s *storage) attempt(ctx context.Context, work storeWork) bool {
	bounded, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	opened, err := s.open(bounded)
	if err == nil {
		err = work(bounded, opened)
	}
	if err != nil && ctx.Err() == nil && s.failure.Swap(&outage{err, time.Now()}) == nil {
		slog.WarnContext(ctx, "the store is out of use: translations, traces and budgets stay in memory until it works",
			"error", err)
	}
	return err == nil
}

// poll looks for evictions by other processes, and for the end of an outage.
func (s *storage) poll(ctx context.Context) {
	if failure := s.failure.Load(); failure != nil && time.Since(failure.at) < storeRetry {
		return
	}
	works := s.attempt(ctx, func(ctx context.Context, opened *store.Store) error {
		generation, err := opened.Generation(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		if err == nil && generation != s.generation {
			s.generation = generation
			s.epoch.Add(1)
		}
		return err
	})
	if works {
		s.failure.Store(nil)
	}
}
