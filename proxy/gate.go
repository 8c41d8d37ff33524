// Package proxy is the gate: the one path from a client's text to a database.
//
// To use it as a library, make a Gate with New, Open a Session for a user, and
// call Session.Query.
//
// A wire protocol accepts clients with Gate.Accept and opens a Session for each.
// For every statement it begins a Call, which turns text into a Checked (past
// questions and the guard) and that into an Admitted (past the cost gate).
// Nothing else can build those two, and a Conn runs nothing else. The Call
// keeps the deadline, and the Admitted counts rows and bytes.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// Options are the parts of a Gate that a reload does not change.
type Options struct {
	Engines   []Engine
	Observers []Observer
	// Forward receives a signal for a session that this gate does not have, for
	// other instances to Deliver, and reports whether one did. It may be nil.
	Forward func(Signal) bool
	// Log is slog.Default() if nil.
	Log *slog.Logger
}

// Gate serves databases to users. It is safe for concurrent use.
type Gate struct {
	engines   map[schema.Engine]guardedEngine
	observers []Observer
	forward   func(Signal) bool
	log       *slog.Logger

	world    atomic.Pointer[world]
	controls atomic.Pointer[Controls]
	draining atomic.Bool
	failures failures
	// clients counts the goroutines that serve accepted connections.
	clients sync.WaitGroup

	reloading sync.Mutex
	// retired holds a function for each replaced translator that closes it early.
	retired []func()

	mu          sync.Mutex
	sessions    map[uint32]*Session
	connections map[string]int // open sessions, by user
}

// New checks each login and each rule against its database. A database that is
// down is no error: it is served once it is up and has passed those checks.
func New(ctx context.Context, config Config, options Options) (*Gate, error) {
	g := &Gate{
		engines:     map[schema.Engine]guardedEngine{},
		observers:   options.Observers,
		forward:     options.Forward,
		log:         cmp.Or(options.Log, slog.Default()),
		failures:    newFailures(),
		sessions:    map[uint32]*Session{},
		connections: map[string]int{},
	}
	for _, engine := range options.Engines {
		g.engines[engine.Name()] = guardedEngine{engine, guard.New(engine.Dialect(), verdictBytes)}
	}
	g.controls.Store(&Controls{})
	w, err := g.build(ctx, config, nil)
	if err != nil {
		return nil, err
	}
	g.world.Store(w)
	return g, nil
}

// Reload puts config in force at once and whole, or not at all. Open sessions
// carry on under it, except those that it no longer admits.
func (g *Gate) Reload(ctx context.Context, config Config) error {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	old := g.world.Load()
	w, err := g.build(ctx, config, old)
	if err != nil {
		return err
	}
	g.world.Store(w)
	for _, s := range g.openSessions() {
		if err := s.stillAdmitted(w); err != nil {
			s.End(err)
		}
	}
	old.retire(w)
	closeOld := sync.OnceFunc(func() { g.closeTranslator(old.translator) })
	timer := time.AfterFunc(questionGrace, closeOld)
	g.retired = append(g.retired, func() {
		timer.Stop()
		closeOld()
	})
	return nil
}

// Drain lets statements and transactions in progress finish until ctx ends,
// then ends the rest. Close the listeners first.
func (g *Gate) Drain(ctx context.Context) {
	g.draining.Store(true)
	for _, s := range g.openSessions() {
		s.endIfIdle(errShutdown())
	}
	stop := context.AfterFunc(ctx, func() {
		for _, s := range g.openSessions() {
			s.End(errShutdown())
		}
	})
	defer stop()
	g.clients.Wait()
}

func errShutdown() error {
	return policy.Refuse(policy.Shutdown, "session.shutdown", "the gateway is shutting down; connect again")
}

// Close closes the upstream connections and the store.
func (g *Gate) Close() {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	w := g.world.Load()
	w.retire(nil)
	for _, closeOld := range g.retired {
		closeOld()
	}
	g.closeTranslator(w.translator)
}

func (g *Gate) closeTranslator(t *nlq.Translator) {
	if err := t.Close(); err != nil {
		g.log.Error("cannot close the store", "error", err)
	}
}

// Config is the configuration in force. It must not be changed.
func (g *Gate) Config() *Config { return &g.world.Load().config }

// Translator is the one in force. Ask for it anew for each use.
func (g *Gate) Translator() *nlq.Translator { return g.world.Load().translator }

// Databases lists those that a user's role may use, of one engine or, where
// engine is empty, of any.
func (g *Gate) Databases(user string, engine schema.Engine) []string {
	w := g.world.Load()
	account, known := w.config.Users[user]
	var names []string
	for r, s := range w.routes {
		if known && r.role == account.Role && (engine == "" || s.engine.Name() == engine) {
			names = append(names, r.database)
		}
	}
	slices.Sort(names)
	return names
}

// Catalogs returns the whole catalog of each database that is up, as each of
// its logins reads it. They are for operators, not for clients.
func (g *Gate) Catalogs() []*schema.Catalog {
	var catalogs []*schema.Catalog
	for _, s := range g.world.Load().sources {
		if snap := s.snapshot.Load(); snap != nil {
			catalogs = append(catalogs, snap.catalog)
		}
	}
	return catalogs
}

// Ready looks at every database now, and says which cannot be served.
func (g *Gate) Ready(ctx context.Context) error {
	if g.draining.Load() {
		return errShutdown()
	}
	errs := []error{g.observersReady()}
	for _, s := range g.world.Load().sources {
		if err := s.refresh(ctx, false); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", s.name, s.unavailable(ctx, err)))
		}
	}
	return errors.Join(errs...)
}

func (g *Gate) openSessions() []*Session {
	g.mu.Lock()
	defer g.mu.Unlock()
	sessions := make([]*Session, 0, len(g.sessions))
	for _, s := range g.sessions {
		sessions = append(sessions, s)
	}
	return sessions
}
