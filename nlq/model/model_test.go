package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
)

const (
	key  = "sk-secret-key"
	good = `{"choices":[{"message":{"content":"{}"}}],"usage":{"prompt_tokens":10,"completion_tokens":2}}`
)

var request = Request{Messages: []Message{{Role: User, Content: "private question"}}, Schema: json.RawMessage(`{}`), MaxTokens: 9}

type script func(w http.ResponseWriter, r *http.Request, body gjson.Result, call int64)

func serve(t *testing.T, handle script) (*Client, *atomic.Int64) {
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		handle(w, r, gjson.ParseBytes(body), calls.Add(1))
	}))
	t.Cleanup(server.Close)
	client := New(Endpoint{Name: "m", BaseURL: server.URL + "/v1/", APIKey: key, Price: Price{2, 10}})
	t.Cleanup(client.Close)
	return client, &calls
}

func always(status int, body string) script {
	return func(w http.ResponseWriter, _ *http.Request, _ gjson.Result, _ int64) {
		w.Header().Set("Retry-After-Ms", "1")
		w.WriteHeader(status)
		io.WriteString(w, body)
	}
}

func hang(_ http.ResponseWriter, r *http.Request, _ gjson.Result, _ int64) { <-r.Context().Done() }

func TestRejectedFieldsAreDroppedAndRemembered(t *testing.T) {
	has := func(path string) func(gjson.Result) bool {
		return func(body gjson.Result) bool { return body.Get(path).Exists() }
	}
	for name, c := range map[string]struct {
		rejects func(gjson.Result) bool
		message string
		tools   []Tool
		calls   int64
	}{
		"json_schema": {has("response_format.json_schema"), "This response_format type is unavailable now", nil, 2},
		"any format":  {has("response_format"), "response_format.type: Input should be 'json_schema'", nil, 3},
		"temperature": {has("temperature"), "Unsupported value: 'temperature' does not support 0", nil, 2},
		"max_tokens":  {has("max_tokens"), "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'", nil, 2},
		"tools":       {has("tools"), "smol does not support tools", []Tool{{"f", "d", "p"}}, 2},
		"buried":      {has("max_tokens"), "Provider returned error", nil, 5},
		"top_p":       {has("top_p"), "temperature and top_p cannot both be specified", nil, 1},
	} {
		t.Run(name, func(t *testing.T) {
			client, calls := serve(t, func(w http.ResponseWriter, r *http.Request, body gjson.Result, call int64) {
				if r.URL.Path != "/v1/chat/completions" || r.Header.Get("Authorization") != "Bearer "+key {
					t.Errorf("got %s with %q", r.URL, r.Header.Get("Authorization"))
				}
				if c.rejects(body) {
					always(400, fmt.Sprintf(`{"error":{"message":%q}}`, c.message))(w, r, body, call)
				} else {
					io.WriteString(w, good)
				}
			})
			asked := request
			asked.Tools = c.tools
			for want := c.calls; want <= c.calls+1; want++ {
				if _, err := client.Chat(t.Context(), asked); err != nil || calls.Load() != want {
					t.Fatalf("%d calls, want %d: %v", calls.Load(), want, err)
				}
			}
		})
	}
}

func TestAnswerIsFoundInTheMessage(t *testing.T) {
	for message, want := range map[string]string{
		`{"content":"<think>{\"draft\":1}</think>\n{}"}`:       "{}",
		`{"content":"only the closing tag</think>{}"}`:         "{}",
		`{"content":"<think>never closed {\"draft\":1}"}`:      "",
		`{"content":"{\"sql\":\"</think>\"}"}`:                 `{"sql":"</think>"}`,
		`{"content":"","reasoning":"{}"}`:                      "{}",
		`{"content":null,"reasoning_content":"{}"}`:            "{}",
		`{"content":"{}","reasoning":"thoughts"}`:              "{}",
		`{"content":[{"type":"text","text":"{}"},{"type":1}]}`: "{}",
	} {
		client, _ := serve(t, always(200, `{"choices":[{"message":`+message+`}]}`))
		reply, err := client.Chat(t.Context(), request)
		if err != nil || reply.Content != want || reply.InputTokens == 0 || reply.Dollars == 0 {
			t.Errorf("%s gave %+v, %v", message, reply, err)
		}
	}
}

func TestSilentTruncationIsToldFromALowCount(t *testing.T) {
	long := Request{Messages: []Message{{Role: User, Content: strings.Repeat("word ", 6000)}}, Schema: request.Schema}
	for reported, window := range map[int]int{2048: 2048, 4095: 4095, 100: 0, 1000: 0, 6003: 0} {
		client, _ := serve(t, always(200, fmt.Sprintf(
			`{"choices":[{"message":{"content":"x"},"finish_reason":"length"}],"usage":{"prompt_tokens":%d}}`, reported)))
		if reply, err := client.Chat(t.Context(), long); err != nil || reply.Window != window || !reply.CutOff {
			t.Errorf("%d tokens gave %+v, %v", reported, reply, err)
		}
	}
}

func TestFailuresAreNamedAndHoldNoKey(t *testing.T) {
	for _, c := range []struct {
		status int
		body   string
		want   Fault
	}{
		{401, `{"error":{"message":"Incorrect API key provided: sk-secr***ey"}}`, BadKey},
		{404, `{"error":"model m not found for ` + key + `"}`, NotFound},
		{400, `{"error":{"message":"maximum context length is 4096 tokens"}}`, TooLong},
		{400, `{"detail":"no: ` + key + `"}`, Rejected},
		{429, `{}`, RateLimited},
		{502, `<html>Bad Gateway</html>`, ServerFault},
		{200, `<html>Sign in</html>`, Garbled},
		{200, `{"choices":[]}`, Garbled},
		{200, `{"error":{"code":503,"message":"provider down"}}`, ServerFault},
	} {
		client, _ := serve(t, always(c.status, c.body))
		if _, err := client.Chat(t.Context(), request); FaultOf(err) != c.want || strings.Contains(err.Error(), "sk-") {
			t.Errorf("%d %s gave %v", c.status, c.body, err)
		}
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	other, reached := serve(t, always(200, good))
	client, _ := serve(t, func(w http.ResponseWriter, r *http.Request, _ gjson.Result, _ int64) {
		http.Redirect(w, r, other.URL()+"/chat/completions", http.StatusTemporaryRedirect)
	})
	if _, err := client.Chat(t.Context(), request); err == nil || reached.Load() != 0 {
		t.Errorf("the prompt went elsewhere: %v", err)
	}
}

func TestRetryAfter(t *testing.T) {
	for wait, wantCalls := range map[string]int64{"1": 2, "3600": 1} {
		var first atomic.Int64
		client, calls := serve(t, func(w http.ResponseWriter, _ *http.Request, _ gjson.Result, call int64) {
			if call == 1 {
				first.Store(time.Now().UnixNano())
				w.Header().Set("Retry-After", wait)
				w.WriteHeader(http.StatusTooManyRequests)
			} else if time.Since(time.Unix(0, first.Load())) >= time.Second {
				io.WriteString(w, good)
			}
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		_, err := client.Chat(ctx, request)
		cancel()
		if calls.Load() != wantCalls || (wantCalls == 2) != (err == nil) || (err != nil && FaultOf(err) != RateLimited) {
			t.Errorf("Retry-After %s: %d calls, %v", wait, calls.Load(), err)
		}
	}
}

func TestFallbackTakesOverFromAHang(t *testing.T) {
	first, hung := serve(t, hang)
	fallback, _ := serve(t, always(200, good))
	for range 2 {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		reply, err := Chain{first, fallback}.Chat(ctx, request)
		cancel()
		if err != nil || reply.Dollars != 40e-6 || hung.Load() != 1 {
			t.Fatalf("got %+v, %v after %d hangs", reply, err, hung.Load())
		}
	}
}

func TestCancelIsNoFault(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	first, _ := serve(t, func(w http.ResponseWriter, r *http.Request, body gjson.Result, call int64) {
		cancel()
		hang(w, r, body, call)
	})
	fallback, calls := serve(t, always(200, good))
	if _, err := (Chain{first, fallback}).Chat(ctx, request); !errors.Is(err, context.Canceled) || calls.Load() != 0 {
		t.Errorf("got %v, and %d calls of the fallback", err, calls.Load())
	}
}

func TestEmbed(t *testing.T) {
	client, _ := serve(t, always(200, `{"data":[{"index":1,"embedding":[3,4]},{"index":0,"embedding":[1,2]}]}`))
	vectors, err := client.Embed(t.Context(), []string{"a", "b"})
	if err != nil || !slices.Equal(slices.Concat(vectors...), []float32{1, 2, 3, 4}) {
		t.Errorf("got %v, %v", vectors, err)
	}
	if _, err := client.Embed(t.Context(), []string{"a", "b", "c"}); FaultOf(err) != Garbled {
		t.Errorf("a missing vector gave %v", err)
	}
}

func TestTelemetryHasCountsAndNoContent(t *testing.T) {
	spans, reader := tracetest.NewSpanRecorder(), sdkmetric.NewManualReader()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	ctx, parent := otel.Tracer("test").Start(t.Context(), "statement")
	for _, handler := range []script{always(200, good), always(404, `{"error":"private question"}`)} {
		client, _ := serve(t, handler)
		client.Chat(ctx, request)
	}
	var all strings.Builder
	for _, span := range spans.Ended() {
		if span.Parent().SpanID() != parent.SpanContext().SpanID() {
			t.Errorf("%s is no child of the statement", span.Name())
		}
		fmt.Fprintln(&all, span.Name(), span.Status(), span.Events())
		for _, a := range span.Attributes() {
			fmt.Fprintf(&all, "%s=%v\n", a.Key, a.Value.AsInterface())
		}
	}
	var metrics metricdata.ResourceMetrics
	reader.Collect(ctx, &metrics)
	fmt.Fprint(&all, metrics.ScopeMetrics)
	for _, want := range []string{
		"chat m", "gen_ai.usage.input_tokens=10", "gen_ai.usage.output_tokens=2", "error.type=not_found",
		"gen_ai.client.token.usage", "gen_ai.client.operation.duration", "sluice.model.spend",
	} {
		if !strings.Contains(all.String(), want) {
			t.Errorf("no %s in\n%s", want, all.String())
		}
	}
	if strings.Contains(all.String(), "private") || strings.Contains(all.String(), key) {
		t.Errorf("content in\n%s", all.String())
	}
}
