package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

const shopKnowledge = "## Always\n\nTime zone: Asia/Tokyo\nAmounts are in yen.\n\n" +
	"## Revenue\n\nTurnover is `sum(orders.total)`.\n\n" +
	"## Gardening\n\nSeedlings ship in spring.\n\n" +
	"## Payroll\n\nTurnover of people shows in staff_salaries.\n\n" +
	"## Identity\n\nTurnover by person goes by ssn.\n"

// lacked is what tenant 1's analysts may never see.
var lacked = []string{"CANARY", "staff_salaries", "ssn", "Payroll", "Identity"}

func TestPromptsHoldNoRowsByDefault(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "")
		d.write("shop.md", shopKnowledge)
		c := d.as("ana")
		mustHold(t, d.sluice.Output(), "prompts go to", "no row data")
		// On PostgreSQL this error quotes a product's name.
		failing := pick(engine, "SELECT name::int FROM products", "SELECT (SELECT name FROM products)")
		d.model.Queue(testmodel.Answer(failing), testmodel.Answer(cheapest))
		c.expect("/* nl: turnover */", "1", "2")
		mustHold(t, d.calls(2), pick(engine, "PostgreSQL", "MySQL"), "Today is", "Asia/Tokyo", "in yen", "sum(orders.total)",
			"customer_id", "-> customers.id", "the server gave error")
		mustLack(t, d.prompts(), append(lacked, "Seedlings", "Drop leaf", "kitchen", "shipped", `"tools"`)...)

		d.always(testmodel.Answer(cheapest))
		c.must("/* nl: seedlings */")
		stable, _, _ := strings.Cut(d.calls(3), "# Knowledge for this question")
		mustHold(t, d.model.Requests()[0].Text(), stable)
		d.as("boss").must("/* nl: turnover */")
		mustHold(t, d.calls(4), "Payroll", "ssn")
	})
}

func TestSharedValuesAreTheAskersOwn(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "share: values")
		d.always(testmodel.Answer(cheapest))
		d.as("bob").must("/* nl: orders by status */")
		mustHold(t, d.calls(1), "CANARY status")
		c := d.as("ana")
		c.must("/* nl: orders by status */")
		mustHold(t, d.calls(2), "<data>", `"shipped"`)
		mustLack(t, d.calls(2), append(lacked, "Customer 1", "please update")...)

		const count = "SELECT count(*) FROM orders WHERE status = "
		d.model.Queue(testmodel.Answer(count+"'sent'"), testmodel.Answer(count+"'shipped'"))
		c.expect("/* nl: how many orders were sent */", "25")
		mustHold(t, d.calls(4), `never has the value "sent"`)
	})
}

func TestProbesPassTheGateAsTheAsker(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "share: rows, traces: {prompts: always}")
		c := d.as("ana")
		d.model.Queue(testmodel.Probe("SELECT name, email FROM customers"), testmodel.Probe("SELECT sum(amount) FROM events"),
			testmodel.Reply{Tool: "describe_table", Content: `{"table": "customers"}`}, testmodel.Answer(cheapest))
		c.expect("/* nl: look around */", "1", "2")
		mustHold(t, d.calls(4), "Customer 7", "***", "over the budget")
		mustLack(t, d.prompts(), lacked...)
		mustLack(t, d.run("", "trace", "list", "--json"), "Customer 7")

		d.model.Queue(testmodel.Probe("SELECT * FROM staff_salaries"), testmodel.Probe("DELETE FROM orders"))
		c.refused(c.query("/* nl: look at pay */"), policy.Denied)
		c.refused(c.query("/* nl: look and tidy */"), policy.Write)
		d.always(testmodel.Probe("SELECT 1"))
		c.refused(c.query("/* nl: look for ever */"), policy.ModelFailed, "8 turns")
		d.calls(14)

		d.model.Queue(testmodel.Reply{Content: "Gladly."}, testmodel.Answer(cheapest))
		c.expect("/* nl: for a model that knows no tools */", "1", "2")
		mustHold(t, d.model.Requests()[15].Body, "json_schema")
	})
}

func TestALargeSchemaIsRetrieved(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		var script strings.Builder
		for i := range 40 {
			fmt.Fprintf(&script, "CREATE TABLE filler_%d (id int, alpha int, beta int, gamma int, delta int);", i)
		}
		d, _ := scratchDesk(t, engine, "schema_tokens: 300", script.String()+
			"CREATE TABLE vessels (id int PRIMARY KEY, name text); CREATE TABLE voyages (id int, vessel_id int, cargo text)")
		d.model.Queue(testmodel.Answer("SELECT count(*) FROM voyages"))
		d.as("ana").expect("/* nl: which cargoes were carried? */", "0")
		if prompt := d.calls(1); strings.Count(prompt, "filler_") > 10 {
			t.Errorf("sent too much: %s", prompt)
		}
		mustHold(t, d.calls(1), "-> vessels.id (guessed)", "\nvessels\n")

		d.always(testmodel.Answer("SELECT 1"))
		d.edit("model: {", "model: {embeddings: {name: meanings}, ")
		for i, question := range []string{"alpha of each ship", "beta of each ship"} {
			d.run("", "ask", "--user", "ana", question)
			mustHold(t, d.calls(i+2), "\nvessels\n")
		}
		if texts := d.model.Embedded(); len(texts) != 42+2 {
			t.Errorf("want each table and question embedded once, got %q", texts)
		}
	})
}
