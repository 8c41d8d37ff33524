// Package sqltext quotes names and text for the SQL that sluice writes for
// administrators.
package sqltext

import (
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// Name quotes the parts of a name and joins them with dots.
func Name(engine schema.Engine, parts ...string) string {
	quote := `"`
	if engine == schema.MySQL {
		quote = "`"
	}
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = quote + strings.ReplaceAll(part, quote, quote+quote) + quote
	}
	return strings.Join(quoted, ".")
}

// String quotes text. It stays one literal whatever the session makes of backslashes.
func String(engine schema.Engine, text string) string {
	quoted := "'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(text) + "'"
	if engine == schema.Postgres && strings.Contains(text, `\`) {
		return "E" + quoted
	}
	return quoted
}
