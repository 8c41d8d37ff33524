package test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

const cheapest = "SELECT id FROM products ORDER BY price LIMIT 2"

func TestEveryFormOfQuestion(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		model := testmodel.Start(t, testmodel.Answer(cheapest, "price means list price"))
		_, address := shop(t, engine, "", "", model.Env()...)
		c := dial(t, address)
		for _, text := range []string{
			"/* nl: the two cheapest */",
			"-- Metabase:: userID: 1\n/* NL: the two cheapest */ /* trailer */;",
			"SELECT t.id FROM (/* nl: the two cheapest */) AS t ORDER BY 1",
			"SELECT * FROM nl('the two cheapest')",
		} {
			for _, send := range []func(string) reply{c.query, func(text string) reply { return c.prepared(text) }} {
				r := send(text)
				said := c.notices(r)
				if !slices.Equal(r.Rows, []string{"1", "2"}) || !strings.Contains(said, cheapest) ||
					!strings.Contains(said, "list price") {
					t.Errorf("%s gives %v with %q", text, r, said)
				}
			}
		}
		if r := c.prepared("SELECT * FROM nl($1)", "the two cheapest"); !slices.Equal(r.Rows, []string{"1", "2"}) {
			t.Errorf("a bound question gives %v", r)
		}
		const between = "SELECT id + $1 FROM nl($2) AS t WHERE id > $3"
		if r := c.prepared(between, 10, "the two cheapest", 1); !slices.Equal(r.Rows, []string{"12"}) {
			t.Errorf("a question among other values gives %v", r)
		}
		if r := c.prepared("SELECT * FROM nl_sql($1)", "the two cheapest"); !strings.Contains(r.everything(), cheapest) {
			t.Errorf("a bound nl_sql gives %v", r)
		}
		c.expect("WITH a AS (/* nl: the two cheapest */) SELECT count(*) FROM a JOIN nl('the two cheapest') USING (id)", "2")
		r := c.must("SELECT * FROM nl_sql('the two cheapest')")
		if !slices.Equal(names(r), []string{"sql", "assumptions", "confidence", "scan_rows"}) ||
			!strings.HasPrefix(r.Rows[0], cheapest+"|price means list price|") {
			t.Errorf("nl_sql gives %v", r)
		}
		c.expect("SELECT '/* nl: not a question */'", "/* nl: not a question */")
		if r := c.query("SELECT 1 /* nl: misplaced */"); !strings.Contains(r.Message, "nl(") {
			t.Errorf("a misplaced question gives %v", r)
		}
		c.expect("SELECT nl_feedback('right')", "recorded")
	})
}

func TestClarifyingAndFollowingUp(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		model := testmodel.Start(t, testmodel.Clarify("By price or by weight?"), testmodel.Answer(cheapest),
			testmodel.Answer("SELECT id FROM products WHERE id > 500"), testmodel.Refuse("no weather here"))
		_, address := shop(t, engine, "", "", model.Env()...)
		c := dial(t, address)
		c.refused(c.query("/* nl+: and then? */"), policy.NoAnswer)
		c.refused(c.query("/* nl: the smallest */"), policy.Clarify, "By price or by weight?")
		c.expect("/* nl+: by price */", "1", "2")
		if sent := model.Requests()[1].Text(); !strings.Contains(sent, "the smallest") {
			t.Errorf("the follow-up lacks its question: %s", sent)
		}
		r := c.must("/* nl: late products */")
		if said := c.notices(r); !strings.Contains(said, "no rows") {
			t.Errorf("an empty answer comes with %q", said)
		}
		c.refused(c.query("/* nl: will it rain */"), policy.NoAnswer, "no weather here")
		model.Queue(testmodel.Answer(cheapest))
		c.must("/* nl+: then what sells in the wet */")
		mustHold(t, model.Requests()[4].Text(), "will it rain")
		mustLack(t, model.Requests()[4].Text(), "late products")
	})
}

// Drivers prepare a statement once, and run it for as long as they live.
func TestAPreparedQuestionIsAskedAtEachRun(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "")
		c := d.as("ana")
		if engine == schema.Postgres {
			c.db = orPanic(sql.Open("pgx", d.url("ana")))
			c.my = orPanic(c.db.Conn(t.Context()))
		}
		prepare := func(text string) func(...any) string {
			statement := orPanic(c.my.PrepareContext(t.Context(), text))
			return func(values ...any) string {
				r := readMySQL(statement.QueryContext(t.Context(), values...))
				return strings.Join(r.Rows, " ") + r.Message
			}
		}
		is := func(got, want string) {
			t.Helper()
			if got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
		numbered := func(n int) testmodel.Reply {
			return testmodel.Answer(fmt.Sprint("SELECT id FROM products WHERE id = ", n))
		}
		d.model.Queue(numbered(1), numbered(2), numbered(3), numbered(4), numbered(5))
		first, second := prepare("/* nl: product one */"), prepare("SELECT * FROM nl('product two')")
		rate := prepare(pick(engine, "SELECT nl_feedback($1, $2, NULL)", "SELECT nl_feedback(?, ?, NULL)"))
		is(second()+first()+first(), "211")
		more := prepare("/* nl+: and the next */")
		is(more(), "3")
		mustHold(t, d.calls(3), "product one")
		is(second()+more(), "24")
		mustHold(t, d.calls(4), "product two")

		is(first()+rate("right", nil)+first()+rate("wrong", "it's the fifth")+first(), "1recorded1recorded5")
		mustHold(t, d.calls(5), "it's the fifth")
		mustHold(t, rate("splendid", nil), "'right' or 'wrong'")
		if ratings := fromJSON[[]nlq.Feedback](t, d.run("", "feedback", "list", "--json")); len(ratings) != 2 {
			t.Errorf("recorded %+v", ratings)
		}
	})
}

func TestQuestionsInsideTransactionsThatFillThePool(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "")
		d.edit("knowledge:", "pool: 1, knowledge:")
		d.always(testmodel.Answer(cheapest))
		c := d.as("ana")
		c.must("BEGIN", "SELECT count(*) FROM products")
		c.expect("/* nl: the two cheapest */", "1", "2")
		c.must("COMMIT")
	})
}

func TestQuestionsThatReachNoModel(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "")
		d.always(testmodel.Answer(cheapest))
		c := d.as("bi")
		c.must("/* nl: " + strings.Repeat("x", nlq.MaxQuestion) + " */")
		c.refused(c.query("/* nl: "+strings.Repeat("x", nlq.MaxQuestion+1)+" */"), policy.OverLimit, "8192")
		c.refused(c.query("/* nl: */"), policy.NoAnswer, "empty")
		c.refused(c.query("/* nl+: and by country? */"), policy.NoAnswer, "shared")
		c.refused(c.query("SELECT nl_feedback('wrong')"), policy.NoAnswer, "name one")
		d.calls(1)
	})
}

func TestOnlyOneSelectComesFromAModel(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "")
		c := d.as("ana")
		others := append([]string{
			"BEGIN", "SELECT 1; SELECT 2", "EXPLAIN SELECT 1", "/* nothing */", "SELECT * FROM nl('again')",
			"SELECT 1) AS a, (SELECT 2",
		}, pick(engine,
			[]string{
				"COPY (SELECT id FROM products) TO STDOUT", "EXPLAIN ANALYZE SELECT id FROM products", "SHOW TimeZone",
				"SELECT set_config('TimeZone', 'Asia/Tokyo', false)", "SELECT id FROM products WHERE id = $1",
			},
			[]string{"SHOW TABLES", "SET @a = (SELECT 1 FROM products LIMIT 1)", "SELECT id FROM products WHERE id = ?"},
		)...)
		for i, other := range others {
			d.model.Queue(testmodel.Answer(other), testmodel.Answer("```sql\n"+cheapest+"; -- done\n```"))
			c.expect(fmt.Sprintf("SELECT * FROM (/* nl: try %d */) AS t", i), "1", "2")
			d.calls(2*i + 2)
		}
		d.model.Queue(testmodel.Answer("SELECT 1; DROP TABLE orders"))
		c.refused(c.query("/* nl: and a write */"), policy.Write)
	})
}

func TestThinkingIsNoPartOfTheTimeLimit(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "")
		d.edit("limits: {", "limits: {time: 2s, ")
		d.model.Respond(func(testmodel.Request) testmodel.Reply {
			time.Sleep(2100 * time.Millisecond)
			return testmodel.Answer(cheapest)
		})
		c := d.as("ana")
		c.must("BEGIN", "SELECT count(*) FROM products")
		c.expect("/* nl: the two cheapest */", "1", "2")
	})
}

func TestRefusedQuestionsAreAudited(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "")
		d.edit("users:", fmt.Sprintf("audit: {path: %q}\nusers:", d.path("audit.jsonl")))
		d.model.Queue(testmodel.Answer("SELECT count(*) FROM staff_salaries"), testmodel.Refuse("no"), testmodel.Clarify("Which?"))
		c := d.as("ana")
		c.refused(c.query("/* nl: head count */"), policy.Denied)
		c.refused(c.prepared("SELECT * FROM nl($1)", "will it rain"), policy.NoAnswer)
		c.refused(c.prepared("/* nl: the least */"), policy.Clarify)
		eventually(t, "all are recorded", func() bool { return strings.Contains(d.read("audit.jsonl"), "the least") })
		mustHold(t, d.read("audit.jsonl"), `"question":"head count"`, "FROM staff_salaries", `"question":"will it rain"`,
			`"question":"the least"`)
	})
}

func TestLeavingStopsTheModelCall(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "")
		d.always(testmodel.Reply{Hang: true})
		c := d.as("ana")
		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		if engine == schema.Postgres {
			c.pg.Frontend().Send(&pgproto3.Query{String: "/* nl: think hard */"})
			c.pg.Frontend().Flush()
			leave = func() { c.pg.Conn().Close() }
		} else {
			go c.my.ExecContext(ctx, "/* nl: think hard */")
		}
		eventually(t, "the model is called", func() bool { return len(d.model.Requests()) == 1 })
		leave()
		eventually(t, "the question ends", func() bool { return strings.Contains(d.run("", "trace", "list"), "think hard") })
		mustHold(t, d.run("", "trace", "list"), "cancelled")
		eventually(t, "the call is given up", func() bool { return d.model.Abandoned() == 1 })
	})
}

func TestGeneratedSQLMeetsTheSameGate(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		model := testmodel.Start(t, testmodel.Answer("DELETE FROM orders"), testmodel.Answer("SELECT * FROM staff_salaries"),
			testmodel.Answer("SELECT nope FROM customers"), testmodel.Answer("SELECT email FROM customers WHERE id < 3"))
		config := testserver.Shared(t, engine).ConformanceConfig(t)
		c := dial(t, testserver.Serve(t, config, model.Env()...).URL(engine, "ana", "ana", "shop"))
		c.refused(c.query("/* nl: tidy up */"), policy.Write)
		r := c.query("/* nl: what do people earn */")
		if c.refused(r, policy.Denied); strings.Contains(r.everything(), "staff_salaries") {
			t.Errorf("the refusal names the table: %v", r)
		}
		// The repair's mistake must not abort the client's transaction.
		c.must("BEGIN")
		c.expect("/* nl: first addresses */", "***")
		c.must("COMMIT")
		if sent := model.Requests()[0].Text(); strings.Contains(sent, "staff_salaries") || strings.Contains(sent, "ssn") {
			t.Errorf("the prompt holds what the role lacks: %s", sent)
		}
	})
}

func TestNoConnectionIsHeldWhileTheModelThinks(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		model := testmodel.Start(t, testmodel.Reply{Hang: true})
		_, address := shop(t, engine, "pool: 1, queue_time: 5s", "", model.Env()...)
		asker, other := dial(t, address), dial(t, address)
		id := asker.must(pick(engine, "SELECT pg_backend_pid()", "SELECT CONNECTION_ID()")).Rows[0]
		done := make(chan reply)
		go func() { done <- asker.query("SELECT 1; /* nl: think hard */") }()
		eventually(t, "the model is called", func() bool { return len(model.Requests()) == 1 })
		other.expect("SELECT count(*) FROM products", "20")
		other.must(pick(engine, "SELECT pg_cancel_backend("+id+")", "KILL QUERY "+id))
		asker.refused(<-done, policy.Cancelled)
		asker.expect("SELECT 1", "1")
	})
}

func TestVerifiedQuestionsNeedNoModel(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		knowledge := filepath.Join(t.TempDir(), "shop.md")
		text := "## Prices\n\nQ: the two cheapest\n```sql\n" + cheapest + "\n```\n\nQ: all of it\n```sql\nSELECT * FROM events\n```\n"
		if err := os.WriteFile(knowledge, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, address := shop(t, engine, "knowledge: "+knowledge, "scan_rows: 200000")
		c := dial(t, address)
		r := c.must("/* nl: The two cheapest? */")
		if said := c.notices(r); len(r.Rows) != 2 || !strings.Contains(said, "verified") {
			t.Errorf("got %v with %q", r, said)
		}
		c.refused(c.query("/* nl: all of it */"), policy.OverBudget)
	})
}
