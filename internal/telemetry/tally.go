package telemetry

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/proxy"
)

// maxSeries bounds the combinations of labels. Only a database that makes up
// error codes can reach it; those errors then count as one kind.
const maxSeries = 2000

// tally counts events with one map lookup and a few atomic additions each. The
// SDK's instruments would hash an attribute set and take a lock for every metric.
type tally struct {
	on    atomic.Bool
	since time.Time
	// all is replaced whole, under adding.
	all    atomic.Pointer[map[labels]*series]
	adding sync.Mutex
}

// labels hold nothing that a client chose.
type labels struct {
	login                                  bool
	database, role, face, system, upstream string
	traffic.Outcome
}

type series struct {
	events, batched, rows, bytes atomic.Int64
	guard, cost, translation     cache
	total, query, wait           histogram
}

type cache struct{ hits, misses atomic.Int64 }

func (c *cache) count(looked, hit bool) {
	if hit {
		c.hits.Add(1)
	} else if looked {
		c.misses.Add(1)
	}
}

// bounds are the conventions' own, in seconds, with two more for key lookups and two for questions.
var bounds = [...]float64{0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5, 10, 30, 60}

type histogram struct {
	counts [len(bounds) + 1]atomic.Uint64
	// micros is the sum. In nanoseconds a busy gateway would overflow it within a year.
	micros atomic.Int64
}

func (h *histogram) record(phase proxy.Phase) {
	if phase.Start.IsZero() {
		return
	}
	bucket, seconds := 0, phase.Duration.Seconds()
	for bucket < len(bounds) && seconds > bounds[bucket] {
		bucket++
	}
	h.counts[bucket].Add(1)
	h.micros.Add((phase.Duration + time.Microsecond/2).Microseconds())
}

func newTally() *tally {
	t := &tally{since: time.Now()}
	t.all.Store(&map[labels]*series{})
	return t
}

func (t *tally) count(e *proxy.Event, outcome traffic.Outcome) {
	if e.LoginOnly {
		t.find(labels{login: true, face: e.Interface, Outcome: outcome}).events.Add(1)
		return
	}
	s := t.find(labels{false, e.Database, e.Role, e.Interface, systemOf(e.Server), e.Upstream, outcome})
	s.events.Add(1)
	s.rows.Add(e.Rows)
	s.bytes.Add(e.Bytes)
	if e.Batched {
		s.batched.Add(1)
	}
	s.guard.count(!e.Guard.Start.IsZero(), e.GuardCached)
	s.cost.count(!e.Cost.Start.IsZero(), e.CostCached)
	if !e.Ask.Start.IsZero() {
		s.translation.count(true, reused(e.Answers))
	}
	s.total.record(e.Total)
	s.query.record(e.Run)
	s.wait.record(e.Wait)
}

func (t *tally) find(key labels) *series {
	all := *t.all.Load()
	if all[key] == nil && len(all) >= maxSeries && key.Verdict == traffic.Failed {
		key.Outcome = traffic.Unknown
	}
	if s := all[key]; s != nil {
		return s
	}
	t.adding.Lock()
	defer t.adding.Unlock()
	all = maps.Clone(*t.all.Load())
	if all[key] == nil {
		all[key] = &series{}
		t.all.Store(new(all))
	}
	return all[key]
}
