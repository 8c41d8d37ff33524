package postgres

import (
	"math"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// portal is a bound statement, or a cursor. It has the same name upstream.
type portal struct {
	name      string
	statement *statement
	// checked is the statement as it was bound.
	checked *proxy.Checked
	params  []proxy.Param
	// admitted is nil until the first Execute, which tells how many rows are wanted.
	admitted *proxy.Admitted
	hold     bool
}

// portal finds a portal, and makes the open call about it.
func (c *client) portal(name string) (*portal, error) {
	p := c.portals[name]
	if p == nil {
		return nil, asServer("34000", `portal "%s" does not exist`, name)
	}
	if err := c.turnTo(p.statement); err != nil {
		return nil, err
	}
	c.current = p.statement
	return p, nil
}

func (c *client) roomForPortal() error {
	if len(c.portals) >= maxPortals {
		return policy.Refuse(policy.OverLimit, "limits.portals",
			"a connection may keep %d portals and cursors open; close some", maxPortals)
	}
	return nil
}

// open binds a statement to a portal. Its BindComplete goes to to.
func (c *client) open(name string, s *statement, params []proxy.Param, results []int16, to func(message) error) error {
	if name == ownPortal {
		return asServer("42P03", `cursor "%s" already exists`, name)
	}
	if err := c.roomForPortal(); err != nil {
		return err
	}
	if local(s.checked) {
		var err error
		if s, params, err = c.resolve(s, params); err != nil {
			return err
		}
	}
	p := &portal{name: name, statement: s, checked: s.checked, params: params}
	if local(s.checked) {
		c.portals[name] = p
		return to(message{msgBindComplete, 0, 0, 0, 4})
	}
	up, err := c.load(s, c.forwardNotices)
	if err != nil {
		return err
	}
	up.bind(name, params, results, expected{to: to})
	if s.checked.Lookup != nil && s.checked.Restricted() {
		up.about(msgDescribe, aPortal, name, func(m message) error {
			if m.kind() == msgRowDescription && !readsOnly(m, p.checked) {
				return policy.Refuse(policy.Unavailable, "guard.schema", "a table was changed just now; run the statement again")
			}
			return nil
		})
	}
	if name != "" {
		// Only the server knows whether the name is free, and a Fetch is judged by what is kept here.
		if err := up.drain(); err != nil {
			return err
		}
	}
	c.portals[name] = p
	return nil
}

func (c *client) describePortal(p *portal, to func(message) error) error {
	if local(p.checked) {
		return to(message{msgNoData, 0, 0, 0, 4})
	}
	up, err := c.upstream()
	if err == nil {
		up.about(msgDescribe, aPortal, p.name, to)
	}
	return err
}

// admit passes the next rows of a portal through the cost gate; all of them where rows is 0.
func (c *client) admit(p *portal, rows int64) error {
	call := c.session.Begin()
	if p.admitted != nil {
		return call.Resume(p.admitted, rows)
	}
	var err error
	p.admitted, err = call.Admit(p.checked, p.params, rows)
	return err
}

// admitFetch admits what a FETCH or MOVE takes from its cursor, and returns that cursor.
func (c *client) admitFetch(fetch *proxy.Checked) (*portal, error) {
	cursor := c.portals[fetch.Name]
	if cursor == nil || local(cursor.checked) || cursor.checked.Kind == guard.Fetch {
		if err := c.drain(); err != nil {
			return nil, err
		}
		return nil, asServer("34000", `cursor "%s" does not exist`, fetch.Name)
	}
	rows := max(1, fetch.Count)
	if fetch.Count < 0 {
		rows = 0
	}
	return cursor, c.admit(cursor, rows)
}

// runPortal runs a portal and relays its result. With syncNext, the client's
// next message is Sync, so one round trip can carry both.
func (c *client) runPortal(p *portal, maxRows uint32, syncNext bool) error {
	if local(p.checked) {
		return c.runLocal(p)
	}
	// Source is the portal whose query gives the rows, and whose limits count them.
	source, kind := p, p.checked.Kind
	var err error
	switch kind {
	case guard.Fetch:
		source, err = c.admitFetch(p.checked)
	case guard.Declare:
		if err = c.roomForPortal(); err == nil {
			err = c.admit(p, 1)
		}
	default:
		err = c.admit(p, int64(maxRows))
	}
	if err != nil {
		return err
	}
	up, err := c.upstream()
	if err != nil {
		return err
	}
	if stop := source.admitted.TruncateAt(); stop > 0 && stop < math.MaxInt32 && (maxRows == 0 || int64(maxRows) > stop) {
		maxRows = uint32(stop)
	}
	sets := source.checked.Sets
	reads := kind == guard.Query || kind == guard.Explain || kind == guard.Show || kind == guard.Fetch
	if len(sets) > 0 {
		c.session.Dirty()
	}
	up.cursors = up.cursors || p.checked.Hold
	result := &relay{client: c, call: c.session.Begin(), admitted: source.admitted, reads: reads}
	// The block that sluice opened becomes the client's own without a warning.
	result.quiet = kind == guard.Begin && c.implicit
	up.execute(p.name, maxRows, expected{to: result.message, rows: result.rows})
	plain := reads || kind == guard.Begin || kind == guard.End && len(c.touched) == 0
	if syncNext && plain && !c.changed && len(sets) == 0 {
		up.sync()
	}
	c.changed = c.changed || !reads || len(sets) > 0
	if err := c.finish(); err != nil {
		return err
	}
	c.ran(p)
	return c.afterStatement(kind, sets)
}

// ran keeps the client's state in step with a statement that has succeeded upstream.
func (c *client) ran(p *portal) {
	if c.status == aborted {
		c.status = inBlock
	}
	switch p.checked.Kind {
	case guard.Begin, guard.End:
		c.implicit = false
	case guard.Declare:
		cursor := *p
		cursor.name, cursor.hold = p.checked.Name, p.checked.Hold
		c.portals[cursor.name] = &cursor
	case guard.Close:
		if p.checked.Name == "" {
			clear(c.portals)
		}
		delete(c.portals, p.checked.Name)
	}
}
