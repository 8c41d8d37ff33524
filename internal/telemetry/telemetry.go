// Package telemetry turns a gate's events into traces, metrics and log lines.
//
// Start reads the standard OTEL_* variables, and exports nothing without them.
// Nothing that it emits holds a literal, a parameter, a question, a row or an
// error's text, unless SLUICE_TRACE_CONTENT asks for statements in spans.
package telemetry

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/proxy"
)

// flushTime is how long a collector may hold up the end of the process.
const flushTime = 3 * time.Second

// Telemetry is a proxy.Observer. It must come before any that reads Event.TraceID.
type Telemetry struct {
	tally    *tally
	tracer   *tracer
	journal  *journal
	registry *prometheus.Registry
	meters   *metric.MeterProvider
	closers  []func(context.Context) error
}

// Start sets up the process's providers of traces and metrics. It must be closed.
func Start(ctx context.Context, version string) (*Telemetry, error) {
	complaints := rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		complaints.Do(func() { slog.Warn("telemetry is not exported", "error", err) })
	}))
	about, err := resource.New(ctx,
		resource.WithAttributes(
			keyService.String("sluice"), keyVersion.String(version), keyInstance.String(uuid.NewString())),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	t := &Telemetry{tally: newTally(), registry: prometheus.NewRegistry()}
	if err := errors.Join(t.startMetrics(ctx, about), t.startTraces(ctx, about)); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Telemetry) startMetrics(ctx context.Context, about *resource.Resource) error {
	t.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	scraped, err := exporter.New(
		exporter.WithRegisterer(t.registry), exporter.WithProducer(t.tally), exporter.WithoutScopeInfo())
	if err != nil {
		return err
	}
	options := []metric.Option{metric.WithResource(about), metric.WithReader(scraped)}
	pushed, err := metricExporter(ctx)
	if err != nil {
		return err
	}
	if pushed != nil {
		options = append(options, metric.WithReader(metric.NewPeriodicReader(pushed, metric.WithProducer(t.tally))))
		t.Count()
	}
	t.meters = metric.NewMeterProvider(options...)
	t.closers = append(t.closers, t.meters.Shutdown)
	otel.SetMeterProvider(t.meters)
	return nil
}

func (t *Telemetry) startTraces(ctx context.Context, about *resource.Resource) error {
	spans, err := spanExporter(ctx)
	if spans == nil || err != nil {
		return err
	}
	sampler, err := newSampler()
	if err != nil {
		return err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithResource(about), sdktrace.WithBatcher(spans),
		sdktrace.WithSampler(sampler), sdktrace.WithIDGenerator(drawnIDs{}))
	t.closers = append(t.closers, provider.Shutdown)
	otel.SetTracerProvider(provider)
	content, _ := strconv.ParseBool(os.Getenv("SLUICE_TRACE_CONTENT")) // anything but true keeps it out
	t.tracer = &tracer{Tracer: provider.Tracer(scope), sampler: sampler, content: content}
	return nil
}

// Count has statements counted from now on. Until something can read the metrics, they are not.
func (t *Telemetry) Count() { t.tally.on.Store(true) }

// Log has refusals and failures logged, and at debug level every event. Call it
// before there are events.
func (t *Telemetry) Log() {
	t.journal = newJournal()
	t.closers = append(t.closers, t.journal.close)
}

// Handler serves the metrics to Prometheus.
func (t *Telemetry) Handler() http.Handler {
	return promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{})
}

// Ready implements proxy.Observer.
func (*Telemetry) Ready() error { return nil }

// Trace implements proxy.Observer.
func (t *Telemetry) Trace(ctx context.Context, e *proxy.Event) context.Context {
	if t.tracer == nil {
		return ctx
	}
	return t.tracer.begin(ctx, e)
}

// Observe implements proxy.Observer.
func (t *Telemetry) Observe(e *proxy.Event) {
	outcome := traffic.OutcomeOf(e)
	if !e.LoginOnly {
		parent := parentOf(e)
		if parent.IsValid() {
			e.TraceID = parent.TraceID().String()
		}
		if t.tracer != nil {
			t.tracer.finish(e, parent, outcome)
		}
	}
	if t.tally.on.Load() {
		t.tally.count(e, outcome)
	}
	if t.journal != nil {
		t.journal.note(e, outcome)
	}
}

// Close exports what is pending.
func (t *Telemetry) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTime)
	defer cancel()
	var closing sync.WaitGroup
	for _, shutdown := range t.closers {
		closing.Go(func() {
			if err := shutdown(ctx); err != nil {
				otel.Handle(err)
			}
		})
	}
	closing.Wait()
}
