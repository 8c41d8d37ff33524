//go:build bench

// Package bench measures sluice beside its peers. Each figure is the median of
// interleaved rounds of one run. Nothing here fails for being slow.
package bench

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
)

var (
	rounds  = flag.Int("rounds", 5, "rounds of each comparison")
	seconds = flag.Int("seconds", 2, "length of one run")
)

var table = []string{
	"| Work | Direct | Baseline | sluice | Ratio | Goal | p99, baseline / sluice |",
	"| --- | --- | --- | --- | --- | --- | --- |",
}

func TestMain(m *testing.M) {
	code := m.Run()
	fmt.Println(strings.Join(table, "\n"))
	if *chartPath != "" {
		if err := writeChart(); err != nil {
			log.Fatal(err)
		}
	}
	os.Exit(code)
}

// sample is one run: work a second, and the 99th percentile of its latency if known.
type sample struct {
	rate float64
	p99  time.Duration
}

// runner measures for that many seconds.
type runner func(t *testing.T, seconds int) sample

// comparison is one line of the table. Direct may be nil.
type comparison struct {
	work, against            string
	goal                     float64
	direct, baseline, sluice runner
}

func (c comparison) run(t *testing.T) {
	t.Run(c.work, func(t *testing.T) {
		runners := []runner{c.direct, c.baseline, c.sluice}
		samples := make([][]sample, len(runners))
		c.baseline(t, 1)
		c.sluice(t, 1)
		for round := range *rounds {
			for turn := range runners {
				if i := (round + turn) % len(runners); runners[i] != nil {
					samples[i] = append(samples[i], runners[i](t, *seconds))
				}
			}
		}
		direct, goal, p99 := "", "", ""
		if c.direct != nil {
			direct = rate(median(samples[0]))
		}
		if c.goal > 0 {
			goal = fmt.Sprintf("%gx", c.goal)
		}
		baseline, sluice := median(samples[1]), median(samples[2])
		if sluice.p99 > 0 {
			p99 = fmt.Sprintf("%.2f / %.2f ms", baseline.p99.Seconds()*1000, sluice.p99.Seconds()*1000)
		}
		line := fmt.Sprintf("| %s | %s | %s %s | %s | %.2fx | %s | %s |",
			c.work, direct, c.against, rate(baseline), rate(sluice), sluice.rate/baseline.rate, goal, p99)
		table = append(table, line)
		if c.against == "PgBouncer" || c.against == "HAProxy" {
			bars = append(bars, bar{c.work, sluice.rate / baseline.rate, c.goal})
		}
		t.Log(line)
	})
}

func rate(s sample) string {
	if s.rate < 100 {
		return strconv.FormatFloat(s.rate, 'f', 1, 64)
	}
	return humanize.Comma(int64(s.rate))
}

func median(samples []sample) sample {
	middle := len(samples) / 2
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.p99, b.p99) })
	p99 := samples[middle].p99
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.rate, b.rate) })
	return sample{samples[middle].rate, p99}
}

func percentile99(latencies []time.Duration) time.Duration {
	if len(latencies) == 0 {
		return 0
	}
	slices.Sort(latencies)
	return latencies[len(latencies)*99/100]
}

// perCPUSecond turns a rate of results into rows for each second of a process's CPU.
func perCPUSecond(pid, rows int, run runner) runner {
	return func(t *testing.T, seconds int) sample {
		before := cpuTime(t, pid)
		s := run(t, seconds)
		s.rate *= float64(rows*seconds) / (cpuTime(t, pid) - before).Seconds()
		return s
	}
}

func cpuTime(t *testing.T, pid int) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	check(t, err)
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')'):]))
	return time.Duration(number(t, fields[12])+number(t, fields[13])) * 10 * time.Millisecond
}

func number(t *testing.T, text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	check(t, err)
	return n
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
