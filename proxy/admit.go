package proxy

import (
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
	if p := s.proven(a); p != nil {
		c.event.CostCached, c.event.Estimate = true, p.estimate.Rows
		a.shown = p.estimate.Shown(a.Protected)
		return nil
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
	s.prove(a)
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
