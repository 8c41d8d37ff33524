package proxy

import (
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/cost"
	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
)

// Admitted is a statement that has passed the guard and the cost gate with its
// bound values. It counts what the statement returns, across fetches.
type Admitted struct {
	*Checked

	params []Param
	limits policy.Limits
	// plan is kept for a portal or cursor that resumes; nil where no budget applies.
	plan *cost.Plan
	// reach is how many rows have been asked for so far, or 0 for all of them.
	reach int64
	// shown is the estimate as the client may learn it.
	shown float64
	// warnings are for the client, beside each answer's notice.
	warnings []string

	rows, bytes                 int64
	reportedRows, reportedBytes int64
	sawValue, truncated         bool
	// announced counts the answers whose notices have been given.
	announced int
	// concluded is set once the closing notices have been given.
	concluded bool
}

// Params are the values that the statement was admitted with.
func (a *Admitted) Params() []Param { return a.params }

// proof is a cost verdict that holds for every statement of one shape.
type proof struct {
	// id is unique in the process; it names the statement upstream.
	id       uint64
	estimate cost.Estimate
	// bulky is set once a reply was too large for a shared connection.
	bulky atomic.Bool
}

type proofKey struct {
	verdict uint64
	types   string
}

var proofIDs atomic.Uint64

// proofKey returns the key of a key lookup's proof. It fails where a
// parameter's type could keep the server from using the key, and where the
// budget is so tight that only a fresh plan can be trusted with it.
func (s *Session) proofKey(checked *Checked, params []Param) (proofKey, bool) {
	if checked.Lookup == nil || len(params) != len(checked.Lookup.Compared) ||
		s.limits.ScanRows < max(cost.KeyedRows, checked.Lookup.Rows) || s.limits.Cost != 0 {
		return proofKey{}, false
	}
	var scratch [64]byte
	types := scratch[:0]
	for i, p := range params {
		if column := checked.Lookup.Compared[i]; column == nil || !s.source.engine.Fits(p.Type, column) {
			return proofKey{}, false
		}
		types = binary.AppendUvarint(types, uint64(p.Type))
	}
	return proofKey{checked.ID, string(types)}, true
}

// Admit passes a statement through the cost gate. Limit is the most rows that
// the client will take now, or 0 for all. It leases a connection unless the
// statement needs no EXPLAIN.
func (c *Call) Admit(checked *Checked, params []Param, limit int64) (*Admitted, error) {
	a, err := c.enter(checked, params)
	if err != nil {
		return nil, err
	}
	if a.reach = limit; checked.Hold || checked.Whole {
		a.reach = 0 // the server runs it to its end all the same
	}
	if checked.Kind != guard.Explain && checked.statement.Budgeted() {
		if err := c.cost(a); err != nil {
			return nil, err
		}
	}
	for _, answer := range checked.answers {
		for _, warning := range answer.Warnings {
			a.warnings = append(a.warnings, "sluice: "+warning)
		}
	}
	c.start(a)
	return a, nil
}

// enter applies what holds for every statement that is about to run.
func (c *Call) enter(checked *Checked, params []Param) (*Admitted, error) {
	s := c.session
	c.describe(checked)
	if err := c.stillHolds(checked); err != nil {
		return nil, err
	}
	if err := s.gate.observersReady(); err != nil {
		return nil, err
	}
	if err := s.gate.controls.Load().admit(s.login.User, checked.Verdict); err != nil {
		return nil, err
	}
	if checked.asking != nil && !checked.asking.ran {
		if err := c.settleQuestions(checked.asking, params); err != nil {
			return nil, err
		}
	}
	a := &Admitted{Checked: checked, params: params, limits: s.limits}
	if checked.CatalogOnly || checked.Kind == guard.Show {
		a.limits = s.limits.ForCatalogs()
	}
	return a, c.Err()
}

func (c *Call) start(a *Admitted) {
	c.admitted, c.report = a, true
	c.event.Run.Start = time.Now()
}

// Note reports a statement that the session answers itself, with no server.
func (c *Call) Note(checked *Checked) error {
	_, err := c.enter(checked, nil)
	c.report = true
	return err
}

func (c *Call) cost(a *Admitted) error {
	s := c.session
	key, provable := s.proofKey(a.Checked, a.params)
	if provable {
		if p, ok := s.snapshot.proofs.Get(key); ok {
			c.event.CostCached, c.event.Estimate = true, p.estimate.Rows
			a.shown = p.estimate.Shown(a.Protected)
			return nil
		}
	}
	conn, err := c.Conn()
	if err != nil {
		return err
	}
	start := time.Now()
	a.plan, err = conn.Explain(a.Checked, a.params)
	c.event.Cost.add(start)
	if err != nil {
		return err
	}
	if provable && a.plan.Keyed() {
		s.snapshot.proofs.Add(key, &proof{id: proofIDs.Add(1), estimate: a.plan.Estimate(0)})
	}
	return c.budget(a)
}

// budget judges the plan for the rows that have been asked for so far.
func (c *Call) budget(a *Admitted) error {
	reach := a.reach
	if stop := a.TruncateAt(); stop > 0 && (reach == 0 || reach > stop) {
		reach = stop
	}
	estimate := a.plan.Estimate(reach)
	c.event.Estimate = estimate.Rows
	a.shown = estimate.Shown(a.Protected)
	err := anonymous(estimate.Check(a.limits, a.access, a.Protected), a.Checked)
	if err != nil && a.limits.OnCost == "warn" {
		c.event.OverBudget = true
		a.warnings = append(a.warnings, err.Error()+" (it runs because limits.on_cost is warn)")
		return nil
	}
	return err
}

// Resume admits more rows of a portal or cursor, or all the rest where more is
// 0. It fails if the policy no longer admits the statement as it was opened.
func (c *Call) Resume(a *Admitted, more int64) error {
	fresh, err := c.enter(a.Checked, a.params)
	if err != nil {
		return err
	}
	a.limits = fresh.limits
	if a.reach != 0 {
		if a.reach += more; more == 0 || a.reach < 0 {
			a.reach = 0
		}
		if a.plan != nil {
			if err := c.budget(a); err != nil {
				return err
			}
		}
	}
	c.start(a)
	return nil
}

// stillHolds fails for a statement that was bound before a reload, if the guard
// would no longer send the same text for it.
func (c *Call) stillHolds(checked *Checked) error {
	s := c.session
	if checked.world == s.gate.world.Load() {
		return nil
	}
	if err := c.catchUp(); err != nil {
		return err
	}
	now, err := s.checker.Check(checked.answered)
	if err == nil && now.SQL() != checked.SQL() {
		err = policy.Refuse(policy.Denied, "guard.revoked", "the policy changed while this statement was open; run it again")
	}
	return anonymous(err, checked)
}
