package service

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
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
	// awaited holds a context.CancelFunc under the ID of each message that waits for its receipt.
	awaited sync.Map
}

// message is a signal, or without one the receipt for the message of that ID.
type message struct {
	ID     string        `json:"id"`
	Signal *proxy.Signal `json:"signal,omitempty"`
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
	l := &link{store: shared, limit: rate.NewLimiter(forwardsASecond, forwardsASecond)}
	p.link.Store(l)
	defer p.link.Store(nil)
	return shared.Listen(ctx, ready, func(body []byte) {
		var m message
		if json.Unmarshal(body, &m) != nil {
			return
		}
		if m.Signal != nil && gate.Deliver(*m.Signal) {
			l.send(message{ID: m.ID})
		} else if received, ours := l.awaited.Load(m.ID); ours && m.Signal == nil {
			received.(context.CancelFunc)()
		}
	})
}

// forward reports whether another instance took the signal.
func (p *peers) forward(signal proxy.Signal) bool {
	l := p.link.Load()
	if l == nil || !l.limit.Allow() {
		return false
	}
	m := message{rand.Text(), &signal}
	receipt, received := context.WithTimeout(context.Background(), forwardTime)
	defer received()
	l.awaited.Store(m.ID, received)
	defer l.awaited.Delete(m.ID)
	l.send(m)
	<-receipt.Done()
	return errors.Is(receipt.Err(), context.Canceled)
}

func (l *link) send(m message) {
	ctx, cancel := context.WithTimeout(context.Background(), forwardTime)
	defer cancel()
	body, err := json.Marshal(m)
	if err == nil {
		err = l.store.Broadcast(ctx, body)
	}
	if err != nil {
		slog.Warn("a cancel did not pass between instances", "error", err)
	}
}

func (p *peers) leave() {
	if p.stop != nil {
		p.stop()
		p.working.Wait()
	}
}
