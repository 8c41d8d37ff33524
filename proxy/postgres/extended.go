package postgres

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/proxy"
)

func decode(m message, into pgproto3.Message) error {
	if into.Decode(m.body()) != nil {
		return errProtocol("invalid message format")
	}
	return nil
}

// turnTo finishes the open call, unless it is about the same statement.
func (c *client) turnTo(s *statement) error {
	if s != nil && s == c.current {
		return nil
	}
	return c.finish()
}

func (c *client) parse(m message) error {
	var parse pgproto3.Parse
	if err := cmp.Or(c.finish(), decode(m, &parse)); err != nil {
		return err
	}
	if parse.Name == "" {
		c.forget("")
	}
	s, err := c.check(parse.Query, parse.ParameterOIDs, nil)
	if err != nil && !errors.Is(err, proxy.ErrUnbound) {
		return err
	}
	switch {
	case parse.Name != "":
		if err := c.keep(parse.Name, s); err != nil {
			return err
		}
	case s.checked == nil || local(s.checked):
		c.statements[""] = s
	default:
		c.statements[""], s.unannounced = s, true
		bind, rest := cutMessage(c.in.Buffered())
		if bind != nil && bind.kind() == msgBind && c.shareBuffered(s, "", bind, rest) {
			return nil
		}
		s.unannounced = false
		_, err := c.load(s, c.forward)
		return err
	}
	c.out.bare(msgParseComplete)
	return nil
}

func (c *client) bind(m message) error {
	_, afterPortal, _ := bytes.Cut(m.body(), []byte{0})
	name, _, _ := bytes.Cut(afterPortal, []byte{0})
	s, missing := c.statement(string(name))
	if err := c.turnTo(s); err != nil || missing != nil {
		return cmp.Or(err, missing)
	}
	if s.checked != nil {
		if err := c.recheck(s); err != nil {
			return err
		}
	}
	if c.shareBuffered(s, string(name), m, c.in.Buffered()) {
		return nil
	}
	var bind pgproto3.Bind
	if err := decode(bytes.Clone(m), &bind); err != nil {
		return err
	}
	params, err := s.params(&bind)
	if err != nil {
		return err
	}
	if s.checked == nil {
		// Each question gets a statement of its own.
		if s, err = c.check(s.source, s.types, params); err != nil {
			return err
		}
	}
	return c.open(bind.DestinationPortal, s, params, bind.ResultFormatCodes, c.forward)
}

func (c *client) describe(m message) error {
	var describe pgproto3.Describe
	if err := decode(m, &describe); err != nil {
		return err
	}
	switch describe.ObjectType {
	case aStatement:
		s, missing := c.statement(describe.Name)
		if err := c.turnTo(s); err != nil || missing != nil {
			return cmp.Or(err, missing)
		}
		return c.describeStatement(s)
	case aPortal:
		p, err := c.portal(describe.Name)
		if err != nil {
			return err
		}
		return c.describePortal(p, c.forward)
	}
	return errProtocol("invalid DESCRIBE message subtype %d", describe.ObjectType)
}

func (c *client) describeStatement(s *statement) error {
	if err := c.recheck(s); err != nil {
		return err
	}
	if !local(s.checked) {
		return c.describeUpstream(s, true)
	}
	standIn, err := c.standIn(s)
	if err == nil {
		err = c.drain()
	}
	if err != nil {
		return err
	}
	if s.checked.Kind == guard.Signal && standIn != nil {
		return c.describeUpstream(standIn, true)
	}
	at := c.out.begin(msgParameterTypes)
	c.out.types(s.types)
	c.out.finish(at)
	if standIn != nil {
		return c.describeUpstream(standIn, false)
	}
	c.out.bare(msgNoData)
	return nil
}

func (c *client) describeUpstream(s *statement, withParameters bool) error {
	up, err := c.load(s, nil)
	if err != nil {
		return err
	}
	up.about(msgDescribe, aStatement, "", func(m message) error {
		err := s.learn(m)
		if err == nil && (withParameters || m.kind() != msgParameterTypes) {
			c.emit(m)
		}
		return err
	})
	return nil
}

func (c *client) execute(m message) error {
	var execute pgproto3.Execute
	if err := decode(m, &execute); err != nil {
		return err
	}
	p, err := c.portal(execute.Portal)
	if err != nil {
		return err
	}
	next, _ := cutMessage(c.in.Buffered())
	// The server reads the count as signed, and takes all rows unless it is positive.
	return c.runPortal(p, uint32(max(0, int32(execute.MaxRows))), next != nil && next.kind() == msgSync)
}

func (c *client) close(m message) error {
	var closing pgproto3.Close
	if err := cmp.Or(c.finish(), decode(m, &closing)); err != nil {
		return err
	}
	switch closing.ObjectType {
	case aStatement:
		c.forget(closing.Name)
	case aPortal:
		if p := c.portals[closing.Name]; p != nil && !local(p.checked) {
			up, err := c.upstream()
			if err != nil {
				return err
			}
			up.about(msgClose, aPortal, closing.Name, nil)
			if err := up.drain(); err != nil {
				return err
			}
		}
		delete(c.portals, closing.Name)
	default:
		return errProtocol("invalid CLOSE message subtype %d", closing.ObjectType)
	}
	c.out.bare(msgCloseComplete)
	return nil
}
