package test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	collectmetrics "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	collecttraces "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	metrics "go.opentelemetry.io/proto/otlp/metrics/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// collector decodes OTLP. Read it once sluice has ended.
type collector struct {
	env []string

	mu      sync.Mutex
	spans   []*traces.Span
	metrics map[string]*metrics.Metric
	// text is all that arrived.
	text string
}

type traceService struct {
	collecttraces.UnimplementedTraceServiceServer
	*collector
}

func (c traceService) Export(_ context.Context, r *collecttraces.ExportTraceServiceRequest) (*collecttraces.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text += r.String()
	for _, resource := range r.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			c.spans = append(c.spans, scope.Spans...)
		}
	}
	return &collecttraces.ExportTraceServiceResponse{}, nil
}

type metricService struct {
	collectmetrics.UnimplementedMetricsServiceServer
	*collector
}

func (c metricService) Export(_ context.Context, r *collectmetrics.ExportMetricsServiceRequest) (*collectmetrics.ExportMetricsServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text += r.String()
	for _, resource := range r.ResourceMetrics {
		for _, scope := range resource.ScopeMetrics {
			for _, m := range scope.Metrics {
				c.metrics[m.Name] = m
			}
		}
	}
	return &collectmetrics.ExportMetricsServiceResponse{}, nil
}

func startCollector(t *testing.T, protocol string) *collector {
	c := &collector{metrics: map[string]*metrics.Metric{}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var spans collecttraces.ExportTraceServiceRequest
		var points collectmetrics.ExportMetricsServiceRequest
		switch {
		case r.URL.Path == "/v1/traces" && proto.Unmarshal(body, &spans) == nil:
			traceService{collector: c}.Export(r.Context(), &spans)
		case r.URL.Path == "/v1/metrics" && proto.Unmarshal(body, &points) == nil:
			metricService{collector: c}.Export(r.Context(), &points)
		default:
			t.Errorf("the collector cannot read a request for %s", r.URL.Path)
		}
	}))
	if protocol == "grpc" {
		c.serveGRPC(t, server.Listener)
	} else {
		server.Start()
		t.Cleanup(server.Close)
	}
	c.env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + server.Listener.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol}
	return c
}

func (c *collector) serveGRPC(t *testing.T, listener net.Listener) {
	server := grpc.NewServer()
	collecttraces.RegisterTraceServiceServer(server, traceService{collector: c})
	collectmetrics.RegisterMetricsServiceServer(server, metricService{collector: c})
	go server.Serve(listener)
	t.Cleanup(server.Stop)
}

// find returns the spans that have all the attributes, each given as key=value.
func (c *collector) find(attributes ...string) []*traces.Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.spans), func(s *traces.Span) bool { return !hasAll(s.Attributes, attributes...) })
}

func (c *collector) one(t *testing.T, attributes ...string) *traces.Span {
	t.Helper()
	found := c.find(attributes...)
	if len(found) != 1 {
		t.Fatalf("%d spans have %q, of:\n%s", len(found), attributes, c.text)
	}
	return found[0]
}

// children returns a span's children by name.
func (c *collector) children(parent *traces.Span) map[string]*traces.Span {
	children := map[string]*traces.Span{}
	for _, s := range c.find() {
		if slices.Equal(s.ParentSpanId, parent.SpanId) && slices.Equal(s.TraceId, parent.TraceId) {
			children[s.Name] = s
		}
	}
	return children
}

func hasAll(attributes []*common.KeyValue, wanted ...string) bool {
	var have []string
	for _, a := range attributes {
		value := a.Value.GetStringValue()
		switch v := a.Value.Value.(type) {
		case *common.AnyValue_IntValue:
			value = fmt.Sprint(v.IntValue)
		case *common.AnyValue_BoolValue:
			value = fmt.Sprint(v.BoolValue)
		}
		have = append(have, a.Key+"="+value)
	}
	return !slices.ContainsFunc(wanted, func(w string) bool { return !slices.Contains(have, w) })
}
