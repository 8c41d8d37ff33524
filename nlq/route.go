package nlq

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/nlq/retrieve"
	"github.com/sluice/sluice/policy"
)

// Candidate is a database that an asker may use. Asker.Database names it.
type Candidate struct {
	Asker  Asker
	Access *policy.Access
}

// How much a question's word says for a database, by where it is found there.
const (
	inDescription = 0.4
	inColumn      = 0.7
	inTable       = 1.0
	inName        = 3.0
	// margin is the lead that settles a choice: a word that only one has as a column.
	margin = 0.6
)

// Route picks the database that a question is about, from what the role sees of
// each. It calls no model. It returns one name, or else those that fit about
// equally and a refusal that asks which.
func (t *Translator) Route(candidates []Candidate, question string) (fits []string, err error) {
	if err := checkText(strings.TrimSpace(question)); err != nil {
		return nil, err
	}
	if len(candidates) == 0 {
		return nil, policy.Refuse(policy.NoDatabase, "nlq.route", "your role may use no database that is available")
	}
	words := slices.Compact(slices.Sorted(slices.Values(retrieve.Words(question))))
	scores := make([]float64, len(candidates))
	for i, c := range candidates {
		g := t.grounding(c.Access, c.Asker)
		if pair, ok := g.file.Verified(question); ok && !g.view.Withholds(pair.SQL) {
			scores[i] = inName * float64(len(words)+1)
			continue
		}
		for _, word := range words {
			scores[i] += g.vocabulary()[word]
		}
	}
	for i, c := range candidates {
		if scores[i] > slices.Max(scores)-margin {
			fits = append(fits, c.Asker.Database)
		}
	}
	if slices.Sort(fits); len(fits) > 1 {
		return fits, policy.Refuse(policy.Clarify, "nlq.route",
			"the question needs clarifying: which database do you mean: %s? Name it, and ask again", strings.Join(fits, " or "))
	}
	return fits, nil
}

// weighWords gives each word that the role sees in a database its weight for Route.
func (g *grounding) weighWords(database string) map[string]float64 {
	weights := map[string]float64{}
	add := func(text string, weight float64) {
		for _, word := range retrieve.Words(text) {
			weights[word] = max(weights[word], weight)
		}
	}
	add(database, inName)
	for _, table := range g.tables {
		add(table.Name.Name, inTable)
		add(g.comment(table.Comment), inDescription)
		for _, c := range table.Columns {
			add(c.Name, inColumn)
			add(g.comment(c.Comment), inDescription)
		}
	}
	for _, section := range g.file.Sections {
		if !g.view.Withholds(section.String()) {
			add(section.Title, inTable)
			add(section.Body, inDescription)
		}
	}
	return weights
}
