package mysql

import (
	"slices"
	"sort"

	"github.com/sluice/sluice/guard"
)

// stableWords are all that an operand such as CURDATE() - INTERVAL 30 DAY is made of, besides literals.
var stableWords = wordsOf(timeFunctions, "( ) , + - * interval concat")

// operandEnds are the tokens that end a comparison's last operand for certain.
var operandEnds = wordsOf("and or ) group having order limit union join left inner where")

// markStable marks the operands of a column's comparison that the server works
// out before it reads a row. The parser does not say where an expression ends,
// so this finds that from the tokens.
func (s *speller) markStable(comparison *guard.Expr) {
	column := comparison.Args[0]
	if column.Kind != guard.ColumnExpr {
		return
	}
	at := sort.Search(len(s.tokens), func(i int) bool { return int(s.tokens[i].index) >= column.Span.To })
	if !comparisons[s.word(at)] && s.word(at) != "between" {
		return
	}
	for _, operand := range comparison.Args[1:] {
		from := at + 1
		if at = s.stableEnd(from); at == 0 {
			return
		}
		if (operand.Kind == guard.OtherExpr || operand.Kind == guard.CallExpr) && readsNothing(operand) {
			operand.Stable, operand.Span = true, s.span(from, at)
		}
	}
}

// stableEnd returns the end of the operand that starts at a place, or zero if it holds anything else.
func (s *speller) stableEnd(from int) int {
	end := from
	for end < s.to && !operandEnds[s.word(end)] && s.word(end) != "," {
		for next := s.after(end); end < next; end++ {
			t := s.tokens[end]
			if !t.Literal() && !stableWords[t.word] && !suffixes[t.word] || t.word == "sysdate" || t.word == "end" {
				return 0
			}
		}
	}
	return end
}

func readsNothing(expr *guard.Expr) bool {
	return expr.Kind != guard.ColumnExpr && len(expr.Name) < 2 &&
		!slices.ContainsFunc(expr.Args, func(operand *guard.Expr) bool { return !readsNothing(operand) })
}
