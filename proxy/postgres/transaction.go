package postgres

import (
	"maps"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/proxy"
)

// transaction is the client's state from one ReadyForQuery to the next, and beyond.
type transaction struct {
	// status is what the client was last told.
	status byte
	// skipping is set from an error until Sync.
	skipping bool
	// failed is set where there has been an error since the last ReadyForQuery.
	failed bool
	// changed is set where something that a rollback undoes has run since then.
	changed bool
	// implicit is set inside the block that sluice opened around several statements in one Query.
	implicit bool
	// touched holds the settings that this transaction may have changed.
	touched map[string]bool
}

// stateful reports whether the client would lose something with its upstream connection.
func (c *client) stateful() bool {
	return c.changed || c.status != idle && !c.implicit || c.held() != nil && c.held().cursors
}

// ready ends a unit of work: it settles the upstream connection, gives that back
// if the client is outside a transaction, and sends ReadyForQuery.
func (c *client) ready() {
	if c.closing != nil || c.gone {
		return
	}
	if err := c.settle(true); err != nil {
		c.fail(err)
		if c.closing == nil && c.settle(true) != nil {
			c.closing = c.session.Begin().Finish(err)
		}
	}
	if c.closing == nil {
		c.skipping, c.failed, c.changed = false, false, false
		c.out.ready(c.status)
	}
	if len(c.out) > flushAt {
		c.flush()
	}
}

// settle brings the upstream connection to a ReadyForQuery. With last it also
// ends the implicit block.
func (c *client) settle(last bool) error {
	up := c.held()
	if up == nil {
		c.status, c.implicit = idle, false
		clear(c.portals)
		return nil
	}
	abort := c.failed && !up.skipping && up.status != aborted && (up.status == inBlock || c.changed)
	if abort || up.unsynced || last && c.implicit || up.status == idle && (len(c.touched) > 0 || c.changed) {
		if err := c.tidy(up, abort, last); err != nil {
			return err
		}
	}
	if c.status = up.status; c.status == idle {
		maps.DeleteFunc(c.portals, func(_ string, p *portal) bool { return !p.hold })
		if !up.cursors {
			c.session.Release()
		}
	}
	return nil
}

// tidy is the part of settle that needs the server. After an error its call is still open.
func (c *client) tidy(up *conn, abort, last bool) error {
	call := c.session.BeginTidying()
	if _, err := call.Conn(); err != nil {
		return err
	}
	if abort {
		// The server did not see the refusal, so it is given an error of its own.
		up.parse("sluice refused a statement in this transaction", nil, expected{})
	}
	if up.unsynced {
		up.sync()
	}
	if err := up.drain(); err != nil && (!abort || up.broken) {
		return err
	}
	if last && c.implicit {
		c.implicit = false
		if up.status == aborted {
			up.own("ROLLBACK", nil)
		} else {
			up.own("COMMIT", nil)
		}
		up.sync()
		if err := up.drain(); err != nil {
			return err
		}
	}
	if up.status == idle {
		if err := c.afterTransaction(up); err != nil {
			return err
		}
	}
	return call.Finish(nil)
}

// afterTransaction asks which settings and cursors outlived the transaction.
func (c *client) afterTransaction(up *conn) error {
	if len(c.touched) == 0 && !up.cursors {
		return nil
	}
	open := map[string]bool{}
	if up.cursors {
		up.own("SELECT name FROM pg_catalog.pg_cursors WHERE is_holdable", func(v [][]byte) { open[string(v[0])] = true })
	}
	if err := c.readSettings(up, true, true); err != nil {
		return err
	}
	maps.DeleteFunc(c.portals, func(name string, _ *portal) bool { return !open[name] })
	up.cursors, c.touched = len(open) > 0, nil
	return nil
}

// afterStatement follows a statement that succeeded and may have changed settings.
func (c *client) afterStatement(kind guard.Kind, sets []guard.Setting) error {
	if len(sets) == 0 && (len(c.touched) == 0 || kind != guard.End && kind != guard.Savepoint) {
		return nil
	}
	call := c.session.BeginTidying()
	up, err := c.upstream()
	if err != nil {
		return err
	}
	for _, set := range sets {
		c.touch(up, set)
	}
	if err := c.readSettings(up, kind == guard.Query || kind == guard.Fetch || kind == guard.Declare, false); err != nil {
		return err
	}
	return call.Finish(nil)
}

// touch notes a setting to read back. A reset one returns to the client's
// start-up value, which the pooled connection does not know.
func (c *client) touch(up *conn, set guard.Setting) {
	if c.touched == nil {
		c.touched = map[string]bool{}
	}
	all := set.Reset && set.Name == ""
	if all {
		for name := range c.session.Settings().Values {
			c.touched[name] = true
		}
	} else if !transient(set.Name) {
		c.touched[set.Name] = true
	}
	if set.Reset {
		defaults := serverSettings(&proxy.Settings{Values: c.defaults, Time: c.session.Limits().Time})
		maps.DeleteFunc(defaults, func(name, _ string) bool { return !all && name != set.Name })
		up.setAll(defaults, set.Local)
	}
}

// transient reports whether a setting never outlives its transaction, or never changes.
func transient(name string) bool {
	return name == "" || strings.HasPrefix(name, "transaction") || name == "role" || name == "session_authorization"
}

// readSettings asks the server for the touched settings, and makes them the
// session's. SHOW fails for a name that is not defined, but unlike a query it
// leaves the transaction free to choose its isolation level.
func (c *client) readSettings(up *conn, query, sync bool) error {
	values := maps.Clone(c.session.Settings().Values)
	for name := range c.touched {
		keep := func(v [][]byte) {
			if values[name] = string(v[0]); v[0] == nil || len(v[0]) == 0 && strings.Contains(name, ".") {
				delete(values, name)
			}
			if v[0] == nil {
				delete(c.touched, name)
			}
		}
		if query {
			up.own("SELECT pg_catalog.current_setting($1, true)", keep, name)
		} else {
			up.own("SHOW "+pgx.Identifier{name}.Sanitize(), keep)
		}
	}
	if sync {
		up.sync()
	}
	if err := up.drain(); err != nil {
		return err
	}
	c.report(up.parameters)
	return c.session.SetSettings(values)
}

// report tells the client of the parameters that have changed.
func (c *client) report(parameters map[string]string) {
	if maps.Equal(c.reported, parameters) {
		return
	}
	for name, value := range parameters {
		if c.reported[name] != value {
			c.out.text(msgParameterStatus, name, value)
		}
	}
	c.reported = maps.Clone(parameters)
}
