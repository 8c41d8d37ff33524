package mysql

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
)

// token is one token that the server will get.
type token struct {
	guard.Token
	// index is its place in the Source, which counts Dropped tokens too.
	index int32
	// word is a symbol, or what may be a keyword, in lower case; otherwise empty.
	word string
	// closing is where the partner of a "(" is, and parameter a placeholder's number.
	closing, parameter int32
}

// reader reads one statement into a Tree. It keeps its first error and reads
// nothing more, so that its methods need return none.
type reader struct {
	*grammar
	src    *guard.Source
	tokens []token
	// at is the next token to read.
	at   int
	tree *guard.Tree
	// subqueries is set once an expression holds a SELECT.
	subqueries bool
	refusal    error
}

func newReader(g *grammar, src *guard.Source) *reader {
	r := &reader{grammar: g, src: src, tree: &guard.Tree{}, tokens: make([]token, 0, len(src.Tokens))}
	var open []int
	var parameters int32
	for i, lexed := range src.Tokens {
		t := token{Token: lexed, index: int32(i)}
		switch {
		case t.Kind == guard.Dropped:
			continue
		case t.Kind == guard.Symbol, t.Kind == guard.Word && t.Class <= callWord:
			t.word = strings.ToLower(src.Raw(i))
		case t.Kind == guard.Placeholder:
			parameters++
			t.parameter = parameters
		}
		r.tokens = append(r.tokens, t)
		switch last := len(r.tokens) - 1; {
		case t.word == "(":
			open = append(open, last)
		case t.word == ")" && len(open) == 0:
			r.unreadable(last)
		case t.word == ")":
			r.tokens[open[len(open)-1]].closing = int32(last)
			open = open[:len(open)-1]
		}
	}
	if len(open) > 0 {
		r.unreadable(len(r.tokens))
	}
	return r
}

// token returns the zero token for a place outside the statement.
func (r *reader) token(i int) token {
	if i < 0 || i >= len(r.tokens) {
		return token{index: -1}
	}
	return r.tokens[i]
}

func (r *reader) word(i int) string { return r.token(i).word }

func (r *reader) raw(i int) string { return r.src.Raw(int(r.token(i).index)) }

func (r *reader) value(i int) string { return r.Value(r.src, int(r.tokens[i].index)) }

// after returns the place after token i, or after the parentheses that it opens.
func (r *reader) after(i int) int { return max(i, int(r.token(i).closing)) + 1 }

// span converts places to a span of the Source.
func (r *reader) span(from, to int) guard.Span {
	if to <= from {
		return guard.Span{}
	}
	return guard.Span{From: int(r.tokens[from].index), To: int(r.tokens[to-1].index) + 1}
}

// match returns the place after the phrase if it starts at i, and otherwise zero.
func (r *reader) match(i int, phrase string) int {
	for word := range strings.SplitSeq(phrase, " ") {
		if r.word(i) != word {
			return 0
		}
		i++
	}
	return i
}

// accept reads the first of the phrases that comes next, if any does.
func (r *reader) accept(phrases ...string) bool {
	for _, phrase := range phrases {
		if end := r.match(r.at, phrase); end > 0 && r.refusal == nil {
			r.at = end
			return true
		}
	}
	return false
}

func (r *reader) expect(phrases ...string) {
	if !r.accept(phrases...) {
		r.unreadable(r.at)
	}
}

func (r *reader) done() bool { return r.at >= len(r.tokens) || r.refusal != nil }

func (t token) isName() bool {
	return t.Kind == guard.QuotedName || t.Kind == guard.Word && t.Class <= nameWord
}

func (t token) isVariable(class uint8) bool { return t.Kind == guard.Word && t.Class == class }

// isText reports whether the token is a string in plain quotes.
func (t token) isText() bool { return t.Kind == guard.String && (t.Class == text || t.Class == digits) }

// nameAt returns what a name, or a string that serves as one, spells.
func (r *reader) nameAt(i int) string {
	name := r.value(i)
	if r.tokens[i].Kind == guard.QuotedName {
		name = unquote(name, false)
	}
	// MariaDB prints names in a JSON plan as they are.
	if r.server.MariaDB && strings.Contains(name, "\n") && strings.Contains(name, `"`) {
		r.unsupported(i, "a name with both a line break and a double quote", "leave one out")
	}
	return name
}

func (r *reader) name() string {
	if !r.token(r.at).isName() {
		r.unreadable(r.at)
		return ""
	}
	r.at++
	return r.nameAt(r.at - 1)
}

// nameOrText reads a name that may be written as a string.
func (r *reader) nameOrText() string {
	if !r.token(r.at).isText() {
		return r.name()
	}
	r.at++
	return r.value(r.at - 1)
}

// replace edits the tokens from one place up to another.
func (r *reader) replace(from, to int, text string) {
	r.tree.Edits = append(r.tree.Edits, guard.Replace(r.span(from, to), text))
}

// insert adds text after the token before a place.
func (r *reader) insert(at int, text string) {
	r.tree.Edits = append(r.tree.Edits, guard.Insert(int(r.tokens[at-1].index)+1, text))
}

func (r *reader) fail(err error) {
	if r.refusal == nil {
		r.refusal = err
	}
}

func (r *reader) refuse(i int, cause policy.Cause, rule, format string, args ...any) {
	refusal := policy.Refuse(cause, rule, format, args...)
	refusal.Position = r.src.Position(int(r.token(i).index))
	r.fail(refusal)
}

// unreadable refuses a syntax error, which cannot be told from syntax that the parser lacks.
func (r *reader) unreadable(i int) {
	where := "at its end"
	if i < len(r.tokens) {
		near := r.src.Text[r.tokens[i].Start:r.tokens[len(r.tokens)-1].End]
		where = fmt.Sprintf("near '%.80s'", strings.ToValidUTF8(near[:min(len(near), 400)], "?"))
	}
	r.refuse(i, policy.Syntax, "guard.syntax",
		"cannot parse the statement %s: it has a syntax error, or syntax that sluice does not support", where)
}

func (r *reader) refuseWrite(i int, what string) {
	r.refuse(i, policy.Write, "guard.statement", "%s is refused: this connection only reads, and takes no locks", what)
}

func (r *reader) unsupported(i int, what, instead string) {
	r.refuse(i, policy.Unsupported, "guard.statement", "%s is not supported; %s", what, instead)
}
