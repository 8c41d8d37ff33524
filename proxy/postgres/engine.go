// Package postgres speaks the PostgreSQL wire protocol: Serve to clients, and
// Engine to servers.
//
// A client's prepared statements and settings live in its session and not on a
// server, so they follow it across pooled connections. Everything goes upstream
// by the extended protocol, which cannot carry a second statement.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/guard"
	grammar "github.com/sluice/sluice/guard/postgres"
	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

// Engine is PostgreSQL, for proxy.Options.
type Engine struct{}

// Name implements proxy.Engine.
func (Engine) Name() schema.Engine { return schema.Postgres }

// Dialect implements proxy.Engine.
func (Engine) Dialect() guard.Dialect { return grammar.Dialect{} }

// baseSettings go in the start-up message, so that RESET returns to them.
var baseSettings = map[string]string{
	"application_name":              "sluice",
	"default_transaction_read_only": "on",
	// The guard's lexer assumes these two.
	"client_encoding":             "UTF8",
	"standard_conforming_strings": "on",
	// With these two, the plan that was explained is the plan that runs.
	"plan_cache_mode":       "force_custom_plan",
	"cursor_tuple_fraction": "1",
}

// sharedSettings are those of a connection that runs batches of key lookups.
var sharedSettings = map[string]string{
	"application_name":              "sluice lookups",
	"default_transaction_isolation": "read committed",
	"lock_timeout":                  "5ms",
	"plan_cache_mode":               "force_generic_plan",
}

// Dial implements proxy.Engine.
func (Engine) Dial(ctx context.Context, url string, standbyOnly bool) (proxy.Conn, error) {
	parsed, err := dburl.Parse(url)
	if err != nil {
		return nil, err
	}
	config := parsed.Postgres()
	maps.Copy(config.RuntimeParams, baseSettings)
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := dial(ctx, network, address)
		return proxy.Quick(socket), err
	}
	if standbyOnly {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsStandby
	}
	opened, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := opened.SyncConn(ctx); err != nil {
		return nil, errors.Join(err, opened.Close(ctx))
	}
	hijacked, err := opened.Hijack()
	if err != nil {
		return nil, errors.Join(err, opened.Close(ctx))
	}
	c, err := newConn(hijacked)
	if err != nil {
		return nil, err
	}
	if err := c.checkStartup(ctx); err != nil {
		return nil, errors.Join(err, c.socket.Close())
	}
	return c, nil
}

// checkStartup fails where a pooler on the way has dropped one of baseSettings.
func (c *conn) checkStartup(ctx context.Context) error {
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() }) // it ends the wait below
	var dropped error
	for name, want := range baseSettings {
		c.own("SELECT pg_catalog.current_setting($1)", func(values [][]byte) {
			if string(values[0]) != want && name != "application_name" {
				dropped = fmt.Errorf("the start-up setting %s did not reach the server; "+
					"use the database's own port and not a pooler's", name)
			}
		}, name)
	}
	c.sync()
	err := c.drain()
	if !stop() {
		return context.Cause(ctx)
	}
	return cmp.Or(err, dropped)
}

// Fits implements proxy.Engine.
func (Engine) Fits(paramType uint32, column *schema.Column) bool {
	return paramType == 0 || paramType == column.TypeID ||
		family(paramType) != 0 && family(paramType) == family(column.TypeID)
}

// family is equal, and not zero, for types that share an index's operators.
func family(oid uint32) uint32 {
	switch oid {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		return pgtype.Int8OID
	case pgtype.TextOID, pgtype.VarcharOID:
		return pgtype.TextOID
	}
	return 0
}

// Inert implements proxy.Engine.
func (Engine) Inert(setting string) bool {
	return setting == "application_name" || strings.HasSuffix(setting, "_timeout") ||
		strings.HasPrefix(setting, "default_transaction_") || strings.HasPrefix(setting, "sluice.")
}

// Param implements proxy.Engine. The server infers the type.
func (Engine) Param(value policy.Value) proxy.Param {
	return proxy.Param{Value: append([]byte{}, value.Text...)}
}
