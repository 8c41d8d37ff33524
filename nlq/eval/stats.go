package eval

import (
	"fmt"
	"math"
	"slices"
)

// Rate is a share, with its 95% Wilson interval.
type Rate struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
	// Questions is how many it rests on. Passes of one question are not independent, so they count once.
	Questions int `json:"questions"`
}

func wilson(share float64, n int) *Rate {
	if n == 0 {
		return nil
	}
	const z = 1.959963984540054
	spread := z * z / float64(n)
	centre := (share + spread/2) / (1 + spread)
	half := math.Sqrt(spread*share*(1-share)+spread*spread/4) / (1 + spread)
	return &Rate{share, min(max(centre-half, 0), share), max(min(centre+half, 1), share), n}
}

// mcNemar is the exact two-sided chance of a split at least so uneven, if each flip were a toss of a coin.
func mcNemar(fixed, broken int) float64 {
	n := fixed + broken
	logFactorial := func(k int) float64 {
		value, _ := math.Lgamma(float64(k + 1))
		return value
	}
	var tail float64
	for k := range min(fixed, broken) + 1 {
		tail += math.Exp(logFactorial(n) - logFactorial(k) - logFactorial(n-k) - float64(n)*math.Ln2)
	}
	return min(2*tail, 1)
}

// Spread describes a measure over the results that have it.
type Spread struct {
	Mean   float64 `json:"mean"`
	Median float64 `json:"median"`
	P95    float64 `json:"p95"`
}

func spreadOf(values []float64) *Spread {
	if len(values) == 0 {
		return nil
	}
	slices.Sort(values)
	rank := func(share float64) float64 { return values[int(math.Ceil(share*float64(len(values))))-1] }
	var sum float64
	for _, value := range values {
		sum += value
	}
	return &Spread{sum / float64(len(values)), rank(0.5), rank(0.95)}
}

func count(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
