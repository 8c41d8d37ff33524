package telemetry

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/sluice/sluice/proxy"
)

// report adds series up into the points of metrics, each of which has only some of their labels.
type report struct {
	since, now time.Time
	sums       map[instrument]map[attribute.Distinct]metricdata.DataPoint[int64]
	histograms map[instrument]map[attribute.Distinct]metricdata.HistogramDataPoint[float64]
}

// Produce implements the SDK's metric.Producer.
func (t *tally) Produce(context.Context) ([]metricdata.ScopeMetrics, error) {
	r := report{since: t.since, now: time.Now()}
	r.sums = map[instrument]map[attribute.Distinct]metricdata.DataPoint[int64]{}
	r.histograms = map[instrument]map[attribute.Distinct]metricdata.HistogramDataPoint[float64]{}
	for key, s := range *t.all.Load() {
		r.addSeries(key, s)
	}
	produced := metricdata.ScopeMetrics{Scope: instrumentation.Scope{Name: scope}}
	add := func(i instrument, data metricdata.Aggregation) {
		produced.Metrics = append(produced.Metrics,
			metricdata.Metrics{Name: i.name, Unit: i.unit, Description: i.description, Data: data})
	}
	for i, points := range r.sums {
		add(i, metricdata.Sum[int64]{
			Temporality: metricdata.CumulativeTemporality, IsMonotonic: true, DataPoints: slices.Collect(maps.Values(points)),
		})
	}
	for i, points := range r.histograms {
		add(i, metricdata.Histogram[float64]{
			Temporality: metricdata.CumulativeTemporality, DataPoints: slices.Collect(maps.Values(points)),
		})
	}
	return []metricdata.ScopeMetrics{produced}, nil
}

func (r *report) addSeries(key labels, s *series) {
	verdict := []attribute.KeyValue{
		keyInterface.String(key.face), keyVerdict.String(key.Verdict), keyRule.String(key.Rule),
	}
	if key.login {
		r.addSum(logins, s.events.Load(), verdict...)
		return
	}
	database, role := keyNamespace.String(key.database), keyRole.String(key.role)
	r.addSum(statements, s.events.Load(), append(verdict, database, role)...)
	r.addSum(batched, s.batched.Load(), database)
	r.addSum(rowsSent, s.rows.Load(), database, role)
	r.addSum(bytesSent, s.bytes.Load(), database, role)
	for name, c := range map[string]*cache{"guard": &s.guard, "cost": &s.cost, "translation": &s.translation} {
		r.addSum(lookups, c.hits.Load(), keyCache.String(name), keyResult.String("hit"))
		r.addSum(lookups, c.misses.Load(), keyCache.String(name), keyResult.String("miss"))
	}
	r.addHistogram(statementTime, &s.total, database)
	r.addHistogram(waitTime, &s.wait, poolOf(key.database, key.upstream))
	query := slices.Concat(statusOf(key.system, key.Outcome), serverOf(key.upstream))
	r.addHistogram(queryTime, &s.query, append(query, keySystem.String(key.system), database)...)
}

func (r *report) addSum(i instrument, value int64, attributes ...attribute.KeyValue) {
	if r.sums[i] == nil {
		r.sums[i] = map[attribute.Distinct]metricdata.DataPoint[int64]{}
	}
	set := attribute.NewSet(attributes...)
	value += r.sums[i][set.Equivalent()].Value
	r.sums[i][set.Equivalent()] = metricdata.DataPoint[int64]{
		Attributes: set, StartTime: r.since, Time: r.now, Value: value,
	}
}

func (r *report) addHistogram(i instrument, h *histogram, attributes ...attribute.KeyValue) {
	set := attribute.NewSet(attributes...)
	point, found := r.histograms[i][set.Equivalent()]
	if !found {
		point = metricdata.HistogramDataPoint[float64]{
			Attributes: set, StartTime: r.since, Time: r.now, Bounds: bounds[:], BucketCounts: make([]uint64, len(h.counts)),
		}
	}
	for bucket := range h.counts {
		n := h.counts[bucket].Load()
		point.BucketCounts[bucket] += n
		point.Count += n
	}
	point.Sum += float64(h.micros.Load()) / 1e6
	if point.Count == 0 {
		return
	}
	if r.histograms[i] == nil {
		r.histograms[i] = map[attribute.Distinct]metricdata.HistogramDataPoint[float64]{}
	}
	r.histograms[i][set.Equivalent()] = point
}

// Watch reports a gate's pools and sessions, and two facts about its process, whenever metrics are read.
func (t *Telemetry) Watch(gate *proxy.Gate, auditWritable, configCurrent func() bool) error {
	meter := t.meters.Meter(scope)
	levels := map[instrument]metric.Int64Observable{}
	var all []metric.Observable
	for _, i := range []instrument{connections, poolSize, waiting, shared, serverUp, sessions, auditUp, configFresh} {
		level, err := meter.Int64ObservableUpDownCounter(i.name,
			metric.WithUnit(i.unit), metric.WithDescription(i.description))
		if err != nil {
			return err
		}
		levels[i], all = level, append(all, level)
	}
	_, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		observe := func(i instrument, value int, attributes ...attribute.KeyValue) {
			o.ObserveInt64(levels[i], int64(value), metric.WithAttributes(attributes...))
		}
		down := map[attribute.KeyValue]bool{}
		for _, p := range gate.Pools() {
			// The SDK adds up the pools of a server's several logins.
			pool := poolOf(p.Database, p.Address)
			observe(connections, p.Used, pool, keyState.String("used"))
			observe(connections, p.Idle, pool, keyState.String("idle"))
			observe(poolSize, p.Max, pool)
			observe(waiting, p.Waiting, pool)
			observe(shared, p.Shared, pool)
			down[pool] = down[pool] || !p.Healthy
		}
		for pool := range down {
			observe(serverUp, oneIf(!down[pool]), pool)
		}
		observe(sessions, len(gate.Sessions()))
		observe(auditUp, oneIf(auditWritable()))
		observe(configFresh, oneIf(configCurrent()))
		return nil
	}, all...)
	return err
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
