package test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// keyed serves a database of tables with several kinds of key.
func keyed(t *testing.T, engine schema.Engine, limits string) (through func() *client, direct, admin *client, s *testserver.Sluice) {
	server := testserver.Shared(t, engine)
	database := server.NewDatabase(t,
		"CREATE TABLE a (id int PRIMARY KEY, big bigint NOT NULL UNIQUE, small smallint, note varchar(40))",
		"CREATE TABLE b (a_id int, line int, code varchar(20) NOT NULL UNIQUE, fixed char(4) NOT NULL UNIQUE, "+
			"amount decimal(10,2), PRIMARY KEY (a_id, line))",
		"CREATE TABLE u (id "+pick(engine, "uuid", "char(36)")+" PRIMARY KEY, day date NOT NULL UNIQUE)",
		"INSERT INTO a VALUES (1, 1, 1, 'one'), (2, 2147483648, NULL, NULL), (-1, -9223372036854775808, -5, 'minus'), "+
			"(2147483647, 9223372036854775807, 32767, 'top'), (-2147483648, 0, 0, 'bottom'), (0, 5, 0, '')",
		"INSERT INTO b VALUES (1, 1, 'it''s', 'x', 1.50), (1, 2, 'Zoë', 'y', 2), (2, 1, '5', '5', NULL), (2, 2, '', 'z', 0)",
		"INSERT INTO u VALUES ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '2024-02-29')")
	s = testserver.Serve(t, openConfig(database.Name, database.URL, "", limits))
	through = func() *client { return dial(t, s.URL(engine, "ana", "ana", database.Name)) }
	return through, dial(t, database.URL), dial(t, database.AdminURL), s
}

var (
	numbers = []string{
		"1", "2", "0", "-1", "- 1", "-0", "+1", "007", "32768", "2147483647", "2147483648", "-2147483648", "-2147483649",
		"9223372036854775807", "9223372036854775808", "-9223372036854775808", "-9223372036854775809",
		"1.0", "1.5", "1e0", "1e400", strings.Repeat("9", 90), "NULL", "TRUE", "'1'", "' 1 '", "'x'", "''", "'2147483648'",
	}
	texts = []string{
		"'it''s'", "'Zoë'", "'ZOË'", "'zoe'", "''", "'5'", "5", "NULL", "'x'", "'x  '", `'it\''s'`, `E'it\'s'`, `U&'Zo\00EB'`,
		"$$it's$$", "'it'\n'''s'", `"5"`, "N'5'", "x'35'", "_utf8mb4'5'", `'5' COLLATE "C"`, "'5' COLLATE utf8mb4_bin",
		"'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "'a0eebc99'", "'2024-02-29'", "'2024-02-30'", "DATE '2024-02-29'",
	}
	shapes = map[string][]string{
		"SELECT * FROM a WHERE id = %s":                                                     numbers,
		"SELECT id, note AS \"é\" FROM a WHERE %s = big /* c */":                            numbers,
		"SELECT id FROM a WHERE id = 1 AND small <= %s":                                     numbers,
		"SELECT id FROM a WHERE id IN (2, %s) ORDER BY 1":                                   numbers,
		"SELECT %s, id FROM a WHERE id = 1":                                                 slices.Concat(numbers, texts),
		"SELECT note, id FROM a WHERE id IN (1, -1, 2147483647) ORDER BY %s, id":            numbers[:3],
		"SELECT id FROM a WHERE id IN (1, 2, 0) ORDER BY id LIMIT %s":                       numbers[:5],
		"SELECT a.note, b.code FROM b JOIN a ON a.id = b.a_id WHERE a_id = 1 AND line = %s": numbers,
		"SELECT * FROM b WHERE a_id = 1 AND line = 1 AND amount = %s":                       append(numbers[:20:20], "1.50"),
		"SELECT * FROM b WHERE code = %s ORDER BY code":                                     texts,
		"SELECT * FROM b WHERE fixed IN (%s, 'y') ORDER BY code":                            texts,
		"SELECT * FROM u WHERE id = %s":                                                     texts,
		"SELECT * FROM u WHERE day = %s":                                                    texts,
		"SELECT 'é', nope FROM a WHERE id = %s":                                             numbers[:2],
		"SELECT 'é' FROM nope WHERE id = %s":                                                numbers[:2],
	}
)

// differ compares replies. MySQL's syntax errors are sluice's own, so only their number counts.
func differ(want, got reply) string {
	if want.Number == 1064 && got.Number == 1064 {
		return ""
	}
	return cmp.Diff(want, got, cmpopts.IgnoreUnexported(reply{}))
}

func TestTheFastPathIsInvisible(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		through, direct, _, _ := keyed(t, engine, "")
		c := through()
		for shape, literals := range shapes {
			// The first round proves each shape, and the second takes the fast path.
			for _, literal := range slices.Concat(literals, literals) {
				text := fmt.Sprintf(shape, literal)
				if diff := differ(direct.query(text), c.query(text)); diff != "" {
					t.Errorf("%s (-direct +sluice):\n%s", text, diff)
				}
				if diff := differ(direct.prepared(text), c.prepared(text)); diff != "" {
					t.Errorf("prepared %s (-direct +sluice):\n%s", text, diff)
				}
			}
		}
		for _, value := range []any{1, 2, nil, int64(1) << 40, "x", "1", 1.5, -1, 1} {
			const text = "SELECT * FROM a WHERE id = $1 AND small <> 77"
			if diff := differ(direct.prepared(text, value), c.prepared(text, value)); diff != "" {
				t.Errorf("bound to %v (-direct +sluice):\n%s", value, diff)
			}
		}
	})
}

func TestBatchedClientsGetTheirOwnReplies(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		sluice, address := shop(t, engine, "", "")
		var clients sync.WaitGroup
		for n := range 16 {
			c := dial(t, address)
			clients.Go(func() {
				for i := range 100 {
					id := fmt.Sprint(1 + n*1000 + i)
					var r reply
					switch {
					case i%10 == 9 && engine == schema.Postgres:
						if r = c.query("SELECT id FROM events WHERE id = 'x" + id + "'"); !strings.Contains(r.Message, "x"+id) {
							t.Errorf("the error for %s is %v", id, r)
						}
						r = c.query("SELECT id FROM events WHERE id = '" + id + "'")
					case i%2 == 0:
						r = c.query("SELECT id FROM events WHERE id = " + id)
					default:
						r = c.prepared("SELECT id FROM events WHERE id = $1", 1+n*1000+i)
					}
					if !slices.Equal(r.Rows, []string{id}) {
						t.Errorf("the lookup of %s gives %v (%v)", id, r, r.err)
					}
				}
			})
		}
		clients.Wait()
		if batched := metric(t, sluice, "batched"); batched < 1000 {
			t.Errorf("only %v of 1600 lookups were batched", batched)
		}
	})
}

func TestALookupSeesEveryEarlierCommit(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		through, _, admin, _ := keyed(t, engine, "")
		c := through()
		for i := range 50 {
			admin.must(fmt.Sprintf("UPDATE a SET small = %d WHERE id = 1", i))
			c.expect("SELECT small FROM a WHERE id = 1", fmt.Sprint(i))
		}
		c.must("SELECT * FROM u WHERE day = '2024-02-29'", "SELECT * FROM u WHERE day = '2024-02-29'")
		admin.must("ALTER TABLE u ADD COLUMN extra int DEFAULT 4")
		c.expect("SELECT * FROM u WHERE day = '2024-02-29'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|2024-02-29|4")
		admin.must("CREATE TABLE fresh (id int)")
		c.expect("SELECT count(*) FROM fresh", "0")
	})
}

func TestALockedTableHoldsUpOnlyItsOwnClients(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		through, _, admin, _ := keyed(t, engine, "time: 1m")
		const locked, free = "SELECT note FROM a WHERE id = 1", "SELECT line FROM b WHERE code = '5'"
		c := through()
		c.must(locked, locked, free, free)
		blocked := make([]*client, 30)
		for i := range blocked {
			blocked[i] = through()
		}
		admin.must(pick(engine, "BEGIN; LOCK TABLE a", "LOCK TABLES a WRITE"))
		done := make(chan reply, len(blocked))
		for _, b := range blocked {
			go func() { done <- b.query(locked) }()
		}
		for range 200 {
			c.expect(free, "1")
			c.expect("SELECT count(*) FROM b", "4")
		}
		if len(done) > 0 {
			t.Fatalf("a lookup on the locked table ended with %v", <-done)
		}
		admin.must(pick(engine, "COMMIT", "UNLOCK TABLES"))
		for range blocked {
			if r := <-done; !slices.Equal(r.Rows, []string{"one"}) {
				t.Errorf("a lookup that waited gives %v (%v)", r, r.err)
			}
		}
	})
}

func TestCheapVerdictsGoWithTheirIndex(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		through, _, admin, _ := keyed(t, engine, "scan_rows: 20000")
		admin.must("CREATE TABLE wide (id int NOT NULL, CONSTRAINT wide_id UNIQUE (id))", "INSERT INTO wide "+pick(engine,
			"SELECT generate_series(1, 62500)",
			"WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 249) SELECT x.n * 250 + y.n FROM s x, s y"),
			pick(engine, "ANALYZE wide", "ANALYZE TABLE wide"))
		c := through()
		const text = "SELECT id FROM wide WHERE id = 5"
		c.must(text, text, text)
		c.refused(c.query(pick(engine, text+".0", "SELECT id FROM wide WHERE id + 0 = 5")), policy.OverBudget)
		admin.must(pick(engine, "ALTER TABLE wide DROP CONSTRAINT wide_id", "ALTER TABLE wide DROP INDEX wide_id; ANALYZE TABLE wide"))
		eventually(t, "the lookup is refused", func() bool { return c.query(text).err != nil })
		c.refused(c.query(text), policy.OverBudget)
	})
}

func TestASmallScanIsRefusedOnceItsTableHasGrown(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		through, _, admin, _ := keyed(t, engine, "scan_rows: 20000")
		admin.must("CREATE TABLE growing (n int)", "INSERT INTO growing VALUES (1), (2)")
		c := through()
		for i := range 20 {
			c.expect(fmt.Sprint("SELECT count(*) FROM growing WHERE n > ", i%2), fmt.Sprint(2-i%2))
		}
		for range 16 {
			admin.must("INSERT INTO growing SELECT n FROM growing")
		}
		admin.must(pick(engine, "ANALYZE growing", "ANALYZE TABLE growing"))
		const text = "SELECT count(*) FROM growing WHERE n > 0"
		eventually(t, "the scan is refused", func() bool { return c.query(text).err != nil })
		c.refused(c.query(text), policy.OverBudget)
	})
}
