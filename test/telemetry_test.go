package test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	traces "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

const (
	callerTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
	callerSpan  = "00f067aa0ba902b7"
	traceparent = " /*traceparent='00-" + callerTrace + "-" + callerSpan + "-01'*/"
)

func TestTelemetryOverOTLP(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		collector := startCollector(t, pick(engine, "grpc", "http/protobuf"))
		model := testmodel.Start(t, testmodel.Answer("SELECT count(*) FROM customers WHERE name <> 'zebra'"))
		sluice, address := shop(t, engine, "", "",
			append(append(collector.env, model.Env()...), "SLUICE_LOG_FORMAT=json", "SLUICE_LOG_LEVEL=debug")...)
		c := dial(t, address)
		c.must("SELECT id FROM products WHERE name <> 'zebra'" + traceparent)
		c.refused(c.query("DELETE FROM orders WHERE status = 'zebra' /* zebra */"), policy.Write)
		c.query("SELECT zebra zebra zebra")
		c.query("SELECT 'zebra")
		failed := c.query(pick(engine, "SELECT (kind || 'zebra')::int FROM events WHERE id = 1",
			"SELECT (SELECT id FROM events WHERE id < 3) = 'zebra'"))
		c.prepared("SELECT count(*) FROM orders WHERE status = $1", "zebra")
		if r := c.prepared("/* nl: how many customers are no zebra */"); r.err != nil {
			t.Fatal(r.err)
		}
		c.must("/* nl: how many customers are no zebra */")
		tryDial(t, sluice.URL(engine, "zebra", "zebra", "zebra"))
		tryDial(t, sluice.URL(engine, "ana", "ana", "zebra"))
		_, scraped := page(t, sluice, "/metrics")
		stopGently(t, sluice)

		system := "db.system.name=" + pick(engine, "postgresql", "mysql")
		if testserver.Shared(t, engine).MariaDB {
			system = "db.system.name=mariadb"
		}
		read := collector.one(t, "db.query.text=SELECT id FROM products WHERE name <> ?", "sluice.user=ana",
			"sluice.role=reader", "sluice.verdict=allowed", "sluice.rows=20", "sluice.cache.guard.hit=false")
		if hex.EncodeToString(read.TraceId) != callerTrace || hex.EncodeToString(read.ParentSpanId) != callerSpan ||
			read.Kind != traces.Span_SPAN_KIND_SERVER {
			t.Errorf("the statement's span does not serve its caller's: %v", read)
		}
		steps := collector.children(read)
		query := steps["SELECT products"]
		if steps["guard"] == nil || steps["cost"] == nil || steps["pool wait"] == nil ||
			query.GetKind() != traces.Span_SPAN_KIND_CLIENT || !hasAll(query.Attributes, system, "db.namespace=shop") {
			t.Errorf("the statement's steps are %v", steps)
		}
		collector.one(t, "sluice.verdict=refused", "error.type="+pick(engine, "25006", "1792"))
		collector.one(t, "sluice.verdict=failed", "db.response.status_code="+pick(engine, failed.Code, fmt.Sprint(failed.Number)))

		question := collector.one(t, "sluice.cache.translation.hit=false")
		call := collector.one(t, "gen_ai.operation.name=chat", fmt.Sprint("gen_ai.usage.input_tokens=", testmodel.PromptTokens))
		names := map[string]bool{}
		for _, span := range collector.find() {
			names[span.Name] = names[span.Name] || string(span.TraceId) == string(question.TraceId)
		}
		if !names[call.Name] || !names["retrieval"] || !names["SELECT customers"] {
			t.Errorf("the question's trace has %v", names)
		}
		for _, name := range []string{
			"db.client.operation.duration", "sluice.statements", "db.client.connection.count", "sluice.cache.lookups",
			"gen_ai.client.token.usage", "sluice.model.spend",
		} {
			if collector.metrics[name] == nil {
				t.Errorf("%s was not exported", name)
			}
		}

		for where, text := range map[string]string{"OTLP": collector.text, "/metrics": scraped, "the log": sluice.Output()} {
			if at := strings.Index(text, "zebra"); at >= 0 {
				t.Errorf("%s holds a client's text: %s", where, text[max(0, at-200):at+5])
			}
		}
		mustHold(t, sluice.Output(), `"trace_id":"`+callerTrace)
		for line := range strings.Lines(sluice.Output()) {
			if !json.Valid([]byte(line)) {
				t.Errorf("this line of the log is not JSON: %s", line)
			}
		}
	})
}

func TestSampling(t *testing.T) {
	t.Parallel()
	collector := startCollector(t, "http/protobuf")
	sluice, address := shop(t, schema.Postgres, "", "", append(collector.env,
		"OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.25", "SLUICE_TRACE_CONTENT=true")...)
	c := dial(t, address)
	for range 400 {
		c.must("SELECT id FROM products WHERE id = 1")
	}
	for range 10 {
		c.must("SELECT 'wanted'"+traceparent, "SELECT 'unwanted'"+strings.Replace(traceparent, "-01'", "-00'", 1))
	}
	stopGently(t, sluice)
	// The bounds are seven standard deviations from 100.
	if n := len(collector.find("sluice.user=ana", "db.query.summary=SELECT products")); n < 40 || n > 160 {
		t.Errorf("%d of 400 statements were traced", n)
	}
	if n := len(collector.find("sluice.user=ana", "db.query.text=SELECT 'wanted'"+traceparent)); n != 10 ||
		strings.Contains(collector.text, "unwanted") {
		t.Errorf("the caller's choice was not followed: %d of 10 wanted statements were traced", n)
	}
}

func TestACollectorThatHangsHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	deaf, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer deaf.Close()
	sluice, address := shop(t, schema.Postgres, "", "", "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+deaf.Addr().String(),
		"OTEL_EXPORTER_OTLP_TIMEOUT=600000", "OTEL_BSP_EXPORT_TIMEOUT=600000",
		"OTEL_BSP_MAX_QUEUE_SIZE=16", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE=4")
	c := dial(t, address)
	for range 100 {
		c.expect("SELECT 1", "1")
	}
	stopGently(t, sluice)
}

func TestWrongTelemetrySettingsStopTheStart(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{
		"OTEL_EXPORTER_OTLP_PROTOCOL=http/json", "OTEL_TRACES_EXPORTER=zipkin", "OTEL_TRACES_SAMPLER=some",
		"OTEL_TRACES_SAMPLER_ARG=1%", "SLUICE_LOG_LEVEL=loud", "SLUICE_LOG_FORMAT=xml",
	} {
		cmd := testserver.Command(t, "serve", testserver.Shared(t, schema.Postgres).ShopURL(), "--listen", testserver.FreeAddr(t))
		cmd.Env = append(cmd.Env, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+testserver.FreeAddr(t), "OTEL_TRACES_SAMPLER=traceidratio", setting)
		sluice := testserver.Launch(t, cmd)
		if name, _, _ := strings.Cut(setting, "="); sluice.Wait(t) != 1 || !strings.Contains(sluice.Output(), name) {
			t.Errorf("with %s: %s", setting, sluice.Output())
		}
	}
}

func TestMetricsCountAndReadinessChecks(t *testing.T) {
	t.Parallel()
	server := testserver.Start(t, schema.Postgres, testserver.Options{})
	database := server.NewDatabase(t, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
	sluice := testserver.Serve(t, openConfig("d", database.URL, "pool: 7", ""))
	c := dial(t, sluice.URL(schema.Postgres, "ana", "ana", "d"))
	c.must("SELECT id FROM t", "SELECT id FROM t", "SELECT id FROM t")
	c.query("DELETE FROM t")
	for words, want := range map[string]float64{
		`sluice_statements_total "allowed"`: 3, `sluice_statements_total "refused" "guard.`: 1, `sluice_rows_total`: 6,
		`db_client_operation_duration_seconds_count "postgresql"`: 3, `sluice_cache_lookups_total "guard" "hit"`: 2,
		`sluice_logins_total "allowed"`: 1, `db_client_connection_max`: 7, `sluice_sessions`: 1, `sluice_server_up`: 1,
	} {
		if got := metric(t, sluice, strings.Fields(words)...); got != want {
			t.Errorf("%s is %v, not %v", words, got, want)
		}
	}
	ready := func() bool { status, _ := page(t, sluice, "/readyz"); return status == http.StatusOK }
	if !ready() {
		t.Error("not ready while the database is up")
	}
	server.Stop(t)
	_, err := beside(t, sluice, "status", "--ready")
	if alive, _ := page(t, sluice, "/healthz"); ready() || err == nil || alive != http.StatusOK {
		t.Errorf("with the database down, /healthz gives %d and --ready %v", alive, err)
	}
	server.Restart(t)
	eventually(t, "sluice is ready again", ready)
	mustBeside(t, sluice, "status", "--ready")
}
