package retrieve

import (
	"cmp"
	"math"
	"slices"
)

// BM25's usual constants.
const (
	saturation   = 1.2
	lengthEffect = 0.75
)

// Texts ranks passages of prose by BM25 over stemmed words. It is immutable, and safe for concurrent use.
type Texts struct {
	uses    map[string][]use // by stem
	lengths []float64
	total   float64
}

type use struct{ text, times int }

// Ranked is one passage that shares words with a query.
type Ranked struct {
	// Index is the passage's position among those given to NewTexts.
	Index int
	Score float64
}

// NewTexts indexes passages.
func NewTexts(texts []string) *Texts {
	t := &Texts{uses: map[string][]use{}}
	stems := stems{}
	for i, text := range texts {
		words := content(text)
		counts := map[string]int{}
		for _, word := range words {
			counts[stems.of(word)]++
		}
		for stem, times := range counts {
			t.uses[stem] = append(t.uses[stem], use{i, times})
		}
		t.lengths = append(t.lengths, float64(len(words)))
		t.total += float64(len(words))
	}
	return t
}

// Rank returns the passages that share a word with the query, the best first. Words such as "list" and "average"
// add to a passage's score, but do not bring it in by themselves.
func (t *Texts) Rank(query string) []Ranked {
	count := float64(len(t.lengths))
	scores := make([]float64, len(t.lengths))
	relevant := make([]bool, len(t.lengths))
	stems, seen := stems{}, map[string]bool{}
	for _, word := range content(query) {
		stem := stems.of(word)
		if seen[word] {
			continue
		}
		seen[word] = true
		uses := t.uses[stem]
		weight := math.Log(1 + (count-float64(len(uses))+0.5)/(float64(len(uses))+0.5))
		if operations[word] {
			weight *= operationWeight
		}
		for _, u := range uses {
			norm := 1 - lengthEffect + lengthEffect*t.lengths[u.text]*count/t.total
			scores[u.text] += weight * float64(u.times) * (saturation + 1) / (float64(u.times) + saturation*norm)
			relevant[u.text] = relevant[u.text] || !operations[word]
		}
	}
	var ranked []Ranked
	for i, score := range scores {
		if relevant[i] {
			ranked = append(ranked, Ranked{i, score})
		}
	}
	slices.SortStableFunc(ranked, func(a, b Ranked) int { return cmp.Compare(b.Score, a.Score) })
	return ranked
}
