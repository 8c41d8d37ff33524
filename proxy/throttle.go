package proxy

import (
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	freeFailures   = 3
	failureMemory  = time.Minute
	maxLoginPause  = 2 * time.Second
	maxLoginWait   = 6 * time.Second
	failureEntries = 65536
)

// failures spaces out the attempts of one user from one host after several
// have failed. Attempts made in parallel take turns.
type failures struct {
	mu     *sync.Mutex
	recent *simplelru.LRU[attempt, streak]
	// bearers holds the users whose token has come from a host before.
	bearers *lru.Cache[attempt, struct{}]
}

type attempt struct{ host, user string }

type streak struct {
	count int
	// last is the latest failure, and turn is when the latest attempt may go ahead.
	last, turn time.Time
}

func newFailures() failures {
	recent, _ := simplelru.NewLRU[attempt, streak](failureEntries, nil) // fails only for a size below one
	bearers, _ := lru.New[attempt, struct{}](failureEntries)
	return failures{mu: new(sync.Mutex), recent: recent, bearers: bearers}
}

func (f failures) delay(key attempt) (wait time.Duration, allowed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, _ := f.recent.Get(key)
	if s.count < freeFailures || time.Since(s.last) > failureMemory {
		return 0, true
	}
	wait = max(0, time.Until(s.turn)) + min(50*time.Millisecond<<min(s.count-freeFailures, 10), maxLoginPause)
	if wait > maxLoginWait {
		return 0, false
	}
	s.turn = time.Now().Add(wait)
	f.recent.Add(key, s)
	return wait, true
}

func (f failures) record(key attempt, succeeded bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if succeeded {
		f.recent.Remove(key)
		return
	}
	s, _ := f.recent.Get(key)
	if time.Since(s.last) > failureMemory {
		s.count = 0
	}
	s.count++
	s.last = time.Now()
	f.recent.Add(key, s)
}
