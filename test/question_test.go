package test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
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
