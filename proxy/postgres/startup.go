package postgres

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

const (
	// maxBeforeLogin bounds each message from a client that has not logged in.
	maxBeforeLogin = 10_000

	cancelCode   = 80877102
	sslCode      = 80877103
	gssCode      = 80877104
	tlsHandshake = 0x16
	newestMinor  = 2
	alpn         = "postgresql"

	greetingAge  = time.Minute
	maxGreetings = 1024
)

// server is what the clients of one listener share.
type server struct {
	gate  *proxy.Gate
	front proxy.Front
	// greetings spares a new client the trip upstream to learn its parameters.
	greetings *lru.Cache[greetingKey, greeting]
}

type greetingKey struct{ database, role, version, settings string }

type greeting struct {
	parameters map[string]string
	heard      time.Time
}

// Serve serves PostgreSQL clients until the listener is closed.
func Serve(gate *proxy.Gate, listener net.Listener, front proxy.Front) {
	greetings, _ := lru.New[greetingKey, greeting](maxGreetings) // fails only for a size below one
	s := &server{gate, front, greetings}
	gate.Accept(listener, func(accepted *proxy.Client) {
		h := &handshake{server: s, accepted: accepted, socket: accepted}
		c, err := h.run()
		if c != nil {
			c.run()
			return
		}
		if _, worded := errors.AsType[*serverError](err); worded || policy.CauseOf(err) != 0 {
			h.out.fatal(err)
			_ = h.flush() // the connection closes either way
		}
	})
}

// handshake is a client that has not logged in.
type handshake struct {
	*server
	accepted *proxy.Client
	socket   net.Conn
	// certificate is the one that the client was shown; nil without TLS.
	certificate *tls.Certificate
	in          reader
	out         writer
}

func (h *handshake) flush() error {
	_, err := h.socket.Write(h.out)
	h.out = h.out[:0]
	return err
}

// run returns a logged-in client, or why there is none. A cancel request gives neither.
func (h *handshake) run() (*client, error) {
	packet, err := h.negotiate()
	if err != nil {
		return nil, err
	}
	version := binary.BigEndian.Uint32(packet)
	if version == cancelCode {
		if len(packet) >= 12 {
			h.gate.Signal(proxy.Signal{ID: binary.BigEndian.Uint32(packet[4:]), Secret: bytes.Clone(packet[8:])})
		}
		return nil, nil
	}
	if version>>16 != 3 {
		return nil, asServer("0A000", "unsupported frontend protocol %d.%d: sluice supports 3.0 to 3.%d",
			version>>16, version&0xFFFF, newestMinor)
	}
	parameters, err := h.parameters(packet[4:], version&0xFFFF)
	if err != nil {
		return nil, err
	}
	login := proxy.Login{
		User: parameters["user"], Database: cmp.Or(parameters["database"], parameters["user"]),
		Interface: "postgres", Address: h.accepted.RemoteAddr().String(), Engine: schema.Postgres,
	}
	if err := h.front.Admit(h.certificate != nil); err != nil {
		return nil, h.gate.Refused(login, err)
	}
	if err := h.gate.Authenticate(login, h.prove); err != nil {
		return nil, err
	}
	h.out.encode(&pgproto3.AuthenticationOk{})
	session, err := h.gate.Open(context.Background(), login, h.accepted)
	if err != nil {
		return nil, err
	}
	c, err := h.welcome(session, parameters, version&0xFFFF >= newestMinor)
	if err != nil {
		session.Close()
	}
	return c, err
}

// negotiate sees to encryption, and returns the first packet that asks for something else.
func (h *handshake) negotiate() ([]byte, error) {
	h.in = newReader(h.socket, clientBuffer)
	if err := h.in.Fill(1); err != nil {
		return nil, err
	}
	if h.in.Buffered()[0] == tlsHandshake && h.front.Certificate != nil {
		h.accepted.Unread(h.in.Buffered())
		if err := h.secure(true); err != nil {
			return nil, err
		}
	}
	for range 3 {
		packet, err := h.packet()
		if err != nil {
			return nil, err
		}
		code := binary.BigEndian.Uint32(packet)
		if code != sslCode && code != gssCode {
			return packet, nil
		}
		if len(h.in.Buffered()) > 0 || h.certificate != nil {
			// Bytes that came in the clear must never pass for encrypted ones.
			return nil, errProtocol("received unencrypted data after an encryption request")
		}
		if code == gssCode || h.front.Certificate == nil {
			h.out = append(h.out, 'N')
			err = h.flush()
		} else if h.out = append(h.out, 'S'); h.flush() == nil {
			err = h.secure(false)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, errProtocol("too many encryption requests")
}

// packet reads a start-up packet, which has a length but no type.
func (h *handshake) packet() ([]byte, error) {
	length, err := h.in.Take(4)
	if err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(length)
	if size < 8 || size > maxBeforeLogin {
		return nil, errProtocol("invalid length of startup packet")
	}
	return h.in.Take(int(size) - 4)
}

// secure starts TLS. A client that began with it must name the protocol.
func (h *handshake) secure(direct bool) error {
	config := h.front.TLS()
	config.NextProtos = []string{alpn}
	secured := tls.Server(h.accepted, config)
	if err := secured.HandshakeContext(context.Background()); err != nil {
		return err
	}
	if direct && secured.ConnectionState().NegotiatedProtocol != alpn {
		return io.ErrUnexpectedEOF
	}
	h.socket, h.certificate = secured, &config.Certificates[0]
	h.in = newReader(secured, clientBuffer)
	return nil
}

// parameters reads a start-up message's, and answers a client that wants a newer protocol.
func (h *handshake) parameters(body []byte, minor uint32) (map[string]string, error) {
	words := strings.Split(string(body), "\x00")
	if len(words)%2 != 0 || words[len(words)-1] != "" || words[len(words)-2] != "" {
		return nil, errProtocol("invalid startup packet layout: expected terminator as last byte")
	}
	parameters := map[string]string{}
	var unknown []string
	for pair := range slices.Chunk(words[:len(words)-2], 2) {
		if strings.HasPrefix(pair[0], "_pq_.") {
			unknown = append(unknown, pair[0])
		} else {
			parameters[strings.ToLower(pair[0])] = pair[1]
		}
	}
	if minor > newestMinor || len(unknown) > 0 {
		at := h.out.begin(msgNegotiate)
		h.out.int32(3<<16 | min(minor, newestMinor))
		h.out.int32(uint32(len(unknown)))
		for _, name := range unknown {
			h.out.string(name)
		}
		h.out.finish(at)
	}
	if parameters["user"] == "" {
		return nil, asServer("28000", "no PostgreSQL user name specified in startup packet")
	}
	return parameters, nil
}

// welcome applies the client's start-up settings and tells it its parameters and its key.
func (h *handshake) welcome(session *proxy.Session, parameters map[string]string, longKey bool) (*client, error) {
	settings, err := startupSettings(session, parameters)
	if err != nil {
		return nil, err
	}
	// Clients differ mostly by name, and the server only repeats that.
	name := cmp.Or(settings["application_name"], "sluice/"+session.Login().User)
	delete(settings, "application_name")
	if err := session.SetSettings(settings); err != nil {
		return nil, err
	}
	heard, err := h.greeting(session)
	if err != nil {
		return nil, err
	}
	settings = maps.Clone(settings)
	settings["application_name"], heard["application_name"] = name, name
	if delete(settings, "client_encoding"); heard["client_encoding"] != baseSettings["client_encoding"] {
		settings["client_encoding"] = heard["client_encoding"]
	}
	if err := session.SetSettings(settings); err != nil {
		return nil, err
	}
	c := &client{
		session: session, socket: h.socket, in: h.in, out: h.out,
		statements: map[string]*statement{}, portals: map[string]*portal{},
		transaction: transaction{status: idle}, defaults: settings, greeting: heard, reported: heard,
	}
	for name, value := range heard {
		c.out.text(msgParameterStatus, name, value)
	}
	key := session.Secret()
	if !longKey {
		key = key[:4]
	}
	c.out.encode(&pgproto3.BackendKeyData{ProcessID: session.ID(), SecretKey: key})
	c.out.ready(idle)
	return c, session.Idle()
}

// greeting returns the parameters that the server reports under the session's settings.
func (s *server) greeting(session *proxy.Session) (map[string]string, error) {
	key := greetingKey{session.Login().Database, session.Asker().Role, session.Server().Version, session.Settings().Key()}
	known, ok := s.greetings.Get(key)
	if ok && (time.Since(known.heard) < greetingAge || session.Crowded()) {
		return maps.Clone(known.parameters), nil
	}
	call := session.BeginTidying()
	defer session.Release()
	leased, err := call.Conn()
	if err = call.Finish(err); err != nil {
		return nil, err
	}
	parameters := leased.(*conn).parameters
	s.greetings.Add(key, greeting{maps.Clone(parameters), time.Now()})
	return maps.Clone(parameters), nil
}
