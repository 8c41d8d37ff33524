package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

const (
	defaultPool      = 20
	defaultQueueTime = 30 * time.Second
	defaultMaxLag    = 30 * time.Second
	// pollTime is the shortest pause between looks at a schema. A look that is
	// slow lengthens it, so that polling takes a twentieth of the time at most.
	pollTime    = 500 * time.Millisecond
	catalogTime = time.Minute
	maxProofs   = 8192
)

// source is one database: its servers, and the snapshot that they are read through.
type source struct {
	name   string
	config Database
	engine Engine
	guard  *guard.Guard
	// servers have the database's own login, which reads the catalog. Logins
	// holds each role's servers, which are the same unless it has a login of its own.
	servers []*server
	logins  map[string][]*server
	// inherited is the snapshot from before a reload, until there is a new one.
	inherited *snapshot
	rules     map[string]policy.Rules
	locate    func(path ...string) string
	log       *slog.Logger

	snapshot atomic.Pointer[snapshot]
	benched  bench
	turn     atomic.Uint32
	// trouble is why the latest look failed, if it did.
	trouble atomic.Pointer[error]

	// refreshing is a lock that a context can give up on. It guards the fields below.
	refreshing chan struct{}
	looked     time.Time
	unused     map[*server]bool
}

// snapshot is a catalog with each role's policy over it. All but its cache is immutable.
type snapshot struct {
	catalog *schema.Catalog
	stamp   string
	access  map[string]*policy.Access
	// proofs are the cost verdicts that hold for any literals. They go with the
	// snapshot, which changes with the schema and with the tables' sizes.
	proofs *lru.Cache[proofKey, *proof]
}

// misfit is a rule that does not fit the database.
type misfit struct{ error }

func newSource(name string, config Database, locate func(...string) string, log *slog.Logger) *source {
	s := &source{name: name, config: config, locate: locate, log: log}
	s.rules, s.refreshing = map[string]policy.Rules{}, make(chan struct{}, 1)
	s.logins, s.unused = map[string][]*server{}, map[*server]bool{}
	s.benched.slots = make(chan struct{}, max(1, cmp.Or(config.Pool, defaultPool)/4))
	return s
}

// poll keeps the snapshot and the servers' health current until ctx ends.
func (s *source) poll(ctx context.Context) {
	var last string
	for pause := pollTime; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		start := time.Now()
		err := s.refresh(ctx, false)
		pause = pollTime
		if err == nil {
			pause = min(max(pollTime, 20*time.Since(start)), 10*pollTime)
		}
		switch {
		case ctx.Err() != nil:
		case err != nil && err.Error() != last:
			last = err.Error()
			s.log.Error("database is not served", "database", s.name, "error", err)
		case err == nil && last != "":
			last = ""
			s.log.Info("database is served again", "database", s.name)
		}
	}
}

// refresh makes the snapshot at least as new as the moment of the call. With
// force it reads the catalog even where the stamp is unchanged.
func (s *source) refresh(ctx context.Context, force bool) error {
	asked := time.Now()
	select {
	case s.refreshing <- struct{}{}:
		defer func() { <-s.refreshing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if s.looked.After(asked) && !force {
		return s.lookErr()
	}
	started := time.Now()
	limited, cancel := context.WithTimeout(ctx, catalogTime)
	defer cancel()
	err := s.look(limited, force)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	s.looked = started
	s.trouble.Store(&err)
	return err
}

func (s *source) lookErr() error {
	if err := s.trouble.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *source) look(ctx context.Context, force bool) error {
	from, err := s.checkServers(ctx)
	if err != nil {
		return err
	}
	stamp, err := from.reader.Stamp(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", from.address, err)
	}
	old := s.snapshot.Load()
	if old != nil && old.stamp == stamp && !force {
		return nil
	}
	loaded, err := from.reader.Load(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", from.address, err)
	}
	next, problems := s.bind(loaded, cmp.Or(old, s.inherited))
	if next == nil || problems != nil && old == nil {
		return misfit{problems}
	}
	if problems != nil {
		s.log.Warn("the schema no longer fits the rules; what they may have covered is shut",
			"database", s.name, "error", problems)
	}
	warning := catalog.RowSecurity(loaded)
	if warning != "" && (old == nil || warning != catalog.RowSecurity(old.catalog)) {
		s.log.Warn(warning, "database", s.name)
	}
	next.stamp, s.inherited = stamp, nil
	s.snapshot.Store(next)
	return nil
}

// allServers lists each server once, those with the database's own login first.
func (s *source) allServers() []*server {
	all := slices.Clone(s.servers)
	for _, role := range slices.Sorted(maps.Keys(s.logins)) {
		for _, server := range s.logins[role] {
			if !slices.Contains(all, server) {
				all = append(all, server)
			}
		}
	}
	return all
}

// bind applies each role's rules to a catalog. The error lists the rules that do not fit it.
func (s *source) bind(catalog *schema.Catalog, old *snapshot) (*snapshot, error) {
	guard.ResolveViews(s.engine.Dialect(), catalog)
	proofs, err := lru.New[proofKey, *proof](maxProofs)
	if err != nil {
		return nil, err
	}
	next := &snapshot{catalog: catalog, access: map[string]*policy.Access{}, proofs: proofs}
	var errs []error
	for role, rules := range s.rules {
		var previous *policy.Access
		if old != nil {
			previous = old.access[role]
		}
		access, problems := policy.Bind(rules, catalog, previous)
		for _, p := range append(problems, guard.Validate(s.engine.Dialect(), access)...) {
			where := s.locate(append([]string{"roles", role, "databases", s.name}, p.Path...)...)
			errs = append(errs, fmt.Errorf("%s: %s", where, p.Message))
		}
		next.access[role] = access
	}
	return next, errors.Join(errs...)
}
