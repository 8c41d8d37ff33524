package mysql

import (
	"slices"
	"strings"

	my "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/guard"
	grammar "github.com/sluice/sluice/guard/mysql"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// request is one run of one statement.
type request struct {
	checked *proxy.Checked
	params  []proxy.Param
	// binary asks for rows in the binary protocol, and cursor for a cursor on that statement.
	binary bool
	cursor *statement

	// end holds what the reply's last packet says, beside the session's status.
	end outcome
	// rows is set where the reply is a result, and found is what FOUND_ROWS() gives after it.
	rows  bool
	found int64
	// raised are its warnings, of which end has the count.
	raised []condition
	// changed are the settings that the server may have changed.
	changed []guard.Setting

	// The reply starts at this place in the client's output, if nothing has been flushed since.
	start, flushes int
	sequence       byte
}

func (c *client) newRequest() request {
	return request{start: len(c.out.data), flushes: c.flushes, sequence: c.out.sequence}
}

// query runs the statements of a COM_QUERY, up to the first that fails.
func (c *client) query(text string) error {
	if strings.TrimLeft(text, " \t\r\n;") == "" {
		return asServer(my.ER_EMPTY_QUERY, "Query was empty")
	}
	for offset := 0; offset < len(text) && !c.last && !c.gone; {
		call, r := c.session.Begin(), c.newRequest()
		piece, next, err := call.Next(text, offset)
		if offset = next; next < len(text) {
			r.end.status = my.SERVER_MORE_RESULTS_EXISTS
			if !c.has(my.CLIENT_MULTI_STATEMENTS) {
				err = policy.Refuse(policy.Syntax, "guard.statements",
					"this connection takes one statement at a time; send each on its own, or turn on multi-statements")
			}
		}
		if err == nil {
			r.checked, err = call.Check(piece, nil)
		}
		if policy.CauseOf(err) == policy.NoDatabase || err == nil && r.checked.Kind == guard.Use {
			if name, ok := c.destination(piece.Text); ok {
				_ = call.Finish(nil) // with no error it returns none
				if err := c.move(name); err != nil || c.closing != nil {
					return err
				}
				c.ok(r.end)
				continue
			}
		}
		if err == nil && r.checked.Parameters > 0 {
			err = policy.Refuse(policy.Syntax, "guard.parameters", "a placeholder (?) needs a prepared statement")
		}
		if err == nil {
			err = c.perform(call, &r)
		}
		if err := c.conclude(call, &r, err); err != nil {
			return err
		}
		if len(c.out.data) >= flushSize {
			c.deliver()
		}
	}
	return nil
}

// perform writes all of a statement's reply but its last packet.
func (c *client) perform(call *proxy.Call, r *request) error {
	if answered, err := c.answer(call, r); answered {
		return err
	}
	if c.share(call, r) {
		return nil
	}
	if err := c.enter(call, r.checked); err != nil {
		return err
	}
	admitted, err := call.Admit(r.checked, r.params, 0)
	if err != nil {
		return err
	}
	up, err := upstream(call)
	if err != nil {
		return err
	}
	kind := r.checked.Kind
	if !c.autocommit() && (len(r.checked.Tables) > 0 || kind == guard.Show || kind == guard.Savepoint) {
		// Locks on tables outlast the statement, whatever the status says.
		up.open = true
	}
	c.noteChanges(up, r)
	if err := c.relay(call, up, admitted, r); err != nil {
		return err
	}
	if kind == guard.Begin || kind == guard.End {
		return c.follow(up, kind)
	}
	if err := c.collect(call, up, admitted, r); err != nil {
		return err
	}
	if len(r.changed) > 0 {
		if err := c.takeOver(up, r.changed); err != nil {
			return err
		}
	}
	return c.follow(up, kind)
}

// noteChanges must come before a statement that may set something.
func (c *client) noteChanges(up *conn, r *request) {
	for _, set := range r.checked.Sets {
		if !strings.HasSuffix(set.Name, "_read_only") && set.Name != grammar.NextTransaction {
			r.changed = append(r.changed, set)
			c.session.Dirty()
		}
	}
	if slices.ContainsFunc(r.changed, func(set guard.Setting) bool { return !isUserVariable(set.Name) }) {
		up.forgetPrepared()
	}
}

// collect gathers what the connection knows of the statement that has just
// run, before another client's takes its place.
func (c *client) collect(call *proxy.Call, up *conn, admitted *proxy.Admitted, r *request) (err error) {
	// A server that stops SLEEP() returns a value.
	if err := call.Overdue(); err != nil {
		return err
	}
	if admitted.PlanShapeOnly {
		r.end.warnings = 0 // they quote the statement as it was rewritten
	}
	if r.end.warnings > 0 {
		if r.raised, err = up.warnings(r.checked); err != nil {
			return err
		}
	}
	if r.found = admitted.Rows(); admitted.CountsFound {
		if r.found, err = up.foundRows(); err != nil {
			return err
		}
	}
	notices := admitted.Notices()
	if r.end.status&my.SERVER_STATUS_CURSOR_EXISTS == 0 {
		notices = append(notices, admitted.Conclude()...)
	}
	for _, notice := range notices {
		r.raised = append(r.raised, condition{level: levelNote, number: my.ER_SIGNAL_WARN, message: notice})
	}
	if admitted.Truncated() && len(notices) > 0 {
		r.raised[len(r.raised)-1].level = levelWarning
	}
	r.end.warnings = uint16(min(int(r.end.warnings)+len(notices), 1<<16-1))
	return nil
}

// conclude finishes the call, and ends the reply unless it returns an error.
func (c *client) conclude(call *proxy.Call, r *request, err error) error {
	if err = c.finish(call, r, err); err != nil {
		return err
	}
	if r.checked.Kind != guard.Diagnostics {
		c.record(r)
	}
	if r.rows {
		c.eof(r.end)
	} else {
		c.ok(r.end)
	}
	c.letGo()
	return nil
}

// finish closes the call. After an error it puts the session back in order.
func (c *client) finish(call *proxy.Call, r *request, err error) error {
	if err != nil && r.checked != nil && r.checked.Verdict != nil {
		err = censor(r.checked, err)
	}
	if err = call.Finish(err); err == nil {
		return nil
	}
	if policy.CauseOf(err) != 0 && c.flushes == r.flushes {
		// The client need not see the start of a result that sluice refuses.
		c.out.data, c.out.sequence = c.out.data[:r.start], r.sequence
	}
	if r.cursor != nil {
		c.closeCursor(r.cursor)
	}
	up := c.held()
	if up == nil {
		return err
	}
	// An error says nothing of the transaction that the statement may have begun.
	up.open = up.open || !c.autocommit() || r.begins()
	if len(r.changed) > 0 {
		if up.settings = nil; c.pinned(up) && up.sound() {
			c.tidy(func(up *conn) error { return up.restore(r.changed, c.session.Settings()) })
		}
	}
	if c.pinned(up) && !up.sound() {
		// The transaction is lost, so the client's connection ends, as it would have.
		c.last = true
		c.session.Release()
	}
	c.letGo()
	return err
}

func (r *request) begins() bool {
	return r.checked != nil && r.checked.Verdict != nil && r.checked.Kind == guard.Begin
}

// record keeps what later statements may ask about one that succeeded.
func (c *client) record(r *request) {
	facts := &c.session.Facts
	if facts.RowCount = int64(r.end.affected); r.rows {
		facts.RowCount, facts.FoundRows = -1, r.found
	}
	// On MariaDB a statement that reads no table leaves the last warnings in place.
	if r.end.warnings > 0 || len(c.conditions) > 0 && (len(r.checked.Tables) > 0 || !c.session.Server().MariaDB) {
		c.diagnose(r.raised, int(r.end.warnings))
	}
}
