package cost

import (
	"bytes"
	"encoding/json"
	"strings"
)

// escapeMariaDB makes JSON of MariaDB's plan, whose strings are not escaped: a
// quote in a literal would break the document, or add members to it. The plan
// has one member a line, and a literal's line breaks are printed as \n.
func escapeMariaDB(plan []byte) []byte {
	var out bytes.Buffer
	quote := func(text string) {
		quoted, _ := json.Marshal(text) // a string always encodes
		out.Write(quoted)
	}
	for rest := string(plan); rest != ""; {
		rest = strings.TrimLeft(rest, " \n")
		if key, after, found := cutKey(rest); found {
			out.WriteString(key)
			rest = after
		}
		switch {
		case strings.HasPrefix(rest, `["`):
			var list string
			list, rest = cutAtLineEnd(rest[2:], `"]`)
			out.WriteByte('[')
			for i, item := range strings.Split(list, `", "`) {
				if i > 0 {
					out.WriteByte(',')
				}
				quote(item)
			}
			out.WriteByte(']')
		case strings.HasPrefix(rest, `"`):
			var text string
			text, rest = cutAtLineEnd(rest[1:], `"`)
			quote(text)
		default:
			var line string
			line, rest, _ = strings.Cut(rest, "\n")
			out.WriteString(line)
		}
	}
	return out.Bytes()
}

// cutKey takes `"key": ` from the start of text.
func cutKey(text string) (key, rest string, found bool) {
	name, found := strings.CutPrefix(text, `"`)
	rest, closed := strings.CutPrefix(strings.TrimLeft(name, "abcdefghijklmnopqrstuvwxyz0123456789_-"), `": `)
	return text[:len(text)-len(rest)], rest, found && closed
}

// cutAtLineEnd splits text around the first closer that ends a line, a comma apart.
func cutAtLineEnd(text, closer string) (before, after string) {
	for at := 0; ; {
		next := strings.Index(text[at:], closer)
		if next < 0 {
			return text, ""
		}
		at += next + len(closer)
		if strings.HasPrefix(strings.TrimPrefix(text[at:], ","), "\n") {
			return text[:at-len(closer)], text[at:]
		}
	}
}
