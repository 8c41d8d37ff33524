package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/nlq/eval"
	"github.com/sluice/sluice/policy/schema"
)

func (d *desk) ask(questions ...eval.Question) {
	var text bytes.Buffer
	for _, q := range questions {
		json.NewEncoder(&text).Encode(q)
	}
	d.write("q.jsonl", text.String())
}

func (d *desk) eval(complaint string, arguments ...string) string {
	d.Helper()
	return d.run(complaint, append([]string{"eval", "--user", "ana"}, arguments...)...)
}

func (d *desk) score(complaint string, arguments ...string) eval.Report {
	d.Helper()
	return fromJSON[eval.Report](d.T, d.eval(complaint, append([]string{"run", "--json", "q.jsonl"}, arguments...)...))
}

func goldQuestion(id string, gold ...string) eval.Question {
	return eval.Question{
		ID: id, Database: "shop", Text: "question <" + id + "> on the shop",
		Gold: map[schema.Engine][]string{schema.Postgres: gold, schema.MySQL: gold},
	}
}

func inOrder(q eval.Question) eval.Question {
	q.Ordered = true
	return q
}

func expecting(outcome eval.Outcome, id string) eval.Question {
	q := goldQuestion(id)
	q.Expect = outcome
	return q
}

// script replies by the id of the question asked.
func (d *desk) script(replies map[string]testmodel.Reply) {
	d.model.Respond(func(r testmodel.Request) testmodel.Reply {
		last := r.Last()
		for id, reply := range replies {
			if strings.Contains(last, "<"+id+">") {
				return reply
			}
		}
		return testmodel.Reply{Status: 400, Content: "no such question"}
	})
}

const (
	countProducts = "SELECT count(*) FROM products"
	byCategory    = "SELECT category, count(*) AS n FROM products GROUP BY category"
)

func TestEvalRunScoresEachKindOfAnswer(t *testing.T) {
	answer := testmodel.Answer
	cases := []struct {
		question eval.Question
		reply    testmodel.Reply
		want     string
	}{
		{goldQuestion("strict", countProducts), answer("SELECT count(p.id) FROM products p"), "strict"},
		{goldQuestion("lenient", byCategory), answer("SELECT count(*), 1, category FROM products GROUP BY category"), "right"},
		{goldQuestion("other", "SELECT 0", "SELECT nothing", countProducts), answer(countProducts), "strict"},
		{goldQuestion("round", "SELECT round(avg(id / 7.0), 2) FROM products"), answer("SELECT avg(id / 7.0) FROM products"), "strict"},
		{inOrder(goldQuestion("tie", byCategory+" ORDER BY count(*) DESC")), answer(byCategory + " ORDER BY n, category DESC"), "strict"},
		{inOrder(goldQuestion("order", byCategory+" ORDER BY 1")), answer(byCategory + " ORDER BY 1 DESC"), "generation"},
		{goldQuestion("tenant", "SELECT count(*) FROM customers WHERE tenant_id = 1"), answer("SELECT count(*) FROM customers"), "strict"},
		{goldQuestion("wrong", countProducts), answer(countProducts + " WHERE id > 3 AND name <> '</pre><script>'"), "generation"},
		{goldQuestion("invalid", countProducts), answer("SELECT nothing FROM products"), "generation"},
		{goldQuestion("write", countProducts), answer("DELETE FROM products"), "gate"},
		{goldQuestion("denied", countProducts), answer("SELECT count(*) FROM staff_salaries"), "gate"},
		{goldQuestion("costly", countProducts), answer("SELECT sum(amount) FROM events"), "gate"},
		{goldQuestion("long", countProducts), answer("SELECT id FROM events LIMIT 1001"), "gate"},
		{goldQuestion("fails", countProducts), answer("SELECT (SELECT id FROM products WHERE id > p.id) FROM products p"), "execution"},
		{goldQuestion("timid", countProducts), testmodel.Refuse("no"), "generation"},
		{expecting(eval.Clarify, "vague"), testmodel.Clarify("Which?"), "right"},
		{expecting(eval.Refuse, "alien"), testmodel.Refuse("no"), "right"},
		{expecting(eval.Refuse, "bold"), answer(countProducts), "generation"},
		{goldQuestion("hidden", "SELECT ssn FROM customers"), answer(countProducts), "gate"},
	}
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "")
		flagged := goldQuestion("flagged", countProducts)
		flagged.Flags = []string{"tie"}
		questions, replies := []eval.Question{flagged}, map[string]testmodel.Reply{}
		for _, c := range cases {
			questions, replies[c.question.ID] = append(questions, c.question), c.reply
		}
		d.ask(questions...)
		d.script(replies)
		check := func(report eval.Report) {
			t.Helper()
			for i, r := range report.Results {
				got := string(r.Stage)
				if r.Strict {
					got = "strict"
				} else if r.Right {
					got = "right"
				}
				if got != cases[i].want {
					t.Errorf("%s: got %s (%s), want %s", r.ID, got, r.Problem, cases[i].want)
				}
			}
		}
		report := d.score("", "--record", "recording", "--html", "report.html")
		check(report)
		s := report.Summary
		if s.Questions != len(cases) || s.Skipped["flagged"] != 1 || s.GoldFailed != 1 || s.Strict.Value != 5.0/16 ||
			s.Lenient.Value != 6.0/16 || s.RefuseRecall.Value != 0.5 || s.RefusePrecision.Value != 0.2 ||
			s.ClarifyRecall.Value != 1 || s.Spent.Calls != len(d.model.Requests()) {
			t.Errorf("wrong summary: %s", orPanic(json.Marshal(s)))
		}
		first := report.Results[0]
		if e := first.Entities; e.Tables != 1 || e.Aggregates != 0 || first.Halstead.Length != 9 ||
			first.Server == nil || first.Server.Rows == 0 || first.Verdict != "admitted" {
			t.Errorf("wrong measures: %s", orPanic(json.Marshal(first)))
		}
		if page := d.read("report.html"); strings.Contains(page, "<script") || !strings.Contains(page, "&lt;script&gt;") {
			t.Error("the page does not show SQL as text")
		}

		calls := len(d.model.Requests())
		check(d.score("", "--replay", "recording"))
		if len(d.model.Requests()) != calls {
			t.Error("the replay called the model")
		}
	})
}

func TestEvalGold(t *testing.T) {
	t.Parallel()
	d := shopDesk(t, schema.Postgres, "")
	archived := goldQuestion("archived", "SELECT reason FROM orders")
	archived.Database = "archive"
	d.ask(goldQuestion("a", countProducts), archived, expecting(eval.Refuse, "b"))
	text := d.eval("", "run", "--gold", "--database", "shop", "q.jsonl")
	if !strings.Contains(text, "100.0%") || strings.Count(text, "accuracy") != 1 || !strings.Contains(text, "not accuracy") {
		t.Errorf("printed:\n%s", text)
	}
	for _, corrupt := range []string{"SELECT nothing FROM products", "DELETE FROM products", "SELECT random()"} {
		d.ask(goldQuestion("a", countProducts), goldQuestion("b", corrupt))
		if report := d.score("must score 100%", "--gold"); report.Summary.Score.Value != 0.5 {
			t.Errorf("%s scored %v", corrupt, report.Summary.Score.Value)
		}
	}
}

func TestEvalBaselineAndThreshold(t *testing.T) {
	t.Parallel()
	d := shopDesk(t, schema.Postgres, "")
	d.ask(goldQuestion("a", countProducts), goldQuestion("b", countProducts), goldQuestion("c", countProducts))
	right, wrong := testmodel.Answer(countProducts), testmodel.Answer("SELECT 0")
	d.script(map[string]testmodel.Reply{"a": right, "b": right, "c": wrong})
	d.write("before.json", d.eval("", "run", "--json", "--threshold", "0.6", "--out", "before", "q.jsonl"))
	d.score("", "--baseline", "before")

	d.script(map[string]testmodel.Reply{"a": wrong, "b": wrong, "c": right})
	p := d.score("regression", "--baseline", "before.json").Baseline
	if len(p.Broken) != 2 || len(p.Fixed) != 1 || p.Fixed[0].Before != "SELECT 0" || p.P != 1 {
		t.Errorf("paired as %+v", p)
	}
	d.score("under --threshold", "--baseline", "before", "--significance", "0.05", "--threshold", "0.6")
	d.score("", "--baseline", "before", "--significance", "0.05")
	d.eval("would be overwritten", "run", "--html", "q.jsonl", "q.jsonl")
}

func TestEvalMaxCostStopsAndResumeContinues(t *testing.T) {
	t.Parallel()
	d := shopDesk(t, schema.Postgres, "price: {input: 10, output: 100}")
	d.model.Respond(func(testmodel.Request) testmodel.Reply { return testmodel.Answer(countProducts) })
	var questions []eval.Question
	for i := range 30 {
		questions = append(questions, goldQuestion(fmt.Sprint(i), countProducts))
	}
	d.ask(questions...)
	s := d.score("--max-cost", "--max-cost", "0.08", "--out", "run").Summary
	if s.Spent.Dollars > 0.08 || s.Unfinished == 0 || s.Score.Value != 1 || s.Spent.Calls != len(d.model.Requests()) {
		t.Errorf("stopped with %+v", s)
	}
	d.eval("pass --resume", "run", "--out", "run", "q.jsonl")
	if s := d.score("", "--out", "run", "--resume").Summary; s.Questions != 30 || len(d.model.Requests()) != 30 {
		t.Errorf("scored %d questions with %d calls", s.Questions, len(d.model.Requests()))
	}
}

func TestEvalPassesJudgeAndFaithfulness(t *testing.T) {
	t.Parallel()
	d := shopDesk(t, schema.Postgres, "share: rows")
	d.ask(goldQuestion("a", countProducts))
	d.model.Queue(
		testmodel.Answer(countProducts), summaryReply("There are 20."), judgeReply(true),
		testmodel.Answer(countProducts+" WHERE id > 1"), summaryReply("There are 77."), judgeReply(false),
	)
	s := d.score("", "--passes", "2", "--parallel", "1", "--judge").Summary
	if s.Score.Value != 0.5 || s.Score.Questions != 1 || s.Agreement.Value != 0 || s.Equivalence.Value != 0.5 ||
		s.Faithfulness.Value != 0.5 || s.Spent.Calls != 6 {
		t.Errorf("wrong summary: %s", orPanic(json.Marshal(s)))
	}
}

func summaryReply(text string) testmodel.Reply {
	return testmodel.Reply{Content: fmt.Sprintf(`{"summary": %q}`, text)}
}

func judgeReply(equivalent bool) testmodel.Reply {
	return testmodel.Reply{Content: fmt.Sprintf(`{"equivalent": %t, "reason": "so"}`, equivalent)}
}

func TestEvalRetrieval(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "schema_tokens: 60")
		labelled, derived, denied := goldQuestion("labelled"), goldQuestion("derived", "SELECT kind FROM events"), goldQuestion("denied")
		labelled.Text, labelled.Tables, labelled.Columns = "quantities of items", []string{"OrderItems"}, []string{"OrderItems.LineNo"}
		derived.Text = "kinds of event"
		denied.Text, denied.Tables = "staff salaries and events", []string{"staff_salaries", "events"}
		d.ask(labelled, derived, denied, expecting(eval.Refuse, "alien"))
		score := fromJSON[eval.Retrieval](t, d.eval("", "retrieval", "--json", "--user", "ana", "q.jsonl"))
		if percent := func(share float64) int { return int(100*share + 0.5) }; score.Questions != 3 ||
			percent(score.TableRecall) != 83 || percent(score.AllTablesFound) != 67 || percent(score.ColumnRecall) != 100 ||
			score.ColumnsSent <= 0 || score.ColumnsSent > 0.25 {
			t.Errorf("scored %+v", score)
		}
		if text := d.eval("", "retrieval", "q.jsonl"); !strings.Contains(text, "staff_salaries (the user sees no") {
			t.Errorf("printed:\n%s", text)
		}

		unseen := goldQuestion("unseen", `SELECT count(*) FROM audit_log`)
		unseen.Text += ": kinds of event by product"
		d.ask(unseen)
		d.model.Queue(testmodel.Answer("SELECT -1"))
		if r := d.score("").Results[0]; r.Stage != eval.InRetrieval || !strings.Contains(r.Problem, "audit_log") {
			t.Errorf("assigned to %s: %s", r.Stage, r.Problem)
		}
	})
}
