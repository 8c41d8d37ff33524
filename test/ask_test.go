package test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

func TestAskCommand(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "price: {input: 1, output: 10}")
		ask := func(complaint string, arguments ...string) string {
			t.Helper()
			return d.run(complaint, append([]string{"ask", "--user", "ana"}, arguments...)...)
		}
		prompt := ask("", "--show-prompt", "the tray")
		mustHold(t, prompt, "order_items", "the tray")
		mustLack(t, prompt, lacked...)
		d.calls(0)

		const tray = "SELECT id, name, NULL AS note FROM products WHERE id = 4"
		d.model.Queue(testmodel.Answer("SELECT nope"), testmodel.Answer(tray, "there is one"), testmodel.Refuse("no weather"))
		mustHold(t, ask("", "--explain", "the tray"), tray, "there is one", "Baker's tray; large", "(1 row)",
			"Tables sent", "Attempt 2", "Checks passed: guard, cost", "200 in, 40 out", "$0.0006")
		if csv := ask("", "--csv", "the tray"); csv != "id,name,note\n4,Baker's tray; large,\n" {
			t.Errorf("printed %q", csv)
		}
		mustLack(t, ask("", "--no-exec", "the tray"), "Baker")
		answer := fromJSON[struct {
			SQL, Source string
			Rows        [][]json.RawMessage
		}](t, ask("", "--json", "the tray"))
		if got := fmt.Sprintf("%s", answer); got != "{"+tray+` cache [[4 "Baker's tray; large" null]]}` {
			t.Errorf("printed %s", got)
		}
		mustHold(t, ask("no weather", "--json", "will it rain"), "SL002")

		d.model.Queue(testmodel.Clarify("By what?"), testmodel.Answer(cheapest))
		out, log := d.feed("\ufeffthe least\r\n\r\nby price\r\n\\right\r\n", "", "ask", "--user", "ana")
		mustHold(t, out+log, "By what?", "(2 rows)")
		mustHold(t, d.calls(5), "the least", "By what?", "by price")
	})
}

func TestTracesReplayWithNoModel(t *testing.T) {
	t.Parallel()
	d := shopDesk(t, schema.Postgres, "")
	c := d.as("ana")
	d.model.Queue(testmodel.Answer("SELECT name FROM products WHERE id = 1"), testmodel.Answer("SELECT count(*) FROM staff_salaries"))
	c.must("/* nl: the first product */")
	c.refused(c.query("/* nl: head count */"), policy.Denied)
	all := d.run("", "trace", "list", "--json")
	mustLack(t, all, "Drop leaf")
	traces := fromJSON[[]nlq.Trace](t, all)
	if len(traces) != 2 || traces[0].Prompt == nil || traces[1].Prompt != nil || traces[1].Answer.Spent.InputTokens == 0 {
		t.Fatalf("kept %s", all)
	}
	mustHold(t, d.run("", "trace", "show", traces[0].ID), "head count", "Refused SQL", "# Schema")
	mustHold(t, d.run("", "trace", "replay", traces[0].ID), "Replayed: denied")
	mustHold(t, d.run("", "trace", "replay", traces[0].ID, "--user", "boss"), "Replayed: answered")
	d.run("model.traces.prompts", "trace", "replay", traces[1].ID)
	d.calls(2)
}

func TestAWrongRatingEvictsForItsAskerAlone(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "")
		const question, corrected = "/* nl: products on sale */", "SELECT count(*) FROM products WHERE NOT is_deleted"
		d.model.Queue(testmodel.Answer("SELECT count(*) FROM products"), testmodel.Answer(corrected), testmodel.Answer(cheapest))
		ana, ann := d.as("ana"), d.as("ann")
		ana.expect(question, "20")
		ana.refused(ana.query("SELECT nl_feedback('wrong', '', 'DELETE FROM products')"), policy.Write)
		ana.expect("SELECT nl_feedback('wrong', 'omit withdrawn ones', '"+corrected+"')", "recorded")
		ana.expect(question, "18")
		ann.expect(question, "20")
		ann.must("/* nl: cheap products on sale */")
		mustLack(t, d.calls(3), "withdrawn")
		d.run("", "feedback", "right", "--user", "ann", "cheap products on sale")

		mustHold(t, d.run("", "feedback", "list"), "omit withdrawn ones", "ann")
		eventually(t, "all are counted", func() bool {
			s := fromJSON[nlq.Stats](t, d.run("", "feedback", "stats", "--json"))
			return s.Questions == 4 && s.Cached == 1 && s.Wrong == 1 && s.Right == 1
		})
		d.write("q.jsonl", d.run("", "feedback", "export"))
		if s := d.score("", "--gold").Summary; s.Questions != 2 {
			t.Errorf("exported %s", d.read("q.jsonl"))
		}
	})
}

func TestAFailureIsLearnedAndReachesTheNextPrompt(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "")
		c := d.as("ana")
		d.model.Queue(testmodel.Refuse("nothing is called a whale"))
		c.refused(c.query("/* nl: how many whales */"), policy.NoAnswer)

		const note = "A whale is an order above 400."
		d.model.Respond(func(r testmodel.Request) testmodel.Reply {
			return testmodel.Reply{Content: `{"title": "Whale", "note": "` + note + `", "description": "One row a thing.",
				"sql": "SELECT count(*) FROM orders WHERE total > 400"}`}
		})
		learn := []string{"learn", "--user", "ana", "--descriptions", "1"}
		mustHold(t, d.run("", learn...), "+++", "+## how many whales", note, "+## Table ", "One row a thing.")
		prompt := func() string { return d.run("", "ask", "--user", "bob", "--show-prompt", "the largest whale") }
		mustLack(t, d.read("shop.md")+prompt(), note)

		d.run("", append(learn, "--apply")...)
		eventually(t, "the section is sent", func() bool {
			c.must(fmt.Sprintf("/* nl: whales, take %d */", len(d.model.Requests())))
			return strings.Contains(d.calls(len(d.model.Requests())), note)
		})
		mustLack(t, d.run("", "learn", "--user", "ana", "--descriptions", "0"), "+## how many whales")
	})
}
