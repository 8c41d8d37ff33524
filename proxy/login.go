package proxy

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"net"
	"strings"
	"time"

	"github.com/xdg-go/scram"

	"github.com/sluice/sluice/internal/password"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// Login says who connects, to what and from where.
type Login struct {
	User, Database string
	// Interface is "postgres", "mysql", "http", "mcp" or "cli".
	Interface string
	// Address is the client's, as host:port.
	Address string
	// Engine, where set, admits only a database of that engine.
	Engine schema.Engine
}

// Secret is a user's password, in the forms that the protocols prove it in.
type Secret interface {
	// Empty is set where the user needs no password; see Config.Trusting.
	Empty() bool
	Check(plain string) bool
	SCRAM() scram.StoredCredentials
	CheckNative(challenge, reply []byte) bool
	CheckCachingSHA2(challenge, reply []byte) bool
}

// Authenticate runs a protocol's proof of identity. An unknown user has a
// secret that accepts nothing, and so looks like any other. Prove's error is for
// a broken exchange. Attempts after repeated failures are slowed.
func (g *Gate) Authenticate(login Login, prove func(Secret) (bool, error)) error {
	host, _, _ := net.SplitHostPort(login.Address) // without an address, the user alone is the key
	key := attempt{host, login.User}
	wait, allowed := g.failures.delay(key)
	err := policy.Refuse(policy.Busy, "login.rate",
		"too many failed logins for this user from this address; wait a minute")
	if allowed {
		time.Sleep(wait)
		secret, known := g.world.Load().secrets[login.User]
		if !known {
			secret = password.Unknown(login.User)
		}
		proved, broken := prove(secret)
		if broken != nil {
			return broken
		}
		// A client can draw its proof out past a reload that replaces the password.
		known = known && g.world.Load().secrets[login.User] == secret
		g.failures.record(key, proved && known)
		if proved && known {
			return nil
		}
		err = policy.Refuse(policy.BadLogin, "login.password",
			"password authentication failed for user %q; check the user's name and password", login.User)
	}
	return g.Refused(login, err)
}

// Refused reports a login that did not go ahead, and returns its error.
func (g *Gate) Refused(login Login, err error) error {
	g.observe(&Event{Login: login, LoginOnly: true, Err: err, Total: Phase{Start: time.Now()}})
	return err
}

// Admits refuses a user whom an operator has blocked. It is for requests that open no session.
func (g *Gate) Admits(login Login) error {
	if err := g.controls.Load().admitUser(login.User); err != nil {
		return g.Refused(login, err)
	}
	return nil
}

// Open starts a session for a user whose identity is proven. Client is nil
// outside the wire protocols. The session must be closed.
func (g *Gate) Open(ctx context.Context, login Login, client *Client) (*Session, error) {
	start := time.Now()
	s := &Session{gate: g, login: login, client: client, opened: start}
	err := s.open(ctx)
	g.observe(&Event{
		Login: login, LoginOnly: true, SessionID: s.Facts.SessionID, Role: s.user.Role, Err: err,
		Total: Phase{start, time.Since(start)},
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Session) open(ctx context.Context) error {
	g := s.gate
	if s.client != nil && g.draining.Load() {
		return errShutdown()
	}
	if err := g.observersReady(); err != nil {
		return err
	}
	w := g.world.Load()
	s.password = w.config.Users[s.login.User].Password
	src, err := s.route(w)
	if err != nil {
		return err
	}
	if err := g.controls.Load().admitUser(s.login.User); err != nil {
		return err
	}
	if src.snapshot.Load() == nil {
		if _, err := src.serving(ctx, src.servers); err != nil {
			return err
		}
	}
	if err := s.bind(w, src, nil); err != nil {
		return err
	}
	return g.register(s)
}

// route finds the source that serves the session in w, if w admits the session.
func (s *Session) route(w *world) (*source, error) {
	user, known := w.config.Users[s.login.User]
	if !known || user.Password != s.password {
		return nil, policy.Refuse(policy.BadLogin, "login.user",
			"user %q is not in the configuration, or has a new password; log in again", s.login.User)
	}
	src := w.routes[route{user.Role, s.login.Database}]
	if src == nil || s.login.Engine != "" && src.engine.Name() != s.login.Engine {
		choice := "this user has none here"
		if names := s.gate.Databases(s.login.User, s.login.Engine); len(names) > 0 {
			choice = "use one of: " + strings.Join(names, ", ")
		}
		return nil, policy.Refuse(policy.NoDatabase, "login.database",
			"database %q does not exist or is not open to this user; %s", s.login.Database, choice)
	}
	return src, nil
}

// register gives the session its id, and counts it against its user's limit.
func (g *Gate) register(s *Session) error {
	var random [4 + len(s.secret)]byte
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.connections[s.login.User] >= s.limits.Connections {
		return policy.Refuse(policy.Busy, "limits.connections",
			"user %q has %d connections open, the most that limits.connections allows; close some or raise it",
			s.login.User, s.limits.Connections)
	}
	// Ids are random, so that instances behind one balancer do not share them.
	id := uint32(0)
	if s.client != nil {
		id = s.client.ID
	}
	for rand.Read(random[:]); id == 0 || g.sessions[id] != nil; rand.Read(random[:]) {
		id = sessionID(random[:])
	}
	copy(s.secret[:], random[4:])
	s.Facts.SessionID = id
	g.sessions[id] = s
	g.connections[s.login.User]++
	return nil
}

// sessionID makes a positive 32-bit integer of four random bytes.
func sessionID(random []byte) uint32 { return binary.BigEndian.Uint32(random) >> 1 }

func (g *Gate) unregister(s *Session) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.sessions, s.Facts.SessionID)
	if g.connections[s.login.User]--; g.connections[s.login.User] == 0 {
		delete(g.connections, s.login.User)
	}
}
