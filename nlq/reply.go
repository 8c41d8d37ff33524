package nlq

import (
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq/knowledge"
)

// The decisions.
const (
	decideAnswer  = "answer"
	decideClarify = "clarify"
	decideRefuse  = "refuse"
	decideExplore = "explore"
)

const (
	maxSQL         = 64 << 10
	maxProse       = 600
	maxAssumptions = 10
	// maxStarts bounds the search for JSON in a reply, which is quadratic in it.
	maxStarts = 200
)

// objectSchema is the JSON Schema of an object with these properties. It is in
// the strict form: each property is required and there is no other.
func objectSchema(properties string) json.RawMessage {
	return json.RawMessage(`{"type":"object","properties":` + properties +
		`,"required":` + gjson.Get(properties, "@keys").Raw + `,"additionalProperties":false}`)
}

// The list is bounded because small models, held to a grammar, can go on with it until their tokens end.
var decisionSchema = objectSchema(`{
	"decision": {"type": "string", "enum": ["answer", "clarify", "refuse"]},
	"assumptions": {"type": "array", "items": {"type": "string"}, "maxItems": 10},
	"sql": {"type": "string"},
	"confidence": {"type": "number"},
	"clarifying_question": {"type": "string"},
	"refusal_reason": {"type": "string"},
	"justification": {"type": "string"}}`)

// decision is a model's reply to a question.
type decision struct {
	kind        string
	sql         string
	assumptions []string
	// confidence is negative where the model gave none.
	confidence                         float64
	clarifying, refusal, justification string
}

// findObject returns the last JSON object in a text that has one of the keys.
// Models put fences and prose around it, and drafts before it.
func findObject(text string, keys ...string) (object gjson.Result, found bool) {
	for range maxStarts {
		start := strings.IndexByte(text, '{')
		if start < 0 {
			break
		}
		var raw json.RawMessage
		if json.NewDecoder(strings.NewReader(text[start:])).Decode(&raw) != nil {
			text = text[start+1:]
			continue
		}
		for _, key := range keys {
			if gjson.GetBytes(raw, key).Exists() {
				object, found = gjson.ParseBytes(raw), true
			}
		}
		text = text[start+len(raw):]
	}
	return object, found
}

// parseDecision reads a reply. Its error tells the model what to do better.
func parseDecision(content string) (decision, error) {
	object, ok := findObject(content, "decision", "sql")
	if !ok {
		return decision{}, errors.New("the reply is not the JSON object that was asked for")
	}
	d := decision{
		kind:          strings.ToLower(strings.TrimSpace(object.Get("decision").String())),
		sql:           cleanSQL(object.Get("sql").Str),
		confidence:    -1,
		clarifying:    prose(object.Get("clarifying_question").Str),
		refusal:       prose(object.Get("refusal_reason").Str),
		justification: prose(object.Get("justification").Str),
	}
	for _, item := range object.Get("assumptions").Array() {
		if text := prose(item.String()); text != "" && len(d.assumptions) < maxAssumptions {
			d.assumptions = append(d.assumptions, text)
		}
	}
	if d.kind == "" && d.sql != "" {
		d.kind = decideAnswer
	}
	switch {
	case d.kind == decideClarify || d.kind == decideRefuse:
		return d, nil
	case d.kind != decideAnswer:
		return d, errors.New(`"decision" must be "answer", "clarify" or "refuse"`)
	case d.sql == "":
		return d, errors.New(`an answer needs its statement in "sql"`)
	case len(d.sql) > maxSQL:
		return d, errors.New("the SQL is too long")
	}
	if given := object.Get("confidence"); given.Type != gjson.Null {
		value, err := strconv.ParseFloat(given.String(), 64)
		if err != nil || !(value >= 0 && value <= 1) {
			return d, errors.New(`"confidence" must be a number from 0 to 1`)
		}
		d.confidence = value
	}
	return d, nil
}

var wrappedSQL = regexp.MustCompile("(?is)^(?:sql ?query:|sql:)?\\s*(?:```(?:\\w*\\n|sql\\b)?(.*?)```|(.*))$")

// cleanSQL takes off what models wrap around a statement. It only unwraps: the
// guard reads all that is left.
func cleanSQL(sql string) string {
	inner := wrappedSQL.FindStringSubmatch(strings.TrimSpace(sql))
	return knowledge.TrimSQL(inner[1] + inner[2])
}

// prose makes a model's sentence fit for a message to the asker.
func prose(text string) string { return render.Clip(text, maxProse) }
