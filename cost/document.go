package cost

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
)

// maxDepth bounds a plan's nesting, as encoding/json does for what it unmarshals.
const maxDepth = 10_000

// value is a JSON value that keeps every member, in order. MySQL's plans wrap
// tables in objects of many names, and older MariaDB repeats the key "table".
// Its methods treat nil as an empty value.
type value struct {
	key string
	// scalar is the text of a string, number or Boolean.
	scalar string
	items  []*value
}

func parseDocument(text []byte) (*value, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return parseValue(decoder, 0)
}

func parseValue(decoder *json.Decoder, depth int) (*value, error) {
	if depth > maxDepth {
		return nil, errors.New("it is nested too deeply")
	}
	first, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	opening, nested := first.(json.Delim)
	if !nested {
		return &value{scalar: fmt.Sprint(first)}, nil
	}
	v := &value{}
	for decoder.More() {
		var key json.Token = ""
		if opening == '{' {
			if key, err = decoder.Token(); err != nil {
				return nil, err
			}
		}
		item, err := parseValue(decoder, depth+1)
		if err != nil {
			return nil, err
		}
		item.key, _ = key.(string)
		v.items = append(v.items, item)
	}
	_, err = decoder.Token()
	return v, err
}

// get returns the first member with that key, or nil.
func (v *value) get(key string) *value {
	for _, item := range v.list() {
		if item.key == key {
			return item
		}
	}
	return nil
}

func (v *value) list() []*value {
	if v == nil {
		return nil
	}
	return v.items
}

func (v *value) text(key string) string {
	if member := v.get(key); member != nil {
		return member.scalar
	}
	return ""
}

func (v *value) texts(key string) (texts []string) {
	for _, item := range v.get(key).list() {
		texts = append(texts, item.scalar)
	}
	return texts
}

func (v *value) flag(key string) bool { return v.text(key) == "true" || v.text(key) == "1" }

// number reads a number, quoted or not. It is zero where there is none.
func (v *value) number(key string) float64 {
	n, _ := strconv.ParseFloat(v.text(key), 64) // one out of range comes as an infinity
	return bounded(n)
}

// walk visits the value and everything in it.
func (v *value) walk(visit func(*value)) {
	visit(v)
	for _, item := range v.list() {
		item.walk(visit)
	}
}
