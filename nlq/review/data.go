package review

import "encoding/json"

// Data marks values from the database as data in a prompt. The JSON escapes
// angle brackets and line breaks, so no value can end the mark.
func Data[T string | []*string](values []T) string {
	text, _ := json.Marshal(values) // strings always encode
	return "<data>" + string(text) + "</data>"
}
