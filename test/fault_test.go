package test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

const (
	product  = "SELECT id FROM products WHERE id = 3"
	products = "SELECT count(*) FROM products"
	// bulk gives 90 MB, far more than sockets hold.
	bulk = "SELECT id, repeat('x', 10000) FROM events WHERE id <= 9000"
)

// rig is sluice with a cable on each side of it, and a pool that one leaked connection would fill.
type rig struct {
	*testing.T
	engine      schema.Engine
	sluice      *testserver.Sluice
	front, back *cable
	admin       *client
	goroutines  float64
}

func newRig(t *testing.T, engine schema.Engine, limits string, env ...string) *rig {
	server := testserver.Shared(t, engine)
	r := &rig{T: t, engine: engine, back: layCable(t, server.ShopURL()), admin: dial(t, server.AdminURL("shop"))}
	r.sluice = testserver.Serve(t, openConfig("shop", r.back.URL, "pool: 1", limits), env...)
	r.front = layCable(t, r.sluice.URL(engine, "ana", "ana", "shop"))
	r.serves()
	if r.goroutines = metric(t, r.sluice, "goroutine"); r.goroutines == 0 {
		t.Fatal("the metrics hold no count of goroutines")
	}
	return r
}

// serves waits until a new client gets right answers, by a shared connection and by a private one.
func (r *rig) serves() {
	r.Helper()
	awaitService(r.T, r.sluice.URL(r.engine, "bob", "bob", "shop"))
}

func awaitService(t *testing.T, address string) {
	t.Helper()
	eventually(t, "the database is served", func() bool {
		c, err := tryDial(t, address)
		defer c.close()
		return err == nil && slices.Equal(c.query(product).Rows, []string{"3"}) &&
			slices.Equal(c.query(product).Rows, []string{"3"}) && slices.Equal(c.query(products).Rows, []string{"20"})
	})
}

// marked makes a statement recognisable in the server's list of processes.
func (r *rig) marked(text string) string { return text + " AND kind <> '" + r.mark() + "'" }

func (r *rig) mark() string { return strings.ReplaceAll(r.Name(), "/", "") }

func (r *rig) running() bool {
	const others = "NOT LIKE '%EXPLAIN%'"
	return r.admin.must(fmt.Sprintf(pick(r.engine,
		"SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE '%%%s%%' AND query %s",
		"SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE '%%%s%%' AND info %s",
	), r.mark(), others)).Rows[0] != "0"
}

// start sends a marked statement, and returns once the server is at work on it.
func (r *rig) start(c *client, text string) <-chan reply {
	done := inBackground(c, r.marked(text))
	eventually(r.T, "the server runs the statement", func() bool { return len(done) > 0 || r.running() })
	return done
}

// recovers checks what must hold after any fault, once its clients have gone.
func (r *rig) recovers() {
	r.Helper()
	r.front.cutAll()
	eventually(r.T, "the server's work stops", func() bool { return !r.running() })
	r.serves()
	// The catalog's reader and the test's own scrape come and go.
	const slack = 4
	eventually(r.T, "no goroutine is left", func() bool { return metric(r.T, r.sluice, "goroutine") <= r.goroutines+slack })
}

func TestFaultServerDropsMidResult(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		r := newRig(t, engine, "time: 1m")
		for i, text := range []string{bulk, bulk, "SELECT repeat('x', 900000) FROM events WHERE id <= 3"} {
			c := dial(t, r.front.URL)
			r.back.change(func() { r.back.cutAfter = 400_000 + i*777 })
			if got := pick(engine, c.query, func(text string) reply { return c.prepared(text) })(r.marked(text)); got.err == nil {
				t.Fatalf("%d rows came as a whole result", len(got.Rows))
			}
		}
		// A transaction does not carry on as if nothing had happened.
		c := dial(t, r.front.URL)
		c.must("BEGIN", products)
		r.back.cutAll()
		if first, second := c.query(products), c.query(products); first.err == nil || second.err == nil {
			t.Errorf("a lost transaction gives %v, then %v", first, second)
		}
		r.recovers()
	})
}

func TestFaultServerHangs(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		r := newRig(t, engine, "time: 1s")
		c := dial(t, r.front.URL)
		r.back.change(func() { r.back.frozen = true })
		c.refused(c.query(product), policy.OverTime)
		r.back.change(func() { r.back.frozen = false })
		c.expect(products, "20")
		r.recovers()
	})
}

func hangingModel(t *testing.T) *testmodel.Model {
	model := testmodel.Start(t)
	model.Respond(func(testmodel.Request) testmodel.Reply { return testmodel.Reply{Hang: true} })
	return model
}

func TestFaultClientVanishes(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		model := hangingModel(t)
		r := newRig(t, engine, "time: 10m", model.Env()...)
		var done []<-chan reply
		for range 10 {
			c, asked := dial(t, r.front.URL), make(chan reply, 1)
			go func() { asked <- c.query("/* nl: think hard */") }()
			done = append(done, asked)
		}
		eventually(t, "the model is called", func() bool { return len(model.Requests()) > 0 })
		done = append(done, r.start(dial(t, r.front.URL), slow(engine)))
		r.recovers()
		for _, d := range done {
			if got := <-d; got.err == nil {
				t.Errorf("a client that was cut off heard %v", got)
			}
		}
	})
}

func TestFaultClientStopsReading(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		r := newRig(t, engine, "time: 2s")
		c := dial(t, r.front.URL)
		r.front.change(func() { r.front.deaf = true })
		done := r.start(c, bulk)
		eventually(t, "the server's work stops", func() bool { return !r.running() })
		r.serves()
		r.front.change(func() { r.front.deaf = false })
		if got := <-done; got.err == nil {
			t.Errorf("%d rows came as a whole result", len(got.Rows))
		}
		r.recovers()
	})
}

func TestFaultClientTrickles(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		r := newRig(t, engine, "")
		r.front.change(func() { r.front.trickle = true })
		c := dial(t, r.front.URL)
		for _, text := range []string{product, product, "SELECT max(id) FROM products WHERE id <= 3"} {
			c.expect(text, "3")
			if got := c.prepared(strings.Replace(text, "3", "$1", 1), 3); !slices.Equal(got.Rows, []string{"3"}) {
				t.Errorf("%s gives %v", text, got)
			}
		}
		r.recovers()
	})
}

// cancel asks for the end of a client's statement, as its driver would.
func (c *client) cancel(id string, friend *client) {
	if c.engine == schema.Postgres {
		c.pg.CancelRequest(context.Background())
	} else {
		friend.query("KILL QUERY " + id)
	}
}

func (c *client) id() string {
	return c.must(pick(c.engine, "SELECT pg_backend_pid()", "SELECT CONNECTION_ID()")).Rows[0]
}

func TestFaultCancelRacesWithCompletion(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		r := newRig(t, engine, "time: 1m")
		victim, friend, bystander := dial(t, r.front.URL), dial(t, r.front.URL), dial(t, r.front.URL)
		id, random := victim.id(), rand.New(rand.NewPCG(6, 7))
		for range 60 {
			n := fmt.Sprint(1 + random.IntN(9000))
			text := "SELECT count(amount) FROM events WHERE id <= " + n
			sent := make(chan struct{})
			go func() {
				victim.cancel(id, friend)
				close(sent)
			}()
			if got := victim.query(text); got.err != nil {
				victim.refused(got, policy.Cancelled)
			} else if !slices.Equal(got.Rows, []string{n}) {
				t.Fatalf("%s gives %v", text, got)
			}
			// It gets the same upstream connection, and must not get the cancel.
			bystander.expect(text, n)
			<-sent
		}
		r.recovers()
	})
}

func TestFaultCancelReachesTheQueue(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		r := newRig(t, engine, "")
		holder, waiter, friend := dial(t, r.front.URL), dial(t, r.front.URL), dial(t, r.front.URL)
		id := waiter.id()
		holder.must("BEGIN", products)
		done := make(chan reply, 1)
		go func() { done <- waiter.query(products) }()
		eventually(t, "the wait is cancelled", func() bool {
			waiter.cancel(id, friend)
			return len(done) > 0
		})
		waiter.refused(<-done, policy.Cancelled)
		r.recovers()
	})
}

func TestFaultModelHangs(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		model := hangingModel(t)
		sluice := testserver.Serve(t, openConfig("shop", testserver.Shared(t, engine).ShopURL(), "pool: 1", "")+
			fmt.Sprintf("model: {name: %s, base_url: %q, api_key: none, budget: {time: 1s}}\n", testmodel.Name, model.URL))
		c := dial(t, sluice.URL(engine, "ana", "ana", "shop"))
		if got := c.query("/* nl: think hard */"); !strings.HasPrefix(got.Message, "sluice:") || !strings.Contains(got.Message, "1s") {
			t.Errorf("got %v", got)
		}
		c.expect(products, "20")
	})
}

func TestFaultSIGTERMDrains(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		sluice, address := shop(t, engine, "", "")
		working, idle := dial(t, address), dial(t, address)
		working.must("BEGIN", products)
		sluice.Signal(t, syscall.SIGTERM)
		eventually(t, "new clients are turned away", func() bool {
			c, err := tryDial(t, address)
			c.close()
			return err != nil
		})
		eventually(t, "the idle client is let go", func() bool { return idle.query("SELECT 1").err != nil })
		working.expect(products, "20")
		working.must("COMMIT")
		if code := sluice.Wait(t); code != 0 {
			t.Errorf("sluice ended with %d", code)
		}
	})
}

func TestFaultServerIsDownOrRestarts(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		server := testserver.Start(t, engine, testserver.Options{Shop: true})
		server.Stop(t)
		sluice := testserver.Serve(t, openConfig("shop", server.ShopURL(), "", "time: 1m"))
		address := sluice.URL(engine, "ana", "ana", "shop")
		if _, err := tryDial(t, address); err == nil || !strings.Contains(err.Error(), "cannot be reached") {
			t.Errorf("a login while the database is down gives %v", err)
		}
		server.Restart(t)
		awaitService(t, address)

		r := &rig{T: t, engine: engine, admin: dial(t, server.AdminURL("shop"))}
		idle, busy := dial(t, address), dial(t, address)
		idle.must(pick(engine, "SET timezone = 'Asia/Tokyo'", "SET time_zone = '+09:00'"), product, product)
		done := r.start(busy, slow(engine))
		server.Kill(t)
		busy.refused(<-done, policy.Unavailable)
		idle.refused(idle.query(product), policy.Unavailable)
		server.Restart(t)
		awaitService(t, address)
		busy.expect(products, "20")
		idle.expect(product, "3")
		idle.expect(pick(engine, "SHOW timezone", "SELECT @@time_zone"), pick(engine, "Asia/Tokyo", "+09:00"))
	})
}
