package proxy

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// maxQuestions bounds the model calls that one statement can cause.
const maxQuestions = 16

// asking is what a statement keeps of its questions.
type asking struct {
	// piece holds the text of each question, also of a bound one.
	piece guard.Piece
	// last is the answer that a follow-up continues once the statement has run.
	last *nlq.Answer
	ran  bool
	// span is that of the translation, whose trace the first run joins.
	span trace.SpanContext
}

// checkQuestions answers a piece's questions, then guards the SQL that results.
func (c *Call) checkQuestions(checked *Checked, piece guard.Piece, params []Param) error {
	if len(piece.Questions) > maxQuestions {
		return policy.Refuse(policy.OverLimit, "question.count",
			"a statement may hold %d questions at most; split it", maxQuestions)
	}
	piece.Questions = slices.Clone(piece.Questions) // the checker reuses them
	for i := range piece.Questions {
		if q := &piece.Questions[i]; q.Parameter > len(params) {
			return ErrUnbound
		} else if q.Parameter > 0 {
			checked.asked = append(checked.asked, q.Parameter)
			q.Text, q.Parameter = string(params[q.Parameter-1].Value), 0
		}
	}
	checked.asking = &asking{piece: piece}
	s := c.session
	history, snapshot, calls := s.History, s.snapshot, c.event.Spent.Calls
	err := c.answerAll(checked)
	if s.snapshot != snapshot && c.event.Spent.Calls == calls {
		// The guard found the schema changed, so what came from the cache may be stale.
		s.History, checked.answers, c.event.Answers = history, nil, nil
		err = c.answerAll(checked)
	}
	return err
}

func (c *Call) answerAll(checked *Checked) error {
	piece := checked.asking.piece
	selects := make([]string, len(piece.Questions))
	for i, q := range piece.Questions {
		var err error
		if selects[i], err = c.answer(checked, q); err != nil {
			return err
		}
	}
	if c.event.Span != nil {
		checked.asking.span = c.event.Span.SpanContext()
	}
	checked.answered = piece.Answered(selects)
	c.event.SQL = checked.answered
	return c.guard(checked)
}

// askAgain answers the questions of a prepared statement for its next run, so
// that it follows the cache and the conversation as a typed one does.
func (c *Call) askAgain(old *Checked) (*Checked, error) {
	checked := &Checked{text: old.text, answered: old.text, comments: old.comments}
	c.event.Question = ""
	c.describe(checked)
	return checked, c.checkQuestions(checked, old.asking.piece, nil)
}

// settleQuestions does what belongs to a statement's run, and not to its preparing.
func (c *Call) settleQuestions(a *asking, params []Param) error {
	for _, q := range a.piece.Questions {
		if q.Form == guard.Feedback {
			if err := c.rate(q, params); err != nil {
				return err
			}
		}
	}
	if a.ran = true; a.last != nil && !c.session.user.Shared {
		c.session.History = a.last
	}
	return nil
}

// answer returns the SELECT that stands for one question.
func (c *Call) answer(checked *Checked, q guard.Question) (string, error) {
	s := c.session
	if err := s.carries(q.Text); err != nil {
		return "", err
	}
	if q.Form == guard.Feedback {
		return s.acknowledgement(q), nil
	}
	answer, err := c.translate(q.Text, q.Form == guard.FollowUp, q.Form != guard.AskSQL)
	if err != nil {
		return "", err
	}
	if err := s.carries(answer.SQL); err != nil {
		return "", err
	}
	if checked.asking.last = answer; q.Form != guard.AskSQL {
		checked.answers = append(checked.answers, answer)
		return answer.SQL, nil
	}
	found, err := s.Database().Check(c.context(), answer.SQL)
	if err != nil {
		return "", anonymous(err, &Checked{answered: answer.SQL})
	}
	// Both engines read a double-quoted alias, and MySQL reserves the word sql.
	return fmt.Sprintf(`SELECT %s AS "sql", %s AS assumptions, %.2f AS confidence, %.0f AS scan_rows`,
		s.checker.Quote(answer.SQL), s.checker.Quote(strings.Join(answer.Assumptions, "\n")),
		answer.Confidence, found.ScanRows), nil
}

// carries fails for text that would mean something else in the client's encoding.
func (s *Session) carries(text string) error {
	if s.settings.utf8() || !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return nil
	}
	return policy.Refuse(policy.Unsupported, "question.encoding",
		"this question or its SQL has characters beyond ASCII; connect with UTF-8 as the client's encoding")
}

// translate asks the translator, and keeps the answer for a follow-up.
func (c *Call) translate(text string, followUp, willRun bool) (*nlq.Answer, error) {
	s := c.session
	if c.event.Question == "" {
		c.event.Question = text
	}
	if err := s.gate.observersReady(); err != nil {
		return nil, err
	}
	if err := s.gate.controls.Load().admitQuestion(s.login.User); err != nil {
		return nil, err
	}
	q := nlq.Question{Asker: s.Asker(), Text: text, WillRun: willRun}
	if followUp {
		if q.Previous = s.History; q.Previous == nil {
			return nil, s.errNoHistory()
		}
	}
	start := time.Now()
	ctx := c.context()
	for _, o := range s.gate.observers {
		ctx = o.Trace(ctx, &c.event)
	}
	answer, err := s.world.translator.Translate(ctx, s.Database(), q)
	c.event.Ask.add(start)
	c.event.Answers = append(c.event.Answers, answer)
	if answer.Spent.Calls > 0 {
		c.event.Spent, c.report = c.event.Spent.Plus(answer.Spent), true
	}
	if !s.user.Shared && (err == nil || !followUp || slices.Contains(verdicts, policy.CauseOf(err))) {
		s.History = answer
	}
	if err != nil {
		return nil, anonymous(err, &Checked{answered: text})
	}
	return answer, nil
}

// verdicts are the refusals that a follow-up can earn. After any other it may be sent again as it was.
var verdicts = []policy.Cause{policy.Clarify, policy.NoAnswer, policy.OverBudget, policy.Denied, policy.Write}

func (s *Session) errNoHistory() error {
	why := "this connection has no earlier question"
	if s.user.Shared {
		why = "this login is shared, so it keeps no earlier question"
	}
	return policy.Refuse(policy.NoAnswer, "question.history", "%s to follow up; ask the whole question with nl:", why)
}

// sameTables makes sure that the client's search path has not given generated
// SQL other tables than those it was written for.
func (c *Call) sameTables(checked *Checked) error {
	s := c.session
	if _, own := s.settings.Values["search_path"]; !own || s.client == nil || len(checked.answers) == 0 {
		return nil
	}
	probe, err := s.probes().open()
	if err != nil {
		return err
	}
	for _, answer := range checked.answers {
		meant, err := probe.checker.Check(answer.SQL)
		if err != nil {
			return anonymous(err, checked)
		}
		if slices.ContainsFunc(meant.Tables, func(t *schema.Table) bool { return !slices.Contains(checked.Tables, t) }) {
			return policy.Refuse(policy.NoAnswer, "question.search_path",
				"the answer's table names mean other tables under this search_path; run RESET search_path and ask again")
		}
	}
	return nil
}

// acknowledgement is the SELECT that stands for nl_feedback. It keeps the call's
// placeholders, as text, so that any driver can prepare it.
func (s *Session) acknowledgement(q guard.Question) string {
	var given []string
	for i, parameter := range q.Bound {
		switch {
		case parameter == 0:
		case s.Server().Engine == schema.Postgres:
			given = append(given, fmt.Sprintf("lower($%d) AS p%d", parameter, i))
		default:
			given = append(given, fmt.Sprintf("lower(?) AS p%d", i))
		}
	}
	const recorded = "SELECT 'recorded' AS nl_feedback"
	if given == nil {
		return recorded
	}
	return recorded + " FROM (SELECT " + strings.Join(given, ", ") + ") AS given"
}

// rate stores a rating of the question that nl_feedback names, or else of the latest answer.
func (c *Call) rate(q guard.Question, params []Param) error {
	s := c.session
	arguments := slices.Clone(q.Arguments)
	for i, parameter := range q.Bound {
		if parameter > len(params) {
			return policy.Refuse(policy.Syntax, "guard.parameters", "nl_feedback has a placeholder without a value")
		}
		if parameter > 0 {
			arguments[i] = string(params[parameter-1].Value)
		}
		if err := s.carries(arguments[i]); err != nil {
			return err
		}
	}
	text, rating, err := nlq.ParseRating(arguments)
	if err != nil {
		return err
	}
	question := nlq.Question{Asker: s.Asker(), Text: text, Previous: s.History}
	return s.world.translator.Rate(c.context(), s.Database(), question, rating)
}
