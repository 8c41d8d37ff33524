package telemetry

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

func lookup() *proxy.Event {
	phase := proxy.Phase{Start: time.Now(), Duration: 80 * time.Microsecond}
	return &proxy.Event{
		Login: proxy.Login{User: "ana", Database: "shop", Interface: "postgres"}, Role: "analyst", Upstream: "127.0.0.1:5432",
		Verdict: &guard.Verdict{ID: 1}, Shape: "SELECT v FROM t WHERE id = ?", Comments: []string{"a comment"},
		Rows: 1, Batched: true, Total: phase, Guard: phase, Run: phase,
	}
}

func TestAStatementThatIsNotSampledAllocatesNothing(t *testing.T) {
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	t.Setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
	t.Setenv("OTEL_TRACES_SAMPLER_ARG", "0.000000000001")
	telemetry, err := Start(t.Context(), "test")
	if err != nil {
		t.Fatal(err)
	}
	defer telemetry.Close()
	telemetry.Log()
	var monitor traffic.Monitor
	e := lookup()
	if n := testing.AllocsPerRun(1000, func() { telemetry.Observe(e); monitor.Observe(e) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestMadeUpErrorCodesAreBounded(t *testing.T) {
	tally, e := newTally(), lookup()
	for i := range maxSeries + 500 {
		e.Err = &policy.ServerError{SQLState: fmt.Sprintf("%05d", i)}
		tally.count(e, traffic.OutcomeOf(e))
	}
	all, events := *tally.all.Load(), int64(0)
	for _, s := range all {
		events += s.events.Load()
	}
	if len(all) > maxSeries+1 || events != maxSeries+500 {
		t.Errorf("%d series count %d events", len(all), events)
	}
}

func FuzzParent(f *testing.F) {
	const valid = "traceparent='00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01'"
	f.Add("app='x'," + valid + ",tracestate='vendor%3Dvalue'")
	f.Add("traceparent='00-" + strings.Repeat("0", 32) + "-00f067aa0ba902b7-01'")
	f.Add("traceparent='%")
	f.Fuzz(func(t *testing.T, comment string) {
		if !parentOf(&proxy.Event{Comments: []string{comment, valid}}).IsValid() {
			t.Error("one comment hides another's parent")
		}
	})
}
