package cost

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// expression is a condition as a server prints it in a plan, split into tokens
// and parenthesised groups. The servers print a small, regular language, and a
// condition that is not recognised only ever counts as not estimated.
type expression []token

type tokenKind uint8

const (
	word     tokenKind = iota // a keyword, a number, or the name of a function or type
	column                    // qualifier.text
	literal                   // a quoted string
	operator                  // text is a run of operator characters, or one other character
	group                     // inner, in parentheses or brackets
)

type token struct {
	kind            tokenKind
	qualifier, text string
	inner           expression
}

// maxNesting bounds the depth of groups; deeper parentheses are plain operators.
const maxNesting = 200

const operatorCharacters = "+-*/<>=~!@#%^&|?:"

func parseExpression(text string, engine schema.Engine) expression {
	s := scanner{text: text, engine: engine}
	return s.tokens(0)
}

type scanner struct {
	text   string
	engine schema.Engine
}

func (s *scanner) tokens(depth int) (e expression) {
	for s.text != "" {
		c := s.text[0]
		switch {
		case c == ' ':
			s.take(1)
		case (c == ')' || c == ']') && depth > 0:
			s.take(1)
			return e
		case (c == '(' || c == '[') && depth < maxNesting:
			s.take(1)
			if len(e) > 0 && e[len(e)-1].kind == column && c == '(' {
				e[len(e)-1].kind = word // a function with its schema
			}
			e = append(e, token{kind: group, inner: s.tokens(depth + 1)})
		case c == '\'':
			e = append(e, token{kind: literal, text: s.quoted()})
		case s.atName():
			name := s.name()
			if len(e) > 0 && e[len(e)-1].is("::") {
				name.kind = word // a type with its schema
			}
			e = append(e, name)
		case strings.HasPrefix(s.text, "<cache>"):
			e = append(e, token{kind: word, text: s.take(len("<cache>"))})
		default:
			length := len(s.text) - len(strings.TrimLeft(s.text, operatorCharacters))
			e = append(e, token{kind: operator, text: s.take(max(length, 1))})
		}
	}
	return e
}

func (s *scanner) take(n int) string {
	taken := s.text[:n]
	s.text = s.text[n:]
	return taken
}

func isNameByte(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func (s *scanner) atName() bool {
	return s.text != "" && (isNameByte(s.text[0]) || s.text[0] == '"' || s.text[0] == '`')
}

// name reads a word, or a dotted name of which it keeps the last two parts.
func (s *scanner) name() token {
	t := token{kind: word}
	number := '0' <= s.text[0] && s.text[0] <= '9'
	for {
		length := 0
		for length < len(s.text) && isNameByte(s.text[length]) {
			length++
		}
		if t.text = s.take(length); length == 0 {
			t.text = s.quoted()
		}
		if !strings.HasPrefix(s.text, ".") {
			return t
		}
		if s.take(1); !s.atName() {
			return t
		}
		if !number {
			t.kind, t.qualifier = column, t.text
		}
	}
}

// quoted reads up to the closing quote. Doubled quotes stay doubled: a name
// that has one then matches nothing.
func (s *scanner) quoted() string {
	quote := s.take(1)[0]
	for i := 0; i < len(s.text); i++ {
		switch {
		case s.text[i] == '\\' && quote == '\'' && s.engine == schema.MySQL:
			i++
		case s.text[i] != quote:
		case i+1 < len(s.text) && s.text[i+1] == quote:
			i++
		default:
			return s.take(i + 1)[:i]
		}
	}
	return s.take(len(s.text))
}

// is reports whether the token is one of these keywords or operators.
func (t token) is(texts ...string) bool {
	return (t.kind == word || t.kind == operator) &&
		slices.ContainsFunc(texts, func(text string) bool { return strings.EqualFold(t.text, text) })
}

// has reports whether any token passes the test, at any depth.
func (e expression) has(test func(token) bool) bool {
	return slices.ContainsFunc(e, func(t token) bool { return test(t) || t.inner.has(test) })
}

func (e expression) hasColumn() bool { return e.has(func(t token) bool { return t.kind == column }) }

func (e expression) hasColumnOf(alias string) bool {
	return e.has(func(t token) bool { return t.kind == column && t.qualifier == alias })
}

// bare strips enclosing parentheses.
func (e expression) bare() expression {
	for len(e) == 1 && e[0].kind == group {
		e = e[0].inner
	}
	return e
}

// split returns the operands of these connectives, through any nesting of them.
func (e expression) split(connectives ...string) []expression {
	e = e.bare()
	var parts []expression
	start, between := 0, false
	for i, t := range e {
		switch {
		case t.is("between"):
			between = true
		case between && t.is("and"):
			between = false
		case t.is(connectives...):
			parts = append(parts, e[start:i].split(connectives...)...)
			start = i + 1
		}
	}
	switch {
	case start > 0:
		return append(parts, e[start:].split(connectives...)...)
	case len(e) > 0:
		return []expression{e}
	}
	return nil
}

// comparisons are the operators whose selectivity planners take from statistics.
var comparisons = []string{
	"=", "<=>", "<>", "!=", "<", "<=", ">", ">=", "is", "not", "in", "between", "like",
	"~~", "!~~", "~~*", "!~~*", "~", "~*", "@>", "&&",
}

// comparison is a test of one plain column.
type comparison struct {
	column   token
	operator string
	// asText is set where the column is cast to text first.
	asText bool
	// negated is set where NOT stands before it all.
	negated bool
	other   expression
}

// comparison reads `column operator other` either way round, and a Boolean
// column alone. The column is one of alias, and other has none of those.
func (e expression) comparison(alias string) (c comparison, ok bool) {
	e = e.bare()
	if len(e) > 1 && e[0].is("not") {
		e, c.negated = e[1:].bare(), true
	}
	left, right := e, expression(nil)
	if at := slices.IndexFunc(e, func(t token) bool { return t.is(comparisons...) }); at >= 0 {
		left, right, c.operator = e[:at], e[at+1:], strings.ToLower(e[at].text)
	}
	if !left.hasColumnOf(alias) {
		left, right = right, left
	}
	if n := len(left); n > 2 && left[n-2].is("::") && left[n-1].is("text") {
		left, c.asText = left[:n-2], true
	}
	if left = left.bare(); len(left) != 1 || left[0].kind != column || left[0].qualifier != alias {
		return c, false
	}
	c.column, c.other = left[0], right
	return c, !right.hasColumnOf(alias)
}

// constant reports whether the planner knew the expression's value.
func (e expression) constant() bool {
	return !e.has(func(t token) bool {
		return t.kind == column || t.isParameter() ||
			t.is("SubPlan", "subquery", "select", "random", "rand", "uuid", "gen_random_uuid", "clock_timestamp")
	})
}

// isParameter reports whether the token is the result of a PostgreSQL InitPlan.
func (t token) isParameter() bool {
	return t.kind == word && strings.HasPrefix(t.text, "$") || t.is("InitPlan")
}

// scope finds out whether part of a plan refers to rows outside it, and so has
// to run again for each of them.
type scope struct{ defined, used map[string]bool }

func newScope() scope { return scope{defined: map[string]bool{}, used: map[string]bool{}} }

func (s scope) use(e expression) {
	for _, t := range e {
		if t.kind == column {
			s.used[t.qualifier] = true
		}
		s.use(t.inner)
	}
}

func (s scope) correlated() bool {
	for alias := range s.used {
		if !s.defined[alias] {
			return true
		}
	}
	return false
}
