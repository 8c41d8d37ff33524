package proxy

import (
	"context"
	"errors"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// Checked is a statement that has passed the guard. It may be described and
// explained upstream, but not run.
type Checked struct {
	*guard.Verdict

	statement guard.Statement
	checker   *guard.Checker
	access    *policy.Access
	world     *world
	// text is the client's own, and answered is that without questions.
	text, answered string
	comments       []string
	answers        []*nlq.Answer
	// asking is nil for a statement without questions.
	asking *asking
	// asked holds the numbers of the parameters that were questions.
	asked []int
	// judged is when the call that judged it began.
	judged time.Time
}

// fresh reports whether the statement was judged in this very call.
func (c *Checked) fresh(call *Call) bool { return c.judged.Equal(call.event.Total.Start) }

// ErrUnbound is Check's error for a question in a parameter that has no value yet.
var ErrUnbound error = policy.Refuse(policy.Unsupported, "question.unbound",
	"this driver asks for a statement's columns before it binds the question; write the question as a literal: nl('…')")

// SQL is the text to send upstream.
func (c *Checked) SQL() string { return c.statement.SQL() }

// Text is the statement as it was checked: the client's own, with its questions answered.
func (c *Checked) Text() string { return c.answered }

// Statement is the guard's own account.
func (c *Checked) Statement() guard.Statement { return c.statement }

// Catalog is the one that the statement was checked against.
func (c *Checked) Catalog() *schema.Catalog { return c.access.Catalog }

// Generated reports whether a model wrote some of the statement. A position in
// it then means nothing to the client.
func (c *Checked) Generated() bool { return c.text != c.answered }

// Unasked returns params without those that were questions, for an engine
// whose placeholders go by their order.
func (c *Checked) Unasked(params []Param) []Param {
	if len(c.asked) == 0 {
		return params
	}
	var rest []Param
	for i, p := range params {
		if !slices.Contains(c.asked, i+1) {
			rest = append(rest, p)
		}
	}
	return rest
}

// Conceals reports whether a server's hint names something that the role may not see.
func (c *Checked) Conceals(hint string) bool {
	for _, table := range c.Tables {
		for column := range c.access.Table(table).Hidden {
			if strings.Contains(hint, column) {
				return true
			}
		}
	}
	return false
}

// Shows reports whether the statement may give a column's own values, by the
// server's ids. A column that is new since it was checked may not be given.
func (c *Checked) Shows(table uint32, number int) bool {
	for _, t := range c.Tables {
		if t.ID != table {
			continue
		}
		i, found := sort.Find(len(t.Columns), func(i int) int { return number - t.Columns[i].Number })
		return number < 0 || found && !c.access.Table(t).Withholds(t.Columns[i].Name)
	}
	return false
}

// Next returns the first statement of text at or after offset, and where the
// next one starts. See guard.Checker.Next.
func (c *Call) Next(text string, offset int) (guard.Piece, int, error) {
	c.event.Text = text
	if err := c.catchUp(); err != nil {
		return guard.Piece{}, 0, err
	}
	return c.session.checker.Next(text, offset)
}

// One is Next for a text that must hold one statement.
func (c *Call) One(text string) (guard.Piece, error) {
	piece, next, err := c.Next(text, 0)
	if err == nil && next < len(text) {
		err = policy.Refuse(policy.Syntax, "guard.statements",
			"cannot insert multiple commands into a prepared statement; send them one at a time")
	}
	return piece, err
}

// Check answers a piece's questions and passes it through the guard. Params are
// needed only for a question that is a parameter; see ErrUnbound.
func (c *Call) Check(piece guard.Piece, params []Param) (*Checked, error) {
	checked := &Checked{text: piece.Text, answered: piece.Text}
	if len(piece.Comments) > 0 {
		checked.comments = append(checked.comments, piece.Comments...)
	}
	c.describe(checked)
	if len(piece.Questions) > 0 {
		return checked, c.checkQuestions(checked, piece, params)
	}
	return checked, c.guard(checked)
}

// CheckOne is Check for a text that must hold one statement.
func (c *Call) CheckOne(text string, params []Param) (*Checked, error) {
	piece, err := c.One(text)
	if err != nil {
		return nil, err
	}
	checked, err := c.Check(piece, params)
	return checked, Shift(err, piece.Offset)
}

// Shift moves a refusal's position, for a piece that starts at offset in a longer text.
func Shift(err error, offset int) error {
	r, ok := errors.AsType[*policy.Refusal](err)
	if !ok || r.Position == 0 || offset == 0 {
		return err
	}
	shifted := *r
	shifted.Position += offset
	return &shifted
}

// Recheck returns a statement that was checked earlier, as it stands under the
// policy, schema and settings of now. Its questions keep their answers until it
// has run, so that it runs as it was described; after that they are asked again.
func (c *Call) Recheck(old *Checked) (*Checked, error) {
	c.describe(old)
	if err := c.catchUp(); err != nil {
		return nil, err
	}
	if old.asking != nil && old.asking.ran {
		return c.askAgain(old)
	}
	if old.checker == c.session.checker && (old.Lookup != nil || !old.access.Restricted() || old.fresh(c)) {
		c.event.GuardCached = true
		return old, nil
	}
	checked := *old
	return &checked, c.guard(&checked)
}

// Reconsider is Recheck for a statement whose result shows that the schema has changed.
func (c *Call) Reconsider(old *Checked) (*Checked, error) {
	if err := c.session.source.refresh(c.context(), false); err != nil {
		return nil, c.session.source.unavailable(c.context(), err)
	}
	return c.Recheck(old)
}

// Restricted reports whether the role that the statement was checked for lacks anything.
func (c *Checked) Restricted() bool { return c.access.Restricted() }

// describe makes the call's event about a statement.
func (c *Call) describe(checked *Checked) {
	e := &c.event
	e.Text, e.SQL, e.Comments = checked.text, checked.answered, checked.comments
	e.Verdict, e.Answers = checked.Verdict, checked.answers
	if a := checked.asking; a != nil && !a.ran && a.span.IsValid() && e.Span == nil {
		e.Parent = a.span
	}
	if len(checked.answers) > 0 {
		e.Question = checked.answers[0].Question
	}
}

// guard fills in a Checked. Where the schema may have changed under the
// verdict, it looks at the schema and judges again.
func (c *Call) guard(checked *Checked) error {
	s := c.session
	start := time.Now()
	statement, err := s.checker.Check(checked.answered)
	c.event.Guard.add(start)
	if cause := policy.CauseOf(err); cause.Mistake() && cause != policy.Syntax {
		before := s.snapshot
		if s.source.refresh(c.context(), false) == nil && c.catchUp() == nil && s.snapshot != before {
			statement, err = s.checker.Check(checked.answered)
		}
	} else if err == nil && (statement.Lookup == nil || !statement.Cached) {
		statement, err = c.confirm(statement, checked.answered)
	}
	if err != nil {
		c.event.Verdict = nil
		return anonymous(err, checked)
	}
	checked.Verdict, checked.statement = statement.Verdict, statement
	checked.checker, checked.access, checked.judged = s.checker, s.Access(), c.event.Total.Start
	checked.world = s.world
	c.event.Verdict, c.event.GuardCached = statement.Verdict, statement.Cached
	return c.sameTables(checked)
}

// confirm makes sure that a restricted role's statement was judged by what its
// names mean now, and not by what they meant at the last poll.
func (c *Call) confirm(statement guard.Statement, text string) (guard.Statement, error) {
	s := c.session
	if len(statement.Tables) == 0 || statement.CatalogOnly || !s.Access().Restricted() {
		return statement, nil
	}
	ctx, cancel := context.WithTimeout(c.context(), dialTime)
	defer cancel()
	server, err := s.source.serving(ctx, s.source.servers)
	if err != nil {
		return statement, err
	}
	if same, err := server.reader.Unchanged(ctx, statement.Tables); same && err == nil {
		return statement, nil
	}
	if err := s.source.refresh(ctx, true); err != nil {
		return statement, s.source.unavailable(c.context(), err)
	}
	if err := c.catchUp(); err != nil {
		return statement, err
	}
	return s.checker.Check(text)
}

// anonymous keeps a refusal of generated SQL from naming what the client did not type.
func anonymous(err error, checked *Checked) error {
	r, ok := errors.AsType[*policy.Refusal](err)
	if !ok || !checked.Generated() {
		return err
	}
	plain := *r
	plain.Position = 0
	if r.Anonymous != "" {
		plain.Message, plain.AsServer = r.Anonymous, false
	}
	return &plain
}
