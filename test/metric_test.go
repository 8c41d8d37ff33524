package test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
)

// metric sums the series of /metrics whose name and labels hold all the words.
func metric(t *testing.T, sluice *testserver.Sluice, words ...string) (sum float64) {
	t.Helper()
	_, body := page(t, sluice, "/metrics")
lines:
	for line := range strings.Lines(body) {
		at := strings.LastIndexByte(line, ' ')
		for _, word := range words {
			if at < 0 || line[0] == '#' || !strings.Contains(line[:at], word) {
				continue lines
			}
		}
		value, _ := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
		sum += value
	}
	return sum
}
