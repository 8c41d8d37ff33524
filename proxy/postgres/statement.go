package postgres

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// These bound what one client can make sluice keep.
const (
	maxStatements = 50_000
	maxPortals    = 1000
	maxKept       = 128 << 20
)

// statement is a client's statement. It is parsed upstream anew wherever it
// runs, so no plan of it can go stale.
type statement struct {
	// source is the client's whole message, and offset where the statement starts in it.
	source string
	offset int
	// checked is nil while a question waits for its parameter.
	checked *proxy.Checked
	// types are the parameters': as declared, and once described, as the server chose.
	types []uint32
	// shape is the result that the statement was described with, and must keep.
	shape []byte
	// unannounced is set while the client awaits its ParseComplete.
	unannounced bool
}

// local reports whether sluice answers the statement from the session's own state.
func local(checked *proxy.Checked) bool {
	switch checked.Kind {
	case guard.Empty, guard.Prepare, guard.Execute, guard.Deallocate, guard.Discard, guard.Signal:
		return true
	}
	return false
}

// check makes a statement of a text that must hold just one.
func (c *client) check(text string, types []uint32, params []proxy.Param) (*statement, error) {
	s := &statement{source: text, types: types}
	c.current = s
	call := c.session.Begin()
	piece, err := call.One(text)
	if err != nil {
		return nil, err
	}
	return s, c.checkPiece(s, piece, params)
}

func (c *client) checkPiece(s *statement, piece guard.Piece, params []proxy.Param) error {
	s.offset = piece.Offset
	if c.status == aborted && len(piece.Questions) > 0 {
		return errAborted()
	}
	checked, err := c.session.Begin().Check(piece, params)
	if errors.Is(err, proxy.ErrUnbound) || err == nil && len(params) > 0 {
		// Once its question is answered the text no longer shows the parameter's type.
		for _, q := range piece.Questions {
			s.types = append(s.types, make([]uint32, max(0, q.Parameter-len(s.types)))...)
			if q.Parameter > 0 && s.types[q.Parameter-1] == 0 {
				s.types[q.Parameter-1] = pgtype.TextOID
			}
		}
	}
	if err == nil {
		s.checked = checked
	}
	return err
}

// recheck brings a statement up to date with the policy, schema and settings.
func (c *client) recheck(s *statement) error {
	c.current = s
	if s.checked == nil {
		return proxy.ErrUnbound
	}
	checked, err := c.session.Begin().Recheck(s.checked)
	if err == nil {
		s.checked = checked
	}
	return err
}

// load makes the statement the server's unnamed one. Its ParseComplete goes to to.
func (c *client) load(s *statement, to func(message) error) (*conn, error) {
	up, err := c.upstream()
	if err != nil {
		return nil, err
	}
	if up.unnamed == s.checked {
		return up, nil
	}
	sql := s.checked.SQL()
	up.parse(sql, s.types, expected{to: to, place: up.placeIn(s.checked, sql, s.checked.Statement().Origin)})
	up.unnamed = s.checked
	if s.shape != nil {
		up.about(msgDescribe, aStatement, "", s.learn)
	}
	return up, nil
}

// learn takes in the server's description of the statement, or fails if its result has changed.
func (s *statement) learn(m message) error {
	switch m.kind() {
	case msgParameterTypes:
		var description pgproto3.ParameterDescription
		if err := description.Decode(m.body()); err != nil {
			return err
		}
		s.types = description.ParameterOIDs
	case msgRowDescription, msgNoData:
		if s.checked.Kind != guard.Query {
			return nil
		}
		shape := appendShape(nil, m)
		if s.shape != nil && !bytes.Equal(s.shape, shape) {
			return errShapeChanged()
		}
		s.shape = shape
	}
	return nil
}

// params pairs a Bind's values with their formats and types. They share its memory.
func (s *statement) params(bind *pgproto3.Bind) ([]proxy.Param, error) {
	formats := bind.ParameterFormatCodes
	if len(formats) > 1 && len(formats) != len(bind.Parameters) {
		return nil, errProtocol("bind message has %d parameter formats but %d parameters", len(formats), len(bind.Parameters))
	}
	if i := slices.IndexFunc(formats, func(f int16) bool { return f != 0 && f != 1 }); i >= 0 {
		return nil, asServer("22023", "unsupported format code: %d", formats[i])
	}
	if len(bind.Parameters) < len(s.types) {
		return nil, errProtocol("bind message supplies %d parameters, but prepared statement %q requires %d",
			len(bind.Parameters), bind.PreparedStatement, len(s.types))
	}
	params := make([]proxy.Param, len(bind.Parameters))
	for i, value := range bind.Parameters {
		params[i].Value = value
		params[i].Binary = len(formats) > 0 && formats[min(i, len(formats)-1)] == pgproto3.BinaryFormat
		if i < len(s.types) {
			params[i].Type = s.types[i]
		}
	}
	return params, nil
}

func (c *client) statement(name string) (*statement, error) {
	if s := c.statements[name]; s != nil {
		return s, nil
	}
	if name == "" {
		return nil, asServer("26000", "unnamed prepared statement does not exist")
	}
	return nil, asServer("26000", `prepared statement "%s" does not exist`, name)
}

// keep validates a statement upstream, fixes its types, and keeps it under a name.
func (c *client) keep(name string, s *statement) error {
	if c.statements[name] != nil {
		return asServer("42P05", `prepared statement "%s" already exists`, name)
	}
	if len(c.statements) >= maxStatements || c.kept+len(s.source)+len(name) > maxKept {
		return policy.Refuse(policy.OverLimit, "limits.prepared",
			"a connection may keep %d prepared statements, of %d MiB in all; deallocate some", maxStatements, maxKept>>20)
	}
	if s.checked != nil && !local(s.checked) {
		up, err := c.load(s, c.forwardNotices)
		if err != nil {
			return err
		}
		up.about(msgDescribe, aStatement, "", s.learn)
	}
	if err := c.drain(); err != nil {
		return err
	}
	c.statements[name] = s
	c.kept += len(s.source) + len(name)
	return nil
}

func (c *client) forget(name string) {
	if s := c.statements[name]; s != nil && name != "" {
		c.kept -= len(s.source) + len(name)
	}
	delete(c.statements, name)
}

func (c *client) forgetAll() {
	maps.DeleteFunc(c.statements, func(name string, _ *statement) bool { return name != "" })
	c.kept = 0
}
