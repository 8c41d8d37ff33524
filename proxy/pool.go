package proxy

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/policy"
)

// pool bounds the connections to one server under one login, and hands them
// out in order of arrival.
type pool struct {
	dial func(context.Context) (Conn, error)

	mu      sync.Mutex
	size    int
	idle    []*lease
	used    int
	held    map[string]int // slots in use, by holder
	waiting []*waiter
	spares  int // waiters that may take the spare connection
	closed  bool
}

// lease is a connection and what the pool knows of it.
type lease struct {
	Conn
	pool   *pool
	holder string
	// applied is the key of the settings in force; empty where they are unknown.
	applied string
}

// claim asks for a connection.
type claim struct {
	// holder may have share connections at once, so that it starves no other.
	holder string
	share  int
	// settings is the key of the settings that the connection had best have.
	settings string
	patience time.Duration
	// unchecked skips the test that an idle connection is alive, for a holder
	// that can run its work elsewhere.
	unchecked bool
	// spare allows one connection beyond the pool's size, for work that a holder waits for.
	spare bool
}

type waiter struct {
	claim
	// granted receives an idle connection, or nil for the right to dial.
	granted chan *lease
}

func newPool(size int, dial func(context.Context) (Conn, error)) *pool {
	return &pool{dial: dial, size: size, held: map[string]int{}}
}

func (p *pool) acquire(ctx context.Context, c claim) (*lease, error) {
	l, err := p.slot(ctx, c)
	if err != nil {
		return nil, err
	}
	if l != nil {
		if c.unchecked || quiet(l.Socket()) {
			return l, nil
		}
		l.Close()
	}
	conn, err := p.dial(ctx)
	if err != nil {
		p.free(c.holder, nil)
		return nil, err
	}
	return &lease{Conn: conn, pool: p, holder: c.holder}, nil
}

// slot waits for a place in the pool, which comes with a connection or without.
func (p *pool) slot(ctx context.Context, c claim) (*lease, error) {
	p.mu.Lock()
	if p.admits(c) {
		defer p.mu.Unlock()
		return p.take(c), nil
	}
	w := &waiter{claim: c, granted: make(chan *lease, 1)}
	p.waiting = append(p.waiting, w)
	if c.spare {
		p.spares++
		defer func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.spares--
		}()
	}
	p.mu.Unlock()

	timer := time.NewTimer(c.patience)
	defer timer.Stop()
	var err error
	select {
	case l := <-w.granted:
		return l, nil
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-timer.C:
		err = policy.Refuse(policy.Busy, "pool.queue", "no upstream connection came free within %s (queue_time); "+
			"try again, end idle transactions, or raise the database's pool or the role's limits.statements", c.patience)
	}
	p.mu.Lock()
	i := slices.Index(p.waiting, w)
	if i >= 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
	}
	p.mu.Unlock()
	if i < 0 {
		p.free(c.holder, <-w.granted)
	}
	return nil, err
}

func (p *pool) admits(c claim) bool {
	return (p.used < p.size || c.spare && p.used == p.size) && p.held[c.holder] < c.share
}

// take fills a free slot, with the idle connection that needs the least work.
func (p *pool) take(c claim) *lease {
	p.used++
	p.held[c.holder]++
	if len(p.idle) == 0 {
		return nil
	}
	best := len(p.idle) - 1
	for i, l := range slices.Backward(p.idle) {
		if l.applied == c.settings {
			best = i
			break
		}
	}
	l := p.idle[best]
	p.idle = slices.Delete(p.idle, best, best+1)
	l.holder = c.holder
	return l
}

// release returns the connection to its pool, or closes it if it is unfit.
func (l *lease) release() {
	if !l.Reusable() {
		l.discard()
		return
	}
	l.pool.free(l.holder, l)
}

func (l *lease) discard() {
	l.Close()
	l.pool.free(l.holder, nil)
}

// free gives up a slot, and with it the connection l if that is not nil.
func (p *pool) free(holder string, l *lease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.used--
	if p.held[holder]--; p.held[holder] == 0 {
		delete(p.held, holder)
	}
	switch {
	case l == nil:
	case p.closed || p.used+len(p.idle) >= p.size:
		go l.Close()
	default:
		p.idle = append(p.idle, l)
	}
	p.grant()
}

// grant serves the earliest waiters that are within their share.
func (p *pool) grant() {
	for i := 0; i < len(p.waiting) && (p.used < p.size || p.used == p.size && p.spares > 0); {
		w := p.waiting[i]
		if !p.admits(w.claim) {
			i++
			continue
		}
		p.waiting = slices.Delete(p.waiting, i, i+1)
		w.granted <- p.take(w.claim)
	}
}

func (p *pool) resize(size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.size = size
	p.grant()
}

func (p *pool) counts() (used, idle, waiting, size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used, len(p.idle), len(p.waiting), p.size
}

// close closes the idle connections now, and the others as they come back.
func (p *pool) close() {
	p.mu.Lock()
	idle := p.idle
	p.idle, p.closed = nil, true
	p.mu.Unlock()
	for _, l := range idle {
		l.Close()
	}
}

// apply brings the connection to settings, unless it has them already.
func (l *lease) apply(settings *Settings) error {
	if l.applied == settings.key {
		return nil
	}
	l.applied = ""
	if err := l.Apply(settings); err != nil {
		return err
	}
	l.applied = settings.key
	return nil
}
