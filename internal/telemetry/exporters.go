package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
)

const (
	overGRPC = "grpc"
	overHTTP = "http/protobuf"
)

// choice reads a variable that names one of a few things, in any letter case.
func choice(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }

// protocolOf says how a signal, TRACES or METRICS, is exported; empty if it is
// not. The exporters read the other variables themselves.
func protocolOf(signal string) (string, error) {
	otlp := func(setting string) string {
		return cmp.Or(choice("OTEL_EXPORTER_OTLP_"+signal+"_"+setting), choice("OTEL_EXPORTER_OTLP_"+setting))
	}
	variable := "OTEL_" + signal + "_EXPORTER"
	exporter, protocol := choice(variable), cmp.Or(otlp("PROTOCOL"), overHTTP)
	switch {
	case choice("OTEL_SDK_DISABLED") == "true", exporter == "none", exporter == "" && otlp("ENDPOINT") == "",
		exporter == "prometheus" && signal == "METRICS":
		return "", nil
	case exporter != "" && exporter != "otlp":
		return "", fmt.Errorf("%s is %q; set it to otlp or none", variable, exporter)
	case protocol != overGRPC && protocol != overHTTP:
		return "", fmt.Errorf("the OTLP protocol for %s is %q; set OTEL_EXPORTER_OTLP_PROTOCOL to %s or %s",
			strings.ToLower(signal), protocol, overGRPC, overHTTP)
	}
	return protocol, nil
}

// spanExporter returns nil where traces are off.
func spanExporter(ctx context.Context) (trace.SpanExporter, error) {
	protocol, err := protocolOf("TRACES")
	switch protocol {
	case overGRPC:
		return otlptracegrpc.New(ctx)
	case overHTTP:
		return otlptracehttp.New(ctx)
	}
	return nil, err
}

// metricExporter returns nil where metrics are not pushed. The tally is
// cumulative, so all metrics are.
func metricExporter(ctx context.Context) (metric.Exporter, error) {
	cumulative := func(metric.InstrumentKind) metricdata.Temporality { return metricdata.CumulativeTemporality }
	protocol, err := protocolOf("METRICS")
	switch protocol {
	case overGRPC:
		return otlpmetricgrpc.New(ctx, otlpmetricgrpc.WithTemporalitySelector(cumulative))
	case overHTTP:
		return otlpmetrichttp.New(ctx, otlpmetrichttp.WithTemporalitySelector(cumulative))
	}
	return nil, err
}
