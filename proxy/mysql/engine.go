// Package mysql speaks the protocol of MySQL and MariaDB: Serve to clients, and
// Engine to servers.
//
// A client's settings, user variables, warnings and prepared statements live in
// its session and not on a server, so they follow it across pooled connections.
// Upstream connections can carry neither a second statement nor a local file.
package mysql

import (
	"context"
	"errors"
	"net"

	goclient "github.com/go-mysql-org/go-mysql/client"
	my "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/guard"
	grammar "github.com/sluice/sluice/guard/mysql"
	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

// Engine is MySQL and MariaDB, for proxy.Options.
type Engine struct{}

// Name implements proxy.Engine.
func (Engine) Name() schema.Engine { return schema.MySQL }

// Dialect implements proxy.Engine.
func (Engine) Dialect() guard.Dialect { return grammar.Dialect{} }

// Dial implements proxy.Engine. MySQL has no standby that cannot be written to,
// so no login is ever admitted for standbys only.
func (Engine) Dial(ctx context.Context, url string, _ bool) (proxy.Conn, error) {
	parsed, err := dburl.Parse(url)
	if err != nil {
		return nil, err
	}
	c, err := connect(ctx, parsed, (*conn).setUp)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// connect logs in and calls first, all before ctx ends.
func connect(ctx context.Context, url *dburl.URL, first func(*conn) error) (*conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, url.Network, url.Address)
	if err != nil {
		return nil, err
	}
	socket = proxy.Quick(socket)
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	c, err := shakeHands(ctx, socket, url)
	if err == nil {
		err = first(c)
	}
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = socket.Close() // it may be closed already
		return nil, err
	}
	return c, nil
}

func shakeHands(ctx context.Context, socket net.Conn, url *dburl.URL) (_ *conn, err error) {
	defer func() {
		if recover() != nil { // go-mysql indexes past the end of a short greeting
			err = errOutOfStep
		}
	}()
	greeted, err := readGreeting(socket)
	if err != nil {
		return nil, err
	}
	config := url.TLS
	if url.TLSOptional && greeted.capabilities&my.CLIENT_SSL == 0 {
		config = nil
	}
	dialed := func(context.Context, string, string) (net.Conn, error) { return greeted, nil }
	opened, err := goclient.ConnectWithDialer(ctx, url.Network, url.Address, url.User, url.Password, url.Database, dialed,
		func(c *goclient.Conn) error {
			// Every server sends EOF packets; clients that want none have them taken out.
			c.UnsetCapability(my.CLIENT_DEPRECATE_EOF | my.CLIENT_QUERY_ATTRIBUTES)
			c.SetAttributes(map[string]string{"program_name": "sluice"})
			c.SetTLSConfig(config)
			return c.SetCollation("utf8mb4_general_ci")
		})
	if e, ok := errors.AsType[*my.MyError](err); ok {
		return nil, &policy.ServerError{Number: e.Code, SQLState: e.State, Message: e.Message}
	}
	if err != nil {
		return nil, err
	}
	if config != nil {
		socket = opened.Conn.Conn
	}
	return newConn(socket, url, opened.GetConnectionID()), nil
}

// Fits implements proxy.Engine.
func (Engine) Fits(paramType uint32, column *schema.Column) bool {
	if paramType == 0 {
		return column.Class == schema.Text
	}
	switch byte(paramType) {
	case my.MYSQL_TYPE_TINY, my.MYSQL_TYPE_SHORT, my.MYSQL_TYPE_LONG, my.MYSQL_TYPE_LONGLONG:
		return column.Class == schema.Integer || column.Class == schema.Decimal
	case my.MYSQL_TYPE_VARCHAR, my.MYSQL_TYPE_VAR_STRING, my.MYSQL_TYPE_STRING:
		return column.Class == schema.Text || column.Class == schema.Binary || column.Class == schema.UUID
	case my.MYSQL_TYPE_BLOB:
		return column.Class == schema.Binary
	}
	return false
}

// Inert implements proxy.Engine.
func (Engine) Inert(setting string) bool {
	return isUserVariable(setting) || isAttribute(setting) ||
		setting == "max_statement_time" || setting == "max_execution_time"
}
