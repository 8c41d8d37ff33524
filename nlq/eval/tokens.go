package eval

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/guard"
)

// Halstead measures a query's complexity by its operators (keywords, functions and symbols) and its operands
// (names and literals).
type Halstead struct {
	Vocabulary int     `json:"vocabulary"`
	Length     int     `json:"length"`
	Volume     float64 `json:"volume"`
	Difficulty float64 `json:"difficulty"`
	Effort     float64 `json:"effort"`
}

var keywords = strings.Fields(`
	all and any as asc between by case cross desc distinct div else end escape except exists fetch filter following
	from full group having ilike in inner intersect interval is join lateral left like limit mod natural not nulls
	offset on or order outer over partition preceding recursive regexp right select similar some then unbounded union
	using values when where window with within xor`)

func halstead(src *guard.Source) *Halstead {
	operators, operands := map[string]bool{}, map[string]bool{}
	length, operandUses := 0, 0
	for i, token := range src.Tokens {
		if token.Kind == guard.Dropped || src.Is(i, ")") || src.Is(i, "]") {
			continue // A pair of brackets is one operator.
		}
		length++
		text := src.Raw(i)
		if token.Kind == guard.Word {
			text = strings.ToLower(text)
		}
		if token.Kind == guard.Symbol || token.Kind == guard.Word && (src.Is(i+1, "(") || slices.Contains(keywords, text)) {
			operators[text] = true
		} else {
			operands[text] = true
			operandUses++
		}
	}
	h := &Halstead{Vocabulary: len(operators) + len(operands), Length: length}
	h.Volume = float64(length) * math.Log2(float64(max(h.Vocabulary, 1)))
	h.Difficulty = float64(len(operators)) / 2 * float64(operandUses) / float64(max(len(operands), 1))
	h.Effort = h.Volume * h.Difficulty
	return h
}

// sortColumns returns the result columns that a query's outermost ORDER BY sorts by. Where it sorts by anything
// else, ties cannot be seen in the result, and every column counts.
func sortColumns(src *guard.Source, names []string) []int {
	every := make([]int, len(names))
	for i := range every {
		every[i] = i
	}
	outputs := clause(src, []string{"select"}, "from")
	var columns []int
	for _, key := range clause(src, []string{"order", "by"}, "limit", "offset", "fetch") {
		for len(key) > 1 && slices.Contains([]string{"asc", "desc", "nulls", "first", "last"}, key[len(key)-1]) {
			key = key[:len(key)-1]
		}
		column := -1
		if position, err := strconv.Atoi(strings.Join(key, " ")); err == nil && position <= len(names) {
			column = position - 1
		} else if len(key) == 1 {
			column = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, key[0]) })
		}
		if column < 0 && len(outputs) == len(names) {
			column = slices.IndexFunc(outputs, func(output []string) bool {
				return slices.Equal(output, key) || len(output) == len(key)+2 && output[len(key)] == "as" &&
					slices.Equal(output[:len(key)], key)
			})
		}
		if column < 0 {
			return every
		}
		columns = append(columns, column)
	}
	if columns == nil {
		return every
	}
	return columns
}

// clause returns the items of the first clause outside brackets that opens with these words, each as its tokens.
func clause(src *guard.Source, opening []string, endings ...string) [][]string {
	var items [][]string
	for i := 0; i < len(src.Tokens); i++ {
		last := i
		if src.Is(i, "(") {
			last = src.Closing(i)
		}
		switch {
		case items == nil:
			if src.Is(i, opening[0]) && src.Is(i+len(opening)-1, opening[len(opening)-1]) {
				items = [][]string{nil}
				last = i + len(opening) - 1
				if src.Is(last+1, "distinct") {
					last++
				}
			}
		case slices.ContainsFunc(endings, func(word string) bool { return src.Is(i, word) }):
			return items
		case src.Is(i, ","):
			items = append(items, nil)
		default:
			for j := i; j <= last; j++ {
				text := src.Raw(j)
				if !src.Tokens[j].Literal() {
					text = strings.ToLower(strings.Trim(text, "\"`"))
				}
				items[len(items)-1] = append(items[len(items)-1], text)
			}
		}
		i = last
	}
	return items
}
