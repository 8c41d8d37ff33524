package proxy

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/policy/schema"
)

const (
	// sharedConns bounds a server's shared connections, and laneConns those
	// that clients with equal settings use at once. With few in flight, the
	// lookups that arrive meanwhile make the next batch.
	sharedConns = 4
	laneConns   = 2
	maxBatch    = 128
	// maxBatchRows and MaxReply keep one lookup from holding up its batch.
	maxBatchRows = 1000
	// MaxReply is the largest reply that a batch may hold for one lookup.
	MaxReply = 256 << 10
	// maxBatchText keeps a batch's request well inside what a socket buffers.
	maxBatchText = 16 << 10
	// stallTime is how long a batch may take before its lookups run elsewhere.
	stallTime = 250 * time.Millisecond
	// sharedTime is the server's own timeout for a lookup that was left behind.
	sharedTime = time.Second
)

// Outcome is what became of a lookup on a shared connection. After any but
// Done it runs again on a private one, which gives the client the exact error.
type Outcome uint8

// The outcomes.
const (
	Pending Outcome = iota
	Done
	Failed
	// Stalled is a lookup that waited for a lock, or for too long.
	Stalled
	// Bulky is a reply larger than MaxReply.
	Bulky
)

// Lookup is a proven key lookup on its way through a shared connection.
type Lookup struct {
	*Admitted
	// Proof identifies the statement's shape and parameter types, so it can name
	// a statement that is prepared upstream.
	Proof uint64
	// Request and Reply are in the engine's own form, and are reused by the
	// session's next lookup.
	Request, Reply []byte
	// Returned counts the rows in Reply.
	Returned int64
	Outcome  Outcome

	proof *proof
	// woken carries a batch to lead, or nil once the lookup has its Outcome.
	woken chan []*Lookup
}

// lane gathers the lookups of clients with equal settings on one server. It has
// no goroutine: the first lookup of each batch leads it, so that a lone client
// pays for no hand-over.
type lane struct {
	server   *server
	settings *Settings

	mu      sync.Mutex
	queue   []*Lookup
	leaders int
}

// Shareable returns the statement as a Lookup if it is proven cheap and may run
// on a shared connection, and otherwise nil. The session must be outside any
// transaction. Fill in Request, then call Share.
func (c *Call) Shareable(checked *Checked, params []Param) *Lookup {
	s := c.session
	key, provable := s.lookupKey(checked, params)
	if !provable || s.lease != nil || len(checked.answers) > 0 ||
		checked.Lookup.Rows > maxBatchRows || len(checked.text) > maxBatchText {
		return nil
	}
	p, proven := s.snapshot.proofs.Get(key)
	if !proven || p.bulky.Load() || s.source.benched.has(checked.Tables) {
		return nil
	}
	a, err := c.enter(checked, params)
	if err != nil {
		return nil
	}
	l := &s.lookup
	if l.woken == nil {
		l.woken = make(chan []*Lookup, 1)
	}
	l.Admitted, l.Proof, l.proof = a, p.id, p
	l.Request, l.Reply = reuse(l.Request), reuse(l.Reply)
	l.Returned, l.Outcome = 0, Pending
	return l
}

// reuse empties a buffer, and lets go of a large one.
func reuse(buffer []byte) []byte {
	if cap(buffer) > 16<<10 {
		return nil
	}
	return buffer[:0]
}

// Share runs a lookup in a batch, and reports whether its Reply may go to the
// client. If not, the statement must take the ordinary path through Admit.
func (c *Call) Share(l *Lookup) bool {
	s := c.session
	server := s.source.pick(s.servers)
	if server == nil || len(l.Request) > 2*maxBatchText {
		return false
	}
	if s.lane == nil || s.lane.server != server {
		s.lane = server.lane(s.settings.forLookups(s.source.engine))
	}
	start := time.Now()
	server.load.Add(1)
	s.lane.run(l)
	server.load.Add(-1)
	switch l.Outcome {
	case Stalled:
		s.source.benched.add(l.Tables)
	case Bulky:
		l.proof.bulky.Store(true)
	}
	if l.Outcome != Done || l.Returned > l.limits.Rows || len(l.Reply) > int(l.limits.Bytes) || c.Err() != nil {
		return false
	}
	l.rows, l.bytes = l.Returned, int64(len(l.Reply))
	c.admitted, c.report = l.Admitted, true
	e := &c.event
	e.Run.Start, e.Upstream, e.Estimate = start, server.address, l.proof.estimate.Rows
	e.CostCached, e.Batched = true, true
	return true
}

func (s *server) lane(settings *Settings) *lane {
	fresh := &lane{server: s, settings: settings}
	if l, found, _ := s.lanes.PeekOrAdd(settings.key, fresh); found {
		return l
	}
	return fresh
}

// run returns once the lookup has its Outcome.
func (l *lane) run(lookup *Lookup) {
	var batch []*Lookup
	l.mu.Lock()
	l.queue = append(l.queue, lookup)
	if l.leaders < laneConns {
		l.leaders++
		batch = l.take()
	}
	l.mu.Unlock()
	if batch == nil {
		if batch = <-lookup.woken; batch == nil {
			return
		}
	}
	defer l.handOver(batch)
	l.send(batch)
}

// take removes the next batch from the queue. It starts with the lookup that
// has waited longest; while a leader's place is free, nothing waits.
func (l *lane) take() []*Lookup {
	n, size := 0, 0
	for n < min(len(l.queue), maxBatch) && size < 2*maxBatchText {
		size += len(l.queue[n].Request)
		n++
	}
	batch := l.queue[:n:n]
	l.queue = l.queue[n:]
	return batch
}

// handOver wakes a finished batch, and gives the lead to the next.
func (l *lane) handOver(finished []*Lookup) {
	l.mu.Lock()
	next := l.take()
	if len(next) == 0 {
		l.leaders--
	}
	l.mu.Unlock()
	for _, lookup := range finished[1:] {
		lookup.woken <- nil
	}
	// The goroutine that is woken last runs first.
	if len(next) > 0 {
		next[0].woken <- next
	}
}

// send runs a batch. Lookups that it leaves Pending run privately.
func (l *lane) send(batch []*Lookup) {
	conn, err := l.server.shared.acquire(context.Background(), claim{
		share: sharedConns, settings: l.settings.key, patience: stallTime, unchecked: true,
	})
	if err != nil {
		return
	}
	defer conn.release()
	if conn.Socket().SetDeadline(time.Now().Add(stallTime)) != nil || conn.apply(l.settings) != nil {
		return
	}
	for len(batch) > 0 && conn.Reusable() {
		conn.Batch(batch)
		for len(batch) > 0 && batch[0].Outcome != Pending {
			batch = batch[1:]
		}
	}
}

// bench holds the tables that stalled a batch. They stay off shared
// connections until a lookup on them succeeds.
type bench struct {
	count  atomic.Int32
	tables sync.Map // schema.Name to struct{}
	// slots bounds the private connections that wait on benched tables.
	slots chan struct{}
}

func (b *bench) has(tables []*schema.Table) bool {
	if b.count.Load() == 0 {
		return false
	}
	for _, t := range tables {
		if _, ok := b.tables.Load(t.Name); ok {
			return true
		}
	}
	return false
}

func (b *bench) add(tables []*schema.Table) {
	for _, t := range tables {
		if _, had := b.tables.LoadOrStore(t.Name, struct{}{}); !had {
			b.count.Add(1)
		}
	}
}

func (b *bench) clear(tables []*schema.Table) {
	if b.count.Load() == 0 {
		return
	}
	for _, t := range tables {
		if _, had := b.tables.LoadAndDelete(t.Name); had {
			b.count.Add(-1)
		}
	}
}

// takeBenchSlot makes statements on a locked table queue here, and not fill the pool.
func (c *Call) takeBenchSlot() error {
	s := c.session
	b := &s.source.benched
	if c.event.Verdict == nil || len(c.done) > 0 || !b.has(c.event.Verdict.Tables) {
		return nil
	}
	timer := time.NewTimer(s.limits.Time)
	defer timer.Stop()
	select {
	case b.slots <- struct{}{}:
		c.done = append(c.done, func() { <-b.slots })
		return nil
	case <-c.context().Done():
		return c.Err()
	case <-timer.C:
		return errOverTime(s.limits.Time)
	}
}
