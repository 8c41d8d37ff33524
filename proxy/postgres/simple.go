package postgres

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
)

// query runs the statements of a Query message, up to the first that fails.
func (c *client) query(m message) error {
	text, terminated := strings.CutSuffix(string(m.body()), "\x00")
	if err := c.finish(); err != nil {
		return err
	}
	if !terminated {
		return errProtocol("invalid string in message")
	}
	c.forget("")
	for offset, first := 0, true; first || offset < len(text); first = false {
		s := &statement{source: text}
		c.current = s
		piece, next, err := c.session.Begin().Next(text, offset)
		if err != nil {
			return err
		}
		if first && next < len(text) {
			if piece, err = c.parseAll(s); err != nil {
				return err
			}
		}
		if err := c.simple(s, piece, first && next == len(text)); err != nil {
			return err
		}
		if offset = next; offset < len(text) && c.held() != nil {
			if err := c.settle(false); err != nil {
				return err
			}
		}
	}
	return nil
}

// parseAll finds a syntax error in any statement, since with one the server
// runs none of them. It returns the first piece.
func (c *client) parseAll(s *statement) (guard.Piece, error) {
	checker, call := c.session.Checker(), c.session.Begin()
	for offset := 0; offset < len(s.source); {
		piece, next, err := checker.Next(s.source, offset)
		if err != nil {
			return piece, err
		}
		if offset = next; len(piece.Questions) == 0 {
			if _, err := checker.Check(piece.Text); policy.CauseOf(err) == policy.Syntax {
				s.offset = piece.Offset
				return piece, err
			}
		}
		if err := call.Err(); err != nil {
			return piece, err
		}
	}
	piece, _, err := checker.Next(s.source, 0)
	return piece, err
}

// simple runs one statement of a Query. Alone says that it is the only one.
func (c *client) simple(s *statement, piece guard.Piece, alone bool) error {
	if len(piece.Questions) > 0 && c.implicit && !c.changed {
		// Only reads came before, so the connection need not wait for the model.
		piece.Questions = slices.Clone(piece.Questions)
		if err := cmp.Or(c.finish(), c.settle(true)); err != nil {
			return err
		}
		c.current = s
	}
	if err := c.checkPiece(s, piece, nil); err != nil {
		return err
	}
	if s.checked.Parameters > 0 && s.checked.Kind != guard.Prepare {
		return asServer("42P02", "there is no parameter $%d", s.checked.Parameters)
	}
	if alone && s.checked.Lookup != nil {
		if description, rows := c.share(s, nil, nil, 0); description != nil {
			c.out = append(c.out, description...)
			c.emit(rows)
			return c.finish()
		}
	}
	if !alone {
		if err := c.enclose(s.checked.Kind); err != nil {
			return err
		}
	}
	var results []int16
	if cursor := c.portals[s.checked.Name]; s.checked.Kind == guard.Fetch && cursor != nil && cursor.checked.Binary {
		results = []int16{pgproto3.BinaryFormat}
	}
	if err := c.open("", s, nil, results, c.forwardNotices); err != nil {
		return err
	}
	p := c.portals[""]
	delete(c.portals, "")
	err := c.describePortal(p, func(m message) error {
		if m.kind() != msgNoData {
			c.emit(m)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.runPortal(p, 0, true)
}

// enclose opens the block that the server keeps around several statements in one Query.
func (c *client) enclose(kind guard.Kind) error {
	if c.status != idle || slices.Contains(unenclosed, kind) {
		return nil
	}
	up, err := c.upstream()
	if err == nil {
		up.own("BEGIN", nil)
		c.implicit = true
	}
	return err
}

// unenclosed are the kinds that need no transaction, or that see to their own.
var unenclosed = []guard.Kind{guard.Empty, guard.Begin, guard.End, guard.Savepoint, guard.Discard, guard.Deallocate}
