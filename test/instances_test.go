package test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/audit"
	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

func trusting(peers string) string {
	return `listen: {postgres: "${POSTGRES_ADDR}", mysql: "${MYSQL_ADDR}", http: "${HTTP_ADDR}", proxy_protocol: [` + peers + "]}\n"
}

// balance runs HAProxy, which takes the instances in turn, and returns its address.
func balance(t *testing.T, engine schema.Engine, instances ...*testserver.Sluice) string {
	address, path := testserver.FreeAddr(t), filepath.Join(t.TempDir(), "haproxy.cfg")
	config := `
global
  maxconn 100
  nbthread 1
listen sluice
  mode tcp
  timeout connect 5s
  timeout client 1h
  timeout server 1h
  option redispatch 1
  option httpchk GET /readyz
  timeout check 1m
  default-server send-proxy-v2 check check-send-proxy inter 1s
  balance roundrobin
  bind ` + address + "\n"
	for i, sluice := range instances {
		_, port, _ := net.SplitHostPort(sluice.HTTP)
		config += fmt.Sprintf("  server s%d %s port %s\n", i, sluice.Addr(engine), port)
	}
	os.WriteFile(path, []byte(config), 0o600)
	testserver.Launch(t, exec.Command("haproxy", "-db", "-f", path))
	eventually(t, "HAProxy listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

func TestTwoInstancesBehindHAProxy(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		model := testmodel.Start(t, testmodel.Answer("SELECT count(*) FROM products"))
		store := testserver.Shared(t, schema.Postgres).NewDatabase(t)
		server := testserver.Shared(t, engine)
		data := server.NewDatabase(t, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (7)")
		config := openConfig("shop", server.ShopURL(), "", "time: 1m") + audited + trusting("127.0.0.1/32") +
			fmt.Sprintf("store: %q\n", store.AdminURL)
		config = strings.NewReplacer("\ndatabases:\n", fmt.Sprintf("\ndatabases:\n  %s: {url: %q}\n", data.Name, data.URL),
			"      shop:", "      "+data.Name+": {allow: [t]}\n      shop:").Replace(config)
		a, b := testserver.Serve(t, config, model.Env()...), testserver.Serve(t, config, model.Env()...)
		front := fmt.Sprintf("%s://ana:ana@%s/%%s?sslmode=disable", engine, balance(t, engine, a, b))
		first, second := dial(t, fmt.Sprintf(front, "shop")), dial(t, fmt.Sprintf(front, "shop"))
		if len(statusOf(t, a).Sessions) != 1 || len(statusOf(t, b).Sessions) != 1 {
			t.Fatal("the clients are not on an instance each")
		}

		// The model has one reply, and fails the test on a second call.
		asked := inBackground(first, "/* nl: how many products */")
		second.expect("/* nl: how many products */", "20")
		if r := <-asked; r.err != nil {
			t.Fatal(r.err)
		}

		// PostgreSQL's two cancels by protocol go to an instance each.
		for round := range pick(engine, 3, 1) {
			running := inBackground(first, slow(engine))
			_, session := runningOn(t, a, b)
			if round > 0 {
				first.pg.CancelRequest(t.Context())
			} else if engine == schema.Postgres {
				second.expect(fmt.Sprintf("SELECT pg_cancel_backend(%d)", session.ID), "t")
			} else {
				second.must(fmt.Sprint("KILL QUERY ", session.ID))
			}
			first.refused(<-running, policy.Cancelled)
		}

		// A lock holds a statement up for as long as its instance takes to begin stopping.
		locker, err := server.DB(t, data.Name).Conn(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer locker.Close()
		waiter := dial(t, fmt.Sprintf(front, data.Name))
		locker.ExecContext(t.Context(), pick(engine, "BEGIN; LOCK t", "LOCK TABLES t WRITE"))
		running := inBackground(waiter, "SELECT max(id) FROM t")
		leaving, _ := runningOn(t, a, b)
		leaving.Signal(t, syscall.SIGTERM)
		eventually(t, "the instance stops listening", func() bool {
			conn, err := net.Dial("tcp", leaving.Addr(engine))
			return err != nil || conn.Close() != nil
		})
		for range 2 {
			dial(t, fmt.Sprintf(front, "shop")).expect("SELECT 1", "1")
		}
		locker.ExecContext(t.Context(), pick(engine, "COMMIT", "UNLOCK TABLES"))
		if r := <-running; len(r.Rows) != 1 || r.err != nil || leaving.Wait(t) != 0 {
			t.Errorf("the accepted statement gives %v", r)
		}
	})
}

func TestStoppingUnderLoadAnswersWhatItRecords(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		sluice, _ := auditedShop(t, engine, audited)
		var started, ended sync.WaitGroup
		answered := make([]int, 6)
		for i := range answered {
			c := dial(t, sluice.URL(engine, "ana", "ana", "shop"))
			started.Add(1)
			ended.Go(func() {
				warm := sync.OnceFunc(started.Done)
				defer warm()
				for c.query(fmt.Sprintf("SELECT id FROM products WHERE id %s 3 -- client %d", []string{"=", "<"}[i%2], i)).err == nil {
					if answered[i]++; answered[i] == 60 {
						warm()
					}
				}
			})
		}
		started.Wait()
		stopGently(t, sluice)
		ended.Wait()
		for i, n := range answered {
			// One that arrives as its idle connection is being ended is refused before the gate admits it.
			all := records(t, sluice, func(l audit.Line) bool {
				return strings.HasSuffix(l.SQL, fmt.Sprint("client ", i)) && (l.Rule != "session.shutdown" || l.Rows > 0)
			})
			if len(all) != n || n < 60 {
				t.Errorf("client %d had %d answers to %d accepted statements", i, n, len(all))
			}
		}
	})
}

func TestOnlyTrustedPeersNameTheClient(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		config := openConfig("shop", testserver.Shared(t, engine).ShopURL(), "", "")
		// via logs in through a relay that sends a header first.
		via := func(sluice *testserver.Sluice, header string) error {
			relay := layCable(t, fmt.Sprintf("%s://ana:ana@%s/shop?sslmode=disable", engine, sluice.Addr(engine)))
			relay.change(func() { relay.header = header })
			_, err := tryDial(t, relay.URL)
			return err
		}
		const header = "PROXY TCP4 192.0.2.7 192.0.2.1 4711 6432\r\n"
		trusted := testserver.Serve(t, config+trusting("127.0.0.0/8"))
		if err := via(trusted, header); err != nil || statusOf(t, trusted).Sessions[0].Client != "192.0.2.7:4711" {
			t.Errorf("through a trusted peer: %v, %+v", err, statusOf(t, trusted).Sessions)
		}
		if via(trusted, "no header at all\r\n") == nil {
			t.Error("a trusted peer got in without a header")
		}
		untrusted := testserver.Serve(t, config+trusting("192.0.2.0/24"))
		if spoofed, plain := via(untrusted, header), via(untrusted, ""); spoofed == nil || plain != nil {
			t.Errorf("another peer gets %v with a header, and %v without", spoofed, plain)
		}
	})
}

func TestInstancesShareAUsersBudget(t *testing.T) {
	t.Parallel()
	server, model := testserver.Shared(t, schema.Postgres), testmodel.Start(t, testmodel.Answer("SELECT 1"), testmodel.Answer("SELECT 2"))
	config := openConfig("shop", server.ShopURL(), "", "model_calls: 1") + fmt.Sprintf("store: %q\n", server.NewDatabase(t).AdminURL)
	a, b := testserver.Serve(t, config, model.Env()...), testserver.Serve(t, config, model.Env()...)
	first, second := dial(t, a.URL(schema.Postgres, "ana", "ana", "shop")), dial(t, b.URL(schema.Postgres, "ana", "ana", "shop"))
	first.must("/* nl: one */")
	second.refused(second.query("/* nl: two */"), policy.OverLimit, "model_calls")
	dial(t, b.URL(schema.Postgres, "bob", "bob", "shop")).expect("/* nl: two */", "2")
}
