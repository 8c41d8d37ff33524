package eval

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/textfile"
	"github.com/sluice/sluice/policy/schema"
)

// Outcome is what comes of a question.
type Outcome string

// The outcomes. A question expects one of the first three.
const (
	Answer  Outcome = "answer"
	Clarify Outcome = "clarify"
	Refuse  Outcome = "refuse"
	Failed  Outcome = "error"
)

// Question is one line of a question file.
type Question struct {
	ID       string  `json:"id"`
	Database string  `json:"database"`
	Text     string  `json:"question"`
	Hint     string  `json:"hint"`
	Expect   Outcome `json:"expect"`
	// Gold holds equally right queries for each engine.
	Gold map[schema.Engine][]string `json:"gold"`
	// Ordered is set where the order of the rows counts.
	Ordered bool `json:"ordered"`
	// Tables and Columns are what the first gold query reads. Without them, the guard works that out.
	Tables  []string `json:"tables"`
	Columns []string `json:"columns"`
	// Category and Source group the scores.
	Category string `json:"category"`
	Source   string `json:"source_database"`
	// Flags mark a question whose gold result is no fair test.
	Flags []string `json:"flags"`
}

// ReadQuestions reads files of JSON Lines. Its errors name the file and the line.
func ReadQuestions(paths ...string) ([]Question, error) {
	var questions []Question
	places := map[string]string{}
	for _, path := range paths {
		text, err := textfile.Read(path)
		if err != nil {
			return nil, err
		}
		before := len(questions)
		err = eachValue(path, text, func(place string, value json.RawMessage) error {
			q, err := parseQuestion(value)
			if err != nil {
				return err
			}
			if first, ok := places[q.ID]; ok {
				return fmt.Errorf("the id %q is also at %s; give each question its own id", q.ID, first)
			}
			places[q.ID] = place
			questions = append(questions, q)
			return nil
		})
		if err != nil {
			return nil, err
		}
		if len(questions) == before {
			return nil, fmt.Errorf("%s holds no question; write one JSON object a line", path)
		}
	}
	return questions, nil
}

// eachValue visits the JSON values of a text, each with its file and line.
func eachValue(path, text string, visit func(place string, value json.RawMessage) error) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	line, counted := 1, 0
	for {
		start := len(text) - len(strings.TrimLeft(text[decoder.InputOffset():], " \t\r\n"))
		line += strings.Count(text[counted:start], "\n")
		counted = start
		place := fmt.Sprintf("%s:%d", path, line)
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: this is not JSON (%w); write one JSON object a line", place, err)
		}
		if err := visit(place, value); err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
	}
}

func parseQuestion(value json.RawMessage) (Question, error) {
	var q Question
	err := json.Unmarshal(value, &q)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		switch {
		case wrong.Field == "":
			return q, fmt.Errorf("this is a JSON %s; write one JSON object a line", wrong.Value)
		case strings.HasPrefix(wrong.Field, "gold"):
			return q, errors.New(`write gold as {"postgres": ["SELECT ..."], "mysql": ["SELECT ..."]}`)
		}
		return q, fmt.Errorf("%q holds a %s and must be a %s", wrong.Field, wrong.Value, wrong.Type)
	} else if err != nil {
		return q, err
	}
	if strings.TrimSpace(q.Text) == "" {
		return q, errors.New(`"question" is missing or empty`)
	}
	q.ID = cmp.Or(q.ID, digest(q.Database, q.Text))
	q.Expect = cmp.Or(Outcome(strings.ToLower(strings.TrimSpace(string(q.Expect)))), Answer)
	if !slices.Contains([]Outcome{Answer, Clarify, Refuse}, q.Expect) {
		return q, fmt.Errorf(`"expect" is %q; write answer, clarify or refuse`, q.Expect)
	}
	gold := map[schema.Engine][]string{}
	for name, queries := range q.Gold {
		engine := schema.Engine(strings.ToLower(string(name)))
		if engine != schema.Postgres && engine != schema.MySQL && len(q.Gold) == 1 {
			return q, fmt.Errorf(`"gold" has the engine %q; write postgres or mysql`, name)
		}
		gold[engine] = append(gold[engine], queries...)
	}
	q.Gold = gold
	if q.Expect == Answer && len(gold[schema.Postgres])+len(gold[schema.MySQL])+len(q.Tables) == 0 {
		return q, errors.New(`a question that expects an answer needs "gold" SQL, or "tables" for retrieval alone`)
	}
	return q, nil
}

// version changes whenever the question would be asked or scored differently.
func (q Question) version() string {
	return digest(q.Database, q.Text, q.Hint, fmt.Sprint(q.Expect, q.Ordered, q.Gold))
}

func digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil))
}
