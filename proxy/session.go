package proxy

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// Session is one client's use of one database. Only End is safe to call
// concurrently with its other methods.
type Session struct {
	// Facts are what the client's statements learn about their own session.
	Facts guard.Facts
	// History is the latest answer, which a follow-up continues.
	History *nlq.Answer

	gate     *Gate
	login    Login
	password string // as configured at login; a new one ends the session
	client   *Client
	secret   [32]byte
	opened   time.Time
	// probe marks a session that runs statements for another, which is asking a question.
	probe bool
	// awaited marks a probe whose asker holds a connection meanwhile.
	awaited bool

	// What the session is bound to, until a reload or a schema change.
	world    *world
	source   *source
	servers  []*server
	snapshot *snapshot
	user     policy.User
	limits   policy.Limits
	settings *Settings
	checker  *guard.Checker
	// lane is where the session last sent a key lookup.
	lane   *lane
	lookup Lookup

	// mu guards what other goroutines read to stop a statement or end the session.
	mu       sync.Mutex
	call     Call
	lease    *lease
	server   *server
	watchdog *time.Timer
	idle     bool
	ended    error
	// unhurried is set while the client has no read deadline.
	unhurried bool
}

// ID is the backend or connection id that the client sees.
func (s *Session) ID() uint32 { return s.Facts.SessionID }

// Secret proves the right to cancel the session's statements.
func (s *Session) Secret() []byte { return s.secret[:] }

// Login says whose session this is.
func (s *Session) Login() Login { return s.login }

// Limits are the role's, with defaults filled in.
func (s *Session) Limits() policy.Limits { return s.limits }

// Access is the role's view of the database, as of the latest statement.
func (s *Session) Access() *policy.Access { return s.snapshot.access[s.user.Role] }

// Server describes the upstream server.
func (s *Session) Server() schema.Server { return s.snapshot.catalog.Server }

// Dialect is the database's grammar.
func (s *Session) Dialect() guard.Dialect { return s.source.engine.Dialect() }

// Crowded reports whether a statement might now have to queue for a connection.
func (s *Session) Crowded() bool {
	return slices.ContainsFunc(s.servers, func(server *server) bool {
		used, _, waiting, size := server.private.counts()
		return waiting > 0 || used >= min(size, s.claim().share)
	})
}

// Settings are the client's own.
func (s *Session) Settings() *Settings { return s.settings }

// Checker lexes and judges text under the session's present settings.
func (s *Session) Checker() *guard.Checker { return s.checker }

// SetSettings replaces the client's settings with values, which it keeps. They
// reach the next connection that is leased; one that is held must have them
// already. A value named "sluice.NAME" sets an attribute that the user is
// trusted with. It fails, and changes nothing, if the guard cannot work under them.
func (s *Session) SetSettings(values map[string]string) error {
	if maps.Equal(values, s.settings.Values) {
		return nil
	}
	return s.bind(s.world, s.source, values)
}

// bind binds the session to the latest snapshot of src, under the given settings.
func (s *Session) bind(w *world, src *source, values map[string]string) error {
	user := w.config.Users[s.login.User]
	limits := w.config.Roles[user.Role].Limits.WithDefaults()
	snap := src.snapshot.Load()
	checker, err := src.guard.Checker(guard.Scope{
		Access:     snap.access[user.Role],
		Limits:     limits,
		Attributes: attributes(user, values),
		Trusted:    user.Sets,
		MaskKey:    w.config.MaskKey,
		Settings:   values,
		Facts:      &s.Facts,
	})
	if err != nil {
		return err
	}
	s.world, s.source, s.snapshot, s.user, s.limits, s.checker = w, src, snap, user, limits, checker
	s.settings, s.servers, s.lane = newSettings(values, limits.Time, false), src.logins[user.Role], nil
	return nil
}

// attributes returns the user's own, with those that it has set for this transaction.
func attributes(user policy.User, settings map[string]string) policy.Attributes {
	if len(user.Sets) == 0 {
		return user.Attributes
	}
	all := policy.Attributes{}
	maps.Copy(all, user.Attributes)
	for _, name := range user.Sets {
		if value := settings["sluice."+name]; value != "" {
			all[name] = policy.Value{Kind: policy.String, Text: value}
		}
	}
	return all
}

// catchUp binds the session to the configuration and the schema in force.
func (c *Call) catchUp() error {
	s := c.session
	w := s.gate.world.Load()
	if w == s.world && s.source.snapshot.Load() == s.snapshot {
		return nil
	}
	src, err := s.route(w)
	if err != nil {
		return err
	}
	if src.snapshot.Load() == nil {
		if _, err := src.serving(c.context(), src.servers); err != nil {
			return err
		}
	}
	return s.bind(w, src, s.settings.Values)
}

// stillAdmitted says why w has no place for the session as it stands.
func (s *Session) stillAdmitted(w *world) error {
	src, err := s.route(w)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lease != nil && s.idle && !slices.Contains(src.logins[w.config.Users[s.login.User].Role], s.server) {
		return errMoved()
	}
	return nil
}

func errMoved() error {
	return policy.Refuse(policy.Shutdown, "session.moved",
		"the database's upstream login changed during this transaction; connect again")
}

// Held returns the upstream connection that the session holds, or nil.
func (s *Session) Held() Conn {
	if s.lease == nil {
		return nil
	}
	return s.lease.Conn
}

// Dirty notes that the held connection's session state has changed, so that it
// is applied afresh for the next client.
func (s *Session) Dirty() {
	if s.lease != nil {
		s.lease.applied = ""
	}
}

// Release gives up the held connection, if there is one. One that is not
// Reusable is closed, which ends its transaction.
func (s *Session) Release() {
	s.mu.Lock()
	l, server := s.lease, s.server
	s.lease, s.server = nil, nil
	s.mu.Unlock()
	if l != nil {
		server.load.Add(-1)
		l.release()
	}
}

// claim describes the session to a pool. Unless it is the only user, it leaves
// a quarter of the pool to others.
func (s *Session) claim() claim {
	size := cmp.Or(s.source.config.Pool, defaultPool)
	c := claim{holder: s.login.User, share: size, settings: s.settings.key}
	if len(s.world.config.Users) > 1 {
		c.share = max(1, size*3/4)
	}
	c.share = cmp.Or(s.limits.Statements, c.share)
	if s.probe {
		// Askers may hold their share, or the whole pool, in transactions that wait for this.
		c.holder, c.spare = c.holder+"\x00probe", s.awaited
	}
	return c
}

// Idle must be called before waiting for the client's next message, with no
// Call open. If it or that wait fails, Ended may have a reason to give the client.
func (s *Session) Idle() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended == nil && s.lease == nil && s.gate.draining.Load() {
		s.ended = errShutdown()
	}
	if s.ended != nil {
		return s.ended
	}
	s.idle = true
	switch {
	case s.lease != nil:
		s.client.readUntil(time.Now().Add(s.limits.IdleTransaction))
		s.unhurried = false
	case !s.unhurried:
		_ = s.client.SetDeadline(time.Time{}) // a closed connection fails its next read
		s.unhurried = true
	}
	return nil
}

// Ended returns why sluice ended the session, given the error of a read from
// the client; nil where the client itself left.
func (s *Session) Ended(readErr error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended == nil && s.lease != nil && isTimeout(readErr) {
		s.ended = policy.Refuse(policy.Shutdown, "limits.idle_transaction",
			"the session was ended after holding a transaction or cursor idle for %s (limits.idle_transaction); "+
				"commit sooner, or raise the limit", s.limits.IdleTransaction)
	}
	return s.ended
}

// End stops the session's statement and makes its protocol hang up with reason.
func (s *Session) End(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end(reason)
}

func (s *Session) endIfIdle(reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle && s.lease == nil {
		s.end(reason)
	}
}

func (s *Session) end(reason error) {
	if s.ended != nil {
		return
	}
	s.ended = reason
	s.call.stop(reason, 0)
	if s.client != nil {
		s.client.wake()
		_ = s.client.SetWriteDeadline(time.Now().Add(stopGrace)) // a closed connection needs none
	}
}

// Close releases all that the session holds.
func (s *Session) Close() {
	if s.call.open {
		_ = s.call.Finish(errGone()) // there is nobody left to tell
	}
	s.Release()
	if !s.probe {
		s.gate.unregister(s)
	}
}
