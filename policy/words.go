package policy

import (
	"slices"
	"strings"
	"text/scanner"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/policy/schema"
)

// Mentions reports whether an SQL expression may refer to a column or table. It
// reads no grammar, and errs towards yes.
func Mentions(expression, name string) bool {
	foreign := func(r rune) bool { return r >= utf8.RuneSelf }
	if strings.ContainsAny(name, "\"`'\\") ||
		strings.ContainsFunc(name, foreign) && strings.ContainsFunc(expression, foreign) {
		return expression != "" // Servers escape or re-encode such names as they print them.
	}
	expression, name = strings.ToLower(expression), strings.ToLower(name)
	for start := 0; start < len(expression); start++ {
		skip := strings.Index(expression[start:], name)
		if skip < 0 {
			break
		}
		start += skip
		before, _ := utf8.DecodeLastRuneInString(expression[:start])
		after, _ := utf8.DecodeRuneInString(expression[start+len(name):])
		if !inWord(before) && before != ':' && !inWord(after) {
			return true
		}
	}
	return false
}

func inWord(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

var conditionWords = strings.Fields(`all and any array as at between binary both case collate current_date
	current_time current_timestamp current_user distinct div else end escape false from ilike in interval is isnull
	leading like localtime localtimestamp mod not notnull null or regexp rlike session_user similar some symmetric
	then to trailing true unknown when xor`)

// conditionColumns returns the columns that a condition names outside its
// subqueries. A word that it wrongly takes for a column matches no table, so a
// mistake here denies. The guard parses the condition itself.
func conditionColumns(condition string, engine schema.Engine) []string {
	tokens := conditionTokens(condition)
	var columns []string
	depth, subquery := 0, 0
	for i := 1; i < len(tokens)-1; i++ {
		previous, token, next := tokens[i-1], tokens[i], tokens[i+1]
		switch {
		case token.kind == '(':
			depth++
			if subquery == 0 && (next.is("select") || next.is("with")) {
				subquery = depth
			}
		case token.kind == ')':
			if subquery == depth {
				subquery = 0
			}
			depth--
		case subquery != 0, next.kind == '(', next.kind == '.', next.kind == '\'':
		case previous.kind == ':', previous.kind == '\'', previous.kind == scanner.Int, previous.kind == '@':
		case previous.is("as"), previous.is("collate"), previous.is("at"):
		case token.kind == '`', token.kind == '"' && engine == schema.Postgres:
			columns = append(columns, token.text)
		case token.kind == scanner.Ident && !slices.ContainsFunc(conditionWords, token.is):
			columns = append(columns, strings.ToLower(token.text))
		}
	}
	return columns
}

type conditionToken struct {
	// kind is scanner.Ident, scanner.Int, a quote, or the character itself.
	kind rune
	text string
}

func (t conditionToken) is(word string) bool {
	return t.kind == scanner.Ident && strings.EqualFold(t.text, word)
}

// conditionTokens returns the tokens between two empty ones.
func conditionTokens(condition string) []conditionToken {
	var s scanner.Scanner
	s.Init(strings.NewReader(condition))
	s.Mode = scanner.ScanIdents | scanner.ScanInts
	s.Error = func(*scanner.Scanner, string) {}
	tokens := []conditionToken{{}}
	for kind := s.Scan(); kind != scanner.EOF; kind = s.Scan() {
		token := conditionToken{kind, s.TokenText()}
		if strings.ContainsRune("'\"`", kind) {
			var quoted strings.Builder
			for r := s.Next(); r != scanner.EOF && r != kind; r = s.Next() {
				quoted.WriteRune(r)
			}
			token.text = quoted.String()
		}
		tokens = append(tokens, token)
	}
	return append(tokens, conditionToken{})
}

// AttributeNames returns the :names in a condition, each once.
func AttributeNames(condition string) []string {
	tokens := conditionTokens(condition)
	var names []string
	for i := 2; i < len(tokens); i++ {
		if tokens[i].kind == scanner.Ident && tokens[i-1].kind == ':' && tokens[i-2].kind != ':' {
			names = append(names, tokens[i].text)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
