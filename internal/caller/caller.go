// Package caller is what the HTTP API and MCP share: one request of a known user
// goes through the gate, and comes back as a document.
//
// It keeps nothing between requests, so any instance can serve any of them. A
// conversation travels with its requests, as History.
package caller

import (
	"context"
	"strings"

	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// Caller is a user whose identity is proven. Its Login names no database.
type Caller struct {
	Gate *proxy.Gate
	proxy.Login
}

// Account is the caller's entry in the configuration in force.
func (c Caller) Account() policy.User { return c.Gate.Config().Users[c.User] }

// MustOperate refuses a caller who is no operator.
func (c Caller) MustOperate() error {
	if c.Account().Operator {
		return nil
	}
	return c.Gate.Refused(c.Login,
		policy.Refuse(policy.Denied, "login.operator", "this is for operators; a user becomes one with operator: true"))
}

// Invalid is the refusal of a request that is wrong in itself.
func Invalid(format string, args ...any) error {
	return policy.Refuse(policy.Syntax, "request.invalid", format, args...)
}

// With runs work in a session on a database, which may be left out where the caller has only one.
func (c Caller) With(ctx context.Context, database string, work func(*proxy.Session) error) error {
	s, err := c.open(ctx, database)
	if err != nil {
		return err
	}
	defer s.Close()
	return work(s)
}

func (c Caller) open(ctx context.Context, database string) (*proxy.Session, error) {
	if c.Database = database; database == "" {
		names := c.Gate.Databases(c.User, "")
		if len(names) > 1 {
			return nil, Invalid(`name the "database": one of %s`, strings.Join(names, ", "))
		}
		c.Database = strings.Join(names, "")
	}
	return c.Gate.Open(ctx, c.Login, nil)
}

// History is a conversation so far, as the latest Reply gave it.
type History []nlq.Turn

// What a History may hold. The translator sends the model fewer turns.
const (
	maxTurns     = 50
	maxTurnBytes = 80 << 10
)

// latest rebuilds the answer that ended the conversation; nil if there is none.
func (h History) latest() (*nlq.Answer, error) {
	if len(h) == 0 {
		return nil, nil
	}
	for _, turn := range h {
		if len(h) > maxTurns || strings.TrimSpace(turn.Question) == "" || len(turn.Question) > nlq.MaxQuestion ||
			len(turn.SQL)+len(turn.Clarifying) > maxTurnBytes {
			return nil, Invalid(`"history" must be that of the latest reply, unchanged`)
		}
	}
	last := h[len(h)-1]
	return &nlq.Answer{Question: last.Question, SQL: last.SQL, Clarifying: last.Clarifying, History: h[:len(h)-1]}, nil
}

// Feedback rates an answer.
type Feedback struct {
	Database     string  `json:"database,omitempty"`
	Question     string  `json:"question,omitempty"`
	History      History `json:"history,omitempty"`
	Verdict      string  `json:"verdict"`
	Note         string  `json:"note,omitempty"`
	CorrectedSQL string  `json:"corrected_sql,omitempty"`
}

// Rate stores feedback on the caller's latest answer to a question, or on the last of a History.
func (c Caller) Rate(ctx context.Context, f Feedback) error {
	rating := nlq.Rating{Right: f.Verdict == "right", Note: f.Note, CorrectedSQL: f.CorrectedSQL}
	if rating.Verdict() != f.Verdict {
		return Invalid(`"verdict" must be "right" or "wrong"`)
	}
	previous, err := f.History.latest()
	if err != nil {
		return err
	}
	if previous == nil && strings.TrimSpace(f.Question) == "" {
		return Invalid(`give the "question" as it was asked, or the "history" of its reply`)
	}
	return c.With(ctx, f.Database, func(s *proxy.Session) error {
		q := nlq.Question{Asker: s.Asker(), Text: f.Question, Previous: previous}
		return c.Gate.Translator().Rate(ctx, s.Database(), q, rating)
	})
}
