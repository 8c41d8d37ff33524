package retrieve

import (
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/unicode/norm"
)

// longestWord keeps hashes and encoded data out of the vocabulary.
const longestWord = 64

// split breaks a name or prose into lower-case words without accents: at punctuation, at changes of case, and
// between letters and digits. Scripts that are written without spaces give overlapping pairs of characters.
func split(text string) []string {
	var runes []rune
	for _, r := range norm.NFKD.String(text) {
		if !unicode.Is(unicode.Mn, r) {
			runes = append(runes, r)
		}
	}
	var words []string
	for end := 0; end < len(runes); {
		start := end
		end++
		if !unicode.IsLetter(runes[start]) && !unicode.IsDigit(runes[start]) {
			continue
		}
		for end < len(runes) && continuesWord(runes, end) {
			end++
		}
		if unspaced(runes[start]) && end-start > 2 {
			for i := start; i+2 <= end; i++ {
				words = append(words, string(runes[i:i+2]))
			}
		} else if end-start <= longestWord {
			words = append(words, strings.ToLower(string(runes[start:end])))
		}
	}
	return words
}

func continuesWord(runes []rune, i int) bool {
	previous, r := runes[i-1], runes[i]
	switch {
	case unicode.IsDigit(previous):
		return unicode.IsDigit(r)
	case !unicode.IsLetter(r) && !unicode.IsMark(r), unspaced(previous) != unspaced(r):
		return false
	case !unicode.IsUpper(r):
		return true
	case unicode.IsLower(previous):
		return false
	}
	// HTTPStatus has a break before its S; the plural in IDs has none.
	lower := func(i int) bool { return i < len(runes) && unicode.IsLower(runes[i]) }
	return !lower(i+1) || runes[i+1] == 's' && !lower(i+2)
}

func unspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// irregular holds the English plurals that the stemmer leaves apart from their singulars.
var irregular = map[string]string{
	"people": "person", "children": "child", "men": "man", "women": "woman", "feet": "foot", "teeth": "tooth",
	"mice": "mouse", "criteria": "criterion", "indices": "index", "analyses": "analysis", "diagnoses": "diagnosis",
}

// stems remembers each word's stem, since a schema repeats its words and stemming is slow.
type stems map[string]string

func (s stems) of(word string) string {
	stem, ok := s[word]
	if !ok {
		stem = word
		for plural, singular := range irregular {
			if head, ok := strings.CutSuffix(word, plural); ok && (head == "" || len(plural) > 4) {
				stem = head + singular
			}
		}
		stem = english.Stem(stem, true)
		s[word] = stem
	}
	return stem
}

// content returns the words of prose that carry meaning.
func content(text string) []string {
	var words []string
	for _, word := range split(text) {
		if len(word) > 1 && !english.IsStopWord(word) {
			words = append(words, word)
		}
	}
	return words
}

// operations are words with which a question says what to compute, more often than what to read.
var operations = set(`
	list show find give return get tell display provide report compute calculate identify include including want
	please many much number count total sum average mean median maximum minimum max min ratio proportion percentage
	top least highest lowest largest smallest greatest biggest first last order ordered sort sorted ascending
	descending alphabetical alphabetically group grouped distinct different unique every per also along whose
	corresponding respective one two three less greater fewer`)

// anyDate stands for every column that holds a date, whatever its name.
const anyDate = "<date>"

var calendar = set(`
	date day days daily week weeks weekly weekday weekend month months monthly quarter quarters quarterly year years
	yearly annual today yesterday ago recent recently latest earliest january february march april june july august
	september october november december`)

func isYear(word string) bool {
	return len(word) == 4 && word >= "1800" && word < "2100"
}

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}

func commonPrefix(a, b string) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

// contracts reports whether short is word with its vowels, and perhaps other letters, left out: amt, qty, dept.
func contracts(short, word string) bool {
	if len(short) < 3 || len(short) > 5 || len(short) >= len(word) || short[0] != word[0] {
		return false
	}
	if strings.ContainsAny(short[max(commonPrefix(short, word), 1):], "aeiou") {
		return false
	}
	matched := 0
	for i := 0; i < len(word) && matched < len(short); i++ {
		if word[i] == short[matched] {
			matched++
		}
	}
	return matched == len(short)
}

// Words returns the stems of the words that carry meaning in a name or in prose, in order.
func Words(text string) []string {
	words, stems := content(text), stems{}
	for i, word := range words {
		words[i] = stems.of(word)
	}
	return words
}
