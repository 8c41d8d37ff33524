package nlq

import (
	"strings"
	"testing"
	"unicode"

	"github.com/tidwall/gjson"
)

func TestParseDecision(t *testing.T) {
	for content, want := range map[string]string{
		`{"decision":"answer","sql":"SELECT 1;"}`:                                     "SELECT 1",
		`{"sql":"SELECT 1","confidence":"0.9","assumptions":"one"}`:                   "SELECT 1",
		"Sure {thing}:\n```json\n{\"decision\":\"Answer\",\"sql\":\"SELECT '}'\"}```": "SELECT '}'",
		`{"sql":"SELECT 0"} no, rather {"sql":"SELECT 1"} {"other":1}`:                "SELECT 1",
		"{\"sql\":\"```sql\\nWITH a AS (SELECT 1)\\nSELECT * FROM a;\\n```\"}":        "WITH a AS (SELECT 1)\nSELECT * FROM a",
		`{"sql":"SQLQuery: SELECT 1"}`:                                                "SELECT 1",
		`{"sql":"SELECT 1; DROP TABLE t"}`:                                            "SELECT 1; DROP TABLE t",
		`SELECT 1`:                                                                    "",
		`{"decision":"answer"}`:                                                       "",
		`{"decision":"maybe","sql":"SELECT 1"}`:                                       "",
		`{"decision":"answer","sql":"SELECT 1","confidence":"high"}`:                  "",
		`{"decision":"answer","sql":"SELECT 1","confidence":40}`:                      "",
		`{"decision":"answer","sql":"SELECT`:                                          "",
	} {
		d, err := parseDecision(content)
		if (err == nil) != (want != "") || (err == nil && d.sql != want) {
			t.Errorf("%s gave %q, %v", content, d.sql, err)
		}
	}
}

func TestSchemasAreStrict(t *testing.T) {
	for _, schema := range [][]byte{decisionSchema, sectionSchema, tableSchema, columnSchema} {
		object := gjson.ParseBytes(schema)
		if !gjson.ValidBytes(schema) || object.Get("additionalProperties").Type != gjson.False ||
			len(object.Get("required").Array()) != len(object.Get("properties").Map()) {
			t.Errorf("not strict: %s", schema)
		}
	}
}

func FuzzParseDecision(f *testing.F) {
	f.Add(`{"decision":"answer","sql":"SELECT 1","assumptions":["a\u001b"],"confidence":1}`)
	f.Add(`{{"decision":"clarify","clarifying_question":"\u0000"}`)
	f.Fuzz(func(t *testing.T, content string) {
		d, err := parseDecision(content)
		shown := strings.Join(append(d.assumptions, d.clarifying, d.refusal, d.justification), "")
		if strings.ContainsFunc(shown, unicode.IsControl) || (err == nil && d.kind == decideAnswer && d.sql == "") {
			t.Errorf("got %+v", d)
		}
	})
}
