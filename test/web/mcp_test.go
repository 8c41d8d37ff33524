package web

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
)

// assistant is an MCP client.
type assistant struct {
	t       *testing.T
	session *mcp.ClientSession
}

func connect(t *testing.T, transport mcp.Transport) assistant {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	check(t, err)
	t.Cleanup(func() { check(t, session.Close()) })
	return assistant{t, session}
}

type authorizing struct {
	login string
	next  http.RoundTripper
}

func (a authorizing) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", a.login)
	return a.next.RoundTrip(r)
}

func (s *site) assistant(login string) assistant {
	client := &http.Client{Transport: authorizing{login, s.client.Transport}}
	return connect(s.t, &mcp.StreamableClientTransport{Endpoint: s.url + "/mcp", HTTPClient: client})
}

func (a assistant) call(fails bool, tool string, arguments object) document {
	a.t.Helper()
	result, err := a.session.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	check(a.t, err)
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError != fails {
		a.t.Errorf("%s %v: is an error: %t: %.1000s", tool, arguments, result.IsError, text)
	}
	return document{a.t, text}
}

func (a assistant) use(tool string, arguments object) document {
	a.t.Helper()
	return a.call(false, tool, arguments)
}

func (a assistant) offers(tool string) bool {
	list, err := a.session.ListTools(a.t.Context(), nil)
	check(a.t, err)
	return slices.ContainsFunc(list.Tools, func(t *mcp.Tool) bool { return t.Name == tool })
}

func TestMCPOverHTTP(t *testing.T) {
	overEngines(t, func(t *testing.T, s *site) {
		a, operator := s.assistant("Bearer ana-token"), s.assistant(olivia)
		a.use("list_databases", nil).says("shop (" + string(s.engine))
		a.use("search_schema", nil).says("customers", "events").omits("staff_salaries")
		a.use("search_schema", object{"words": "customer email, ssn and salary"}).says("email").omits("ssn", "salar")
		a.use("describe_table", object{"table": "Customers"}).says("email").omits("ssn")
		a.call(true, "describe_table", object{"table": "staff_salaries"}).says("search_schema")
		a.use("look_up_knowledge", object{"words": "range and payroll"}).says("every row of products").omits("salar")
		operator.use("look_up_knowledge", object{"words": "payroll"}).says("staff_salaries")

		const tenants = "SELECT DISTINCT tenant_id FROM customers"
		a.use("run_sql", object{"sql": tenants}).has("rows", "[[1]]", "truncated", "")
		s.assistant(ben).use("run_sql", object{"sql": tenants}).has("rows", "[[2]]")
		a.use("run_sql", object{
			"sql": s.pick("SELECT $1::bigint", "SELECT CAST(? AS SIGNED)"), "params": []any{json.Number("9007199254740993")},
		}).has("rows", "[[9007199254740993]]")
		a.call(true, "run_sql", object{"sql": "DELETE FROM orders"}).has("error.sqlstate", `"25006"`)
		a.call(true, "run_sql", object{"sql": "SELECT 1", "role": "owner"}).says("role")
		a.call(true, "estimate_cost", object{"sql": "SELECT sum(amount) FROM events"}).has("error.sqlstate", `"53400"`)
		a.use("estimate_cost", object{"sql": "SELECT * FROM products"}).has("estimate.scan_rows", "20", "rows", "")

		const many = "SELECT id, kind FROM events WHERE id <= 10000"
		a.use("run_sql", object{"sql": many}).has("rows.#", "100", "truncated", "true").says("max_rows")
		cut := operator.use("run_sql", object{"sql": many, "max_rows": 10000}).has("truncated", "true").says("max_bytes")
		if cut.has("rows.#", cut.get("row_count").Raw); len(cut.text) > 33_000 || len(cut.text) < 30_000 {
			t.Errorf("a cut result has %d bytes", len(cut.text))
		}
		operator.use("run_sql", object{"sql": many, "max_rows": 10000, "max_bytes": 1 << 20}).has("rows.#", "10000", "truncated", "")
		a.use("run_sql", object{"sql": "SELECT repeat('茶', 100000)"}).has("rows.#", "1", "truncated", "true").says("茶…[cut]")

		s.model.Queue(testmodel.Clarify("Which things?"), testmodel.Answer("SELECT count(*) FROM products"),
			testmodel.Answer("SELECT 20"))
		unclear := a.call(true, "ask", object{"question": "how many things"}).has("clarifying_question", `"Which things?"`)
		a.use("ask", object{"question": "products", "history": unclear.history()}).has("rows", "[[20]]")
		a.use("ask", object{"question": "size of the range"}).has("sql", `"SELECT 20"`)
		a.use("give_feedback", object{
			"question": "size of the range", "verdict": "wrong", "corrected_sql": "SELECT count(id) FROM products",
		})
		a.call(true, "give_feedback", object{"question": "size of the range", "verdict": "fine"}).says("verdict")

		if a.offers("summarize_traces") || a.offers("propose_knowledge") || !operator.offers("propose_knowledge") {
			t.Error("the operators' tools are offered to the wrong users")
		}
		if _, err := a.session.CallTool(t.Context(), &mcp.CallToolParams{Name: "summarize_traces"}); err == nil {
			t.Error("an analyst can read all traces")
		}
		operator.use("summarize_traces", nil).says(`"rated_wrong":1`, "how many things")
		operator.use("propose_knowledge", nil).says("SELECT count(id) FROM products")
	})
}

func TestMCPOnStdio(t *testing.T) {
	t.Parallel()
	for _, engine := range testserver.Engines {
		t.Run(string(engine), func(t *testing.T) {
			t.Parallel()
			command := testserver.Command(t, "mcp", "--url", testserver.Shared(t, engine).ShopURL())
			a := connect(t, &mcp.CommandTransport{Command: command})
			a.use("run_sql", object{"sql": "SELECT count(*) FROM products"}).has("rows", "[[20]]")
			var large sync.WaitGroup
			for _, n := range []string{"7000", "8000", "9000"} {
				large.Go(func() {
					a.use("run_sql", object{"sql": "SELECT id, kind FROM events WHERE id <= " + n, "max_rows": 9999, "max_bytes": 1 << 20}).
						has("rows.#", n)
				})
			}
			large.Wait()
			a.call(true, "run_sql", object{"sql": "DROP TABLE products"}).has("error.sqlstate", `"25006"`)
		})
	}
}
