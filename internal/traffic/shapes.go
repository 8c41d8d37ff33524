package traffic

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/proxy"
)

const (
	// At maxShapes, all are forgotten but the keptShapes slowest and most refused.
	maxShapes  = 1000
	keptShapes = 200
)

// Shape is the totals of the statements that differ only in their literals.
type Shape struct {
	ID string `json:"id"`
	// Text is empty for statements that have no shape, such as unanswered questions.
	Text     string `json:"text"`
	Database string `json:"database"`
	Calls    int64  `json:"calls"`
	Refused  int64  `json:"refused"`
	// Rule is that of the latest refusal.
	Rule    string        `json:"rule,omitempty"`
	Total   time.Duration `json:"total_ns"`
	Longest time.Duration `json:"longest_ns"`
}

type shapes struct {
	// byVerdict spares a repeated statement the lock, and the hashing of its text.
	byVerdict [1024]atomic.Pointer[shortcut]

	mu  sync.Mutex
	all map[shapeKey]*tally
}

type shortcut struct {
	verdict uint64
	tally   *tally
}

// shapeKey has a rule only where it has no id.
type shapeKey struct{ database, id, rule string }

type tally struct {
	shapeKey
	text                           string
	calls, refused, total, longest atomic.Int64
	latestRule                     atomic.Pointer[string]
	forgotten                      atomic.Bool
}

// count adds a statement to its shape, and returns the shape's id.
func (s *shapes) count(e *proxy.Event, outcome Outcome) string {
	t := s.tallyOf(e, outcome)
	t.calls.Add(1)
	took := int64(e.Total.Duration - e.Ask.Duration)
	t.total.Add(took)
	for longest := t.longest.Load(); took > longest && !t.longest.CompareAndSwap(longest, took); {
		longest = t.longest.Load()
	}
	if outcome.Verdict == Refused {
		t.refused.Add(1)
		t.latestRule.Store(new(outcome.Rule))
	}
	return t.id
}

func (s *shapes) tallyOf(e *proxy.Event, outcome Outcome) *tally {
	if e.Verdict == nil {
		return s.find(e, outcome)
	}
	slot := &s.byVerdict[e.Verdict.ID%uint64(len(s.byVerdict))]
	if known := slot.Load(); known != nil && known.verdict == e.Verdict.ID &&
		known.tally.database == e.Database && !known.tally.forgotten.Load() {
		return known.tally
	}
	t := s.find(e, outcome)
	slot.Store(&shortcut{e.Verdict.ID, t})
	return t
}

func (s *shapes) find(e *proxy.Event, outcome Outcome) *tally {
	key := shapeKey{database: e.Database, id: proxy.ShapeID(e.Shape)}
	if key.id == "" {
		key.rule = outcome.Rule
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.all[key]; t != nil {
		return t
	}
	if s.all == nil || len(s.all) >= maxShapes {
		s.forget()
	}
	t := &tally{shapeKey: key, text: Clip(e.Shape)}
	s.all[key] = t
	return t
}

func (s *shapes) forget() {
	kept := map[shapeKey]*tally{}
	for _, t := range slices.Concat(s.top(keptShapes, byLongest), s.top(keptShapes, byRefusals)) {
		kept[t.shapeKey] = t
	}
	for key, t := range s.all {
		t.forgotten.Store(kept[key] == nil)
	}
	s.all = kept
}

func byLongest(t *tally) int64  { return t.longest.Load() }
func byRefusals(t *tally) int64 { return t.refused.Load() }

// top returns the n highest by a measure, leaving out those at zero. The caller holds mu.
func (s *shapes) top(n int, measure func(*tally) int64) []*tally {
	sorted := slices.SortedFunc(maps.Values(s.all), func(a, b *tally) int { return cmp.Compare(measure(b), measure(a)) })
	return slices.DeleteFunc(sorted[:min(n, len(sorted))], func(t *tally) bool { return measure(t) == 0 })
}

func (s *shapes) list(n int, measure func(*tally) int64) []Shape {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := []Shape{}
	for _, t := range s.top(n, measure) {
		list = append(list, Shape{
			ID: t.id, Text: t.text, Database: t.database, Calls: t.calls.Load(), Refused: t.refused.Load(),
			Rule:  *cmp.Or(t.latestRule.Load(), new("")),
			Total: time.Duration(t.total.Load()), Longest: time.Duration(t.longest.Load()),
		})
	}
	return list
}

// Slowest returns the n shapes with the longest single statement, a model's time aside.
func (m *Monitor) Slowest(n int) []Shape { return m.shapes.list(n, byLongest) }

// MostRefused returns the n shapes that were refused most often.
func (m *Monitor) MostRefused(n int) []Shape { return m.shapes.list(n, byRefusals) }
