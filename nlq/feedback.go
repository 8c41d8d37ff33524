package nlq

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/nlq/knowledge"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

const (
	verdictRight = "right"
	verdictWrong = "wrong"
	// ratingsPerMinute keeps one user from crowding the others' feedback out of the store.
	ratingsPerMinute = 120
)

// Rating is an asker's judgement of an answer.
type Rating struct {
	Right        bool   `json:"right"`
	Note         string `json:"note,omitempty"`
	CorrectedSQL string `json:"corrected_sql,omitempty"`
}

// Verdict is "right" or "wrong".
func (r Rating) Verdict() string {
	if r.Right {
		return verdictRight
	}
	return verdictWrong
}

// Feedback is a stored rating, with what was rated.
type Feedback struct {
	ID       string        `json:"id"`
	Time     time.Time     `json:"time"`
	User     string        `json:"user"`
	Database string        `json:"database"`
	Engine   schema.Engine `json:"engine"`
	Question string        `json:"question"`
	FollowUp bool          `json:"follow_up,omitempty"`
	// SQL is empty where the question got none.
	SQL string `json:"sql,omitempty"`
	Rating
}

// GoodSQL is the SQL that the user vouches for, if any.
func (f Feedback) GoodSQL() string {
	if f.Right {
		return cmp.Or(f.CorrectedSQL, f.SQL)
	}
	return f.CorrectedSQL
}

// ParseRating reads the arguments of nl_feedback:
// [question,] 'right' or 'wrong' [, note [, corrected SQL]].
func ParseRating(arguments []string) (question string, rating Rating, err error) {
	for i, argument := range arguments[:min(len(arguments), 2)] {
		verdict := strings.ToLower(strings.TrimSpace(argument))
		if (verdict != verdictRight && verdict != verdictWrong) || len(arguments) > i+3 {
			continue
		}
		rest := slices.Concat(arguments[i+1:], []string{"", ""})
		return strings.Join(arguments[:i], ""), Rating{verdict == verdictRight, rest[0], rest[1]}, nil
	}
	return "", Rating{}, policy.Refuse(policy.Unsupported, "nlq.feedback",
		"nl_feedback takes 'right' or 'wrong', then perhaps a note and corrected SQL; "+
			"to rate another question than the last, put it first: nl_feedback('top customers', 'wrong', 'omits refunds')")
}

// Rate stores a rating of the asker's latest answer to a question, or of
// q.Previous where q.Text is empty. A wrong one evicts that translation for the
// asker, and for nobody else.
func (t *Translator) Rate(ctx context.Context, db Database, q Question, rating Rating) error {
	rating.Note, rating.CorrectedSQL = strings.TrimSpace(rating.Note), knowledge.TrimSQL(rating.CorrectedSQL)
	if len(rating.Note) > MaxQuestion || len(rating.CorrectedSQL) > maxSQL/2 {
		return policy.Refuse(policy.OverLimit, "nlq.feedback",
			"a note may have %d bytes and corrected SQL %d; shorten it", MaxQuestion, maxSQL/2)
	}
	j, err := t.rated(ctx, db, q)
	if err != nil {
		return err
	}
	if rating.CorrectedSQL != "" {
		if _, err := db.Check(ctx, rating.CorrectedSQL); err != nil {
			return withoutPosition(err)
		}
	}
	f := Feedback{
		ID: newID(), Time: t.now(), User: q.User, Database: q.Database, Engine: j.g.access.Catalog.Server.Engine,
		Question: j.q.Text, FollowUp: len(j.answer.History) > 0, SQL: j.answer.SQL, Rating: rating,
	}
	allowed := false
	stored := t.storage.do(ctx, func(ctx context.Context, s *store.Store) (err error) {
		if allowed, err = s.TakeCall(ctx, "rating by "+f.User, ratingsPerMinute); !allowed {
			return err
		}
		return saveFeedback(ctx, s, j.subject, f)
	})
	if !allowed {
		return policy.Refuse(policy.OverLimit, "nlq.rate", "over %d ratings a minute; wait a moment", ratingsPerMinute)
	}
	if !rating.Right {
		t.storage.epoch.Add(1)
	}
	if !stored {
		return policy.Refuse(policy.Unavailable, "nlq.store",
			"the rating was not saved, because the store is out of use; tell an operator, and rate again later")
	}
	return nil
}

// withoutPosition is for an error about other text than the statement that the client sent.
func withoutPosition(err error) error {
	refusal, ok := errors.AsType[*policy.Refusal](err)
	if !ok {
		return err
	}
	plain := *refusal
	plain.Position = 0
	return &plain
}

func saveFeedback(ctx context.Context, s *store.Store, subject string, f Feedback) error {
	err := s.Append(ctx, store.Feedback, store.Record{
		ID: f.ID, User: f.User, Database: f.Database, Subject: subject, Flagged: !f.Right, Body: encode(f),
	})
	if err == nil && !f.Right {
		err = s.NewGeneration(ctx)
	}
	if err != nil {
		return err
	}
	return s.Count(ctx, f.Verdict(), 1)
}

// rated returns a job whose answer is the one that a rating concerns.
func (t *Translator) rated(ctx context.Context, db Database, q Question) (*job, error) {
	answer := &Answer{Question: strings.TrimSpace(q.Text)}
	previous := q.Previous != nil && (answer.Question == "" || answer.Question == q.Previous.Question)
	if previous {
		*answer = *q.Previous
	}
	if q.Text = answer.Question; q.Text == "" {
		return nil, policy.Refuse(policy.NoAnswer, "nlq.feedback",
			"there is no last question to rate; name one, as in nl_feedback('top customers', 'wrong')")
	}
	if err := checkText(q.Text); err != nil {
		return nil, err
	}
	j := t.newJob(db, q, answer)
	j.identify(ctx, newMemoryKey(q, answer.History))
	if previous {
		return j, nil
	}
	if pair, ok := j.verified(); ok {
		answer.SQL = pair.SQL
		return j, nil
	}
	if tr := j.load(ctx); tr != nil {
		answer.SQL = tr.SQL
		return j, nil
	}
	var traces []Trace
	t.storage.do(ctx, func(ctx context.Context, s *store.Store) (err error) {
		traces, err = decode[Trace](s.Read(ctx, store.Traces, store.Filter{Subject: j.subject, User: q.User, Limit: 1}))
		return err
	})
	switch {
	case len(traces) > 0:
		answer.SQL = traces[0].Answer.SQL
	case j.objection != nil:
		answer.SQL = j.objection.SQL
	default:
		return nil, policy.Refuse(policy.NoAnswer, "nlq.feedback",
			"no answer to that question is on record for you; give the question exactly as it was asked")
	}
	return j, nil
}

// Feedback returns ratings, newest first, for an operator.
func (t *Translator) Feedback(ctx context.Context, f Filter) ([]Feedback, error) {
	return read[Feedback](ctx, t, store.Feedback, f)
}

// Latest keeps the newest rating of each question that stands alone, from
// ratings that are newest first.
func Latest(ratings []Feedback) []Feedback {
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(slices.Clone(ratings), func(f Feedback) bool {
		key := [2]string{f.Database, knowledge.Fold(f.Question)}
		repeated := seen[key]
		seen[key] = repeated || !f.FollowUp
		return repeated || f.FollowUp
	})
}
