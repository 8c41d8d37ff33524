package mysql

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
)

// The classes of Word.
const (
	plainWord uint8 = iota
	// callWord has "(" right after it, which makes COUNT a built-in.
	callWord
	// nameWord is never a keyword: it touches a dot, or is not ASCII.
	nameWord
	userVariable
	systemVariable
)

// The classes of Number and String.
const (
	integer uint8 = iota
	decimal
	float
	// bits is a hexadecimal or bit literal.
	bits
	text
	// digits is a string that converts to an integer with no warning.
	digits
	national
)

// exactDigits is how many digits always fit a signed 64-bit integer.
const exactDigits = 18

// lexer follows the state machine in the servers' sql_lex.cc.
type lexer struct {
	*grammar
	src  *guard.Source
	text string
	// executable is set inside /*! */.
	executable bool
	// named is where a word is a name whatever it spells, because a dot precedes it.
	named int
	err   error
}

func (g *grammar) Lex(src *guard.Source) (int, error) {
	l := lexer{grammar: g, src: src, text: src.Text, named: -1}
	at := 0
	for at < len(l.text) && l.text[at] != ';' && l.err == nil {
		if at = l.next(at); len(src.Tokens) > guard.MaxTokens {
			return len(l.text), nil
		}
	}
	if l.executable {
		l.fail(at, "an executable comment is not closed; end it with */ before any semicolon")
	}
	return min(at, len(l.text)), l.err
}

// next reads what starts at a byte, and returns where it ends.
func (l *lexer) next(at int) int {
	c, following := l.text[at], l.peek(at+1)
	switch {
	case isSpace(c):
		return at + 1
	case at == l.named:
		return l.word(at)
	case isDigit(c), c == '.' && isDigit(following):
		if end, kind, class := l.number(at); end > at {
			return l.emit(at, end, kind, class)
		}
		return l.word(at)
	case following == '\'' && (c|0x20 == 'x' || c|0x20 == 'b'):
		return l.bitString(at)
	case following == '\'' && c|0x20 == 'n':
		return l.emit(at, l.quoted(at+1, l.mode&noBackslashEscapes == 0), guard.String, national)
	case isWordByte(c):
		return l.word(at)
	case c == '\'', c == '"', c == '`':
		return l.quotation(at)
	case c == '@':
		return l.variable(at)
	case c == '?' && !isWordByte(following):
		return l.emit(at, at+1, guard.Placeholder, 0)
	case c == '#':
		return l.lineComment(at, at+1)
	case c == '-' && following == '-':
		return l.dashes(at)
	case c == '/' && following == '*':
		return l.blockComment(at)
	case c == '*' && following == '/' && l.executable:
		l.executable = false
		return l.emit(at, at+2, guard.Dropped, 0)
	}
	return l.symbol(at)
}

func (l *lexer) peek(at int) byte {
	if at < len(l.text) {
		return l.text[at]
	}
	return 0
}

func (l *lexer) skip(at int, class func(byte) bool) int {
	for at < len(l.text) && class(l.text[at]) {
		at++
	}
	return at
}

func (l *lexer) emit(start, end int, kind guard.TokenKind, class uint8) int {
	token := guard.Token{Start: int32(start), End: int32(end), Kind: kind, Class: class}
	l.src.Tokens = append(l.src.Tokens, token)
	return end
}

func (l *lexer) fail(at int, message string) int {
	if l.err == nil {
		l.err = &policy.Refusal{Cause: policy.Syntax, Rule: "guard.syntax", Message: message, Position: at + 1}
	}
	return len(l.text)
}

func (l *lexer) word(at int) int {
	end := l.skip(at, isWordByte)
	word := l.text[at:end]
	class := plainWord
	switch {
	case word[0] == '$' && strings.Contains(word[1:], "$"):
		return l.fail(at, "dollar-quoted text is not supported; use single quotes, or backticks for a name")
	case !isASCII(word):
		if !l.readable(word) {
			return l.fail(at, "a bare name is not valid in this character set; use utf8mb4, or put it in backticks")
		}
		class = nameWord
	case at == l.named:
		class = nameWord
	case l.peek(end) == '(', l.mode&ignoreSpace != 0 && l.peek(l.skip(end, isSpace)) == '(':
		class = callWord
	}
	if l.peek(end) == '.' && isWordByte(l.peek(end+1)) {
		l.emit(at, end, guard.Word, nameWord)
		return l.symbol(end)
	}
	return l.emit(at, end, guard.Word, class)
}

// readable reports whether the server will take all of a bare name as one.
func (l *lexer) readable(word string) bool {
	return isASCII(word) || !l.asciiWords && utf8.ValidString(word)
}

// number returns at itself for a name that starts with digits, such as 1e or 0xg.
func (l *lexer) number(at int) (end int, kind guard.TokenKind, class uint8) {
	if l.text[at] == '0' && (l.peek(at+1) == 'x' || l.peek(at+1) == 'b') {
		end = l.skip(at+2, digitsOf(l.text[at+1]))
		if end == at+2 || isWordByte(l.peek(end)) {
			return at, 0, 0
		}
		return end, guard.Number, bits
	}
	end = l.skip(at, isDigit)
	fraction := l.peek(end) == '.'
	if fraction {
		end = l.skip(end+1, isDigit)
	}
	if l.peek(end)|0x20 == 'e' {
		exponent := end + 1
		if c := l.peek(exponent); c == '+' || c == '-' {
			exponent++
		}
		if isDigit(l.peek(exponent)) {
			return l.skip(exponent, isDigit), guard.Number, float
		}
		if fraction {
			return l.fail(at, "a number has no digits in its exponent"), guard.Number, float
		}
	}
	switch {
	case !fraction && isWordByte(l.peek(end)):
		return at, 0, 0
	case fraction, end-at > exactDigits:
		return end, guard.Number, decimal
	}
	return end, guard.Number, integer
}

func (l *lexer) bitString(at int) int {
	end := l.skip(at+2, digitsOf(l.text[at]|0x20))
	if l.peek(end) != '\'' {
		return l.fail(at, "a hexadecimal or bit literal holds a wrong digit, or is not closed")
	}
	return l.emit(at, end+1, guard.Number, bits)
}

// quoted returns the end of the quotation that opens at a byte.
func (l *lexer) quoted(open int, escapes bool) int {
	quote := l.text[open]
	for at := open + 1; at < len(l.text); at++ {
		switch c := l.text[at]; {
		case c == '\\' && escapes, c == quote && l.peek(at+1) == quote:
			at++
		case c == quote:
			return at + 1
		}
	}
	return l.fail(open, "a quote is not closed")
}

func (l *lexer) quotesName(quote byte) bool {
	return quote == '`' || quote == '"' && l.mode&ansiQuotes != 0
}

// quotedName refuses a broken character, with which the server would skip the closing quote.
func (l *lexer) quotedName(open int) int {
	end := l.quoted(open, false)
	if name := l.text[open:end]; strings.IndexByte(name, 0) >= 0 || l.charset == nil && !utf8.ValidString(name) {
		return l.fail(open, "a quoted name holds a NUL or is not valid UTF-8")
	}
	return end
}

func (l *lexer) quotation(at int) int {
	if l.quotesName(l.text[at]) {
		return l.emit(at, l.quotedName(at), guard.QuotedName, 0)
	}
	end := l.quoted(at, l.mode&noBackslashEscapes == 0)
	if length := end - at - 2; length > 0 && length <= exactDigits && l.skip(at+1, isDigit) == end-1 {
		return l.emit(at, end, guard.String, digits)
	}
	return l.emit(at, end, guard.String, text)
}

// variable reads @name, @'name', @@name or @@scope.name as one Word.
func (l *lexer) variable(at int) int {
	start, class := at+1, userVariable
	if l.peek(start) == '@' {
		start, class = at+2, systemVariable
	}
	end := l.skip(start, func(c byte) bool { return isWordByte(c) || c == '.' })
	name := l.text[start:end]
	// The server reads a system variable's parts as it does other names, so @@1e0FROM would be three tokens.
	numeric := class == systemVariable && name != "" && (isDigit(name[0]) || name[0] == '.')
	if !l.readable(name) || numeric {
		return l.fail(at, "a variable's name is not valid")
	}
	switch quote := l.peek(end); {
	case class == systemVariable && quote == '`' && (name == "" || strings.HasSuffix(name, ".")),
		class == userVariable && name == "" && l.quotesName(quote):
		end = l.quotedName(end)
	case class == userVariable && name == "" && (quote == '\'' || quote == '"'):
		end = l.quoted(end, l.mode&noBackslashEscapes == 0)
	case name == "", class == systemVariable && strings.HasSuffix(name, "."):
		return l.fail(at, "@ needs a variable's name right after it")
	}
	return l.emit(at, end, guard.Word, class)
}

var longSymbols = []string{"<=>", "->>", "<=", ">=", "<>", "!=", "<<", ">>", "&&", "||", ":=", "->"}

func (l *lexer) symbol(at int) int {
	switch c := l.text[at]; c {
	case '.':
		if isWordByte(l.peek(at + 1)) {
			l.named = at + 1
		}
	case '(', ')', ',', '*', '+', '/', '%', '^', '~', '=', '{', '}':
	case '<', '>', '!', '&', '|', ':', '-':
		for _, symbol := range longSymbols {
			if strings.HasPrefix(l.text[at:], symbol) {
				return l.emit(at, at+len(symbol), guard.Symbol, 0)
			}
		}
	default:
		return l.fail(at, "the character "+strconv.QuoteToASCII(l.text[at:at+1])+" cannot stand outside a string")
	}
	return l.emit(at, at+1, guard.Symbol, 0)
}

// dashes reads "--", which starts a comment only before a space or a control character.
func (l *lexer) dashes(at int) int {
	following := l.peek(at + 2)
	if following <= ' ' || following == 0x7F {
		return l.lineComment(at, at+2)
	}
	l.emit(at, at+1, guard.Symbol, 0)
	if isDigit(following) {
		if end, _, _ := l.number(at + 2); end > at+2 {
			return at + 1
		}
	}
	// An edit of what follows would put a space after the dashes and so start a comment. Part them.
	return l.emit(at+1, at+1, guard.Dropped, 0)
}

func isSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isWordByte(c byte) bool {
	return c|0x20 >= 'a' && c|0x20 <= 'z' || isDigit(c) || c == '_' || c == '$' || c >= utf8.RuneSelf
}

// digitsOf returns the test for the digits of base 'x' or 'b'.
func digitsOf(base byte) func(byte) bool {
	if base == 'b' {
		return func(c byte) bool { return c == '0' || c == '1' }
	}
	return func(c byte) bool { return isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'f' }
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
