package retrieve

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

const (
	// maxTerms bounds the work for a very long question; its rarest words are kept.
	maxTerms = 48
	// operationWeight is what a word such as "list" or "average" counts for.
	operationWeight = 0.35
	// partialName is what a word counts for in a name whose other words the question lacks.
	partialName = 0.4
	// priorWeight is what a table can earn by being central, which decides where the words say little.
	priorWeight = 0.2
	// ownWeight is the part of a score that only the table's own matches earn.
	ownWeight = 0.25
)

// A term is one word of the question, with the places that it may mean.
type term struct {
	weight float32
	hits   []hit
}

type hit struct {
	likeness
	places []place
}

func (t term) places() int {
	n := 0
	for _, h := range t.hits {
		n += len(h.places)
	}
	return n
}

func (x *Index) terms(question string) []term {
	var terms []term
	seen := map[string]bool{}
	add := func(weight float32, like map[string]likeness) {
		t := term{weight: weight}
		for _, stem := range slices.Sorted(maps.Keys(like)) {
			if places := x.lexicon.places[stem]; places != nil {
				t.hits = append(t.hits, hit{like[stem], places})
			}
		}
		if t.hits != nil {
			terms = append(terms, t)
		}
	}
	stems := stems{}
	words := content(question)
	for _, operation := range []bool{false, true} {
		for _, word := range words {
			stem := stems.of(word)
			if seen[stem] || operations[word] != operation {
				continue
			}
			seen[stem] = true
			if operation {
				add(operationWeight, map[string]likeness{stem: {1, 1}})
				continue
			}
			like := x.lexicon.like(word, stem)
			if (calendar[word] || isYear(word)) && !seen[anyDate] {
				seen[anyDate] = true
				like[anyDate] = likeness{1, 1}
			}
			if year := stems.of("year"); isYear(word) && !seen[year] {
				like[year] = likeness{related, 1}
			}
			add(1, like)
		}
	}
	for _, word := range x.lexicon.initialisms(split(question)) {
		if stem := stems.of(word); !seen[stem] {
			seen[stem] = true
			add(initialism, map[string]likeness{stem: {1, 1}})
		}
	}
	if len(terms) > maxTerms {
		slices.SortStableFunc(terms, func(a, b term) int { return cmp.Compare(a.places(), b.places()) })
		terms = terms[:maxTerms]
	}
	return terms
}

// scores says how likely a question needs each table, and how well it matches each element.
type scores struct{ tables, elements []float32 }

// score sums, over the question's words, the best match in or near each table. So a table ranks high when it and
// the tables that it joins account for the whole question, even if no word names it.
func (x *Index) score(question string) scores {
	terms := x.terms(question)
	covered := make([]float32, len(x.owner))
	for _, t := range terms {
		for _, h := range t.hits {
			for _, p := range h.places {
				covered[p.element] += p.share * h.part * h.quality
			}
		}
	}
	s := scores{make([]float32, len(x.tables)), make([]float32, len(x.owner))}
	near := make([]float32, len(x.tables))
	own := make([]float32, len(x.tables))
	for _, t := range terms {
		clear(near)
		for _, h := range t.hits {
			for _, p := range h.places {
				strength := p.weight * h.quality
				if p.share > 0 {
					strength *= partialName + (1-partialName)*min(covered[p.element], 1)
				}
				s.elements[p.element] += t.weight * strength
				table := x.owner[p.element]
				near[table] = max(near[table], strength)
			}
		}
		weight := t.weight * rarity(near)
		x.graph.spread(near, own)
		for i := range s.tables {
			s.tables[i] += weight * (ownWeight*own[i] + (1-ownWeight)*near[i])
		}
	}
	for i := range s.tables {
		s.tables[i] += priorWeight * x.graph.standing(i)
	}
	return s
}

// rarity is a word's inverse document frequency, where a weak match counts as part of a table.
func rarity(strengths []float32) float32 {
	var sum, best float32
	for _, s := range strengths {
		sum += s
		if s > best {
			best = s
		}
	}
	return float32(math.Log(1 + float64(len(strengths))/float64(sum/best+0.5)))
}
