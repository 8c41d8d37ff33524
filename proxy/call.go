package proxy

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/policy"
)

const (
	// watchTime is how often a slow statement's client and deadline are looked
	// at, and how often a cancel that did not stop it is sent again.
	watchTime = 100 * time.Millisecond
	// stopGrace is how long a stopped statement may take to end before its
	// connections are closed under it.
	stopGrace = 2 * time.Second
	// capGrace lets a result that is over its cap end by itself, which costs
	// the server less than a cancel.
	capGrace = 5 * time.Millisecond
)

// Call is the work on one statement: its deadline, its cancellation and its
// Event. A session has one at a time, and must not read from its client
// between Begin and Finish.
type Call struct {
	session *Session
	event   Event
	// report is set once there is something for observers to know.
	report   bool
	admitted *Admitted
	// done holds what Finish must undo.
	done   []func()
	parent context.Context

	stopped atomic.Pointer[error]

	// The session's mutex guards the rest.
	open     bool
	tidying  bool
	watching bool
	// shape is the running statement's.
	shape     string
	ctx       context.Context
	cancel    context.CancelCauseFunc
	deadline  time.Time
	timeLimit time.Duration
	stoppedAt time.Time
	// cancelling is closed when the cancel that is on its way to the server has landed.
	cancelling chan struct{}
}

// Begin opens the session's Call, or returns the one that is open.
func (s *Session) Begin() *Call {
	c := &s.call
	if c.open {
		return c
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.session == nil {
		c.session = s // only once, as a late watchdog reads it to find the lock
	}
	c.open, s.idle = true, false
	c.event = Event{Login: s.login, SessionID: s.ID(), Probe: s.probe, Total: Phase{Start: time.Now()}}
	if s.ended != nil {
		c.stop(s.ended, 0)
	}
	return c
}

// BeginTidying is Begin for sluice's own statements between the client's. A
// cancel that comes too late for the client's statement does not stop them.
func (s *Session) BeginTidying() *Call {
	if !s.call.open {
		s.mu.Lock()
		s.call.tidying = true
		s.mu.Unlock()
	}
	return s.Begin()
}

// Busy reports whether a Call is open.
func (s *Session) Busy() bool { return s.call.open }

// Err says why the statement must stop, and is nil until it must.
func (c *Call) Err() error {
	if err := c.stopped.Load(); err != nil {
		return *err
	}
	return nil
}

// Overdue is Err, but does not wait for the watchdog to see that the time is up.
// A server's own timeout can end a statement with a value, and not an error.
func (c *Call) Overdue() error {
	if !c.deadline.IsZero() && time.Now().After(c.deadline) {
		c.Stop(errOverTime(c.timeLimit))
	}
	return c.Err()
}

// Stop makes the call fail with reason, and stops the server's work.
func (c *Call) Stop(reason error) {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	c.stop(reason, capGrace)
}

// Abandon ends the session of a client that has gone.
func (s *Session) Abandon() { s.End(errGone()) }

func errGone() error {
	return policy.Refuse(policy.Cancelled, "session.gone", "the client went away")
}

func (c *Call) stop(reason error, after time.Duration) {
	if !c.open || !c.stopped.CompareAndSwap(nil, &reason) {
		return
	}
	c.stoppedAt = time.Now()
	if c.cancel != nil {
		c.cancel(reason)
	}
	c.wakeIn(after)
}

// context ends when the call is stopped. Whatever waits on it may be slow, so it starts the watchdog.
func (c *Call) context() context.Context {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	if c.ctx == nil {
		c.ctx, c.cancel = context.WithCancelCause(cmp.Or(c.parent, context.Background()))
		if err := c.Err(); err != nil {
			c.cancel(err)
		}
	}
	if !c.watching {
		c.wakeIn(watchTime)
	}
	return c.ctx
}

func (c *Call) wakeIn(d time.Duration) {
	s := c.session
	c.watching = true
	if s.watchdog == nil {
		s.watchdog = time.AfterFunc(d, c.watch)
		return
	}
	s.watchdog.Reset(d)
}

// watch is the watchdog. It runs only for a call that is slow or stopped.
func (c *Call) watch() {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if !c.watching {
		return
	}
	now := time.Now()
	next := watchTime
	if !c.deadline.IsZero() {
		if left := c.deadline.Sub(now); left > 0 {
			next = min(next, left)
		} else {
			c.stop(errOverTime(c.timeLimit), next)
		}
	}
	c.wakeIn(next)
	switch {
	case c.Err() == nil:
		if s.client != nil && s.ended == nil {
			if !s.unhurried {
				s.client.readUntil(time.Time{})
			}
			s.client.watch(s.Abandon)
		}
	case s.lease == nil:
	case now.Sub(c.stoppedAt) > stopGrace:
		// The server hangs, or the client does not read.
		sever(s.lease.Socket())
		if s.client != nil {
			_ = s.client.SetWriteDeadline(now.Add(stopGrace))
			s.unhurried = false
			c.watching = false
		}
	default:
		c.cancelUpstream(s.lease)
	}
}

// cancelUpstream sends a cancel, unless one is on its way. The server ignores
// one that finds it between statements, so the watchdog repeats it.
func (c *Call) cancelUpstream(l *lease) {
	if c.cancelling != nil {
		select {
		case <-c.cancelling:
		default:
			return
		}
	}
	landed := make(chan struct{})
	c.cancelling = landed
	go func() {
		defer close(landed)
		ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
		defer cancel()
		if l.Cancel(ctx) != nil || ctx.Err() != nil {
			// It may land yet, on another client's statement.
			sever(l.Socket())
		}
	}()
}

func errOverTime(limit time.Duration) error {
	return policy.Refuse(policy.OverTime, "limits.time",
		"the statement was stopped at the time limit of %s (limits.time); narrow it, or ask for a higher limit", limit)
}

// Conn returns the session's upstream connection, leasing one with the client's
// settings if it holds none. The time limit runs from here.
func (c *Call) Conn() (Conn, error) {
	s := c.session
	if s.lease != nil && !c.deadline.IsZero() {
		return s.lease.Conn, nil
	}
	if s.lease != nil {
		if !slices.Contains(s.servers, s.server) {
			s.End(errMoved())
			return nil, errMoved()
		}
		c.hold(s.lease, s.server)
		return s.lease.Conn, nil
	}
	start := time.Now()
	if err := cmp.Or(c.Err(), c.takeBenchSlot()); err != nil {
		return nil, err
	}
	l, server, err := s.source.acquire(c.context(), s.servers, s.claim())
	c.event.Wait.add(start)
	if err != nil {
		return nil, err
	}
	c.hold(l, server)
	if err := l.apply(s.settings); err != nil {
		c.settle()
		s.Release()
		return nil, err
	}
	return l.Conn, nil
}

func (c *Call) hold(l *lease, server *server) {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lease, s.server = l, server
	c.event.Upstream = server.address
	if c.event.Verdict != nil {
		c.shape = c.event.Verdict.Shape
	}
	c.timeLimit = s.limits.Time
	c.deadline = time.Now().Add(c.timeLimit)
	if c.Err() == nil {
		c.wakeIn(min(watchTime, c.timeLimit))
	}
}

// settle stops the watchdog, and waits for a cancel to land, so that it hits no later statement.
func (c *Call) settle() {
	s := c.session
	s.mu.Lock()
	if c.watching {
		c.watching = false
		s.watchdog.Stop()
	}
	cancelling := c.cancelling
	c.cancelling = nil
	if s.client != nil && s.client.watched != nil {
		s.client.unwatch()
		if s.ended != nil {
			s.client.wake()
		}
	}
	s.mu.Unlock()
	if cancelling != nil {
		<-cancelling
	}
}

// Finish closes the call and reports it. It returns the error to give the
// client in place of err: for a stopped call that failed, why it was stopped.
// A protocol must check Err before it tells the client that a result is whole.
// The held connection may be released only after Finish.
func (c *Call) Finish(err error) error {
	s := c.session
	s.mu.Lock()
	c.open, c.tidying, c.shape = false, false, ""
	watched := c.watching || c.Err() != nil
	s.mu.Unlock()
	if watched {
		c.settle()
	}
	err = c.explain(err)
	for _, undo := range c.done {
		undo()
	}
	if c.report || err != nil || c.event.Span != nil {
		c.complete(err)
		if !s.probe || c.admitted != nil {
			s.gate.observe(&c.event)
		}
	}
	if c.cancel != nil {
		c.cancel(nil)
	}
	c.report, c.admitted, c.done, c.parent = false, nil, nil, nil
	c.ctx, c.cancel, c.deadline = nil, nil, time.Time{}
	c.stopped.Store(nil)
	return err
}

// explain finds the reason behind an error.
func (c *Call) explain(err error) error {
	if err == nil {
		return nil
	}
	if stopped := c.Err(); stopped != nil {
		return stopped
	}
	if policy.CauseOf(err) != 0 {
		return err
	}
	if !c.deadline.IsZero() && time.Now().After(c.deadline) {
		// The server's own timeout came first.
		return errOverTime(c.timeLimit)
	}
	if _, fromServer := errors.AsType[*policy.ServerError](err); fromServer {
		return err
	}
	c.session.gate.log.Error("upstream connection lost", "database", c.event.Database, "error", err)
	return Lost()
}

func (c *Call) complete(err error) {
	e, s := &c.event, c.session
	now := time.Now()
	e.Err, e.Role, e.Server = err, s.user.Role, s.Server()
	e.Total.Duration = now.Sub(e.Total.Start)
	if e.Verdict != nil {
		e.Shape = e.Verdict.Shape
	} else if e.Question == "" {
		e.Shape = s.checker.Shape(cmp.Or(e.SQL, e.Text))
	}
	if a := c.admitted; a != nil {
		e.Run.Duration = now.Sub(e.Run.Start)
		e.Rows, e.Bytes = a.rows-a.reportedRows, a.bytes-a.reportedBytes
		a.reportedRows, a.reportedBytes = a.rows, a.bytes
		if err == nil && !e.Batched {
			s.source.benched.clear(a.Tables)
		}
	}
}

func isTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }
