package retrieve

import (
	"index/suffixarray"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A place is one occurrence of a word in the schema.
type place struct {
	// element is the table or column; see Index.owner.
	element int32
	weight  float32
	// share is the part of the element's name that the word makes up; zero in a description or a value.
	share float32
}

// lexicon finds the places where a schema uses a word, or something like it.
type lexicon struct {
	places map[string][]place // by stem
	stems  stems

	// Words of names are also found by their spelling, since names glue and shorten words as prose does not.
	spellings []string
	starts    []int // of each spelling in the text of inside
	inside    *suffixarray.Index
	byInitial map[byte][]string
}

func newLexicon() *lexicon {
	return &lexicon{places: map[string][]place{}, stems: stems{}, byInitial: map[byte][]string{}}
}

func (l *lexicon) addName(element int32, name string, weight float32) {
	words := split(name)
	for _, word := range words {
		l.spellings = append(l.spellings, word)
		l.add(word, place{element, weight, 1 / float32(len(words))})
	}
}

func (l *lexicon) addProse(element int32, text string, weight float32) {
	for _, word := range content(text) {
		l.add(word, place{element: element, weight: weight})
	}
}

func (l *lexicon) add(word string, p place) {
	stem := l.stems.of(word)
	places := l.places[stem]
	if n := len(places); n > 0 && places[n-1].element == p.element && places[n-1].weight >= p.weight {
		return
	}
	l.places[stem] = append(places, p)
}

// seal ends the adding; the lexicon is read-only from then on.
func (l *lexicon) seal() {
	slices.Sort(l.spellings)
	l.spellings = slices.Clone(slices.Compact(l.spellings))
	var text []byte
	for _, spelling := range l.spellings {
		l.starts = append(l.starts, len(text))
		text = append(append(text, spelling...), 0)
		l.byInitial[spelling[0]] = append(l.byInitial[spelling[0]], spelling)
	}
	l.inside = suffixarray.New(text)
}

// A likeness says how far a stem of the schema stands for a word of the question.
type likeness struct {
	quality float32
	// part is how much of the schema's word it accounts for.
	part float32
}

// How far each kind of inexact match is trusted, where the same stem is 1.
const (
	gluedAtEdge = 0.8  // date in orderdate
	gluedInside = 0.6  // line in orderlineid
	gluedShort  = 0.35 // three letters, which often match by chance
	shortened   = 0.5  // cust or qty for customer or quantity
	related     = 0.5  // a long common start, or one wrong letter
	initialism  = 0.7  // dob for date of birth
)

// like returns the stems that may stand for a word.
func (l *lexicon) like(word, stem string) map[string]likeness {
	found := map[string]likeness{stem: {1, 1}}
	note := func(spelling string, quality, part float32) {
		if s := l.stems[spelling]; quality > found[s].quality {
			found[s] = likeness{quality, part}
		}
	}
	if len(word) < 3 || word[0] <= '9' {
		return found
	}
	if root := word[:commonPrefix(word, stem)]; len(root) >= 3 {
		for _, at := range l.inside.Lookup([]byte(root), -1) {
			i, atStart := slices.BinarySearch(l.starts, at)
			if !atStart {
				i--
			}
			spelling := l.spellings[i]
			if quality := glued(spelling, root, word, at-l.starts[i]); quality > 0 {
				note(spelling, quality, min(1, float32(len(word))/float32(len(spelling))))
			}
		}
	}
	for _, spelling := range l.byInitial[word[0]] {
		shared := commonPrefix(spelling, word)
		switch {
		case shared >= 3 && shared == len(spelling), contracts(spelling, word):
			note(spelling, shortened, 1)
		case shared >= 5 && 2*shared > len(spelling), misspells(word, spelling):
			note(spelling, related, 1)
		}
	}
	for i := 3; i+4 <= len(word); i++ {
		if _, ok := slices.BinarySearch(l.spellings, word[i:]); ok {
			note(word[i:], related, 1)
		}
	}
	return found
}

// glued rates the root of a word, found at an offset in a longer spelling.
func glued(spelling, root, word string, offset int) float32 {
	rest := spelling[offset+len(root):]
	atEdge := offset == 0 || rest == "" || rest == "s" || strings.HasSuffix(spelling, word)
	switch {
	case len(root) > 3 && atEdge:
		return gluedAtEdge
	case len(root) > 3:
		return gluedInside
	case atEdge:
		return gluedShort
	}
	return 0
}

func misspells(word, spelling string) bool {
	gap := len(word) - len(spelling)
	return len(word) >= 6 && gap >= -1 && gap <= 1 && levenshtein.ComputeDistance(word, spelling) <= 1
}

// initialisms returns the names' words that spell the initials of a run of three or four words.
func (l *lexicon) initialisms(words []string) []string {
	initials := make([]byte, len(words))
	for i, word := range words {
		initials[i] = word[0]
	}
	var found []string
	for i := range initials {
		for end := i + 3; end <= min(i+4, len(initials)); end++ {
			if _, ok := slices.BinarySearch(l.spellings, string(initials[i:end])); ok {
				found = append(found, string(initials[i:end]))
			}
		}
	}
	return found
}
