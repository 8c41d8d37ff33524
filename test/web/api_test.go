package web

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

const verdicts = "checks.#.verdict"

func TestSQL(t *testing.T) {
	overEngines(t, func(t *testing.T, s *site) {
		r := s.sql(ana, "SELECT id, name, price, NULL AS nothing FROM products WHERE id = 3").is(200)
		r.has("columns", `["id","name","price","nothing"]`, "rows", `[[3,"抹茶 whisk",13.75,null]]`, "database", `"shop"`,
			"kinds", `["number","text","number","text"]`, verdicts, `["passed","passed","passed","passed"]`, "truncated", "false")
		if r.get("trace_id").Str == "" || r.get("timings.total_ms").Num <= 0 || !r.get("estimate.scan_rows").Exists() {
			t.Errorf("got %s", r.text)
		}
		s.sql(ana, "SELECT id FROM products WHERE id = -1").is(200).has("rows", "[]", "columns", `["id"]`)
		s.sql(ana, "SELECT '' AS a, 'a\"\n<b>' AS a").is(200).has("rows.0.0", `""`, "rows.0.1", `"a\"\n\u003cb\u003e"`)
		s.sql(ana, s.pick(`SELECT '\x00ff'::bytea`, `SELECT X'00ff'`)).is(200).has("rows", `[["\\x00ff"]]`)

		const exact = "SELECT 9007199254740993, 12345678901234567890.123456789"
		s.sql(ana, exact).is(200).has("rows", "[[9007199254740993,12345678901234567890.123456789]]")
		s.query(ana, object{"sql": exact, "numbers": "text"}).is(200).
			has("rows", `[["9007199254740993","12345678901234567890.123456789"]]`)

		s.query(ana, object{
			"sql": s.pick("SELECT id, $1::bigint, $2::int FROM products WHERE name = $3 AND $4",
				"SELECT id, CAST(? AS SIGNED), ? FROM products WHERE name = ? AND ?"),
			"params": []any{json.Number("9007199254740993"), nil, "Baker's tray; large", true},
		}).is(200).has("rows", "[[4,9007199254740993,null]]")

		s.query(ana, object{"sql": "SELECT id FROM products ORDER BY id LIMIT " + s.pick("$1", "?"), "params": []any{2}}).is(200).
			has("rows", "[[1],[2]]")
		s.query(ana, object{"sql": s.pick("SELECT $1::text", "SELECT ?"), "params": []any{false}}).is(200).
			has("rows", s.pick(`[["false"]]`, `[[0]]`))

		const many = "SELECT id FROM events WHERE id <= 5000 ORDER BY id"
		s.query(ana, object{"sql": many, "max_rows": 2}).is(200).has("rows", "[[1],[2]]", "truncated", "true")
		s.query(ana, object{"sql": many, "max_rows": 9000}).is(200).has("rows.#", "1000", "truncated", "true")
		s.query(ana, object{"sql": many, "execute": false}).is(200).
			has("rows", "", verdicts, `["passed","passed","passed","skipped"]`, "estimate.budget", "200000")

		const formulas = "SELECT '=1+1' AS a, -5 AS b, NULL AS c, 'x,y' AS d"
		for _, r := range []response{
			s.query(ana, object{"sql": formulas, "format": "csv"}), s.query(ana, object{"sql": formulas}, "Accept", "text/csv"),
		} {
			if r.text != "a,b,c,d\n'=1+1,-5,,\"x,y\"\n" {
				t.Errorf("the CSV is %q", r.text)
			}
		}
		s.query(ana, object{"sql": many, "format": "csv"}).is(422).has("error.rule", `"limits.rows"`)
	})
}

func TestPolicyAndRefusals(t *testing.T) {
	overEngines(t, func(t *testing.T, s *site) {
		const tenants = "SELECT DISTINCT tenant_id FROM customers"
		s.sql(ana, tenants).is(200).has("rows", "[[1]]", "checks.1.verdict", `"applied"`)
		s.sql(ben, tenants).is(200).has("rows", "[[2]]")
		s.sql(ana, "SELECT * FROM customers").is(200).omits("@", "ssn", "tenant_id =")
		for _, c := range []struct {
			sql             string
			status          int
			state, verdicts string
		}{
			{"DELETE FROM orders", 403, "25006", `["refused","skipped","skipped","skipped"]`},
			{"SELECT * FROM staff_salaries", 403, "42501", `["passed","refused","skipped","skipped"]`},
			{"SELECT ssn FROM customers", 403, "42501", `["passed","refused","skipped","skipped"]`},
			{"SELECT sum(amount) FROM events", 422, "53400", `["passed","passed","refused","skipped"]`},
			{"SELECT id FROM events WHERE id <= 1001", 422, "54000", `["passed","passed","passed","refused"]`},
			{"SELEC 1", 400, "42601", `["refused","skipped","skipped","skipped"]`},
			{"SELECT * FROM nowhere", 400, "42P01", `["refused","skipped","skipped","skipped"]`},
			{"BEGIN", 400, "0A000", `["refused","skipped","skipped","skipped"]`},
		} {
			s.sql(ana, c.sql).is(c.status).has("error.sqlstate", `"`+c.state+`"`, verdicts, c.verdicts, "rows", "")
		}
		for _, text := range []string{"SELECT 1; DELETE FROM orders", "/* nothing */", "SELECT " + s.pick("$1", "?")} {
			if r := s.sql(ana, text); r.status != 400 && r.status != 403 {
				t.Errorf("%s gives %d: %s", text, r.status, r.text)
			}
		}
		s.sql(ana, "SELECT (SELECT id FROM products)").is(400).has("error.sqlstate", `"21000"`, "error.cause", `"database"`)
		s.sql(tim, "SELECT max(reverse(upper(repeat(concat(kind, id), 400000)))) FROM events WHERE id <= 9000").is(504).
			has("error.sqlstate", `"57014"`)
		s.sql(olivia, "SELECT repeat('x', 1000000) FROM events WHERE id <= 80").is(422).has("error.rule", `"limits.http_result"`)
		s.query(ana, object{"database": "other", "sql": "SELECT 1"}).is(404).has("error.sqlstate", `"3D000"`)

		s.call(ana, "GET /v1/me", "", nil).is(200).has("role", `"analyst"`, "operator", "false", "limits.rows", "1000")
		s.call(ana, "GET /v1/databases", "", nil).is(200).has("databases", `["shop"]`)
		const customers = `tables.#(name=="customers")`
		s.call(ana, "GET /v1/databases/{database}/schema", "shop", nil).is(200).omits("staff_salaries", "ssn").
			has(customers+".filtered", "true", customers+`.columns.#(name=="email").mask`, `"redact"`,
				customers+".columns.0.primary_key", "true", "examples", `["products by category"]`)
		s.call(olivia, "GET /v1/databases/{database}/schema", "shop", nil).is(200).says("staff_salaries", "ssn")
		s.call(ana, "GET /v1/databases/{database}/schema", "other", nil).is(404)

		s.call(ana, "GET /v1/traffic", "", nil).is(403)
		live := s.call(olivia, "GET /v1/traffic", "", nil).is(200).
			has("refusals.0.user", `"ana"`, "refusals.0.sqlstate", `"25006"`, "refusals.0.interface", `"http"`)
		id := s.sql(ben, "SELECT 77").is(200).get("trace_id").Raw
		s.call(olivia, "GET /v1/traffic", "?after="+live.get("recent.@reverse.0.seq").Raw, nil).is(200).
			has("recent.#.user", `["ben"]`, "recent.0.trace_id", id)
	})
}

func TestQuestions(t *testing.T) {
	overEngines(t, func(t *testing.T, s *site) {
		s.query(ana, object{"question": "products by category"}).is(200).has("source", `"verified"`, "rows.0", `["garden",5]`)

		const counted = "SELECT count(*) AS n FROM products"
		s.model.Queue(testmodel.Answer("SELECT nope FROM products"), testmodel.Answer(counted, "All of them."))
		first := s.query(ana, object{"question": "how many products"}).is(200).
			has("rows", "[[20]]", "sql", `"`+counted+`"`, "assumptions", `["All of them."]`, "usage.calls", "2",
				"translation.attempts.#", "2")
		s.query(ana, object{"question": "how many products", "execute": false}).is(200).
			has("source", `"cache"`, "usage.calls", "0", "rows", "", "sql", `"`+counted+`"`)

		s.model.Queue(testmodel.Clarify("Which category?"), testmodel.Answer(counted+" WHERE category = 'toys'"))
		unclear := s.query(ana, object{"question": "and in that category?", "history": first.history()}).is(422).
			has("error.sqlstate", `"SL001"`, "clarifying_question", `"Which category?"`)
		last := s.query(ana, object{"question": "toys", "history": unclear.history()}).is(200).has("rows", "[[5]]", "history.#", "3")
		document{t, s.model.Requests()[3].Text()}.says("how many products", counted, "Which category?")

		id := first.get("translation.id").Str
		s.call(ana, "GET /v1/traces/{id}", id, nil).is(200).has("answer.question", `"how many products"`).omits(`"prompt"`)
		s.call(ben, "GET /v1/traces/{id}", id, nil).is(404)
		s.call(ana, "GET /v1/traces", "?limit=2", nil).is(200).has("traces.#.outcome", `["answered","clarify"]`)
		s.call(ben, "GET /v1/traces", "", nil).is(200).has("traces", "[]")
		s.call(ana, "GET /v1/traces", "?limit=0", nil).is(400)

		s.call(ana, "POST /v1/feedback", "", object{"history": last.history(), "verdict": "right"}).is(204)
		s.call(ana, "POST /v1/feedback", "", object{"question": "never asked", "verdict": "right"}).is(422)
		wrong := object{"question": "how many products", "verdict": "wrong", "corrected_sql": "DELETE FROM products"}
		s.call(ana, "POST /v1/feedback", "", wrong).is(403)
		delete(wrong, "corrected_sql")
		s.call(ana, "POST /v1/feedback", "", wrong).is(204)
		s.model.Queue(testmodel.Answer(counted + " WHERE id < 3"))
		s.query(ana, object{"question": "how many products"}).is(200).has("source", `"model"`, "rows", "[[2]]")

		s.model.Queue(testmodel.Answer("SELECT sum(salary) FROM staff_salaries"), testmodel.Answer("DELETE FROM orders"),
			testmodel.Refuse("No weather here."), testmodel.Reply{Status: 401, Content: "wrong key"})
		s.query(ana, object{"question": "what do we pay"}).is(403).omits("staff_salaries")
		s.call(ana, "GET /v1/traces", "", nil).is(200).omits("staff_salaries")
		s.query(ana, object{"question": "clear out"}).is(403).has("error.sqlstate", `"25006"`)
		s.query(ana, object{"question": "will it rain"}).is(422).has("error.sqlstate", `"SL002"`)
		s.query(ana, object{"question": "anything"}).is(502).has("error.sqlstate", `"SL003"`)

		// The minute may turn once.
		s.model.Respond(func(testmodel.Request) testmodel.Reply { return testmodel.Refuse("No.") })
		var limited response
		for i := 0; i < 3 && limited.status != 429; i++ {
			limited = s.query(tim, object{"question": fmt.Sprint("question ", i)})
		}
		limited.is(429).has("error.sqlstate", `"54000"`)
	})
}

func TestSummaries(t *testing.T) {
	t.Parallel()
	s := newSite(t, schema.Postgres, options{more: "model: {share: rows}"})
	s.model.Queue(testmodel.Reply{Content: `{"summary": "Each category has 5 products."}`},
		testmodel.Reply{Content: `{"summary": "Each category has 731 products."}`})
	question := object{"question": "products by category"}
	s.query(ana, question).is(200).has("summary", `"Each category has 5 products."`, "usage.calls", "1")
	s.query(ana, question).is(200).has("summary", "", "rows.#", "4")
	question["summary"] = false
	s.query(ana, question).is(200).has("usage.calls", "0")
}

func TestRouting(t *testing.T) {
	t.Parallel()
	server := testserver.Shared(t, schema.Postgres)
	fleet := server.NewDatabase(t, "CREATE TABLE trucks (id int); CREATE TABLE products (id int)")
	s := serve(t, schema.Postgres, fmt.Sprintf(`
databases: {shop: {url: %q}, fleet: {url: %[2]q}, secret: {url: %[2]q}}
users: {ana: {password: ana, role: reader}}
roles: {reader: {databases: {shop: {allow: ["*"]}, fleet: {allow: ["*"]}}}}`, server.ShopURL(), fleet.URL))
	s.model.Queue(testmodel.Answer("SELECT count(*) FROM trucks"), testmodel.Answer("SELECT count(*) FROM products"))
	s.query(ana, object{"question": "how many trucks"}).is(200).has("database", `"fleet"`, "rows", "[[0]]")
	s.query(ana, object{"question": "how many products"}).is(422).
		has("error.sqlstate", `"SL001"`, "databases", `["fleet","shop"]`).omits("secret")
	s.query(ana, object{"question": "how many products", "database": "shop"}).is(200).has("rows", "[[20]]")
	s.query(ana, object{"sql": "SELECT 1"}).is(400).says("fleet, shop")
}
