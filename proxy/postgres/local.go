package postgres

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/proxy"
)

// runLocal runs a statement that concerns only what the session keeps.
func (c *client) runLocal(p *portal) error {
	checked := p.checked
	if checked.Kind == guard.Empty {
		c.out.bare(msgEmpty)
		return c.finish()
	}
	var tag string
	var err error
	switch checked.Kind {
	case guard.Prepare:
		tag, err = "PREPARE", c.prepare(checked)
	case guard.Deallocate:
		tag, err = c.deallocate(checked.Name)
	default:
		tag, err = "DISCARD ALL", c.discard()
	}
	if err == nil {
		err = c.session.Begin().Note(checked)
	}
	if err != nil {
		return err
	}
	c.out.text(msgComplete, tag)
	return c.finish()
}

func (c *client) prepare(checked *proxy.Checked) error {
	var types []uint32
	if declared := checked.Prepared.Types; len(declared) > 0 {
		err := c.evaluate("SELECT NULL::"+strings.Join(declared, ", NULL::"), func(m message) error {
			if m.kind() == msgRowDescription {
				eachField(m, func(_, details []byte) { types = append(types, fieldType(details)) })
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	whole := c.current
	body, err := c.check(checked.Prepared.Body, types, nil)
	if body != nil {
		// Positions are to be in the PREPARE that the client sent.
		body.offset += whole.offset + max(0, strings.Index(whole.source[whole.offset:], body.source))
		body.source = whole.source
	}
	if err != nil {
		return err
	}
	return c.keep(checked.Name, body)
}

// evaluate takes a SELECT of sluice's making, over the client's expressions, through the gate.
func (c *client) evaluate(sql string, to func(message) error) error {
	call := c.session.Begin()
	checked, err := call.CheckOne(sql, nil)
	if err != nil {
		return err
	}
	if checked.Kind != guard.Query || len(checked.Sets) > 0 {
		return asServer("0A000", "an EXECUTE parameter cannot change a setting")
	}
	admitted, err := call.Admit(checked, nil, 0)
	if err != nil {
		return err
	}
	up, err := c.upstream()
	if err != nil {
		return err
	}
	up.aside(admitted.SQL(), nil, nil, func(m message) error {
		if m.kind() == msgRow {
			if send, err := call.Count(len(m)); !send {
				return err
			}
		}
		return to(m)
	})
	return up.drain()
}

func (c *client) deallocate(name string) (tag string, err error) {
	if name == "" {
		c.forgetAll()
		return "DEALLOCATE ALL", nil
	}
	_, err = c.statement(name)
	c.forget(name)
	return "DEALLOCATE", err
}

func (c *client) discard() error {
	if c.status != idle || c.changed {
		return asServer("25001", "DISCARD ALL cannot run inside a transaction block")
	}
	if err := c.finish(); err != nil {
		return err
	}
	c.letGo()
	c.forgetAll()
	clear(c.portals)
	c.report(c.greeting)
	return c.session.SetSettings(maps.Clone(c.defaults))
}

// standIn returns the statement that gives an EXECUTE or a signal its result, and nil for other kinds.
func (c *client) standIn(s *statement) (*statement, error) {
	switch s.checked.Kind {
	case guard.Execute:
		target, err := c.executed(s.checked)
		if err != nil {
			return nil, err
		}
		return target, c.recheck(target)
	case guard.Signal:
		return c.signalResult(s, true)
	}
	return nil, nil
}

// executed returns the statement that an EXECUTE runs, or its EXPLAIN.
func (c *client) executed(execute *proxy.Checked) (*statement, error) {
	target, err := c.statement(execute.Name)
	if err != nil || execute.Prepared.Explain == "" || target.checked == nil {
		return target, err
	}
	return c.check(execute.Prepared.Explain+" "+target.checked.Text(), target.types, nil)
}

// resolve turns an EXECUTE or a signal into the statement that gives its result.
// Other local statements stay as they are.
func (c *client) resolve(s *statement, params []proxy.Param) (*statement, []proxy.Param, error) {
	if err := c.drain(); err != nil {
		return nil, nil, err
	}
	if c.status == aborted && s.checked.Kind != guard.Empty {
		return nil, nil, errAborted()
	}
	var err error
	switch s.checked.Kind {
	case guard.Execute:
		return c.resolveExecute(s)
	case guard.Signal:
		s, err = c.signal(s, params)
	}
	return s, params, err
}

func (c *client) resolveExecute(s *statement) (*statement, []proxy.Param, error) {
	target, err := c.executed(s.checked)
	if err != nil {
		return nil, nil, err
	}
	arguments := s.checked.Prepared.Arguments
	if len(arguments) != len(target.types) || target.checked != nil && local(target.checked) {
		return nil, nil, asServer("42601", `wrong number of parameters for prepared statement "%s"`, s.checked.Name)
	}
	params := make([]proxy.Param, len(arguments))
	if len(arguments) > 0 {
		err = c.evaluate("SELECT ("+strings.Join(arguments, "\n), (")+"\n)", eachRow(func(values [][]byte) {
			for i := range min(len(values), len(params)) {
				params[i] = proxy.Param{Type: target.types[i], Value: bytes.Clone(values[i])}
			}
		}))
	}
	if err == nil {
		err = c.recheck(target)
	}
	return target, params, err
}

// signal cancels or ends another of the user's sessions.
func (c *client) signal(s *statement, params []proxy.Param) (*statement, error) {
	if err := c.session.Begin().Note(s.checked); err != nil {
		return nil, err
	}
	target := s.checked.Target
	if len(params) == 1 {
		target = integer(params[0])
	}
	return c.signalResult(s, c.session.Signal(target, s.checked.Terminate))
}

// integer reads a parameter, and returns zero, which is no session's id, unless it is an integer.
func integer(p proxy.Param) int64 {
	switch {
	case !p.Binary:
		n, _ := strconv.ParseInt(strings.TrimSpace(string(p.Value)), 10, 64)
		return n
	case len(p.Value) == 4:
		return int64(binary.BigEndian.Uint32(p.Value))
	case len(p.Value) == 8:
		return int64(binary.BigEndian.Uint64(p.Value))
	}
	return 0
}

func (c *client) signalResult(s *statement, delivered bool) (*statement, error) {
	name := "pg_cancel_backend"
	if s.checked.Terminate {
		name = "pg_terminate_backend"
	}
	types := slices.Clone(s.types)
	if s.checked.Parameters > 0 && (len(types) == 0 || types[0] == 0) {
		types = []uint32{pgtype.Int4OID}
	}
	return c.check("SELECT "+strconv.FormatBool(delivered)+" AS "+name, types, nil)
}
