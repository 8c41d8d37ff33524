package model

import (
	"cmp"
	"context"
	"net/url"
	"strconv"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"
)

// Every name that questions give to telemetry. The gen_ai ones follow the
// semantic conventions v1.41.0. No value holds a question, a prompt or an error's text.
const (
	scope = "github.com/sluice/sluice/nlq"

	operationChat  = "chat"
	operationEmbed = "embeddings"
	spanRetrieval  = "retrieval"

	metricDuration = "gen_ai.client.operation.duration"
	metricTokens   = "gen_ai.client.token.usage" //nolint:gosec // a metric's name
	metricSpend    = "sluice.model.spend"

	keyOperation    = attribute.Key("gen_ai.operation.name")
	keyProvider     = attribute.Key("gen_ai.provider.name")
	keyModel        = attribute.Key("gen_ai.request.model")
	keyInputTokens  = attribute.Key("gen_ai.usage.input_tokens")
	keyOutputTokens = attribute.Key("gen_ai.usage.output_tokens")
	keyTokenType    = attribute.Key("gen_ai.token.type")
	keyFinish       = attribute.Key("gen_ai.response.finish_reasons")
	keyAddress      = attribute.Key("server.address")
	keyPort         = attribute.Key("server.port")
	keyError        = attribute.Key("error.type")
	keyTables       = attribute.Key("sluice.retrieval.tables")
	keySections     = attribute.Key("sluice.retrieval.sections")
	keyWholeSchema  = attribute.Key("sluice.retrieval.whole_schema")
)

// providers names the hosts that the conventions know. Any other speaks as OpenAI.
var providers = map[string]string{
	"api.anthropic.com":                 "anthropic",
	"api.deepseek.com":                  "deepseek",
	"api.groq.com":                      "groq",
	"api.mistral.ai":                    "mistral_ai",
	"generativelanguage.googleapis.com": "gcp.gemini",
}

// ObserveRetrieval starts the span of choosing what a prompt holds.
func ObserveRetrieval(ctx context.Context) (_ context.Context, end func(tables, sections int, whole bool)) {
	ctx, span := otel.Tracer(scope).Start(ctx, spanRetrieval)
	return ctx, func(tables, sections int, whole bool) {
		span.SetAttributes(keyTables.Int(tables), keySections.Int(sections), keyWholeSchema.Bool(whole))
		span.End()
	}
}

// observe starts the span of one call. Its end records the metrics too.
func (c *Client) observe(ctx context.Context, operation string) (_ context.Context, end func(Reply, error)) {
	labels := []attribute.KeyValue{
		keyOperation.String(operation),
		keyProvider.String(cmp.Or(providers[c.Host()], "openai")),
		keyModel.String(c.Name),
	}
	if u, err := url.Parse(c.URL()); err == nil {
		port, _ := strconv.Atoi(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
		labels = append(labels, keyAddress.String(u.Hostname()), keyPort.Int(port))
	}
	start := time.Now()
	ctx, span := otel.Tracer(scope).Start(ctx, operation+" "+c.Name,
		trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(labels...))
	return ctx, func(reply Reply, err error) {
		defer span.End()
		meter := otel.Meter(scope)
		if err != nil {
			fault := keyError.String(string(cmp.Or(FaultOf(err), "cancelled")))
			labels = append(labels, fault)
			span.SetAttributes(fault)
			span.SetStatus(codes.Error, "")
		} else {
			span.SetAttributes(keyInputTokens.Int(reply.InputTokens))
			if operation == operationChat {
				span.SetAttributes(keyOutputTokens.Int(reply.OutputTokens), keyFinish.StringSlice([]string{reply.finish()}))
			}
			recordUse(ctx, meter, reply, metric.WithAttributes(labels...))
		}
		// An instrument comes back usable even with an error, which the SDK reports itself.
		duration, _ := meter.Float64Histogram(metricDuration, metric.WithUnit("s"),
			metric.WithDescription("Duration of a model call."), buckets(0.01, 2))
		duration.Record(ctx, time.Since(start).Seconds(), metric.WithAttributes(labels...))
	}
}

func recordUse(ctx context.Context, meter metric.Meter, reply Reply, labels metric.MeasurementOption) {
	tokens, _ := meter.Int64Histogram(metricTokens, metric.WithUnit("{token}"),
		metric.WithDescription("Tokens of a model call."), buckets(1, 4))
	tokens.Record(ctx, int64(reply.InputTokens), labels, metric.WithAttributes(keyTokenType.String("input")))
	if reply.OutputTokens > 0 {
		tokens.Record(ctx, int64(reply.OutputTokens), labels, metric.WithAttributes(keyTokenType.String("output")))
	}
	spend, _ := meter.Float64Counter(metricSpend, metric.WithUnit("{USD}"),
		metric.WithDescription("Dollars spent on model calls, at the configured prices."))
	spend.Add(ctx, reply.Dollars, labels)
}

func (r Reply) finish() string {
	switch {
	case r.CutOff:
		return "length"
	case len(r.ToolCalls) > 0:
		return "tool_calls"
	}
	return "stop"
}

// buckets gives the conventions' fourteen boundaries.
func buckets(first, factor float64) metric.HistogramOption {
	bounds := []float64{first}
	for len(bounds) < 14 {
		bounds = append(bounds, bounds[len(bounds)-1]*factor)
	}
	return metric.WithExplicitBucketBoundaries(bounds...)
}
