// Package traffic keeps what operators see of a running gate: totals for each
// shape of statement, and the latest statements and refusals. It also
// classifies events, once, for all observers.
package traffic

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/proxy"
)

const (
	keptEntries = 200
	longestText = 2 << 10
	// watchTime is how long after a call of Recent ordinary statements are kept.
	watchTime = time.Minute
)

// Entry is one statement or one failed login. It is for operators only.
type Entry struct {
	// Seq rises with each entry.
	Seq       uint64    `json:"seq"`
	Time      time.Time `json:"time"`
	Session   uint32    `json:"session"`
	User      string    `json:"user"`
	Role      string    `json:"role"`
	Database  string    `json:"database"`
	Interface string    `json:"interface"`
	Login     bool      `json:"login,omitempty"`
	Question  string    `json:"question,omitempty"`
	// Shape has no literals. ShapeID names it to the incident controls.
	Shape   string `json:"shape,omitempty"`
	ShapeID string `json:"shape_id,omitempty"`
	Verdict string `json:"verdict"`
	Rule    string `json:"rule,omitempty"`
	// Reason is a refusal's message.
	Reason   string        `json:"reason,omitempty"`
	SQLState string        `json:"sqlstate,omitempty"`
	Estimate float64       `json:"estimate"`
	Rows     int64         `json:"rows"`
	Duration time.Duration `json:"duration_ns"`
	TraceID  string        `json:"trace_id,omitempty"`
}

// Monitor is a proxy.Observer. Its zero value is ready, and it is safe for concurrent use.
type Monitor struct {
	shapes shapes
	// watchedUntil is in Unix seconds.
	watchedUntil atomic.Int64

	mu               sync.Mutex
	seq              uint64
	recent, refusals ring
}

type ring struct {
	entries [keptEntries]Entry
	added   int
}

func (r *ring) add(entry Entry) {
	r.entries[r.added%keptEntries] = entry
	r.added++
}

func (r *ring) after(seq uint64) []Entry {
	next := r.added % keptEntries
	return slices.DeleteFunc(slices.Concat(r.entries[next:], r.entries[:next]), func(e Entry) bool { return e.Seq <= seq })
}

// Ready implements proxy.Observer.
func (*Monitor) Ready() error { return nil }

// Trace implements proxy.Observer.
func (*Monitor) Trace(ctx context.Context, _ *proxy.Event) context.Context { return ctx }

// Observe implements proxy.Observer.
func (m *Monitor) Observe(e *proxy.Event) {
	if e.LoginOnly && e.Err == nil {
		return
	}
	outcome, shapeID := OutcomeOf(e), ""
	if !e.LoginOnly {
		shapeID = m.shapes.count(e, outcome)
	}
	if outcome.Verdict == Allowed && e.Question == "" && e.Total.Start.Unix() > m.watchedUntil.Load() {
		return
	}
	entry := Entry{
		Time: e.Total.Start, Session: e.SessionID, User: Clip(e.User), Role: e.Role, Database: Clip(e.Database),
		Interface: e.Interface, Login: e.LoginOnly, Question: Clip(e.Question),
		Shape: Clip(e.Shape), ShapeID: shapeID,
		Verdict: outcome.Verdict, Rule: outcome.Rule, Reason: Clip(Reason(e)), SQLState: outcome.SQLState,
		Estimate: min(e.Estimate, MaxEstimate), Rows: e.Rows, Duration: e.Total.Duration, TraceID: e.TraceID,
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seq++
	entry.Seq = m.seq
	m.recent.add(entry)
	if outcome.Verdict == Refused {
		m.refusals.add(entry)
	}
}

// MaxEstimate stands for any larger estimate, since JSON has no infinity.
const MaxEstimate = 1e18

// Clip copies text, so that an entry never keeps a large statement alive.
func Clip(text string) string {
	if len(text) > longestText {
		return strings.ToValidUTF8(text[:longestText], "") + "…"
	}
	return strings.Clone(text)
}

// Recent returns the latest entries whose Seq is above after, oldest first.
// Questions and errors are always kept; other statements only while somebody
// calls Recent at least once a minute.
func (m *Monitor) Recent(after uint64) []Entry {
	m.watchedUntil.Store(time.Now().Add(watchTime).Unix())
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.recent.after(after)
}

// Refusals is Recent for refusals alone, which other traffic does not push out.
func (m *Monitor) Refusals(after uint64) []Entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.refusals.after(after)
}
