// Package guard decides whether a statement may run, and rewrites it to fit a policy.
//
// Make one Guard for a process, with the Dialect of guard/postgres or
// guard/mysql, and one Checker for each session. Checker.Next splits a text
// into statements and finds the questions in them. Checker.Check admits a
// statement or refuses it, and Statement.SQL is the text to run.
//
// A Dialect lexes, parses and reports a Tree. This package applies every rule to
// that tree: it resolves names as the server will, checks tables, columns and
// code against a policy.Access, and puts a subquery in the place of each table
// that has hidden, masked or filtered data. The client's text is edited in
// place, never printed anew. The edits count tokens, so a verdict is reused for
// all statements that differ only in spaces, comments and compared literals.
package guard

import (
	"cmp"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// The limits on one statement.
const (
	// MaxStatement is the longest text that the guard reads.
	MaxStatement = 16 << 20
	// MaxTokens bounds a statement's tokens and comments together.
	MaxTokens = 2_000_000
)

// Guard checks statements and caches its verdicts. It is safe for concurrent use.
type Guard struct {
	dialect  Dialect
	cache    *cache
	accesses accessTable
}

// New returns a guard whose cache holds about cacheBytes.
func New(dialect Dialect, cacheBytes int) *Guard {
	return &Guard{dialect: dialect, cache: newCache(cacheBytes)}
}

// CacheBytes returns the cache's present size.
func (g *Guard) CacheBytes() int { return g.cache.size() }

// Scope is all that a verdict depends on besides the text.
type Scope struct {
	Access *policy.Access
	// Limits.Time clamps the timeouts that a client sets.
	Limits     policy.Limits
	Attributes policy.Attributes
	// Trusted lists the attributes that the user may set.
	Trusted []string
	// MaskKey keys the hash mask.
	MaskKey string
	// Settings holds the server's values for the session, by lower-case name.
	// The guard reads search_path, client_encoding and
	// standard_conforming_strings, or database, sql_mode and character_set_client.
	// A missing one means the catalog's default path, UTF-8 and plain quoting.
	Settings map[string]string
	// Facts are the session's own; they stand in for the pooled connection's.
	Facts *Facts
}

// Facts are what functions such as pg_backend_pid(), CONNECTION_ID(),
// FOUND_ROWS() and ROW_COUNT() give. They are read as a Statement's SQL is built.
type Facts struct {
	SessionID           uint32
	FoundRows, RowCount int64
	Warnings, Errors    int
}

// Checker checks one session's statements under one Scope. It reuses buffers,
// so it is not safe for concurrent use; the Statements that it returns stay valid.
type Checker struct {
	*session
	guard *Guard
	// src is the statement last lexed, and fresh says that Next has just returned it.
	src   Source
	fresh bool
	piece Piece
	// key starts with the scope's identity, which takes keyStart bytes.
	key      []byte
	keyStart int
	// spare is handed out to Statements, a few offsets each.
	spare []int32
}

// Checker is cheap. It fails for settings under which the lexer would not read
// text as the server does.
func (g *Guard) Checker(scope Scope) (*Checker, error) {
	shared := g.accesses.of(scope.Access)
	s, err := newSession(g.dialect, scope, shared.routines)
	if err != nil {
		return nil, err
	}
	key := s.identity(shared.id)
	return &Checker{session: s, guard: g, key: key, keyStart: len(key)}, nil
}

// Check admits exactly one statement, or returns a *policy.Refusal.
func (c *Checker) Check(text string) (Statement, error) {
	defer c.release()
	if !c.fresh || text != c.piece.Text {
		_, next, err := c.Next(text, 0)
		if err != nil {
			return Statement{}, err
		}
		if next < len(text) {
			return Statement{}, c.refuseSeveral(text)
		}
	} else {
		c.piece.Offset = 0
	}
	statement, err := c.checkPiece()
	return statement, shift(err, c.piece.Offset)
}

// checkPiece checks the statement last lexed.
func (c *Checker) checkPiece() (Statement, error) {
	if len(c.piece.Questions) > 0 {
		return Statement{}, misplacedQuestion(c.piece.Questions[0].start)
	}
	c.key = appendShape(c.key[:c.keyStart], &c.src)
	shape := len(c.key)
	found := c.guard.cache.get(c.key)
	if found.plan == nil && found.pins != nil {
		c.key = appendPins(c.key, &c.src, found.pins)
		found = c.guard.cache.get(c.key)
	}
	if found.plan != nil {
		return c.statement(found.plan, true), nil
	}

	p, pins, err := c.decide(&c.src)
	if err != nil {
		return Statement{}, err
	}
	// The parts of a PREPARE or an EXECUTE are text, down to its spaces.
	if p.verdict.Prepared == nil {
		c.key = c.key[:shape]
		if len(pins) > 0 {
			c.guard.cache.put(c.key, cached{pins: pins})
			c.key = appendPins(c.key, &c.src, pins)
		}
		c.guard.cache.put(c.key, cached{plan: p})
	}
	return c.statement(p, false), nil
}

// refuseSeveral refuses a text of several statements. A denial among them is
// the better reason, as nobody should try to repair it.
func (c *Checker) refuseSeveral(text string) error {
	const worthReading = 16
	for offset, read := 0, 0; offset < len(text) && read < worthReading; read++ {
		piece, next, err := c.Next(text, offset)
		if err != nil {
			return err
		}
		if _, err := c.checkPiece(); err != nil && !policy.CauseOf(err).Mistake() {
			return shift(err, piece.Offset)
		}
		offset = next
	}
	refusal := Refuse(policy.Syntax, "guard.statement", "only one statement can be sent here; send each on its own")
	if c.catalog.Server.Engine == schema.Postgres {
		refusal.Message, refusal.AsServer = "cannot insert multiple commands into a prepared statement", true
	}
	return refusal
}

// release lets go of the client's text, and of buffers that a large statement grew.
func (c *Checker) release() {
	const keptTokens, keptKey = 1024, 16 << 10
	c.fresh, c.src.Text, c.piece.Text = false, "", ""
	clear(c.src.Comments)
	if cap(c.src.Tokens)+cap(c.src.Comments) > keptTokens {
		c.src, c.piece = Source{}, Piece{}
	}
	if cap(c.key) > keptKey {
		c.key = append([]byte(nil), c.key[:c.keyStart]...)
	}
}

// CheckSetting judges a start-up parameter as SET would, and returns the value
// to apply, which loosens nothing.
func (c *Checker) CheckSetting(name, value string) (string, error) {
	setting := Setting{Name: strings.ToLower(name), Value: value}
	replacement, refusal := c.judge(Assignment{Setting: setting, Constant: true})
	if refusal != nil {
		return "", refusal
	}
	return cmp.Or(replacement, value), nil
}

// Quote returns text as a string literal that is safe under the session's settings.
func (c *Checker) Quote(text string) string { return c.grammar.Quote(text) }
