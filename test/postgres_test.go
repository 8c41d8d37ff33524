package test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	wire "github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

type script = []wire.FrontendMessage

func simple(texts ...string) (s script) {
	for _, text := range texts {
		s = append(s, &wire.Query{String: text})
	}
	return s
}

// extended runs each text as the unnamed statement, with one Sync after all.
func extended(texts ...string) (s script) {
	for _, text := range texts {
		s = append(s, &wire.Parse{Query: text}, &wire.Bind{}, &wire.Describe{ObjectType: 'P'}, &wire.Execute{})
	}
	return append(s, &wire.Sync{})
}

// transcript sends a script in one write, and returns every message that answers it.
func (c *client) transcript(s script) (heard []string) {
	c.t.Helper()
	c.pg.Conn().SetDeadline(time.Now().Add(patience))
	due := 0
	for _, m := range s {
		switch c.pg.Frontend().Send(m); m.(type) {
		case *wire.Query, *wire.Sync:
			due++
		}
	}
	c.pg.Frontend().Flush()
	for due > 0 {
		m, err := c.pg.Frontend().Receive()
		if err != nil {
			c.t.Fatalf("after %q: %v", heard, err)
		}
		text, _ := json.Marshal(m)
		switch m := m.(type) {
		case *wire.ErrorResponse:
			text = fmt.Appendf(nil, "error %s at %d: %s", m.Code, m.Position, m.Message)
		case *wire.ParameterStatus:
			continue // the server gathers them before ReadyForQuery; any place is valid
		case *wire.ReadyForQuery:
			due--
		}
		heard = append(heard, string(text))
	}
	return heard
}

func one(n uint32) [][]byte { return [][]byte{binary.BigEndian.AppendUint32(nil, n)} }

var protocolScripts = map[string]script{
	"empty":              slices.Concat(simple("", ";", "-- nothing"), extended("")),
	"several statements": simple("SELECT 1; SELECT 'é', 1/0; SELECT 3", "SELECT 'é'; SELEC 2", "SELECT 'é'; SELECT nope"),
	"implicit block": simple("SET timezone = 'Asia/Tokyo'; SELECT 1/0", "SHOW timezone",
		"SET LOCAL timezone = 'Asia/Tokyo'; SHOW timezone", "SHOW timezone",
		"DECLARE c CURSOR FOR SELECT 1; FETCH c", "SELECT 1; BEGIN; SELECT 2", "COMMIT; SELECT 3", "COMMIT"),
	"rollback undoes set": simple("BEGIN", "SET timezone = 'Asia/Tokyo'", "SAVEPOINT s", "SET search_path = archive",
		"SELECT count(*) FROM orders", "ROLLBACK TO s", "SELECT count(*) FROM orders", "ROLLBACK", "SHOW timezone"),
	"isolation after set": simple("BEGIN", "SET LOCAL timezone = 'UTC'", "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE",
		"SHOW transaction_isolation", "COMMIT AND CHAIN", "COMMIT"),
	"reset": simple("SET application_name = 'x'", "SELECT set_config('datestyle', 'German', false)", "SELECT DATE '2024-02-29'",
		"RESET ALL", "SHOW application_name", "SET datestyle = 'SQL'", "DISCARD ALL", "SELECT DATE '2024-02-29'"),
	"encoding": simple("SET client_encoding = 'LATIN1'", "SELECT name FROM products WHERE id = 2",
		"SELECT name FROM products WHERE id = 2", "SELECT 'Caf\xe9', nope"),
	"aborted": simple("BEGIN", "SELECT 1/0", "SELECT 1", "DEALLOCATE ALL", "", "COMMIT", "SELECT 1"),
	"cursors": simple("BEGIN", "DECLARE a SCROLL CURSOR FOR SELECT id FROM products ORDER BY id", "FETCH 2 a", "FETCH PRIOR a",
		"DECLARE b BINARY CURSOR WITH HOLD FOR SELECT 7", "COMMIT", "FETCH a", "FETCH b", "CLOSE b", "FETCH b"),
	"prepare": simple("PREPARE q(int, text) AS SELECT $1 + 1, $2", "EXECUTE q(1 + 1, 'it''s')", "EXECUTE q(NULL, NULL)", "EXECUTE q(1)",
		"PREPARE q AS SELECT 1", "PREPARE r AS SELECT nope", "DEALLOCATE q", "EXECUTE q(1, '')", "DEALLOCATE q"),
	"copy": slices.Concat(simple("COPY (SELECT id FROM products) TO STDOUT", "COPY products (id) TO STDOUT (FORMAT binary)"),
		extended("COPY (SELECT id FROM products) TO STDOUT (FORMAT csv, HEADER)")),
	"pipeline": slices.Concat(extended("SELECT 1", "SELECT 1/0", "SELECT 3"), extended("SET timezone = 'Asia/Tokyo'", "SELECT nope"),
		extended("BEGIN", "SHOW timezone"), extended("COMMIT", "SELECT 5")),
	"named": {
		&wire.Parse{Name: "s", Query: "SELECT id, price FROM products WHERE id = $1"},
		&wire.Describe{ObjectType: 'S', Name: "s"}, &wire.Sync{},
		&wire.Bind{PreparedStatement: "s", ParameterFormatCodes: []int16{1}, Parameters: one(3), ResultFormatCodes: []int16{1}},
		&wire.Execute{}, &wire.Sync{},
		&wire.Bind{PreparedStatement: "s", ParameterFormatCodes: []int16{1}, Parameters: one(4), ResultFormatCodes: []int16{0, 1}},
		&wire.Describe{ObjectType: 'P'}, &wire.Execute{}, &wire.Sync{},
		&wire.Bind{PreparedStatement: "s", Parameters: [][]byte{[]byte("5")}}, &wire.Execute{MaxRows: 1}, &wire.Sync{},
		&wire.Bind{PreparedStatement: "s"}, &wire.Execute{}, &wire.Sync{},
		&wire.Parse{Name: "s", Query: "SELECT 1"}, &wire.Sync{},
		&wire.Query{String: "EXECUTE s(6)"},
		&wire.Close{ObjectType: 'S', Name: "s"}, &wire.Close{ObjectType: 'P', Name: "none"},
		&wire.Bind{PreparedStatement: "s"}, &wire.Sync{},
	},
	"suspended portals": {
		&wire.Query{String: "BEGIN"}, &wire.Parse{Query: "SELECT id FROM products ORDER BY id"},
		&wire.Bind{DestinationPortal: "p"}, &wire.Bind{}, &wire.Execute{Portal: "p", MaxRows: 2}, &wire.Flush{},
		&wire.Execute{MaxRows: 3}, &wire.Sync{}, &wire.Execute{MaxRows: 1}, &wire.Sync{},
		&wire.Query{String: "FETCH 1 FROM p"}, &wire.Execute{Portal: "p"}, &wire.Execute{Portal: "p"},
		&wire.Close{ObjectType: 'P', Name: "p"}, &wire.Execute{Portal: "p"}, &wire.Sync{}, &wire.Query{String: "ROLLBACK"},
	},
}

func TestPostgresRepliesAreTheServersOwn(t *testing.T) {
	t.Parallel()
	_, address := shop(t, schema.Postgres, "", "rows: 20")
	const options = "?application_name=mine"
	for name, s := range protocolScripts {
		want := dial(t, testserver.Shared(t, schema.Postgres).ShopURL()+options).transcript(s)
		if diff := cmp.Diff(want, dial(t, address+options).transcript(s)); diff != "" {
			t.Errorf("%s (-direct +sluice):\n%s", name, diff)
		}
	}
}

func TestPostgresRefusalsActAsServerErrors(t *testing.T) {
	t.Parallel()
	_, address := shop(t, schema.Postgres, "", "")
	c := dial(t, address)
	outline := func(failing string) []string {
		heard := c.transcript(slices.Concat(
			extended("SET timezone = 'Asia/Tokyo'", failing, "SELECT 2"), simple("SHOW timezone"),
			simple("SET timezone = 'Asia/Tokyo'; "+failing, "SHOW timezone"),
			simple("BEGIN", "SAVEPOINT s", failing, "SELECT 1", "ROLLBACK TO s", "SELECT 1", failing, "COMMIT")))
		for i, line := range heard {
			if strings.HasPrefix(line, "error 25006") || strings.HasPrefix(line, "error 42703") {
				heard[i] = "failed"
			}
		}
		return heard
	}
	if diff := cmp.Diff(outline("SELECT nope"), outline("DELETE FROM orders")); diff != "" {
		t.Errorf("(-server error +refusal):\n%s", diff)
	}
}

func TestPostgresLimitsHoldAcrossFetches(t *testing.T) {
	t.Parallel()
	_, address := shop(t, schema.Postgres, "", "rows: 1000, scan_rows: 200000")
	c := dial(t, address)
	fetch := func(text string, rows uint32) reply {
		return c.exchange(&wire.Parse{Query: text}, &wire.Bind{}, &wire.Execute{MaxRows: rows}, &wire.Sync{})
	}
	c.must("BEGIN")
	if r := fetch("SELECT * FROM events", 600); len(r.Rows) != 600 {
		t.Fatalf("a preview gives %v", r)
	}
	c.refused(c.exchange(&wire.Execute{MaxRows: 600}, &wire.Sync{}), policy.OverLimit)
	c.must("ROLLBACK", "BEGIN", "DECLARE c CURSOR FOR SELECT * FROM events", "FETCH 10 c")
	c.refused(c.query("MOVE 900000 c"), policy.OverBudget)
	c.must("ROLLBACK")
	// The server ignores a row count on these, so it earns no credit.
	c.refused(fetch("EXPLAIN ANALYZE SELECT * FROM events", 1), policy.OverBudget)
	c.refused(fetch("COPY events TO STDOUT", 1), policy.OverBudget)
	c.refused(c.query("DECLARE h CURSOR WITH HOLD FOR SELECT * FROM events"), policy.OverBudget)
}

func TestPostgresPreparedStatementsNoticeDDL(t *testing.T) {
	t.Parallel()
	through, _, admin, _ := keyed(t, schema.Postgres, "")
	c := through()
	c.exchange(&wire.Parse{Name: "s", Query: "SELECT * FROM a WHERE id = 1"}, &wire.Sync{})
	run := func() reply { return c.exchange(&wire.Bind{PreparedStatement: "s"}, &wire.Execute{}, &wire.Sync{}) }
	for range 3 {
		if r := run(); len(r.Rows) != 1 {
			t.Fatal(r)
		}
	}
	admin.must("ALTER TABLE a DROP COLUMN small")
	for range 3 {
		if r := run(); r.Code != "0A000" || len(r.Rows) > 0 {
			t.Errorf("a statement whose result changed gives %v", r)
		}
	}
	c.expect("SELECT * FROM a WHERE id = 1", "1|1|one")
}

func TestPostgresServerSeesWhoIsAsking(t *testing.T) {
	t.Parallel()
	through, _, admin, _ := keyed(t, schema.Postgres, "")
	through().must("BEGIN", "SELECT count(*) FROM a")
	admin.expect("SELECT application_name FROM pg_stat_activity "+
		"WHERE datname = current_database() AND state = 'idle in transaction' AND query LIKE '%FROM a'", "sluice/ana")
}

func TestPostgresStartup(t *testing.T) {
	t.Parallel()
	sluice, address := shop(t, schema.Postgres, "", "time: 1m")
	c := dial(t, address+"?timezone=Asia/Tokyo&options=-c%20search_path%3Darchive%20--statement-timeout%3D0&max_protocol_version=3.2")
	c.expect("SELECT current_setting('timezone'), current_setting('statement_timeout'), count(*) FROM orders", "Asia/Tokyo|1min|6")
	if zone := c.pg.ParameterStatus("TimeZone"); zone != "Asia/Tokyo" || len(c.pg.SecretKey()) != 32 {
		t.Errorf("the greeting has zone %q and key %x", zone, c.pg.SecretKey())
	}
	for _, options := range []string{"role=postgres", "client_encoding=GBK", "timezone=Nowhere", "replication=database"} {
		if _, err := tryDial(t, address+"?"+options); err == nil {
			t.Errorf("%s was accepted", options)
		}
	}

	c.must("SET search_path = public")
	done := make(chan reply, 1)
	go func() { done <- c.query(slow(schema.Postgres)) }()
	eventually(t, "the statement is cancelled", func() bool { return c.pg.CancelRequest(context.Background()) == nil && len(done) > 0 })
	c.refused(<-done, policy.Cancelled)

	probe := binary.BigEndian.AppendUint32([]byte{0, 0, 0, 27}, 3<<16|9999)
	for packet, want := range map[string]string{
		string(probe) + "user\x00ana\x00_pq_.x\x001\x00\x00": "v\x00\x00\x00\x13\x00\x03\x00\x02\x00\x00\x00\x01_pq_.x\x00R",
		"\x7f\xff\xff\xff":                 "E",
		"\x00\x00\x00\x08\x00\x02\x00\x00": "E",
		"\x00\x00\x00\x08\x00\x03\x00\x00": "E",
	} {
		socket, err := net.Dial("tcp", sluice.Postgres)
		if err != nil {
			t.Fatal(err)
		}
		socket.SetDeadline(time.Now().Add(patience))
		socket.Write([]byte(packet))
		got := make([]byte, len(want))
		if io.ReadFull(socket, got); string(got) != want {
			t.Errorf("%q gives %q, want %q", packet, got, want)
		}
		socket.Close()
	}
	c.expect("SELECT 1", "1")
}
