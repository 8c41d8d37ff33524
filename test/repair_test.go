package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

const inflated = "SELECT sum(o.total) FROM orders o JOIN order_items i ON i.order_id = o.id"

func TestMistakesGoBackToTheModel(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "")
		c := d.as("ana")
		for i, mistake := range []struct {
			reply testmodel.Reply
			told  string
		}{
			{testmodel.Answer("SELECT nope FROM products"), "nope"},
			{testmodel.Answer("SELECT id FROM produce"), "produce"},
			{testmodel.Answer("SELECT top_price(id) FROM products"), "top_price"},
			{testmodel.Answer("SELEC id FROM products"), "SELEC"},
			{testmodel.Answer("SELECT o.id FROM orders o JOIN customers c ON c.id = o.id"), "orders.customer_id = customers.id"},
			{testmodel.Answer(inflated), "inflates"},
			{testmodel.Answer("SELECT count(*) FROM events, products"), "budget"},
			{testmodel.Reply{Content: "Certainly! Here you are."}, "JSON"},
		} {
			d.model.Queue(mistake.reply, testmodel.Answer("SELECT count(*) FROM products"))
			c.expect(fmt.Sprintf("/* nl: case %d */", i), "20")
			d.calls(2*i + 2)
			mustHold(t, d.model.Requests()[2*i+1].Last(), mistake.told)
		}
	})
}

func TestRightSQLNeedsOneCall(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "")
		c := d.as("ana")
		const withOrders = " FROM customers c JOIN orders o ON o.customer_id = c.id "
		const withItems = " JOIN order_items i ON i.order_id = o.id JOIN products p ON p.id = i.product_id "
		for i, sql := range []string{
			"SELECT c.name, sum(o.total) AS revenue" + withOrders + "GROUP BY c.id, c.name ORDER BY revenue DESC LIMIT 5",
			"SELECT c.country, count(o.id), count(DISTINCT c.id), avg(o.total)" + withOrders + "GROUP BY c.country",
			"SELECT c.name, sum(i.quantity * p.price)" + withOrders + withItems + "GROUP BY c.name",
			"SELECT p.category, count(o.id) AS bought FROM orders o" + withItems + "WHERE p.id = 3 AND i.line_no = 1 GROUP BY p.category",
			"SELECT count(c.id) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id WHERE o.id IS NULL",
			"SELECT a.name, count(b.id) FROM customers a LEFT JOIN customers b ON b.referred_by = a.id GROUP BY a.name",
			"WITH n AS (SELECT order_id, count(*) AS k FROM order_items GROUP BY order_id) " +
				"SELECT sum(o.total) FROM orders o JOIN n ON n.order_id = o.id WHERE k > 1",
			"SELECT p.name, count(e.id) FROM events e JOIN products p ON p.id = e.product_id WHERE e.kind = 'refund' GROUP BY p.name",
			"SELECT id FROM products WHERE id < 3 UNION ALL SELECT id FROM orders WHERE status = 'no such' ORDER BY 1;",
		} {
			d.model.Queue(testmodel.Reply{Content: fmt.Sprintf(`{"decision": "answer", "sql": %q}`, sql)})
			c.expect(fmt.Sprintf("/* nl: case %d */", i), c.must(sql).Rows...)
			d.calls(i + 1)
		}
	})
}

func TestANameMeansOneRow(t *testing.T) {
	t.Parallel()
	d, _ := scratchDesk(t, schema.Postgres, "", `
		CREATE TABLE songs (id int PRIMARY KEY, seconds int);
		CREATE TABLE lists (id int PRIMARY KEY, name text, mood text);
		CREATE TABLE entries (list_id int REFERENCES lists, song_id int REFERENCES songs, PRIMARY KEY (list_id, song_id))`)
	const length = "SELECT sum(s.seconds) FROM songs s JOIN entries e ON e.song_id = s.id JOIN lists l ON l.id = e.list_id "
	c := d.as("ana")
	d.model.Queue(testmodel.Answer(length+"WHERE l.name = 'Grunge'"), testmodel.Answer(length+"GROUP BY l.name"))
	d.always(testmodel.Answer(length + "WHERE l.mood = 'sad'"))
	c.must("/* nl: of one list */", "/* nl: of each list */")
	c.refused(c.query("/* nl: of several lists */"), policy.Clarify, "inflates")
}

func TestWhatIsNotMendedDoesNotRun(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "")
		c := d.as("ana")
		d.always(testmodel.Answer("SELECT nope FROM products"))
		c.refused(c.query("/* nl: never right */"), policy.ModelFailed, "nope")
		d.calls(4)
		d.always(testmodel.Answer(inflated))
		c.refused(c.query("/* nl: inflated */"), policy.Clarify, "inflates")
		d.calls(8)
		d.model.Queue(testmodel.Answer(inflated), testmodel.Reply{
			Content: fmt.Sprintf(`{"decision": "answer", "sql": %q, "justification": "weighted by lines"}`, inflated),
		})
		mustHold(t, c.notices(c.must("/* nl: inflated on purpose */")), "weighted by lines")

		const whole = "SELECT sum(amount) FROM events"
		for i, narrower := range []string{whole + " WHERE kind = 'refund'", whole + " WHERE id < 1000",
			"SELECT sum(amount) FROM (SELECT amount FROM events LIMIT 500) AS e", whole} {
			d.model.Queue(testmodel.Answer(whole))
			d.always(testmodel.Answer(narrower))
			c.refused(c.query(fmt.Sprintf("/* nl: all amounts, take %c */", 'a'+i)), policy.OverBudget, "events")
		}

		d.model.Queue(testmodel.Reply{
			Content: fmt.Sprintf(`{"decision": "answer", "sql": %q, "confidence": 0.74, "assumptions": ["by price"]}`, cheapest),
		}, testmodel.Answer("SELECT max(total) FROM orders WHERE status = 'lost'"))
		c.refused(c.query("/* nl: the least */"), policy.Clarify, "by price")
		mustHold(t, c.notices(c.must("/* nl: the largest lost order */")), "only NULL", "orders.status = 'lost'")
	})
}

func TestBudgetsOfQuestions(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		model, limits string
		reply         testmodel.Reply
		cause         policy.Cause
		setting       string
	}{
		{"budget: {time: 300ms}", "", testmodel.Reply{Hang: true}, policy.ModelFailed, "model.budget.time"},
		{"budget: {tokens: 500}", "", testmodel.Answer(cheapest), policy.OverLimit, "model.budget.tokens"},
		{"price: {input: 1000, output: 1000}", "", testmodel.Answer(cheapest), policy.OverLimit, "model.budget.dollars"},
		{"", "model_calls: 2, ", testmodel.Answer("SELECT nope"), policy.OverLimit, "limits.model_calls"},
	} {
		d := shopDesk(t, schema.Postgres, test.model)
		d.edit("limits: {", "limits: {"+test.limits)
		d.always(test.reply)
		c := d.as("ana")
		c.refused(c.query("/* nl: anything */"), test.cause, test.setting)
		c.expect("SELECT 1", "1")
	}
}

func TestDailySpendWarnsAndThenStops(t *testing.T) {
	t.Parallel()
	d := shopDesk(t, schema.Postgres, "price: {input: 10, output: 100}")
	d.edit("limits: {", "limits: {daily_spend: 0.1, ")
	d.always(testmodel.Answer(cheapest))
	c := d.as("ana")
	var said []string
	for r := c.must("/* nl: first */"); ; r = c.query(fmt.Sprintf("/* nl: number %d */", len(said))) {
		if r.err != nil || len(said) > 30 {
			c.refused(r, policy.OverLimit, "limits.daily_spend")
			break
		}
		said = append(said, c.notices(r))
	}
	if strings.Contains(said[0], "daily_spend") || strings.Count(said[len(said)-1], "daily_spend") != 1 {
		t.Errorf("want one warning before the end, got %q", said)
	}
	c.must("/* nl: first */")
	d.as("bob").must("/* nl: another user's */")
	d.run("limits.daily_spend", "ask", "--user", "ana", "from another process")
}

func TestEndpointsThatFail(t *testing.T) {
	t.Parallel()
	d := shopDesk(t, schema.Postgres, "")
	c := d.as("ana")
	d.model.Queue(testmodel.Reply{Status: http.StatusTooManyRequests},
		testmodel.Reply{Status: http.StatusBadRequest, Content: "temperature is not supported"},
		testmodel.Reply{Content: "<think>{hm}</think>\n```json\n" + testmodel.Answer(cheapest).Content + "\n```"})
	c.expect("/* nl: at last */", "1", "2")
	d.always(testmodel.Reply{Status: http.StatusInternalServerError})
	c.refused(c.query("/* nl: while it is down */"), policy.ModelFailed, "HTTP 500")
	c.expect("/* nl: at last */", "1", "2")

	spare := testmodel.Start(t, testmodel.Answer("SELECT nope"))
	mender := testmodel.Start(t, testmodel.Answer(cheapest))
	d.edit("model: {", fmt.Sprintf("model: {fallback: {name: spare, base_url: %q}, steps: {repair: {name: mender, base_url: %q}}, ",
		spare.URL, mender.URL))
	mustHold(t, d.run("", "ask", "--user", "ana", "--explain", "while it is down"), "1: spare", "2: mender", "(2 rows)")
}
