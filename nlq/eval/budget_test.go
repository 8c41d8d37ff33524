package eval

import (
	"sync"
	"sync/atomic"
	"testing"
)

func TestBudgetIsSpentAndNeverPassed(t *testing.T) {
	b := newBudget(100)
	var spent atomic.Int64
	var group sync.WaitGroup
	for range 200 {
		group.Go(func() {
			held := b.hold(7)
			used := min(held, 3)
			spent.Add(int64(used))
			b.settle(held, used)
		})
	}
	group.Wait()
	if spent.Load() != 100 {
		t.Errorf("spent %d of 100", spent.Load())
	}
}
