package postgres

import (
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
)

// The classes of literal. A literal's value can change only within its class
// without a new verdict.
const (
	// plainString has no backslash, so as a pattern it cannot end in an escape.
	plainString uint8 = iota
	backslashString
	// escapedString has escapes or parts, which only the parser decodes.
	escapedString
	bitString

	int4Number
	// int4Edge is an int8 that becomes an int4 under a minus sign; int8Edge likewise.
	int4Edge
	int8Number
	int8Edge
	decimalNumber
	// oddNumber is 0x1F or 1_000, which only newer servers read.
	oddNumber
)

// What a byte can be part of.
const (
	space uint8 = 1 << iota
	letter
	digit
	dollar
	operator
	// strange characters keep a trailing + or - in their operator.
	strange
)

var classes = func() (table [256]uint8) {
	for class, members := range map[uint8]string{
		space: " \t\n\r\f\v", digit: "0123456789", dollar: "$", operator: "~!@#^&|`?+-*/%<>=", strange: "~!@#^&|`?%",
		letter: "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
	} {
		for i := range len(members) {
			table[members[i]] |= class
		}
	}
	for b := utf8.RuneSelf; b < len(table); b++ {
		table[b] = letter
	}
	return table
}()

// Lex follows the server's scan.l under standard_conforming_strings = on. What
// the server would not scan, such as an unclosed quote, is a Malformed token.
func (g *grammar) Lex(src *guard.Source) (int, error) {
	l := lexer{text: src.Text}
	i := 0
	for i < len(l.text) && l.text[i] != ';' {
		if classes[l.text[i]]&space != 0 {
			i++
			continue
		}
		if len(src.Tokens)+len(src.Comments) > guard.MaxTokens {
			return len(l.text), nil
		}
		if end, isComment := l.comment(i); isComment {
			src.Comments = append(src.Comments, l.commentAt(i, end))
			i = end
			continue
		}
		end, kind, class := l.token(i)
		src.Tokens = append(src.Tokens, guard.Token{Start: int32(i), End: int32(end), Kind: kind, Class: class})
		i = end
	}
	return i, g.checkBytes(l.text[:i])
}

func (g *grammar) checkBytes(text string) error {
	// The parser would stop reading at a NUL.
	if at := strings.IndexByte(text, 0); at >= 0 {
		refusal := guard.Refuse(policy.Syntax, "guard.encoding",
			"the statement holds a NUL byte, or a character that the client's encoding lacks; remove it")
		refusal.Position = at + 1
		return refusal
	}
	if g.charset == nil && !utf8.ValidString(text) {
		return guard.Refuse(policy.Syntax, "guard.encoding",
			"the statement is not valid UTF-8; set client_encoding to the encoding that it is in")
	}
	return nil
}

type lexer struct {
	text string
	// signs is where a run of + and - ends, each of which is a token alone.
	signs int
}

func (l *lexer) at(i int) byte {
	if i < len(l.text) {
		return l.text[i]
	}
	return 0
}

// skip returns the end of the run of bytes, from i, that have one of the classes.
func (l *lexer) skip(i int, class uint8) int {
	for i < len(l.text) && classes[l.text[i]]&class != 0 {
		i++
	}
	return i
}

// comment returns the end of the comment at i. An unclosed one is none.
func (l *lexer) comment(i int) (end int, ok bool) {
	switch {
	case l.at(i) == '-' && l.at(i+1) == '-':
		if length := strings.IndexAny(l.text[i:], "\r\n"); length >= 0 {
			return i + length, true
		}
		return len(l.text), true
	case l.at(i) != '/' || l.at(i+1) != '*':
		return 0, false
	}
	for depth := 0; i+1 < len(l.text); i++ {
		switch l.text[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			depth--
			if i++; depth == 0 {
				return i + 1, true
			}
		}
	}
	return 0, false
}

func (l *lexer) commentAt(start, end int) guard.Comment {
	comment := guard.Comment{Start: int32(start), End: int32(end), Block: l.text[start] == '/'}
	if comment.Block {
		end -= 2
	}
	comment.Body = l.text[start+2 : end]
	return comment
}

func (l *lexer) token(i int) (end int, kind guard.TokenKind, class uint8) {
	c, next := l.text[i], l.at(i+1)
	switch {
	case classes[c]&letter != 0:
		return l.word(i)
	case classes[c]&digit != 0 || c == '.' && classes[next]&digit != 0:
		return l.number(i)
	case c == '\'':
		return l.quotedString(i, standard)
	case c == '"':
		return l.quotedName(i)
	case c == '$':
		return l.dollar(i)
	case c == '/' && next == '*':
		return l.unclosed()
	case classes[c]&operator != 0:
		return l.operator(i), guard.Symbol, 0
	case c == ':' && (next == ':' || next == '=') || c == '.' && next == '.':
		return i + 2, guard.Symbol, 0
	}
	return i + 1, guard.Symbol, 0
}

func (l *lexer) unclosed() (int, guard.TokenKind, uint8) { return len(l.text), guard.Malformed, 0 }

func (l *lexer) word(i int) (int, guard.TokenKind, uint8) {
	switch prefix, next := l.text[i]|0x20, l.at(i+1); {
	case next == '\'' && prefix == 'e':
		return l.quotedString(i+1, escapes)
	case next == '\'' && (prefix == 'b' || prefix == 'x'):
		return l.quotedString(i+1, bits)
	case next == '&' && prefix == 'u' && l.at(i+2) == '\'':
		end, kind, _ := l.quotedString(i+2, standard)
		return l.escapeClause(end), kind, escapedString
	case next == '&' && prefix == 'u' && l.at(i+2) == '"':
		end, kind, _ := l.quotedName(i + 2)
		return l.escapeClause(end), kind, 0
	}
	return l.skip(i, letter|digit|dollar), guard.Word, 0
}

// escapeClause extends a U& token over its UESCAPE '!', so that it stays one token.
func (l *lexer) escapeClause(end int) int {
	word := l.skipBlanks(end)
	after := l.skip(word, letter|digit|dollar)
	if !strings.EqualFold(l.text[word:after], "uescape") {
		return end
	}
	if at := l.skipBlanks(after); at < len(l.text) && l.text[at]|0x20 != 'u' {
		if clauseEnd, kind, _ := l.token(at); kind == guard.String {
			return clauseEnd
		}
	}
	return end
}

func (l *lexer) skipBlanks(i int) int {
	for {
		i = l.skip(i, space)
		end, isComment := l.comment(i)
		if !isComment {
			return i
		}
		i = end
	}
}

type quoting uint8

const (
	standard quoting = iota
	escapes
	bits
)

// quotedString reads from the opening quote.
func (l *lexer) quotedString(i int, style quoting) (int, guard.TokenKind, uint8) {
	class := plainString
	for i++; i < len(l.text); i++ {
		switch c := l.text[i]; {
		case c == '\\' && style == escapes:
			class = escapedString
			i++
		case c == '\\':
			class = max(class, backslashString)
		case c != '\'':
		case l.at(i+1) == '\'' && style != bits:
			i++
		default:
			if quote := l.continuation(i + 1); quote > 0 {
				class, i = escapedString, quote
				continue
			}
			if style == bits {
				class = bitString
			}
			return i + 1, guard.String, class
		}
	}
	return l.unclosed()
}

// continuation returns the quote that continues a string on a later line, or zero.
func (l *lexer) continuation(i int) int {
	for newline := false; i < len(l.text); {
		switch c := l.text[i]; {
		case c == '\'' && newline:
			return i
		case classes[c]&space != 0:
			newline = newline || c == '\n' || c == '\r'
			i++
		case c == '-' && l.at(i+1) == '-':
			i, _ = l.comment(i)
		default:
			return 0
		}
	}
	return 0
}

func (l *lexer) quotedName(i int) (int, guard.TokenKind, uint8) {
	for {
		length := strings.IndexByte(l.text[i+1:], '"')
		if length < 0 {
			return l.unclosed()
		}
		if i += length + 2; l.at(i) != '"' {
			return i, guard.QuotedName, 0
		}
	}
}

func (l *lexer) dollar(i int) (int, guard.TokenKind, uint8) {
	if end := l.skip(i+1, digit); end > i+1 {
		if classes[l.at(end)]&letter != 0 {
			return l.junk(end)
		}
		return end, guard.Placeholder, 0
	}
	tagEnd := l.skip(i+1, letter|digit)
	if l.at(tagEnd) != '$' {
		return i + 1, guard.Symbol, 0
	}
	tag, rest := l.text[i:tagEnd+1], l.text[tagEnd+1:]
	length := strings.Index(rest, tag)
	if length < 0 {
		return l.unclosed()
	}
	class := plainString
	if strings.Contains(rest[:length], `\`) {
		class = backslashString
	}
	return tagEnd + 1 + length + len(tag), guard.String, class
}

// junk ends a number or a placeholder that runs into a word.
func (l *lexer) junk(i int) (int, guard.TokenKind, uint8) {
	return l.skip(i, letter|digit|dollar), guard.Malformed, 0
}

const decimalDigits = "0123456789"

var radixDigits = map[byte]string{'x': "0123456789abcdefABCDEF", 'o': "01234567", 'b': "01"}

func (l *lexer) number(start int) (int, guard.TokenKind, uint8) {
	if l.text[start] == '0' && classes[l.at(start+1)]&letter != 0 {
		if end := l.digits(start+2, radixDigits[l.at(start+1)|0x20]); end > start+2 {
			if classes[l.at(end)]&(letter|digit|dollar) != 0 {
				return l.junk(end)
			}
			return end, guard.Number, oddNumber
		}
	}
	whole := l.digits(start, decimalDigits)
	end := whole
	if l.at(end) == '.' && l.at(end+1) != '.' {
		if end++; classes[l.at(end)]&digit != 0 {
			end = l.digits(end, decimalDigits)
		}
	}
	if l.at(end)|0x20 == 'e' {
		exponent := end + 1
		if l.at(exponent) == '+' || l.at(exponent) == '-' {
			exponent++
		}
		if classes[l.at(exponent)]&digit != 0 {
			end = l.digits(exponent, decimalDigits)
		}
	}
	switch text := l.text[start:end]; {
	case classes[l.at(end)]&letter != 0:
		return l.junk(end)
	case strings.IndexByte(text, '_') >= 0:
		if l.at(end) == '$' {
			return l.junk(end)
		}
		return end, guard.Number, oddNumber
	case end > whole:
		return end, guard.Number, decimalNumber
	default:
		return end, guard.Number, integerClass(text)
	}
}

// digits returns the end of a run of digits, each of which may follow an underscore.
func (l *lexer) digits(i int, set string) int {
	for {
		next := i
		if l.at(next) == '_' {
			next++
		}
		if strings.IndexByte(set, l.at(next)) < 0 {
			return i
		}
		i = next + 1
	}
}

func integerClass(digits string) uint8 {
	const int4Limit, int8Limit = "2147483648", "9223372036854775808"
	if len(digits) < len(int4Limit) {
		return int4Number
	}
	digits = strings.TrimLeft(digits, "0")
	below := func(limit string) bool {
		return len(digits) < len(limit) || len(digits) == len(limit) && digits < limit
	}
	switch {
	case below(int4Limit):
		return int4Number
	case digits == int4Limit:
		return int4Edge
	case below(int8Limit):
		return int8Number
	case digits == int8Limit:
		return int8Edge
	}
	return decimalNumber
}

func (l *lexer) operator(start int) int {
	if start < l.signs {
		return start + 1
	}
	end, seen := start, uint8(0)
	for classes[l.at(end)]&operator != 0 {
		if pair := l.text[end:min(end+2, len(l.text))]; pair == "--" || pair == "/*" {
			break
		}
		seen |= classes[l.text[end]]
		end++
	}
	if seen&strange != 0 {
		return end
	}
	l.signs = end
	return start + max(1, len(strings.TrimRight(l.text[start:end], "+-")))
}
