package mysql

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	my "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/sqltext"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

const (
	// maxStatements and maxKept bound one client's prepared statements, and
	// their texts and long data.
	maxStatements = 16382
	maxKept       = 4 * guard.MaxStatement
	// latestStatement is MariaDB's id for the one prepared last.
	latestStatement = math.MaxUint32
)

// statement is a client's prepared statement. No server keeps it for the client.
type statement struct {
	text string
	// checked is nil where a question is a parameter, so each run is checked anew.
	checked *proxy.Checked
	// database is the one that its names belong to.
	database   string
	parameters int
	// types are the parameters' as the client last sent them.
	types []byte
	// long holds long data by parameter, and failed what went wrong with it.
	long     map[int][]byte
	longSize int
	failed   error
	cursor   *result
}

// newStatement checks a text, and asks the server to describe it.
func (c *client) newStatement(call *proxy.Call, text string, r *request) (s *statement, d description, err error) {
	if len(c.statements)+len(c.named) >= maxStatements || c.kept+len(text) > maxKept {
		return nil, d, policy.Refuse(policy.OverLimit, "limits.prepared",
			"a connection may keep %d prepared statements, of %d MiB in all; close some", maxStatements, maxKept>>20)
	}
	piece, err := call.One(text)
	if err != nil {
		return nil, d, err
	}
	s = &statement{text: text, database: c.database(), parameters: piece.Placeholders}
	if s.parameters > math.MaxUint16 {
		return nil, d, asServer(my.ER_PS_MANY_PARAM, "Prepared statement contains too many placeholders")
	}
	checked, err := call.Check(piece, nil)
	if err != nil {
		return s, d, err
	}
	s.checked, r.checked = checked, checked
	switch kind := checked.Kind; {
	case kind == guard.Prepare, kind == guard.Execute, kind == guard.Deallocate:
		return nil, d, asServer(my.ER_UNSUPPORTED_PS,
			"sluice: PREPARE, EXECUTE and DEALLOCATE cannot be prepared; send them as text")
	case kind == guard.Diagnostics:
		for _, column := range diagnosticColumns(checked.Verdict) {
			d.definitions.packet(column.Dump())
			d.columns++
		}
		return s, d, nil
	case !hasRows(kind):
		return s, d, nil
	}
	up, err := upstream(call)
	if err != nil {
		return nil, d, err
	}
	// It is described anew each time, as its tables may have changed.
	sql := checked.SQL()
	if d, err = up.describe(sql); err != nil {
		return nil, d, err
	}
	up.keep(preparedKey{sql: sql}, d.id)
	up.open = up.open || !c.autocommit() && len(checked.Tables) > 0
	return s, d, nil
}

// prepare answers COM_STMT_PREPARE.
func (c *client) prepare(text string) error {
	call, r := c.session.Begin(), c.newRequest()
	c.lastID++ // even after a failure, latestStatement must not mean an earlier one
	s, d, err := c.newStatement(call, text, &r)
	if errors.Is(err, proxy.ErrUnbound) {
		err = nil // its columns come with each result
	}
	if err := c.finish(call, &r, err); err != nil {
		return err
	}
	c.letGo()
	if c.statements == nil {
		c.statements = map[uint32]*statement{}
	}
	c.statements[c.lastID] = s
	c.kept += len(text)

	at := c.out.begin()
	c.out.bytes(my.OK_HEADER)
	c.out.uint32(c.lastID)
	c.out.uint16(d.columns)
	c.out.uint16(uint16(s.parameters))
	c.out.bytes(0, 0, 0) // a filler, and no warnings
	c.out.finish(at)
	rest := d.definitions.data
	for i := range s.parameters {
		if i < int(d.parameters) {
			rest = c.passOn(rest)
		} else {
			c.define(textColumn("?", 0).Dump())
		}
	}
	if s.parameters > 0 {
		c.endDefinitions()
	}
	for len(rest) > 0 {
		rest = c.passOn(rest)
	}
	if d.columns > 0 {
		c.endDefinitions()
	}
	return nil
}

// passOn writes the first of some definitions, and returns the others.
func (c *client) passOn(packets []byte) []byte {
	payload, rest := cutPacket(packets)
	c.define(payload)
	return rest
}

// listFields answers COM_FIELD_LIST, with which command-line clients complete names.
func (c *client) listFields(table string) error {
	call, r := c.session.Begin(), c.newRequest()
	_, d, err := c.newStatement(call, "SELECT * FROM "+sqltext.Name(schema.MySQL, table), &r)
	if err := c.finish(call, &r, err); err != nil {
		return err
	}
	c.letGo()
	for rest := d.definitions.data; len(rest) > 0; {
		var definition []byte
		definition, rest = cutPacket(rest)
		c.define(definition, nullValue) // it has no default
	}
	c.eof(outcome{})
	return nil
}

// find reads a statement's id. The statement is nil if there is none.
func (c *client) find(f *fields) (uint32, *statement) {
	id := f.uint32()
	if id == latestStatement {
		id = c.lastID
	}
	return id, c.statements[id]
}

func errNoStatement(name, command string) error {
	return asServer(my.ER_UNKNOWN_STMT_HANDLER,
		fmt.Sprintf("Unknown prepared statement handler (%s) given to %s", name, command))
}

// execute answers COM_STMT_EXECUTE.
func (c *client) execute(f fields) error {
	id, s := c.find(&f)
	if s == nil {
		return errNoStatement(fmt.Sprint(id), "mysqld_stmt_execute")
	}
	r := c.newRequest()
	if r.binary = true; f.byte()&my.CURSOR_TYPE_READ_ONLY != 0 {
		r.cursor = s
	}
	f.uint32() // the count of iterations, which is one
	params, err := s.readParams(c.params[:0], &f)
	if f.short {
		err = errMalformed()
	}
	err = cmp.Or(s.failed, err)
	c.clear(s)
	if err != nil {
		c.letGo()
		return err
	}
	if r.params = params; cap(params) <= 64 {
		c.params = params
		defer clear(params)
	}
	call := c.session.Begin()
	return c.conclude(call, &r, c.performPrepared(call, s, &r))
}

// performPrepared runs a statement as it stands under the policy of now.
func (c *client) performPrepared(call *proxy.Call, s *statement, r *request) (err error) {
	if current := c.database(); s.database != current && (s.checked == nil || s.checked.Kind != guard.Use) {
		// As on a server, its names keep the meaning that they had.
		if _, err := call.CheckOne("USE "+sqltext.Name(schema.MySQL, s.database), nil); err != nil {
			return err
		}
		if err := c.use(call, s.database); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, c.use(call, current)) }()
	}
	var checked *proxy.Checked
	if s.checked == nil {
		checked, err = call.CheckOne(s.text, r.params)
	} else if checked, err = call.Recheck(s.checked); err == nil {
		s.checked = checked
	}
	if err != nil {
		return err
	}
	r.checked = checked
	return c.perform(call, r)
}

// fetch answers COM_STMT_FETCH.
func (c *client) fetch(f fields) error {
	id, s := c.find(&f)
	count := f.uint32()
	switch {
	case f.short:
		return errMalformed()
	case s == nil:
		return errNoStatement(fmt.Sprint(id), "mysqld_stmt_fetch")
	case s.cursor == nil:
		return asServer(my.ER_STMT_HAS_NO_OPEN_CURSOR, fmt.Sprintf("The statement (%d) has no open cursor.", id))
	}
	call, r := c.session.Begin(), c.newRequest()
	r.checked, r.cursor, r.rows = s.cursor.admitted.Checked, s, true
	return c.conclude(call, &r, c.advance(call, &r, count))
}

func (c *client) advance(call *proxy.Call, r *request, count uint32) error {
	res := r.cursor.cursor
	if err := call.Resume(res.admitted, int64(count)); err != nil {
		return err
	}
	up, err := upstream(call)
	if err != nil {
		return err
	}
	at := up.out.command(my.COM_STMT_FETCH)
	up.out.uint32(res.id)
	up.out.uint32(count)
	up.out.finish(at)
	if err := up.settle(); err != nil {
		return err
	}
	end, err := c.relayRows(call, up, res)
	if err != nil {
		return err
	}
	r.end.status = my.SERVER_STATUS_CURSOR_EXISTS
	if end.status&my.SERVER_STATUS_LAST_ROW_SEND != 0 || res.admitted.Truncated() {
		r.end.status = my.SERVER_STATUS_LAST_ROW_SEND
		c.closeCursor(r.cursor)
	}
	return c.collect(call, up, res.admitted, r)
}

func (c *client) closeCursor(s *statement) {
	if up := c.held(); s.cursor != nil && up != nil {
		up.about(my.COM_STMT_CLOSE, s.cursor.id)
		if up.cursors--; up.sound() {
			_ = up.flush() // a failure marks the connection
		}
	}
	s.cursor = nil
}

// longData takes COM_STMT_SEND_LONG_DATA. It has no reply, so its error waits for the next run.
func (c *client) longData(f fields) {
	_, s := c.find(&f)
	parameter := int(f.uint16())
	switch {
	case s == nil || s.failed != nil:
	case f.short || parameter >= s.parameters:
		s.failed = asServer(my.ER_WRONG_ARGUMENTS, "Incorrect arguments to mysqld_stmt_send_long_data")
	case s.longSize+len(f.rest) > guard.MaxStatement || c.kept+len(f.rest) > maxKept:
		s.failed = errOverSize()
	default:
		if s.long == nil {
			s.long = map[int][]byte{}
		}
		if s.long[parameter] == nil {
			s.long[parameter] = []byte{}
		}
		s.long[parameter] = append(s.long[parameter], f.rest...)
		s.longSize += len(f.rest)
		c.kept += len(f.rest)
	}
}

// clear drops a statement's long data and its cursor.
func (c *client) clear(s *statement) {
	c.kept -= s.longSize
	s.long, s.longSize, s.failed = nil, 0, nil
	if s.cursor != nil {
		c.closeCursor(s)
	}
}

func (c *client) resetStatement(f fields) error {
	id, s := c.find(&f)
	if s == nil {
		return errNoStatement(fmt.Sprint(id), "mysqld_stmt_reset")
	}
	c.clear(s)
	c.letGo()
	c.ok(outcome{})
	return nil
}

func (c *client) closeStatement(f fields) {
	if id, s := c.find(&f); s != nil {
		c.clear(s)
		c.letGo()
		c.kept -= len(s.text)
		delete(c.statements, id)
	}
}

// prepareNamed performs SQL's PREPARE.
func (c *client) prepareNamed(call *proxy.Call, checked *proxy.Checked) error {
	_ = c.deallocate(checked.Name) // it need not exist
	text := checked.Prepared.Body
	if name := checked.Prepared.FromVariable; name != "" {
		text = literalText(c.values()[name])
	}
	var r request
	s, _, err := c.newStatement(call, text, &r)
	if err != nil && r.checked != nil {
		return censor(r.checked, err)
	}
	if err != nil {
		return err
	}
	if c.named == nil {
		c.named = map[string]*statement{}
	}
	c.named[checked.Name] = s
	c.kept += len(text)
	return nil
}

func (c *client) deallocate(name string) error {
	s := c.named[name]
	if s == nil {
		return errNoStatement(name, "DEALLOCATE PREPARE")
	}
	c.kept -= len(s.text)
	delete(c.named, name)
	return nil
}

// executeNamed performs SQL's EXECUTE.
func (c *client) executeNamed(call *proxy.Call, r *request) error {
	s, arguments := c.named[r.checked.Name], r.checked.Prepared.Arguments
	if s == nil {
		return errNoStatement(r.checked.Name, "EXECUTE")
	}
	if len(arguments) != s.parameters {
		return asServer(my.ER_WRONG_ARGUMENTS, "Incorrect arguments to EXECUTE")
	}
	for _, argument := range arguments {
		r.params = append(r.params, proxy.Param{Type: expressionType, Value: []byte(argument)})
	}
	return c.performPrepared(call, s, r)
}
