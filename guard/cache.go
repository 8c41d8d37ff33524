package guard

import (
	"encoding/binary"
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/sluice/sluice/policy"
)

// cached is a plan, or else the literals that must be added to the key to find one.
type cached struct {
	plan *plan
	pins []int32
}

// cache holds two generations. When the young one is full the old one is let
// go; an entry that is used moves back. So a hit writes nothing, as it would in
// a list ordered by use.
type cache struct {
	mu                   sync.RWMutex
	young, old           map[string]cached
	youngBytes, oldBytes int
	generationBytes      int
}

func newCache(bytes int) *cache {
	return &cache{young: map[string]cached{}, generationBytes: bytes / 2}
}

func (c *cache) get(key []byte) cached {
	c.mu.RLock()
	found, young := c.young[string(key)]
	old := false
	if !young {
		found, old = c.old[string(key)]
	}
	c.mu.RUnlock()
	if old {
		c.put(key, found)
	}
	return found
}

func (c *cache) put(key []byte, entry cached) {
	bytes := len(key) + entry.size()
	if bytes > c.generationBytes/2 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if replaced, ok := c.young[string(key)]; ok {
		c.youngBytes -= len(key) + replaced.size()
	}
	if c.youngBytes+bytes > c.generationBytes {
		c.old, c.oldBytes = c.young, c.youngBytes
		c.young, c.youngBytes = map[string]cached{}, 0
	}
	c.young[string(key)] = entry
	c.youngBytes += bytes
}

func (c *cache) size() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.youngBytes + c.oldBytes
}

func (e cached) size() int {
	const mapEntry = 96
	if e.plan != nil {
		return mapEntry + e.plan.bytes
	}
	return mapEntry + 4*cap(e.pins)
}

// appendShape appends all of a statement but its literals' values, its spaces
// and its comments.
func appendShape(key []byte, src *Source) []byte {
	for _, t := range src.Tokens {
		key = append(key, byte(t.Kind), t.Class)
		if t.Kind < String {
			key = appendText(key, src.Text[t.Start:t.End])
		}
	}
	return append(key, 0)
}

// appendPins appends the literals that a verdict depends on.
func appendPins(key []byte, src *Source, pins []int32) []byte {
	for _, i := range pins {
		key = appendText(binary.AppendUvarint(key, uint64(i)), src.Raw(int(i)))
	}
	return key
}

func appendText(key []byte, text string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(text))), text...)
}

// accessTable holds what is derived once from each Access, for as long as the Access lives.
type accessTable struct {
	entries sync.Map
	lastID  atomic.Uint64
}

type accessEntry struct {
	id       uint64
	routines routineIndex
}

func (t *accessTable) of(access *policy.Access) *accessEntry {
	key := weak.Make(access)
	entry, ok := t.entries.Load(key)
	if !ok {
		entry, ok = t.entries.LoadOrStore(key, &accessEntry{t.lastID.Add(1), indexRoutines(access.Catalog)})
		if !ok {
			runtime.AddCleanup(access, func(key weak.Pointer[policy.Access]) { t.entries.Delete(key) }, key)
		}
	}
	return entry.(*accessEntry)
}
