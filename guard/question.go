package guard

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy"
)

// Question is one /* nl: */ comment, or one call of nl, nl_sql or nl_feedback.
type Question struct {
	Form Form
	// Text is the question, in UTF-8. Where Parameter is above zero, that placeholder holds it.
	Text      string
	Parameter int
	// Arguments are nl_feedback's, empty for NULL. Bound has, for each of them, the
	// placeholder that holds it, or zero.
	Arguments []string
	Bound     []int
	// Whole is set where the question is the entire statement.
	Whole bool

	// The answer takes the place of the bytes from start to end, between before and after.
	start, end    int
	before, after string
}

// Form is one way of asking.
type Form uint8

// The forms of question.
const (
	Ask      Form = iota // /* nl: */ or nl('')
	FollowUp             // /* nl+: */
	AskSQL               // nl_sql('')
	Feedback             // nl_feedback('', …)
)

var questionFunctions = map[string]Form{"nl": Ask, "nl_sql": AskSQL, "nl_feedback": Feedback}

var (
	// beforeSubquery are the words after which a parenthesis can open a subquery.
	beforeSubquery = wordSet(`all analyze and any array as between by case copy distinct else except exists explain
		for from having in intersect join lateral limit materialized not on or select some then union when where`)
	// afterTable are the words that can follow a table and are not its alias.
	afterTable = wordSet(`cross except fetch for from full group having inner intersect into join left limit natural
		offset on order right straight_join union using where window`)
)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// Answered returns the text with each question replaced by its SELECT, which is in UTF-8.
func (p Piece) Answered(selects []string) string {
	var b strings.Builder
	done := 0
	for i, q := range p.Questions {
		answer := encode(p.session.traits.Charset, selects[i])
		if q.Whole {
			return answer
		}
		b.WriteString(p.Text[done:q.start])
		b.WriteString(q.before)
		b.WriteString(strings.TrimRight(answer, "; \t\r\n"))
		// The answer may end in a line comment.
		b.WriteString("\n" + q.after)
		done = q.end
	}
	return b.String() + p.Text[done:]
}

func misplacedQuestion(offset int) *policy.Refusal {
	refusal := Refuse(policy.Syntax, "guard.question", "a question must be the whole statement, /* nl: a question */, "+
		"or a whole subquery, SELECT * FROM (/* nl: a question */) AS t, or SELECT * FROM nl('a question')")
	refusal.Position = offset + 1
	return refusal
}

// askedIn returns the question that a comment holds.
func askedIn(comment Comment) (form Form, text string, ok bool) {
	body := strings.TrimLeft(comment.Body, " \t\r\n")
	switch {
	case len(body) >= 3 && strings.EqualFold(body[:3], "nl:"):
		return Ask, strings.TrimSpace(body[3:]), true
	case len(body) >= 4 && strings.EqualFold(body[:4], "nl+:"):
		return FollowUp, strings.TrimSpace(body[4:]), true
	}
	return 0, "", false
}

// findQuestions fills the piece's Questions and Comments.
func (c *Checker) findQuestions() error {
	src, piece := &c.src, &c.piece
	lastParenthesis := -1
	for _, comment := range src.Comments {
		comment.Body = decode(c.traits.Charset, comment.Body)
		form, text, ok := askedIn(comment)
		if !ok {
			piece.Comments = append(piece.Comments, comment.Body)
			continue
		}
		next := src.At(int(comment.Start))
		q := Question{Form: form, Text: text, Whole: !hasCode(src), start: int(comment.Start), end: int(comment.End)}
		repeated := next == lastParenthesis || q.Whole && len(piece.Questions) > 0
		if !comment.Block || repeated || !q.Whole && !inSubquery(src, next) {
			return misplacedQuestion(q.start)
		}
		lastParenthesis = next
		piece.Questions = append(piece.Questions, q)
	}
	placeholders := 0
	for i, t := range src.Tokens {
		if t.Kind == Placeholder {
			placeholders++
		}
		if t.Kind != Word || t.End-t.Start < 2 || src.Text[t.Start]|0x20 != 'n' || src.Text[t.Start+1]|0x20 != 'l' {
			continue
		}
		if q, ok := c.questionCall(i, placeholders); ok {
			piece.Questions = append(piece.Questions, q)
		}
	}
	piece.Placeholders = placeholders
	if len(piece.Questions) > 1 {
		slices.SortFunc(piece.Questions, func(a, b Question) int { return cmp.Compare(a.start, b.start) })
	}
	return nil
}

// inSubquery reports whether the gap before a token is all that a subquery's parentheses hold.
func inSubquery(src *Source, next int) bool {
	if !src.Is(next-1, "(") || !src.Is(next, ")") {
		return false
	}
	return next == 1 || src.Tokens[next-2].Kind == Symbol || beforeSubquery[strings.ToLower(src.Raw(next-2))]
}

// questionCall reads a call of nl, nl_sql or nl_feedback at token at, which
// comes after so many placeholders.
func (c *Checker) questionCall(at, placeholders int) (Question, bool) {
	src := &c.src
	name := strings.ToLower(src.Raw(at))
	form, ok := questionFunctions[name]
	if !ok || !src.Is(at+1, "(") || src.Is(at-1, ".") {
		return Question{}, false
	}
	q := Question{Form: form, start: int(src.Tokens[at].Start), before: "(", after: ")"}
	i := at + 1
	for more := true; more; more = form == Feedback && src.Is(i, ",") {
		if i++; i >= len(src.Tokens) {
			return Question{}, false
		}
		text, parameter := "", 0
		switch t := src.Tokens[i]; {
		case t.Kind == Placeholder && c.traits.NumberedParameters:
			parameter, _ = strconv.Atoi(src.Raw(i)[1:])
		case t.Kind == Placeholder:
			placeholders++
			parameter = placeholders
		case t.Kind == String || t.Kind == Number && form == Feedback:
			text = decode(c.traits.Charset, c.grammar.Value(src, i))
		case form != Feedback || !src.Is(i, "null"):
			return Question{}, false
		}
		q.Arguments, q.Bound = append(q.Arguments, text), append(q.Bound, parameter)
		// Drivers add a cast, as in $1::text.
		if i++; src.Is(i, "::") {
			i += 2
		}
	}
	if !src.Is(i, ")") {
		return Question{}, false
	}
	if q.Text = strings.TrimSpace(q.Arguments[0]); form != Feedback {
		q.Parameter, q.Arguments, q.Bound = q.Bound[0], nil, nil
	}
	q.end = int(src.Tokens[i].End)
	selected := at == 1 || at == 3 && src.Is(1, "*") && src.Is(2, "from")
	q.Whole = selected && src.Is(0, "select") && i == len(src.Tokens)-1
	if !q.Whole && !aliasAt(src, i+1) {
		q.after = ") AS " + name
	}
	return q, true
}

func aliasAt(src *Source, i int) bool {
	if i >= len(src.Tokens) {
		return false
	}
	kind := src.Tokens[i].Kind
	return kind == QuotedName || kind == Word && !afterTable[strings.ToLower(src.Raw(i))]
}
