package proxy

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"runtime/debug"
	"time"

	"github.com/sluice/sluice/policy"
)

// LoginTime bounds all that a client does before it has a session.
const LoginTime = 10 * time.Second

// Front is how a listener treats clients before they log in.
type Front struct {
	// Certificate returns the one in force. It is nil where TLS is not offered.
	Certificate func() *tls.Certificate
	// RequireTLS refuses a login without it.
	RequireTLS bool
}

// TLS returns a server configuration for one connection.
func (f Front) TLS() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{*f.Certificate()}, MinVersion: tls.VersionTLS12}
}

// Admit returns a refusal if a login must not go ahead on this connection.
func (f Front) Admit(secure bool) error {
	if f.RequireTLS && !secure {
		return policy.Refuse(policy.BadLogin, "login.tls", "this listener needs TLS; turn it on in the client")
	}
	return nil
}

// Client is an accepted connection, beneath any TLS. While a statement is slow,
// it reads ahead, to notice a client that has gone.
type Client struct {
	net.Conn
	// ID is the id that the client's session gets, unless another has it. MySQL
	// announces it before the login.
	ID uint32

	// ahead holds what was read while watching. The watcher owns it until watched is closed.
	ahead   []byte
	watched chan struct{}
}

// Accept serves each connection on a goroutine of its own, until the listener
// is closed. The connection has a deadline for logging in, which Session.Idle
// lifts, and is closed when serve returns.
func (g *Gate) Accept(listener net.Listener, serve func(*Client)) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			g.log.Error("cannot accept a connection", "error", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		g.clients.Go(func() { g.serveClient(conn, serve) })
	}
}

func (g *Gate) serveClient(conn net.Conn, serve func(*Client)) {
	defer conn.Close()
	defer func() {
		if fault := recover(); fault != nil {
			g.log.Error("a fault ended one client's connection", "fault", fault, "stack", string(debug.Stack()))
		}
	}()
	var random [4]byte
	rand.Read(random[:])
	if conn.SetDeadline(time.Now().Add(LoginTime)) == nil {
		serve(&Client{Conn: Quick(conn), ID: max(1, sessionID(random[:]))})
	}
}

func (c *Client) Read(p []byte) (int, error) {
	if len(c.ahead) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.ahead)
	if c.ahead = c.ahead[n:]; len(c.ahead) == 0 {
		c.ahead = nil
	}
	return n, nil
}

// Unread puts bytes back, for the next Read.
func (c *Client) Unread(p []byte) { c.ahead = append(append([]byte(nil), p...), c.ahead...) }

// maxAhead bounds the watcher's memory. A client that sends more is plainly still there.
const maxAhead = 64 << 10

// watch calls gone if the client hangs up before unwatch. Nothing may Read meanwhile.
func (c *Client) watch(gone func()) {
	if c.watched != nil {
		return
	}
	c.watched = make(chan struct{})
	go func(done chan struct{}) {
		defer close(done)
		buffer := make([]byte, 1024)
		for len(c.ahead) < maxAhead {
			n, err := c.Conn.Read(buffer)
			c.ahead = append(c.ahead, buffer[:n]...)
			if err != nil {
				if !errors.Is(err, os.ErrDeadlineExceeded) {
					go gone() // unwatch may hold the lock that gone takes
				}
				return
			}
		}
	}(c.watched)
}

func (c *Client) unwatch() {
	if c.watched == nil {
		return
	}
	c.wake()
	<-c.watched
	c.watched = nil
	c.readUntil(time.Time{})
}

// wake makes a Read fail at once, now or later.
func (c *Client) wake() { c.readUntil(time.Unix(1, 0)) }

func (c *Client) readUntil(deadline time.Time) {
	_ = c.SetReadDeadline(deadline) // fails only on a closed connection, whose reads fail too
}
