package render

import (
	"encoding/json"
	"strconv"
	"unicode/utf8"

	"github.com/sluice/sluice/policy/schema"
)

// Value is one cell as JSON; see AppendValue.
func Value(class schema.Class, value *string) json.RawMessage {
	if value == nil {
		return AppendValue(nil, class, nil)
	}
	return AppendValue(nil, class, append([]byte{}, *value...))
}

// AppendValue appends one cell as JSON. Numbers keep every digit, and what JSON
// has no number for, such as NaN, is a string.
func AppendValue(out []byte, class schema.Class, value []byte) []byte {
	switch {
	case value == nil:
		return append(out, "null"...)
	case Numeric(class) && isJSONNumber(value):
		return append(out, value...)
	case class == schema.Boolean:
		if truth, err := strconv.ParseBool(string(value)); err == nil {
			return strconv.AppendBool(out, truth)
		}
	}
	return appendString(out, value)
}

// Numeric reports whether a class holds numbers.
func Numeric(class schema.Class) bool {
	return class == schema.Integer || class == schema.Decimal || class == schema.Float
}

func isJSONNumber(text []byte) bool {
	i := 0
	skip := func(a, b byte) bool {
		found := i < len(text) && (text[i] == a || text[i] == b)
		if found {
			i++
		}
		return found
	}
	digits := func() bool {
		start := i
		for i < len(text) && text[i]-'0' <= 9 {
			i++
		}
		return i > start
	}
	skip('-', '-')
	if !skip('0', '0') && !digits() || skip('.', '.') && !digits() {
		return false
	}
	if skip('e', 'E') {
		if skip('+', '-'); !digits() {
			return false
		}
	}
	return i == len(text)
}

// appendString copies what needs no escape, and leaves the rest to encoding/json.
func appendString(out, text []byte) []byte {
	plain := true
	for _, b := range text {
		if b < ' ' || b == '"' || b == '\\' {
			plain = false
			break
		}
	}
	if plain && utf8.Valid(text) {
		return append(append(append(out, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(string(text)) // a string always encodes
	return append(out, quoted...)
}
