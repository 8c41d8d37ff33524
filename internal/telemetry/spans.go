package telemetry

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/proxy"
)

// tracer writes a statement's spans once it has ended, from its phases. Only a
// question's span starts earlier, to be the parent of the model's.
type tracer struct {
	trace.Tracer
	sampler sdktrace.Sampler
	// content puts statements and questions in spans as they were written.
	content bool
}

func (t *tracer) begin(ctx context.Context, e *proxy.Event) context.Context {
	if e.Span == nil {
		t.start(trace.ContextWithSpanContext(ctx, parentOf(e)), e)
	}
	return trace.ContextWithSpan(ctx, e.Span)
}

func (t *tracer) start(ctx context.Context, e *proxy.Event) {
	kind := trace.SpanKindServer
	if e.Probe {
		kind = trace.SpanKindInternal
	}
	_, e.Span = t.Start(ctx, "sluice", trace.WithSpanKind(kind), trace.WithTimestamp(e.Total.Start))
}

func (t *tracer) finish(e *proxy.Event, parent trace.SpanContext, outcome traffic.Outcome) {
	if e.Span == nil && parent.IsValid() {
		t.start(trace.ContextWithSpanContext(context.Background(), parent), e)
	} else if e.Span == nil {
		ctx, wanted := draw(t.sampler)
		if !wanted {
			return
		}
		t.start(ctx, e)
	}
	if !e.Span.IsRecording() {
		return
	}
	e.TraceID = e.Span.SpanContext().TraceID().String()
	name, database := t.describe(e)
	status := statusOf(systemOf(e.Server), outcome)
	ctx := trace.ContextWithSpan(context.Background(), e.Span)
	client := slices.Concat(database, serverOf(e.Upstream))
	t.child(ctx, "guard", e.Guard, trace.SpanKindInternal, nil, keyGuardHit.Bool(e.GuardCached))
	t.child(ctx, "pool wait", e.Wait, trace.SpanKindInternal, nil, poolOf(e.Database, e.Upstream))
	estimate := keyEstimate.Int64(int64(min(e.Estimate, traffic.MaxEstimate)))
	if e.CostCached && e.Cost.Start.IsZero() {
		t.child(ctx, "cost", proxy.Phase{Start: e.Run.Start}, trace.SpanKindInternal, nil, estimate, keyCostHit.Bool(true))
	}
	t.child(ctx, "cost", e.Cost, trace.SpanKindClient, nil,
		append(serverOf(e.Upstream), keySystem.String(systemOf(e.Server)), estimate, keyCostHit.Bool(false))...)
	t.child(ctx, name, e.Run, trace.SpanKindClient, status, append(client, keyReturned.Int64(e.Rows))...)

	host, _, _ := net.SplitHostPort(e.Address)
	e.Span.SetName("sluice " + name)
	e.Span.SetAttributes(append(database,
		keyUser.String(e.User), keyRole.String(e.Role), keyInterface.String(e.Interface), keyClient.String(host),
		keySession.Int64(int64(e.SessionID)), keyVerdict.String(outcome.Verdict), estimate, keyRows.Int64(e.Rows),
		keyGuardHit.Bool(e.GuardCached), keyCostHit.Bool(e.CostCached), keyBatched.Bool(e.Batched))...)
	if outcome.Rule != "" {
		e.Span.SetAttributes(keyRule.String(outcome.Rule))
	}
	if e.Probe {
		e.Span.SetAttributes(keyProbe.Bool(true))
	}
	if e.Question != "" {
		e.Span.SetAttributes(keyQuestionHit.Bool(e.Ask.Start.IsZero() || reused(e.Answers)))
	}
	if e.Question != "" && t.content {
		e.Span.SetAttributes(keyQuestion.String(validText(traffic.Clip(e.Question))))
	}
	end(e.Span, e.Total, status)
}

// reused reports whether there are answers, and none of them needed a model.
func reused(answers []*nlq.Answer) bool {
	return len(answers) > 0 && !slices.ContainsFunc(answers, func(a *nlq.Answer) bool {
		return a.Source != nlq.FromCache && a.Source != nlq.FromVerified
	})
}

// describe names a statement. One that the guard refused has no text: where it
// does not parse, nothing tells its names from its data.
func (t *tracer) describe(e *proxy.Event) (name string, described []attribute.KeyValue) {
	name = e.Database
	described = append(described, keySystem.String(systemOf(e.Server)), keyNamespace.String(e.Database))
	text := ""
	if v := e.Verdict; v != nil {
		name, text = cmp.Or(validText(v.Summary), name), v.Shape
		described = append(described, keySummary.String(name))
	}
	if t.content {
		text = cmp.Or(e.SQL, e.Text)
	}
	if text != "" {
		described = append(described, keyText.String(validText(traffic.Clip(text))))
	}
	return name, slices.Clip(described)
}

// validText mends a client's other encoding, for which OTLP would drop a whole batch.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func (t *tracer) child(ctx context.Context, name string, phase proxy.Phase, kind trace.SpanKind,
	status []attribute.KeyValue, attributes ...attribute.KeyValue,
) {
	if phase.Start.IsZero() {
		return
	}
	_, span := t.Start(ctx, name,
		trace.WithSpanKind(kind), trace.WithTimestamp(phase.Start), trace.WithAttributes(attributes...))
	end(span, phase, status)
}

func end(span trace.Span, phase proxy.Phase, status []attribute.KeyValue) {
	if status != nil {
		span.SetAttributes(status...)
		span.SetStatus(codes.Error, "")
	}
	span.End(trace.WithTimestamp(phase.Start.Add(phase.Duration)))
}
