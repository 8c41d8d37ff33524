package service

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

// The listeners, by their keys under "listen". A wire protocol's is its engine's name.
const (
	postgresKey = string(schema.Postgres)
	mysqlKey    = string(schema.MySQL)
	httpKey     = "http"
)

// port is a bound socket. It outlives a reload that keeps its address, so that
// no client is turned away meanwhile.
type port struct {
	key, address string
	socket       *net.TCPListener

	paused  atomic.Bool
	serving sync.WaitGroup
}

// bind returns the ports that file asks for, taking over those in old that fit.
func (s *service) bind(file *config.File, old []*port) ([]*port, error) {
	var ports []*port
	for _, want := range []struct{ key, address string }{
		{postgresKey, file.Listen.Postgres}, {mysqlKey, file.Listen.MySQL}, {httpKey, file.Listen.HTTP},
	} {
		if want.address == "" {
			continue
		}
		if i := slices.IndexFunc(old, func(p *port) bool { return p.key == want.key && p.address == want.address }); i >= 0 {
			ports = append(ports, old[i])
			continue
		}
		socket, err := net.Listen("tcp", want.address)
		switch {
		case err == nil:
			ports = append(ports, &port{key: want.key, address: want.address, socket: socket.(*net.TCPListener)})
		case want.key == httpKey && file.Listen.HTTPOptional:
			s.say("HTTP is off: %v", bindError(file, want.key, want.address, err))
		default:
			closePorts(ports, old)
			return nil, bindError(file, want.key, want.address, err)
		}
	}
	return ports, nil
}

func bindError(file *config.File, key, address string, err error) error {
	setting := "listen." + key + " in a configuration file"
	if file.Locate != nil {
		setting = fmt.Sprintf("listen.%s (%s)", key, file.Locate("listen", key))
	} else if key != httpKey {
		setting = "--listen"
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%s is already in use; stop what listens there, or choose another port with %s", address, setting)
	}
	return fmt.Errorf("%w; choose another address with %s", err, setting)
}

// closePorts closes those that are not in keep.
func closePorts(ports, keep []*port) {
	for _, p := range ports {
		if !slices.Contains(keep, p) {
			_ = p.socket.Close() // nothing is left to do with it
			p.serving.Wait()
		}
	}
}

// start has serve accept the port's clients, in place of any earlier one.
func (p *port) start(trusted []netip.Prefix, serve func(net.Listener)) {
	_ = p.Close()
	p.serving.Wait()
	p.paused.Store(false)
	_ = p.socket.SetDeadline(time.Time{}) // fails only on a closed socket
	p.serving.Go(func() { serve(behindProxies(p, trusted)) })
}

// Accept implements net.Listener.
func (p *port) Accept() (net.Conn, error) {
	conn, err := p.socket.Accept()
	if err != nil && p.paused.Load() {
		return nil, net.ErrClosed
	}
	return conn, err
}

// Close ends Accept, and leaves the socket bound.
func (p *port) Close() error {
	p.paused.Store(true)
	return p.socket.SetDeadline(time.Now())
}

// Addr implements net.Listener.
func (p *port) Addr() net.Addr { return p.socket.Addr() }

// behindProxies makes a PROXY header compulsory for trusted peers. Were it
// optional, a client could send its own through a balancer that sends none.
// Other peers get their connection as it is, where a header is a protocol error.
func behindProxies(listener net.Listener, trusted []netip.Prefix) net.Listener {
	if len(trusted) == 0 {
		return listener
	}
	return &proxyproto.Listener{
		Listener: listener,
		ConnPolicy: func(conn proxyproto.ConnPolicyOptions) (proxyproto.Policy, error) {
			peer := conn.Upstream.(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")
			if slices.ContainsFunc(trusted, func(p netip.Prefix) bool { return p.Contains(peer) }) {
				return proxyproto.REQUIRE, nil
			}
			return proxyproto.SKIP, nil
		},
	}
}

func frontOf(file *config.File, p *port) proxy.Front {
	front := proxy.Front{RequireTLS: !config.Loopback(p.address) && !file.Listen.Plaintext}
	if certificate := file.TLS.Certificate; certificate != nil {
		front.Certificate = func() *tls.Certificate { return certificate }
	}
	return front
}

// open serves ports under the settings of file, and closes the others.
func (s *service) open(file *config.File, ports []*port) {
	closePorts(s.ports, ports)
	for _, p := range ports {
		front, kind := frontOf(file, p), p.key
		serve := func(l net.Listener) { s.protocol(p.key).Serve(s.gate, l, front) }
		if p.key == httpKey {
			serve = func(l net.Listener) { s.serveHTTP(l, front) }
			s.telemetry.Count()
		}
		p.start(file.Listen.ProxyProtocol, serve)
		if slices.Contains(s.ports, p) {
			continue
		}
		switch {
		case front.RequireTLS || p.key == httpKey && front.Certificate != nil:
			kind += ", TLS only"
		case front.Certificate != nil:
			kind += ", TLS offered"
		case !config.Loopback(p.address):
			kind += ", without TLS"
		}
		s.say("listening on %s (%s)", p.Addr(), kind)
	}
	s.ports = ports
}
