package eval

import "sync"

// budget shares a run's dollars among questions that run at once. Each holds the most that it may spend before it
// starts, so the total never passes the limit.
type budget struct {
	mu      sync.Mutex
	settled *sync.Cond
	left    float64
	holders int
}

func newBudget(dollars float64) *budget {
	b := &budget{left: dollars}
	b.settled = sync.NewCond(&b.mu)
	return b
}

// hold takes up to so many dollars. It takes fewer only when no other question could hand any back.
func (b *budget) hold(dollars float64) float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.left < dollars && b.holders > 0 {
		b.settled.Wait()
	}
	held := max(min(dollars, b.left), 0)
	b.left -= held
	b.holders++
	return held
}

// settle ends a hold.
func (b *budget) settle(held, spent float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.left += held - spent
	b.holders--
	b.settled.Broadcast()
}
