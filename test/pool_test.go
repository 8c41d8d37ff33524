package test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

func TestSessionStateFollowsItsClient(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		_, address := shop(t, engine, "pool: 1", "")
		a, b := dial(t, address), dial(t, address)
		zone := pick(engine, "SHOW timezone", "SELECT @@time_zone")
		original := b.must(zone).Rows[0]
		a.must(pick(engine, "SET timezone = 'Asia/Tokyo'", "SET time_zone = '+09:00'"),
			pick(engine, "PREPARE q AS SELECT 'mine'", "PREPARE q FROM 'SELECT ''mine'''"))
		for range 2 {
			b.expect(zone, original)
			a.expect(zone, pick(engine, "Asia/Tokyo", "+09:00"))
			if r := b.query("EXECUTE q"); r.err == nil {
				t.Errorf("another client ran the statement: %v", r)
			}
			a.expect("EXECUTE q", "mine")
		}
		// A client that leaves mid-transaction leaves nothing behind.
		a.must("BEGIN", "SELECT count(*) FROM products")
		a.close()
		b.expect(zone, original)
	})
}

func TestTheQueueHasATimeLimit(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		sluice, address := shop(t, engine, "pool: 2, queue_time: 300ms", "")
		holder, waiter := dial(t, address), dial(t, address)
		other := dial(t, sluice.URL(engine, "bob", "bob", "shop"))
		holder.must("BEGIN", "SELECT count(*) FROM products")
		waiter.refused(waiter.query("SELECT count(*) FROM products"), policy.Busy, "queue_time")
		other.expect("SELECT count(*) FROM products", "20")
		holder.must("COMMIT")
		waiter.expect("SELECT count(*) FROM products", "20")
	})
}

func TestAnIdleTransactionIsEnded(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		_, address := shop(t, engine, "pool: 1", "idle_transaction: 300ms")
		holder, waiter := dial(t, address), dial(t, address)
		holder.must("BEGIN", "SELECT count(*) FROM products")
		waiter.expect("SELECT count(*) FROM products", "20")
		r := holder.query("SELECT 1")
		if r.err == nil || engine == schema.Postgres && !strings.Contains(r.Message, "idle_transaction") {
			t.Errorf("the ended session gives %v (%v)", r, r.err)
		}
	})
}

func TestOnlyTheSameUserCanCancel(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		sluice, address := shop(t, engine, "", "time: 1m")
		victim, friend, stranger := dial(t, address), dial(t, address), dial(t, sluice.URL(engine, "bob", "bob", "shop"))
		id := victim.must(pick(engine, "SELECT pg_backend_pid()", "SELECT CONNECTION_ID()")).Rows[0]
		if r := stranger.query(pick(engine, "SELECT pg_terminate_backend("+id+")", "KILL "+id)); r.err == nil && r.Rows[0] != "f" {
			t.Errorf("another user's signal gives %v", r)
		}
		done := make(chan reply, 1)
		go func() { done <- victim.query(slow(engine)) }()
		eventually(t, "the statement is cancelled", func() bool {
			friend.must(pick(engine, "SELECT pg_cancel_backend("+id+")", "KILL QUERY "+id))
			return len(done) > 0
		})
		victim.refused(<-done, policy.Cancelled)
		victim.expect("SELECT 1", "1")
	})
}
