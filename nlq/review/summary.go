package review

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/nlq/retrieve"
)

var (
	// figure captures a sign, digits, and a unit that scales them.
	figure = regexp.MustCompile(
		`(?i)((?:^|[\s(])[-−])?[$€£]?(\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?)` +
			`\s?(%|(?:percent|thousand|million|billion|k|m|bn)\b)?`)
	quoted   = regexp.MustCompile(`["“]([^"”]+)["”]|(?:^|\s)['‘]([^'’]+)['’]`)
	letters  = regexp.MustCompile(`\p{L}+`)
	isoMonth = regexp.MustCompile(`\d{4}-\d\d`)

	scales = map[string]float64{
		"": 1, "%": 0.01, "percent": 0.01, "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "bn": 1e9, "billion": 1e9,
	}
	numberWords = strings.Fields(`zero one two three four five six seven eight nine ten eleven twelve thirteen
		fourteen fifteen sixteen seventeen eighteen nineteen twenty`)
	// looseWords state a quantity that no cell can confirm.
	looseWords = strings.Fields(`thirty forty fifty sixty seventy eighty ninety hundred hundreds thousands millions
		dozen dozens half twice double doubled triple tripled`)
	// openers may start a sentence without being a name.
	openers = strings.Fields(`a an the there no none all each every both of in on at by for from with across among
		between during over since only most overall total average about sales it this these those that your you we our i
		highest lowest largest smallest top`)
)

// evidence is what a summary may draw on.
type evidence struct {
	text    string
	words   map[string]bool
	numbers []float64
}

// Faithful reports whether each number and name in a summary comes from the
// rows or the question. A number may be rounded, or be the count of rows where
// that is not negative. It cannot tell whether true values are rightly related.
func Faithful(summary, question string, columns []string, rows [][]*string, count int) bool {
	e := gather(question, columns, rows)
	if count >= 0 {
		e.numbers = append(e.numbers, float64(count))
	}
	for _, match := range figure.FindAllStringSubmatch(summary, -1) {
		if !e.hasFigure(match[1] != "", match[2], scales[strings.ToLower(match[3])]) {
			return false
		}
	}
	for _, match := range quoted.FindAllStringSubmatch(summary, -1) {
		if !strings.Contains(e.text, strings.ToLower(strings.TrimRight(match[1]+match[2], ".,"))) {
			return false
		}
	}
	return !slices.ContainsFunc(letters.FindAllString(summary, -1), func(w string) bool { return !e.hasWord(w) })
}

func gather(question string, columns []string, rows [][]*string) *evidence {
	texts := append([]string{question}, columns...)
	for _, row := range rows {
		for _, value := range row {
			if value != nil {
				texts = append(texts, *value)
			}
		}
	}
	e := &evidence{text: strings.ToLower(strings.Join(texts, "\n")), words: map[string]bool{}}
	for _, text := range texts {
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			e.numbers = append(e.numbers, number)
			continue
		}
		for _, match := range figure.FindAllStringSubmatch(text, -1) {
			e.numbers = append(e.numbers, parseFigure(match[1] != "", match[2]))
		}
	}
	for _, w := range append(letters.FindAllString(e.text, -1), retrieve.Words(e.text)...) {
		e.words[w] = true
		if n := slices.Index(numberWords, w); n >= 0 {
			e.numbers = append(e.numbers, float64(n))
		}
	}
	for _, text := range isoMonth.FindAllString(e.text, -1) {
		if date, err := time.Parse("2006-01", text); err == nil {
			e.words[strings.ToLower(date.Month().String())] = true
		}
	}
	return e
}

func parseFigure(negative bool, text string) float64 {
	value, _ := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64) // figure matched it
	if negative {
		return -value
	}
	return value
}

func (e *evidence) hasFigure(negative bool, text string, scale float64) bool {
	value := parseFigure(negative, text)
	_, decimals, _ := strings.Cut(text, ".")
	rounding := 0.5000001 * math.Pow10(-len(decimals))
	return slices.ContainsFunc(e.numbers, func(n float64) bool {
		// A percentage may be stored either way.
		return math.Abs(n/scale-value) <= rounding || (scale < 1 && math.Abs(n-value) <= rounding)
	})
}

func (e *evidence) hasWord(w string) bool {
	lower := strings.ToLower(w)
	first, _ := utf8.DecodeRuneInString(w)
	n := slices.Index(numberWords, lower)
	switch {
	case e.words[lower]:
		return true
	case n >= 0:
		return slices.Contains(e.numbers, float64(n))
	case slices.Contains(looseWords, lower):
		return false
	case !unicode.IsUpper(first) || slices.Contains(openers, lower) || scales[lower] != 0:
		return true
	}
	return slices.ContainsFunc(retrieve.Words(w), func(stem string) bool { return e.words[stem] })
}
