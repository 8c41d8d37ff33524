package eval

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
)

//go:embed report.html
var page string

// A bar is one line of a chart of counts. Share is relative to the longest bar.
type bar struct {
	Name  string
	Count int
	Share float64
}

func scaled(bars []bar) []bar {
	most := 1
	for _, b := range bars {
		most = max(most, b.Count)
	}
	for i := range bars {
		bars[i].Share = float64(bars[i].Count) / float64(most)
	}
	return bars
}

// latencies counts results in steps of 1, 2, 5, 10, 20 ms and so on, from the first step that has any to the last.
func (r *Report) latencies() []bar {
	var bars []bar
	for _, result := range r.Results {
		for step := 0; !result.GoldFailed; step++ {
			limit := [...]float64{1, 2, 5}[step%3] * math.Pow10(step/3)
			if step == len(bars) {
				bars = append(bars, bar{Name: "up to " + humanize.SI(limit/1000, "s")})
			}
			if result.Millis <= limit {
				bars[step].Count++
				break
			}
		}
	}
	return scaled(bars[max(0, slices.IndexFunc(bars, func(b bar) bool { return b.Count > 0 })):])
}

// WriteHTML writes the report as one page that has no script and loads nothing.
func (r *Report) WriteHTML(w io.Writer) error {
	t, err := template.New("report").Funcs(template.FuncMap{
		"percent":  percent,
		"span":     func(rate *Rate) string { return percent(rate.High - rate.Low) },
		"number":   func(value float64) string { return humanize.CommafWithDigits(math.Round(value*100)/100, 2) },
		"bytes":    func(value float64) string { return humanize.IBytes(uint64(value)) },
		"date":     func() string { return r.Started.Format("2 January 2006, 15:04 MST") },
		"spending": spending,
		"label":    r.label,
		"holds":    func(flag *bool) bool { return *flag },
	}).Parse(page)
	if err != nil {
		return fmt.Errorf("report template: %w", err)
	}
	var failures []bar
	wrong := 0
	for _, stage := range stages {
		failures = append(failures, bar{Name: string(stage), Count: r.Summary.Failures[stage]})
		wrong += r.Summary.Failures[stage]
	}
	// Failures come first, since they are what a reader looks for.
	listed := slices.Clone(r.Results)
	slices.SortStableFunc(listed, func(a, b Result) int { return int(count(a.Right) - count(b.Right)) })
	return t.Execute(w, struct {
		*Report
		Notes               []string
		Rates, Categories   []namedRate
		Failures, Latencies []bar
		Spreads             [][]string
		Wrong, Right        []Result
	}{
		r, r.notes(), r.rates(), r.Summary.categories(), scaled(failures), r.latencies(), r.Summary.spreads(),
		listed[:wrong], listed[wrong:],
	})
}
