package telemetry

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/proxy"
)

// newSampler reads OTEL_TRACES_SAMPLER. The SDK would too, but keeps its sampler
// to itself, and allocates even for a span that it drops.
func newSampler() (sdktrace.Sampler, error) {
	setting := cmp.Or(choice("OTEL_TRACES_SAMPLER"), "parentbased_always_on")
	name, followsParent := strings.CutPrefix(setting, "parentbased_")
	var sampler sdktrace.Sampler
	switch name {
	case "always_on":
		sampler = sdktrace.AlwaysSample()
	case "always_off":
		sampler = sdktrace.NeverSample()
	case "traceidratio":
		argument := cmp.Or(choice("OTEL_TRACES_SAMPLER_ARG"), "1")
		ratio, err := strconv.ParseFloat(argument, 64)
		if inRange := ratio >= 0 && ratio <= 1; err != nil || !inRange {
			return nil, fmt.Errorf("OTEL_TRACES_SAMPLER_ARG is %q; set it to a number from 0 to 1, such as 0.01", argument)
		}
		sampler = sdktrace.TraceIDRatioBased(ratio)
	default:
		return nil, fmt.Errorf("OTEL_TRACES_SAMPLER is %q; set it to always_on, always_off or traceidratio, "+
			"with or without parentbased_ before it", setting)
	}
	if followsParent {
		sampler = sdktrace.ParentBased(sampler)
	}
	return sampler, nil
}

// draw asks the sampler about a new trace. If it is wanted, a span started in
// the context gets the id that the sampler saw.
func draw(sampler sdktrace.Sampler) (_ context.Context, wanted bool) {
	ctx, id := context.Background(), newTraceID()
	if sampler.ShouldSample(sdktrace.SamplingParameters{ParentContext: ctx, TraceID: id}).Decision == sdktrace.Drop {
		return ctx, false
	}
	return context.WithValue(ctx, drawnIDs{}, id), true
}

func newTraceID() (id trace.TraceID) {
	binary.BigEndian.PutUint64(id[:8], max(1, rand.Uint64()))
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	return id
}

// drawnIDs is an id generator that honours draw, and the key that it finds the id under.
type drawnIDs struct{}

func (d drawnIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	id, drawn := ctx.Value(d).(trace.TraceID)
	if !drawn {
		id = newTraceID()
	}
	return id, d.NewSpanID(ctx, id)
}

func (drawnIDs) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], max(1, rand.Uint64()))
	return id
}

// parentOf finds the caller's span: in a sqlcommenter comment, or else in the request.
func parentOf(e *proxy.Event) trace.SpanContext {
	for _, comment := range e.Comments {
		parent := commented(comment, "traceparent='")
		if parent == "" {
			continue
		}
		carrier := propagation.MapCarrier{"traceparent": parent, "tracestate": commented(comment, "tracestate='")}
		ctx := propagation.TraceContext{}.Extract(context.Background(), carrier)
		if found := trace.SpanContextFromContext(ctx); found.IsValid() {
			return found
		}
	}
	return e.Parent
}

// commented returns the URL-encoded value that follows opening, up to its closing quote.
func commented(comment, opening string) string {
	_, value, _ := strings.Cut(comment, opening)
	value, _, _ = strings.Cut(value, "'")
	value, _ = url.PathUnescape(value) // a broken value is none
	return value
}
