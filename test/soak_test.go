//go:build soak

package test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

var soakTime = flag.Duration("soak", 10*time.Minute, "how long the mixed load lasts")

// memory reads VmRSS or VmHWM, in MB.
func memory(t *testing.T, sluice *testserver.Sluice, field string) (megabytes int) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", sluice.Cmd.Process.Pid))
	_, after, _ := strings.Cut(string(status), field+":")
	if _, scanErr := fmt.Sscan(after, &megabytes); err != nil || scanErr != nil {
		t.Fatal(err, scanErr)
	}
	return megabytes * 1024 / 1e6
}

func TestSoakIdleClients(t *testing.T) {
	for _, engine := range testserver.Engines {
		t.Run(string(engine), func(t *testing.T) {
			sluice, address := shop(t, engine, "", "connections: 10000")
			clients := make([]*client, 10_000)
			for i := range clients {
				clients[i] = dial(t, address)
				clients[i].expect(product, "3")
				clients[i].expect(products, "20")
			}
			used := memory(t, sluice, "VmHWM")
			t.Logf("10,000 idle clients: %d MB at most", used)
			if used >= 300 {
				t.Error("that is 300 MB or more")
			}
			for _, c := range clients {
				c.expect(product, "3")
			}
		})
	}
}

// readSlowly takes a result a row at a time with pauses, and counts its bytes.
func readSlowly(c *client, text string) (total int, err error) {
	pause := func(bytes int) {
		if total += bytes; total%(64*bytes) == 0 {
			time.Sleep(time.Millisecond)
		}
	}
	if c.engine == schema.Postgres {
		rows := c.pg.ExecParams(context.Background(), text, nil, nil, nil, nil)
		for time.Sleep(3 * time.Second); rows.NextRow(); {
			pause(len(rows.Values()[0]))
		}
		_, err = rows.Close()
		return total, err
	}
	rows, err := c.my.QueryContext(context.Background(), text)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	var value []byte
	for time.Sleep(3 * time.Second); rows.Next() && rows.Scan(&value) == nil; {
		pause(len(value))
	}
	return total, rows.Err()
}

func TestSoakSlowReader(t *testing.T) {
	for _, engine := range testserver.Engines {
		t.Run(string(engine), func(t *testing.T) {
			sluice, address := shop(t, engine, "", "rows: 1000000, bytes: 4GiB, time: 10m")
			c := dial(t, address)
			c.expect(products, "20")
			before := memory(t, sluice, "VmRSS")
			total, err := readSlowly(c, "SELECT repeat('x', 4000) FROM events WHERE id <= 500000")
			more := memory(t, sluice, "VmHWM") - before
			t.Logf("%d bytes to a slow reader: %d MB more", total, more)
			if err != nil || total != 2e9 || more >= 50 {
				t.Errorf("want 2 GB in under 50 MB more, and no error: %v", err)
			}
		})
	}
}

// crowd is a mixed load. Every reply is checked against its own request.
type crowd struct {
	*testing.T
	engine schema.Engine
	sluice *testserver.Sluice
	until  time.Time
	// restarts is odd while the server is down or just back, when statements may fail.
	restarts                   atomic.Int64
	right, cancelled, troubled atomic.Int64
}

func TestSoakMixed(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		server := testserver.Start(t, engine, testserver.Options{Shop: true})
		w := &crowd{T: t, engine: engine}
		w.sluice = testserver.Serve(t, fmt.Sprintf(`
databases: {shop: {url: %q, pool: 6}}
users:
  u0: {password: p, role: all}
  u1: {password: p, role: tenant, attributes: {tenant: 1}}
  u2: {password: p, role: tenant, attributes: {tenant: 2}}
roles:
  all: {databases: {shop: {allow: ["*"]}}}
  tenant: {databases: {shop: {allow: ["*"], tables: {orders: {filter: "tenant_id = :tenant"}}}}}`, server.ShopURL()))
		// Statements never seen before fill the verdict cache, so that memory starts at its level.
		filler := dial(t, w.sluice.URL(engine, "u0", "p", "shop"))
		for i := range 4000 {
			filler.must(fmt.Sprintf("SELECT %d AS n WHERE 'x' <> '%s'", i, strings.Repeat("y", 20<<10)))
		}
		w.until = time.Now().Add(*soakTime)
		var clients sync.WaitGroup
		for n := range 24 {
			clients.Go(func() {
				for random := rand.New(rand.NewPCG(uint64(n), 1)); time.Now().Before(w.until) && !t.Failed(); {
					w.visit(n%3, random)
				}
			})
		}
		var used []int
		for range 9 {
			time.Sleep(*soakTime / 11)
			used = append(used, memory(t, w.sluice, "VmRSS"))
			w.restarts.Add(1)
			server.Kill(t)
			server.Restart(t)
			awaitService(t, w.sluice.URL(engine, "u0", "p", "shop"))
			w.restarts.Add(1)
		}
		clients.Wait()
		t.Logf("%d right replies, %d cancelled, %d errors during 9 crashes; MB in use: %v",
			w.right.Load(), w.cancelled.Load(), w.troubled.Load(), used)
		if early, late := slices.Max(used[:4]), slices.Max(used[4:]); late > early*5/4 {
			t.Errorf("memory grew from %d MB to %d MB", early, late)
		}
		if w.right.Load() == 0 || w.cancelled.Load() == 0 {
			t.Error("the load did too little")
		}
	})
}

// visit is one connection's life. It ends at the first error.
func (w *crowd) visit(tenant int, random *rand.Rand) {
	began := w.restarts.Load()
	excused := func(what string, err error) {
		if w.troubled.Add(1); began%2 == 0 && began == w.restarts.Load() {
			w.Errorf("%s failed while the server was up: %v", what, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
	address := w.sluice.URL(w.engine, fmt.Sprint("u", tenant), "p", "shop")
	c, err := connect(w.T, address)
	defer c.close()
	if err != nil {
		excused("a login", err)
		return
	}
	ok := true
	check := func(text string, r reply, rows ...string) {
		switch {
		case !ok:
		case r.err != nil:
			ok = false
			excused(text, r.err)
		case !slices.Equal(r.Rows, rows):
			w.Errorf("%s gives %q, want %q", text, r.Rows, rows)
		default:
			w.right.Add(1)
		}
	}
	ask := func(text string, rows ...string) { check(text, c.query(text), rows...) }
	zone := ""
	for step := 0; step < 300 && ok; step++ {
		id := 1 + random.IntN(1_000_000)
		switch text := fmt.Sprint(id); random.IntN(12) {
		case 0:
			zone = fmt.Sprintf(pick(w.engine, "Etc/GMT+%d", "+0%d:00"), 1+random.IntN(9))
			ask(pick(w.engine, "SET timezone", "SET time_zone") + " = '" + zone + "'")
		case 1:
			if zone != "" {
				ask(pick(w.engine, "SELECT current_setting('timezone')", "SELECT @@time_zone"), zone)
			}
		case 2:
			ask("BEGIN")
			ask("SELECT max(id) FROM events WHERE id = "+text, text)
			ask("COMMIT")
		case 3:
			if tenant > 0 {
				ask("SELECT DISTINCT tenant_id FROM orders", fmt.Sprint(tenant))
			}
		case 4:
			ask("SELECT id AS never_seen_"+text+" FROM events WHERE id = "+text, text)
		case 5:
			if r := c.query("DELETE FROM events WHERE id = " + text); r.Code != "25006" {
				check("a write", r, "a refusal")
			}
		case 6:
			if random.IntN(20) == 0 {
				check("a cancel", w.cancelOwn(c, address), "cancelled")
			}
		case 7, 8:
			check("prepared "+text, c.prepared("SELECT id FROM events WHERE id = $1", id), text)
		default:
			ask("SELECT id FROM events WHERE id = "+text, text)
		}
	}
}

// cancelOwn starts a slow statement and cancels it. Its one row is "cancelled" if that worked.
func (w *crowd) cancelOwn(c *client, address string) reply {
	friend, err := connect(w.T, address)
	defer friend.close()
	own := c.query(pick(w.engine, "SELECT pg_backend_pid()", "SELECT CONNECTION_ID()"))
	if err != nil {
		return reply{err: err}
	} else if own.err != nil {
		return own
	}
	done := make(chan reply, 1)
	go func() { done <- c.query(slow(w.engine)) }()
	for len(done) == 0 {
		time.Sleep(5 * time.Millisecond)
		c.cancel(own.Rows[0], friend)
	}
	r := <-done
	if strings.Contains(r.Message, "user request") {
		w.cancelled.Add(1)
		return reply{Rows: []string{"cancelled"}}
	}
	return r
}
