package nlq

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/nlq/model"
	"github.com/sluice/sluice/policy"
)

const (
	// leastReply is the smallest limit at which a call is worth making.
	leastReply = 256
	// warnAt is the share of the daily spend at which answers carry a warning.
	warnAt = 0.8
)

// meter makes the model calls of one question, within its budgets and its asker's.
type meter struct {
	t *Translator
	q Question

	spent   Spent
	replies []Reply
	warning string
}

// call makes one call. A failure of the model is a *model.Error; pass it to
// modelFailed if nothing can be done about it.
func (m *meter) call(ctx context.Context, step string, request model.Request) (Reply, error) {
	if m.spent.Calls >= m.t.config.Budget.Turns {
		return Reply{}, policy.Refuse(policy.ModelFailed, "nlq.turns",
			"the model gave no answer in %d turns (model.budget.turns); ask something simpler, or in parts", m.spent.Calls)
	}
	if m.q.Replay != nil {
		return m.replay()
	}
	chain, err := m.t.chain(step)
	if err != nil {
		return Reply{}, err
	}
	price, input := chain.Price(), request.Tokens()
	if request.MaxTokens, err = m.affordable(price, input, request.MaxTokens); err != nil {
		return Reply{}, err
	}
	settle, err := m.admit(ctx, price, input)
	if err != nil {
		return Reply{}, err
	}
	reply, err := chain.Chat(ctx, request)
	settle(reply.Dollars)
	m.spent.Calls++
	if err == nil {
		m.record(reply)
	}
	return reply, err
}

func (m *meter) replay() (Reply, error) {
	if len(m.replies) == len(m.q.Replay) {
		return Reply{}, policy.Refuse(policy.ModelFailed, "nlq.replay",
			"the recording ends after %d replies, and this run needs another; record it again", len(m.replies))
	}
	reply := m.q.Replay[len(m.replies)]
	m.spent.Calls++
	m.record(reply)
	return reply, nil
}

func (m *meter) record(reply Reply) {
	m.replies = append(m.replies, reply)
	m.spent = m.spent.Plus(Spent{0, reply.InputTokens, reply.OutputTokens, reply.Dollars})
}

// affordable lowers a reply's limit to what the question's budgets leave.
func (m *meter) affordable(price model.Price, input, output int) (int, error) {
	budget := m.t.config.Budget
	output = min(output, budget.Tokens-m.spent.InputTokens-m.spent.OutputTokens-input)
	if output < min(leastReply, budget.Reply) {
		return 0, policy.Refuse(policy.OverLimit, "nlq.tokens",
			"the question needs more than its %d tokens (model.budget.tokens); ask something simpler, or raise that",
			budget.Tokens)
	}
	if m.q.MaxDollars > 0 {
		budget.Dollars = min(budget.Dollars, m.q.MaxDollars)
	}
	left := budget.Dollars - m.spent.Dollars
	if price.Of(input, leastReply) > left {
		return 0, policy.Refuse(policy.OverLimit, "nlq.dollars",
			"the question would cost more than its $%.4g (model.budget.dollars); ask something simpler, or raise that",
			budget.Dollars)
	}
	if price.Of(input, output) > left {
		output = int((left - price.Of(input, 0)) / price.Of(0, 1))
	}
	return output, nil
}

// admit takes a call from the asker's rate, and reserves its likely cost from
// the daily spend so that concurrent calls cannot all pass. Settle replaces
// the reservation with the real cost.
func (m *meter) admit(ctx context.Context, price model.Price, input int) (settle func(dollars float64), err error) {
	free := func(float64) {}
	if m.q.evaluated() {
		return free, nil
	}
	limits := m.q.Limits.WithDefaults()
	allowed := false
	m.t.storage.do(ctx, func(ctx context.Context, s *store.Store) (err error) {
		allowed, err = s.TakeCall(ctx, m.q.User, limits.ModelCalls)
		return err
	})
	if !allowed {
		return nil, policy.Refuse(policy.OverLimit, "nlq.rate",
			"over the rate of %d model calls a minute (limits.model_calls); wait a moment. "+
				"Plain SQL and questions asked before still work", limits.ModelCalls)
	}
	daily := limits.DailySpend
	if price == (model.Price{}) {
		if daily > 0 {
			m.warning = "limits.daily_spend has no effect until model.price is set"
		}
		return free, nil
	}
	reserved := price.Of(input, leastReply)
	if total := m.addSpend(ctx, reserved); daily > 0 && total > daily {
		m.addSpend(ctx, -reserved)
		return nil, policy.Refuse(policy.OverLimit, "nlq.spend",
			"today's model spend of $%.4g (limits.daily_spend) is used up, until midnight UTC. "+
				"Plain SQL and questions asked before still work", daily)
	}
	return func(dollars float64) {
		total := m.addSpend(ctx, dollars-reserved)
		if daily > 0 && (total >= warnAt*daily || total+2*max(dollars, reserved) > daily) {
			m.warning = fmt.Sprintf("$%.4g of today's $%.4g model spend (limits.daily_spend) is used", total, daily)
		}
	}, nil
}

func (m *meter) addSpend(ctx context.Context, dollars float64) (total float64) {
	m.t.storage.do(ctx, func(ctx context.Context, s *store.Store) (err error) {
		total, err = s.AddSpend(ctx, m.q.User, dollars)
		return err
	})
	return total
}

// modelFailed turns a *model.Error into a refusal, and leaves other errors alone.
func modelFailed(err error) error {
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return policy.Refuse(policy.ModelFailed, "nlq.model."+string(failure.Fault), "%s", prose(err.Error()))
	}
	return err
}

func (t *Translator) outOfTime() error {
	return policy.Refuse(policy.ModelFailed, "nlq.time",
		"the model gave no usable answer within %s (model.budget.time); try again, or ask something simpler",
		t.config.Budget.Time)
}

// timed runs work within a question's time. An error that comes of the
// context's end is replaced by the reason for that end.
func (t *Translator) timed(ctx context.Context, work func(context.Context) error) error {
	bounded, cancel := context.WithTimeout(ctx, t.config.Budget.Time)
	defer cancel()
	err := work(bounded)
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err != nil && bounded.Err() != nil:
		return t.outOfTime()
	}
	return modelFailed(err)
}
