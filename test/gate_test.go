package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

func TestRefusalsLeaveTheConnectionUsable(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		_, address := shop(t, engine, "", "rows: 100, bytes: 64KiB, time: 1s, scan_rows: 200000")
		c := dial(t, address)
		for _, refusal := range []struct {
			text  string
			cause policy.Cause
			words []string
		}{
			{"DELETE FROM orders", policy.Write, nil},
			{"SELECT top_earner()", policy.Denied, []string{"top_earner"}},
			{"SELECT sum(amount) FROM events", policy.OverBudget, []string{"events", "scan_rows"}},
			{"SELECT id FROM events WHERE id <= 101", policy.OverLimit, []string{"limits.rows", "100"}},
			{"SELECT repeat('x', 40000) FROM events WHERE id <= 2", policy.OverLimit, []string{"limits.bytes"}},
			{"SELECT repeat('x', 900000)", policy.OverLimit, []string{"limits.bytes"}},
			{slow(engine), policy.OverTime, []string{"limits.time", "1s"}},
			{"/* nl: how many orders */", policy.ModelFailed, []string{"OPENAI_API_KEY"}},
		} {
			c.refused(c.query(refusal.text), refusal.cause, refusal.words...)
			c.expect("SELECT 1", "1")
			c.refused(c.prepared(refusal.text), refusal.cause, refusal.words...)
			c.expect("SELECT 2", "2")
		}
		if r := c.must("SELECT id FROM events WHERE id <= 100"); len(r.Rows) != 100 {
			t.Errorf("a result at the cap has %d rows", len(r.Rows))
		}
	})
}

func TestCostUsesTheBoundValues(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		_, address := shop(t, engine, "", "scan_rows: 200000")
		c := dial(t, address)
		const text = "SELECT sum(amount) FROM events WHERE kind = $1"
		for range 8 {
			if r := c.prepared(text, "refund"); r.err != nil {
				t.Fatal(r.err)
			}
		}
		c.refused(c.prepared(text, "view"), policy.OverBudget)
	})
}

func TestTruncateAndWarnAreOptIn(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		_, address := shop(t, engine, "", "rows: 5, on_limit: truncate, scan_rows: 20000, on_cost: warn")
		c := dial(t, address)
		c.must("BEGIN")
		r := c.must("SELECT id FROM events ORDER BY id")
		if said := c.notices(r); len(r.Rows) != 5 || !strings.Contains(said, "limits.rows") {
			t.Errorf("got %v with %q", r, said)
		}
		r = c.must("SELECT count(amount) FROM events")
		if said := c.notices(r); r.Rows[0] != "1000000" || !strings.Contains(said, "scan_rows") {
			t.Errorf("got %v with %q", r, said)
		}
	})
}

func TestLogins(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		sluice, address := shop(t, engine, "", "connections: 2")
		_, wrong := tryDial(t, sluice.URL(engine, "ana", "nope", "shop"))
		_, unknown := tryDial(t, sluice.URL(engine, "eve", "nope", "shop"))
		if wrong == nil || unknown == nil || strings.ReplaceAll(wrong.Error(), "ana", "eve") != unknown.Error() {
			t.Errorf("a wrong password gives %v, an unknown user %v", wrong, unknown)
		}
		if _, err := tryDial(t, sluice.URL(engine, "ana", "ana", "shop_visible")); err == nil {
			t.Error("a database that is not configured was opened")
		}
		dial(t, address)
		dial(t, address)
		if _, err := tryDial(t, address); err == nil || !strings.Contains(err.Error(), "limits.connections") {
			t.Errorf("a third connection gives %v", err)
		}
		dial(t, sluice.URL(engine, "bob", "bob", "shop")).expect("SELECT 1", "1")
	})
}

func TestGuessingAPasswordIsSlowedDown(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		sluice, _ := shop(t, engine, "", "")
		guess := func() error {
			_, err := tryDial(t, sluice.URL(engine, "ana", "guess", "shop"))
			return err
		}
		for range 8 {
			guess()
		}
		// Parallel guesses take turns, and those far back in the line are turned away.
		heard := make(chan error, 20)
		for range cap(heard) {
			go func() { heard <- guess() }()
		}
		if err := <-heard; err == nil || !strings.Contains(err.Error(), "too many failed logins") {
			t.Errorf("the first to hear back got %v", err)
		}
		dial(t, sluice.URL(engine, "bob", "bob", "shop")).expect("SELECT 1", "1")
		sluice.Cmd.Process.Kill()
		for range cap(heard) - 1 {
			<-heard
		}
	})
}

func TestAStrongLoginDoesNotStart(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		url := testserver.Shared(t, engine).AdminURL("shop")
		output, err := testserver.Command(t, "serve", url, "--listen", testserver.FreeAddr(t)).CombinedOutput()
		if err == nil || !strings.Contains(string(output), "GRANT") {
			t.Errorf("got %v: %s", err, output)
		}
	})
}

func TestAWrongURLDoesNotStart(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		server := testserver.Shared(t, engine)
		for _, url := range []string{server.URL("shop_ro", "hunter2", "shop"), server.URL("shop_ro", "shop_ro", "shoppe")} {
			sluice := testserver.Launch(t, testserver.Command(t, "serve", url, "--listen", testserver.FreeAddr(t)))
			if code, said := sluice.Wait(t), sluice.Output(); code != 1 || !strings.Contains(said, "cannot connect") || strings.Contains(said, "hunter2") {
				t.Errorf("%s ends with %d: %s", url, code, said)
			}
		}
	})
}

func TestServeAURL(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		address := testserver.FreeAddr(t)
		command := testserver.Command(t, "serve", testserver.Shared(t, engine).ShopURL(), "--listen", address)
		testserver.Launch(t, command).WaitFor(t, testserver.Ready)
		dial(t, fmt.Sprintf("%s://shop_ro:shop_ro@%s/shop", engine, address)).expect("SELECT count(*) FROM products", "20")
	})
}

func TestLargeStatements(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		_, address := shop(t, engine, "", "time: 1m, scan_rows: 50000000")
		c := dial(t, address)
		list := func(n int, format, separator string) string {
			items := make([]string, n)
			for i := range items {
				items[i] = fmt.Sprintf(format, i+1)
			}
			return strings.Join(items, separator)
		}
		c.expect("SELECT count(*) FROM products WHERE id IN ("+list(50_000, "%d", ",")+")", "20")
		c.expect("SELECT count(*) FROM products WHERE "+list(5000, "id = %d", " OR "), "20")
		c.expect("SELECT length('"+strings.Repeat("x", 4<<20)+"')", fmt.Sprint(4<<20))
		for _, text := range []string{
			"SELECT " + list(100_000, "%d", "+"),
			list(100_000, "SELECT %d", " UNION "),
			pick(engine, "SELECT 1"+strings.Repeat("::int", 100_000), "SELECT "+strings.Repeat("-", 100_000)+"1"),
			"SELECT " + strings.Repeat("(", 50_000) + "1" + strings.Repeat(")", 50_000),
			"SELECT '" + strings.Repeat("x", 18<<20) + "'",
		} {
			c.refused(c.query(text), policy.OverLimit)
			c.expect("SELECT 1", "1")
		}
		for _, text := range []string{"SELECT 1\x00; DELETE FROM audit_log", "SELECT \xff\xfe FROM products"} {
			if r := c.query(text); r.Code == "" {
				t.Errorf("%q gives %v", text, r)
			}
			c.expect("SELECT 1", "1")
		}
	})
}

func TestTLS(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		certificate := testserver.NewCertificate(t)
		server := testserver.Start(t, engine, testserver.Options{TLS: certificate})
		database := server.NewDatabase(t, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (7)")
		upstream := database.URL + pick(engine, "?sslmode=verify-full&sslrootcert=", "?ssl-mode=VERIFY_IDENTITY&ssl-ca=") +
			certificate.CertFile
		sluice := testserver.Serve(t, openConfig(database.Name, upstream, "", "time: 1s")+
			fmt.Sprintf("tls: {cert: %q, key: %q}\n", certificate.CertFile, certificate.KeyFile))
		verified := "?sslmode=verify-full&sslrootcert=" + certificate.CertFile
		for _, options := range pick(engine,
			[]string{verified + "&channel_binding=require", verified + "&sslnegotiation=direct&max_protocol_version=3.2"},
			[]string{"?tls=skip-verify"},
		) {
			c := dial(t, sluice.URL(engine, "ana", "ana", database.Name)+options)
			for range 3 {
				c.expect("SELECT id FROM t WHERE id = 7", "7")
			}
			c.refused(c.query(pick(engine,
				"SELECT max(md5(repeat(g::text, 900000))) FROM generate_series(1, 9000) g",
				"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 900) "+
					"SELECT MAX(SHA2(REPEAT(n, 5000000), 512)) FROM r")), policy.OverTime)
			c.expect("SELECT 1", "1")
		}
	})
}
