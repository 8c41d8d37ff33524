package guard

import (
	"regexp"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// attribute is one of the user's values, in the client's encoding.
type attribute struct {
	value string
	// forms holds its literal in each form; an empty one where it has none.
	forms [3]literal
}

type literal struct {
	sql     string
	operand Operand
}

// form is the type that an attribute is written in.
type form uint8

const (
	asGiven form = iota
	asText
	asNumber
)

// formBeside returns the form for a comparison with a column, which may be nil.
// MySQL would otherwise find '1 or 2' equal to 1, and 1 equal to '1st'.
func formBeside(column *schema.Column) form {
	switch {
	case column == nil:
	case column.Class == schema.Text:
		return asText
	case column.Class == schema.Integer, column.Class == schema.Decimal, column.Class == schema.Float:
		return asNumber
	}
	return asGiven
}

var decimal = regexp.MustCompile(`^([-+]?)((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)$`)

// prepareAttribute reports whether a value can be written as SQL.
func (s *session) prepareAttribute(value policy.Value) (attribute, bool) {
	prepared := attribute{value: encode(s.traits.Charset, value.Text)}
	forms := &prepared.forms
	forms[asText] = s.lexLiteral(s.grammar.Quote(value.Text))
	if match := decimal.FindStringSubmatch(value.Text); match != nil {
		if forms[asNumber] = s.lexLiteral(match[2]); match[1] == "-" {
			forms[asNumber].sql, forms[asNumber].operand.Negative = "(-"+match[2]+")", true
		}
	}
	switch {
	case value.Kind == policy.String:
		forms[asGiven] = forms[asText]
	case value.Kind == policy.Number:
		forms[asGiven] = forms[asNumber]
	case value.Text == "true" || value.Text == "false":
		forms[asGiven] = s.lexLiteral(value.Text)
		forms[asNumber] = forms[asGiven] // MySQL's booleans are integers.
	}
	return prepared, forms[asGiven].sql != "" && !strings.Contains(prepared.value, "\x00")
}

// lexLiteral returns nothing unless sql is one token, or a string after its character set.
func (s *session) lexLiteral(sql string) literal {
	src := Source{Text: encode(s.traits.Charset, sql)}
	end, err := s.grammar.Lex(&src)
	if len(src.Tokens) == 2 && src.Tokens[0].Kind == Word && src.Tokens[1].Literal() {
		src.Tokens = src.Tokens[1:]
	}
	if err != nil || end != len(src.Text) || len(src.Tokens) != 1 || len(src.Comments) > 0 {
		return literal{}
	}
	return literal{sql: src.Text, operand: Operand{Token: classOnly(src.Tokens[0])}}
}
