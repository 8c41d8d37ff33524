package service

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/proxy"
)

const (
	// forwardTime bounds a cancel's way to the store; a later one could hit the next statement.
	forwardTime = 2 * time.Second
	rejoinTime  = time.Second
	// forwardsASecond bounds what cancels, which need no login, can make the store do.
	forwardsASecond = 100
)

// peers passes cancels between the instances that share a store on PostgreSQL.
// Its zero value has none.
type peers struct {
	link atomic.Pointer[link]

	location string
	stop     context.CancelFunc
	working  sync.WaitGroup
}

type link struct {
	store *store.Store
	limit *rate.Limiter
}

// join follows the store at location, in place of any earlier one. It waits a
// little for the first attempt, so that an instance that is ready can be reached.
func (p *peers) join(location string, gate *proxy.Gate) {
	if location == p.location {
		return
	}
	p.leave()
	if p.location = location; !strings.Contains(location, "://") {
		return
	}
	var ctx context.Context
	ctx, p.stop = context.WithCancel(context.Background())
	first, tried := context.WithTimeout(ctx, forwardTime)
	defer tried()
	p.working.Go(func() {
		complaints := rate.Sometimes{Interval: time.Minute}
		for ctx.Err() == nil {
			if err := p.listen(ctx, location, gate, tried); ctx.Err() == nil {
				complaints.Do(func() { slog.Warn("cancels do not reach other instances without the store", "error", err) })
			}
			tried()
			select {
			case <-ctx.Done():
			case <-time.After(rejoinTime):
			}
		}
	})
	<-first.Done()
}

func (p *peers) listen(ctx context.Context, location string, gate *proxy.Gate, ready func()) error {
	shared, err := store.Open(ctx, location)
	if err != nil {
		return err
	}
	defer shared.Close()
	p.link.Store(&link{shared, rate.NewLimiter(forwardsASecond, forwardsASecond)})
	defer p.link.Store(nil)
	return shared.Listen(ctx, ready, func(body []byte) {
		var signal proxy.Signal
		if json.Unmarshal(body, &signal) == nil {
			gate.Deliver(signal)
		}
	})
}

func (p *peers) forward(signal proxy.Signal) {
	link := p.link.Load()
	if link == nil || !link.limit.Allow() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), forwardTime)
	defer cancel()
	body, err := json.Marshal(signal)
	if err == nil {
		err = link.store.Broadcast(ctx, body)
	}
	if err != nil {
		slog.Warn("a cancel did not reach the other instances", "error", err)
	}
}

func (p *peers) leave() {
	if p.stop != nil {
		p.stop()
		p.working.Wait()
	}
}
