package guard

import (
	"sort"
	"strings"
)

// TokenKind is the lexical class of a Token.
type TokenKind uint8

// The kinds of token.
const (
	// Word is a keyword or a bare name.
	Word TokenKind = iota + 1
	// QuotedName is a name in quotes.
	QuotedName
	// Symbol is an operator or punctuation. Each of ( ) [ ] , and . is a token alone.
	Symbol
	// Placeholder is $1 or ?.
	Placeholder
	// Malformed is what the server would not scan, such as an unclosed quote. It
	// may hold a value, and is never admitted.
	Malformed
	// String and Number are literals. A Number has no sign.
	String
	Number
	// Dropped is text that must not reach the server, such as the markers of an
	// executable comment. It is forwarded as one space.
	Dropped
)

// Token is one token of a statement. The cache's key holds each token's Kind
// and Class, and its text unless it is a literal or Dropped. So whatever else
// changes how the server reads a statement, such as a literal's type or a space
// that matters, must show in Class.
type Token struct {
	// Start and End are byte offsets in Source.Text.
	Start, End int32
	Kind       TokenKind
	// Class is the dialect's own.
	Class uint8
}

// Literal reports whether the token is a String or a Number.
func (t Token) Literal() bool { return t.Kind == String || t.Kind == Number }

// Comment is a comment that the server ignores.
type Comment struct {
	// Start and End are byte offsets in Source.Text, markers included.
	Start, End int32
	// Body is the text between the markers.
	Body string
	// Block is set for /* */.
	Block bool
}

// Span is the tokens from From up to, but without, To. Spans count tokens and
// not bytes, so that they hold for every statement of one shape.
type Span struct{ From, To int }

// Empty reports whether the span holds no token.
func (s Span) Empty() bool { return s.To <= s.From }

// Source is one statement as a lexer read it, without its semicolon.
type Source struct {
	Text     string
	Tokens   []Token
	Comments []Comment
	// Terminated says that a semicolon followed, which a syntax error may point at.
	Terminated bool
}

// At returns the index of the first token that ends after the byte offset, or
// len(Tokens).
func (s *Source) At(offset int) int {
	return sort.Search(len(s.Tokens), func(i int) bool { return int(s.Tokens[i].End) > offset })
}

// Raw returns a token's text, and nothing for an index out of range.
func (s *Source) Raw(i int) string {
	if i < 0 || i >= len(s.Tokens) {
		return ""
	}
	return s.Text[s.Tokens[i].Start:s.Tokens[i].End]
}

// Slice returns a span's text, with the spaces and comments inside it.
func (s *Source) Slice(span Span) string {
	if span.Empty() {
		return ""
	}
	return s.Text[s.Tokens[span.From].Start:s.Tokens[span.To-1].End]
}

// Is reports whether token i is that Word, in any letter case, or that Symbol.
func (s *Source) Is(i int, text string) bool {
	raw := s.Raw(i)
	if len(raw) != len(text) || raw == "" {
		return false
	}
	kind := s.Tokens[i].Kind
	return (kind == Word || kind == Symbol) && strings.EqualFold(raw, text)
}

// Closing returns the index of the parenthesis that closes the one at open, or
// the last index if none does.
func (s *Source) Closing(open int) int {
	depth := 0
	for i := open; i < len(s.Tokens); i++ {
		if s.Is(i, "(") {
			depth++
		} else if s.Is(i, ")") {
			if depth--; depth <= 0 {
				return i
			}
		}
	}
	return len(s.Tokens) - 1
}

// Position returns where token i starts, as a Refusal's Position.
func (s *Source) Position(i int) int {
	if i < 0 || i >= len(s.Tokens) {
		return 0
	}
	return int(s.Tokens[i].Start) + 1
}
