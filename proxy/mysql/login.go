package mysql

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	my "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/internal/framing"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

// go-mysql's server is of no use for the handshake: it needs passwords in plain
// text, picks the connection's id itself, and keeps 96 KiB for each client.

const (
	// maxLogin bounds a packet from a client that has not logged in.
	maxLogin = 128 << 10
	// clientBuffer is what an idle client keeps for reading.
	clientBuffer = 1 << 10
	utf8mb4      = 45

	// offered lacks compression, local files, session tracking and query attributes.
	offered = my.CLIENT_LONG_PASSWORD | my.CLIENT_FOUND_ROWS | my.CLIENT_LONG_FLAG | my.CLIENT_CONNECT_WITH_DB |
		my.CLIENT_IGNORE_SPACE | my.CLIENT_PROTOCOL_41 | my.CLIENT_INTERACTIVE | my.CLIENT_TRANSACTIONS |
		my.CLIENT_SECURE_CONNECTION | my.CLIENT_MULTI_STATEMENTS | my.CLIENT_MULTI_RESULTS |
		my.CLIENT_PS_MULTI_RESULTS | my.CLIENT_PLUGIN_AUTH | my.CLIENT_CONNECT_ATTRS |
		my.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA | my.CLIENT_DEPRECATE_EOF
)

// Serve serves MySQL clients until the listener is closed.
func Serve(gate *proxy.Gate, listener net.Listener, front proxy.Front) {
	gate.Accept(listener, func(accepted *proxy.Client) {
		c := &client{gate: gate, accepted: accepted, socket: accepted}
		c.in.Reader = framing.Reader{Source: accepted, Size: clientBuffer}
		defer c.leave()
		if c.closing = c.handshake(front); c.closing == nil {
			c.run()
		}
		if c.leave(); c.closing != nil {
			c.out.error(response(c.closing))
		}
		c.flush()
	})
}

// identity is what a client says of itself, at the start or in COM_CHANGE_USER.
type identity struct {
	user, database, plugin string
	proof                  []byte
	collation              uint16
}

func errHandshake() error { return asServer(my.ER_HANDSHAKE_ERROR, "Bad handshake") }

func (c *client) handshake(front proxy.Front) error {
	server, err := advertised(c.gate)
	if err != nil {
		return err
	}
	c.capabilities = offered
	if front.Certificate != nil {
		c.capabilities |= my.CLIENT_SSL
	}
	c.greet(server)
	payload, err := c.await()
	if err != nil {
		return err
	}
	f := fields{rest: payload}
	secure := f.uint32()&my.CLIENT_SSL != 0 && front.Certificate != nil
	if secure {
		c.accepted.Unread(c.in.Buffered())
		c.socket = tls.Server(c.accepted, front.TLS())
		c.in.Reader = framing.Reader{Source: c.socket, Size: clientBuffer}
		if payload, err = c.await(); err != nil {
			return err
		}
	}
	who, err := c.readIdentity(payload)
	if err != nil {
		return err
	}
	if err := front.Admit(secure); err != nil {
		return c.gate.Refused(c.login(who.user, who.database), err)
	}
	return c.admit(who)
}

// advertised returns the server whose version the greeting gives, which comes
// before the client names its database: the first that is up.
func advertised(gate *proxy.Gate) (schema.Server, error) {
	isMySQL := func(c *schema.Catalog) bool { return c.Server.Engine == schema.MySQL }
	catalogs := gate.Catalogs()
	if !slices.ContainsFunc(catalogs, isMySQL) {
		ctx, cancel := context.WithTimeout(context.Background(), proxy.LoginTime/2)
		defer cancel()
		_ = gate.Ready(ctx) // its reasons are not for a client that has not logged in
		catalogs = gate.Catalogs()
	}
	if i := slices.IndexFunc(catalogs, isMySQL); i >= 0 {
		return catalogs[i].Server, nil
	}
	return schema.Server{}, policy.Refuse(policy.Unavailable, "upstream.down",
		"the database cannot be reached; try again shortly, or see sluice's log for the cause")
}

func (c *client) greet(server schema.Server) {
	c.challenge, c.plugin = []byte(rand.Text()[:20]), my.AUTH_CACHING_SHA2_PASSWORD
	version, extended := server.Version, uint32(0)
	if server.MariaDB {
		// This is how MariaDB's own drivers know it.
		c.capabilities &^= my.CLIENT_LONG_PASSWORD
		c.plugin, c.extended, extended = my.AUTH_NATIVE_PASSWORD, true, extendedMetadata
		if strings.HasPrefix(version, "10.") {
			version = "5.5.5-" + version
		}
	}
	w := &c.out
	at := w.begin()
	w.bytes(my.ClassicProtocolVersion)
	w.terminated(version)
	w.uint32(c.accepted.ID)
	w.terminated(string(c.challenge[:8]))
	w.uint16(uint16(c.capabilities))
	w.bytes(utf8mb4)
	w.uint16(my.SERVER_STATUS_AUTOCOMMIT)
	w.uint16(uint16(c.capabilities >> 16))
	w.bytes(byte(len(c.challenge) + 1))
	w.bytes(make([]byte, 6)...)
	w.uint32(extended)
	w.terminated(string(c.challenge[8:]))
	w.terminated(c.plugin)
	w.finish(at)
}

// await sends what is written, and returns the client's next step in logging in.
func (c *client) await() ([]byte, error) {
	c.flush()
	size, err := c.in.peek()
	if err == nil && size > maxLogin {
		c.out.sequence++
		return nil, errHandshake()
	}
	payload, err := c.in.next(maxLogin)
	c.out.sequence, c.gone = c.in.sequence+1, err != nil
	return payload, err
}

func (c *client) has(capability uint32) bool { return c.capabilities&capability != 0 }

func (c *client) readIdentity(payload []byte) (who identity, err error) {
	f := fields{rest: payload}
	wanted := f.uint32()
	c.capabilities &= wanted
	f.uint32() // the largest packet that it will send
	who.collation = uint16(f.byte())
	f.take(19)
	c.extended = f.uint32()&extendedMetadata != 0 && wanted&my.CLIENT_LONG_PASSWORD == 0 && c.extended
	who.user = f.terminated()
	if c.has(my.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA) {
		who.proof = f.value()
	} else {
		who.proof = f.take(uint64(f.byte()))
	}
	if c.has(my.CLIENT_CONNECT_WITH_DB) {
		who.database = f.terminated()
	}
	if c.has(my.CLIENT_PLUGIN_AUTH) {
		who.plugin = f.terminated()
	}
	if f.short || !c.has(my.CLIENT_PROTOCOL_41) || !c.has(my.CLIENT_SECURE_CONNECTION) {
		return who, errHandshake()
	}
	return who, nil
}

// changeUser ends the session and logs in anew. If that fails, the connection ends.
func (c *client) changeUser(f fields) error {
	who := identity{user: f.terminated(), proof: f.take(uint64(f.byte())), database: f.terminated()}
	who.collation = c.collation
	if len(f.rest) >= 2 {
		who.collation = f.uint16()
	}
	if c.has(my.CLIENT_PLUGIN_AUTH) {
		who.plugin = f.terminated()
	}
	if f.short {
		return errMalformed()
	}
	c.leave()
	if c.closing = c.accepted.SetDeadline(time.Now().Add(proxy.LoginTime)); c.closing == nil {
		c.closing = c.admit(who)
	}
	return nil
}

func (c *client) login(user, database string) proxy.Login {
	return proxy.Login{
		User: user, Database: database, Interface: string(schema.MySQL), Engine: schema.MySQL,
		Address: c.accepted.RemoteAddr().String(),
	}
}

// admit opens the client's session, once it has proved who it is.
func (c *client) admit(who identity) error {
	login := c.login(who.user, who.database)
	if err := c.gate.Authenticate(login, func(s proxy.Secret) (bool, error) { return c.prove(who, s) }); err != nil {
		return err
	}
	// A client may name no database, or one that it reaches through another.
	if names := c.gate.Databases(who.user, schema.MySQL); len(names) > 0 && !slices.Contains(names, who.database) {
		login.Database = names[0]
	}
	c.collation = who.collation
	if err := c.open(login); err != nil {
		return err
	}
	if who.database != "" && who.database != login.Database {
		return c.initDatabase(who.database)
	}
	c.ok(outcome{})
	return nil
}

// prove runs an authentication plugin's exchange.
func (c *client) prove(who identity, secret proxy.Secret) (bool, error) {
	plugin, proof := who.plugin, who.proof
	if plugin == "" {
		plugin = my.AUTH_NATIVE_PASSWORD
	} else if plugin != c.plugin {
		// A client that wants another plugin than the greeting's has not used its challenge.
		if plugin != my.AUTH_NATIVE_PASSWORD && plugin != my.AUTH_CACHING_SHA2_PASSWORD {
			plugin = c.plugin
		}
		at := c.out.begin()
		c.out.bytes(my.EOF_HEADER)
		c.out.terminated(plugin)
		c.out.terminated(string(c.challenge))
		c.out.finish(at)
		var err error
		if proof, err = c.await(); err != nil {
			return false, errors.Join(errHandshake(), err)
		}
	}
	switch {
	case len(proof) == 0 || string(proof) == "\x00":
		return secret.Empty(), nil
	case plugin == my.AUTH_NATIVE_PASSWORD:
		return secret.CheckNative(c.challenge, proof), nil
	case secret.CheckCachingSHA2(c.challenge, proof):
		// The verifier is always at hand, so there is no cache to be cold.
		c.out.packet([]byte{my.MORE_DATE_HEADER, my.CACHE_SHA2_FAST_AUTH})
		return true, nil
	}
	return false, nil
}
