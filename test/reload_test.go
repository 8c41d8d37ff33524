package test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

func TestReloadRevokesWhatIsOpen(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		model := testmodel.Start(t)
		model.Respond(func(testmodel.Request) testmodel.Reply { return testmodel.Answer("SELECT count(*) FROM products") })
		sluice, address := shop(t, engine, "", "", model.Env()...)
		const lookup, question = "SELECT id FROM products WHERE id = 1", "/* nl: how many products */"
		c, inTransaction, bob := dial(t, address), dial(t, address), dial(t, sluice.URL(engine, "bob", "bob", "shop"))
		c.must(lookup, lookup, lookup, question, pick(engine, "PREPARE p AS "+lookup, "PREPARE p FROM '"+lookup+"'"), "EXECUTE p")
		inTransaction.must("BEGIN", lookup)
		resumes := map[string]func() reply{"transaction": func() reply { return inTransaction.query(lookup) }}
		if engine == schema.Postgres {
			cursor, portal := dial(t, address), dial(t, address)
			cursor.must("BEGIN", "DECLARE c CURSOR FOR SELECT id FROM products", "FETCH 1 FROM c")
			portal.must("BEGIN")
			portal.exchange(&pgproto3.Parse{Query: "SELECT id FROM products"}, &pgproto3.Bind{DestinationPortal: "p"},
				&pgproto3.Execute{Portal: "p", MaxRows: 1}, &pgproto3.Sync{})
			c.exchange(&pgproto3.Parse{Name: "s", Query: lookup}, &pgproto3.Sync{})
			resumes["cursor"] = func() reply { return cursor.query("FETCH 1 FROM c") }
			resumes["portal"] = func() reply { return portal.exchange(&pgproto3.Execute{Portal: "p", MaxRows: 1}, &pgproto3.Sync{}) }
			resumes["statement"] = func() reply {
				return c.exchange(&pgproto3.Bind{PreparedStatement: "s"}, &pgproto3.Execute{}, &pgproto3.Sync{})
			}
		} else {
			statement, err := c.my.PrepareContext(t.Context(), lookup)
			if err != nil {
				t.Fatal(err)
			}
			defer statement.Close()
			resumes["statement"] = func() reply { return readMySQL(statement.QueryContext(t.Context())) }
		}
		for _, text := range []string{lookup, question, "EXECUTE p"} {
			resumes[text] = func() reply { return c.query(text) }
		}

		rewrite(t, sluice.ConfigFile, `allow: ["*"]`, `allow: ["*"], deny: [products]`, "bob: {password: bob", "cy: {password: cy")
		sluice.Signal(t, syscall.SIGHUP)
		sluice.WaitFor(t, "reloaded")
		for what, resume := range resumes {
			if r := resume(); len(r.Rows) > 0 || !strings.HasPrefix(r.Message, "sluice:") {
				t.Errorf("%s still gives %v", what, r)
			}
		}
		if r := bob.query("SELECT 1"); r.err == nil {
			t.Error("a removed user still runs statements")
		}
		c.must("SELECT count(*) FROM orders")
		dial(t, sluice.URL(engine, "cy", "cy", "shop")).expect("SELECT 1", "1")
	})
}

func TestABadReloadChangesNothing(t *testing.T) {
	t.Parallel()
	sluice, address := shop(t, schema.Postgres, "", "")
	c, good := dial(t, address), textOf(t, sluice.ConfigFile)
	closed := strings.Replace(good, "ana: {password: ana", "ana: {password: other", 1)
	for reason, bad := range map[string]string{
		"sluice.yaml:":   closed + "\n\t- {",
		"products":       strings.Replace(closed, `allow: ["*"]`, `allow: ["*"], deny: [prodcts]`, 1),
		"audit.path":     closed + "audit: {path: sluice.yaml/audit}\n",
		"already in use": strings.Replace(closed, "${HTTP_ADDR}", testserver.Shared(t, schema.Postgres).Addr, 1),
	} {
		os.WriteFile(sluice.ConfigFile, []byte(bad), 0o600)
		output, err := beside(t, sluice, "reload")
		if mustHold(t, output, "old configuration stays", reason); err == nil {
			t.Errorf("a file with a wrong %s was taken", reason)
		}
		sluice.WaitFor(t, reason)
		c.expect("SELECT count(*) FROM products", "20")
		dial(t, address)
	}
	stale := metric(t, sluice, "sluice_config_current")
	os.WriteFile(sluice.ConfigFile, []byte(good), 0o600)
	mustBeside(t, sluice, "reload")
	if current := metric(t, sluice, "sluice_config_current"); stale != 0 || current != 1 {
		t.Errorf("sluice_config_current went from %v to %v", stale, current)
	}
}

func TestReloadDropsNoClient(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		sluice, c := auditedShop(t, engine, audited)
		c.must("BEGIN", "SELECT count(*) FROM products")
		var done atomic.Bool
		var clients sync.WaitGroup
		for i := range 3 {
			clients.Go(func() {
				for !done.Load() {
					c, err := tryDial(t, sluice.URL(engine, "bob", "bob", "shop"))
					for n := 0; n < 1+i*20 && err == nil; n++ {
						err = c.query("SELECT id FROM products WHERE id = 1").err
					}
					if c.close(); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		for i := range 6 {
			rewrite(t, sluice.ConfigFile, "users:", fmt.Sprintf("users:\n  u%d: {password: u, role: reader}", i),
				audited, "audit: {path: audit.jsonl, keep: 9}\n", ", keep: 9", "")
			if output, err := beside(t, sluice, "reload"); err != nil {
				t.Error(output)
			}
		}
		done.Store(true)
		clients.Wait()
		c.must("SELECT count(*) FROM orders", "COMMIT")
		mustBeside(t, sluice, "audit", "verify")
	})
}

func TestReloadTakesCertificatesDatabasesAndTheModel(t *testing.T) {
	t.Parallel()
	server := testserver.Shared(t, schema.Postgres)
	first, second := testserver.NewCertificate(t), testserver.NewCertificate(t)
	sluice, c := auditedShop(t, schema.Postgres, fmt.Sprintf("tls: {cert: %q, key: %q}\n", first.CertFile, first.KeyFile))
	os.WriteFile(first.CertFile, second.CertPEM, 0o600)
	os.WriteFile(first.KeyFile, second.KeyPEM, 0o600)
	os.WriteFile(filepath.Join(sluice.Cmd.Dir, "more.md"), []byte("## Always\n\nA thing is a row of t, whatever its colour.\n"), 0o600)
	model := testmodel.Start(t, testmodel.Answer("SELECT count(*) FROM t"))
	more := server.NewDatabase(t, "CREATE TABLE t (id int)", "INSERT INTO t VALUES (1)")
	rewrite(t, sluice.ConfigFile,
		"\ndatabases:\n", fmt.Sprintf("\nmodel: {name: m, base_url: %q, api_key: k}\ndatabases:\n  more: {url: %q, knowledge: more.md}\n", model.URL, more.URL),
		"      shop:", "      more: {allow: ['*']}\n      shop:")
	mustBeside(t, sluice, "reload")
	fresh := dial(t, sluice.URL(schema.Postgres, "ana", "ana", "more")+"?sslmode=verify-full&sslrootcert="+second.CertFile)
	fresh.expect("/* nl: how many things */", "1")
	mustHold(t, model.Requests()[0].Text(), "whatever its colour")
	c.expect("SELECT 1", "1")
}

func TestIncidentControls(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		model := testmodel.Start(t, testmodel.Answer("SELECT count(*) FROM products"))
		sluice, c := auditedShop(t, engine, audited, model.Env()...)
		c.query("DELETE FROM orders WHERE id = 41")
		c.query("DELETE FROM orders WHERE id = 42")

		running := inBackground(c, slow(engine))
		_, session := runningOn(t, sluice)
		mustHold(t, mustBeside(t, sluice, "status"), fmt.Sprint(session.ID), "ana", "active", session.ShapeID,
			testserver.Shared(t, engine).Addr, "DELETE FROM orders WHERE id = ?")
		mustBeside(t, sluice, "cancel", fmt.Sprint(session.ID))
		c.refused(<-running, policy.Cancelled)
		if status := statusOf(t, sluice); status.MostRefused[0].Refused != 2 || status.Slowest[0].ID != session.ShapeID {
			t.Errorf("the status is %+v", status)
		}

		running = inBackground(c, slow(engine))
		runningOn(t, sluice)
		mustBeside(t, sluice, "block", "shape", session.ShapeID)
		c.refused(<-running, policy.Denied, "shape")
		mustBeside(t, sluice, "reload")
		c.refused(c.query(strings.Replace(slow(engine), "9000", "1", 1)), policy.Denied, "shape")
		mustBeside(t, sluice, "unblock", "shape", session.ShapeID)
		c.must(strings.Replace(slow(engine), "9000", "1", 1))

		mustBeside(t, sluice, "pause")
		c.refused(c.query("/* nl: how many products */"), policy.ModelFailed, "paused")
		mustBeside(t, sluice, "resume")
		c.expect("/* nl: how many products */", "20")

		address := sluice.URL(engine, "ana", "ana", "shop")
		mustBeside(t, sluice, "block", "user", "ana")
		if _, err := tryDial(t, address); err == nil || c.query("SELECT 1").err == nil {
			t.Errorf("a blocked user still gets in: %v", err)
		}
		dial(t, sluice.URL(engine, "bob", "bob", "shop")).expect("SELECT 1", "1")
		mustBeside(t, sluice, "unblock", "user", "ana")
		dial(t, address).expect("SELECT 1", "1")

		for _, wrong := range []string{"block user anna", "block shape SELECT", "unblock user bob", "cancel 0", "status -c other.yaml"} {
			if output, err := beside(t, sluice, strings.Fields(wrong)...); err == nil {
				t.Errorf("%s gives %s", wrong, output)
			}
		}
		mustHold(t, textOf(t, auditPath(sluice)), "blocked user ana", "paused questions", "cancelled the statement")
	})
}

func TestAGatewayWithoutAFileCanBeOperated(t *testing.T) {
	t.Parallel()
	address := testserver.FreeAddr(t)
	sluice := &testserver.Sluice{Process: testserver.Launch(t,
		testserver.Command(t, "serve", testserver.Shared(t, schema.Postgres).ShopURL(), "--listen", address))}
	sluice.WaitFor(t, testserver.Ready)
	c := dial(t, "postgres://shop_ro:shop_ro@"+address+"/shop")
	sluice.Signal(t, syscall.SIGHUP)
	sluice.WaitFor(t, "reloaded")
	c.expect("SELECT 1", "1")
	mustBeside(t, sluice, "terminate", fmt.Sprint(statusOf(t, sluice).Sessions[0].ID), "--pid", fmt.Sprint(sluice.Cmd.Process.Pid))
	if r := c.query("SELECT 1"); r.err == nil {
		t.Error("the session goes on")
	}
}

func TestAnOldPasswordEndsWithTheReloadEvenDuringALogin(t *testing.T) {
	t.Parallel()
	sluice, address := shop(t, schema.Postgres, "", "")
	config, _ := pgconn.ParseConfig(address + "?sslmode=disable")
	config.DialFunc = func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := net.Dial(network, address)
		return &interrupted{Conn: conn, between: func() {
			rewrite(t, sluice.ConfigFile, "password: ana", "password: new")
			mustBeside(t, sluice, "reload")
		}}, err
	}
	if _, err := pgconn.ConnectConfig(t.Context(), config); err == nil {
		t.Error("the old password still logs in")
	}
}

// interrupted calls between before its second write.
type interrupted struct {
	net.Conn
	writes  int
	between func()
}

func (c *interrupted) Write(p []byte) (int, error) {
	if c.writes++; c.writes == 2 {
		c.between()
	}
	return c.Conn.Write(p)
}
