package render

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy/schema"
)

func FuzzAppendValue(f *testing.F) {
	for _, seed := range []string{
		"", "0", "-0.50", "007", "1.", ".5", "+1", "1e+10", "1e", "-", "NaN", "9007199254740993", " 1", "é\"\\\n", "a\xff",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := AppendValue(nil, schema.Decimal, append([]byte{}, text...))
		if json.Valid([]byte(text)) && strings.Trim(text, "0123456789+-.eE") == "" {
			if string(got) != text {
				t.Fatalf("the number %s became %s", text, got)
			}
			return
		}
		var back string
		if err := json.Unmarshal(got, &back); err != nil || back != string([]rune(text)) {
			t.Fatalf("%q became %s: %v", text, got, err)
		}
	})
}
