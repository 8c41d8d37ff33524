package nlq

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sluice/sluice/nlq/knowledge"
	"github.com/sluice/sluice/nlq/model"
	"github.com/sluice/sluice/policy/schema"
)

//go:embed rules.txt
var rules string

// Prompt returns the messages that a question would send first. It sends
// nothing to any endpoint, so it retrieves without embeddings.
func (t *Translator) Prompt(ctx context.Context, db Database, q Question) ([]model.Message, error) {
	q.Text = strings.TrimSpace(q.Text)
	if err := checkText(q.Text); err != nil {
		return nil, err
	}
	j := t.newJob(db, q, &Answer{History: q.Previous.conversation()})
	j.offline = true
	return j.prompt(ctx, t.config.SchemaTokens), nil
}

// prompt builds the opening messages. What every question of the role shares
// comes first, for providers' prompt caches.
func (j *job) prompt(ctx context.Context, schemaTokens int) []model.Message {
	tables := j.retrieve(ctx, schemaTokens)
	var system strings.Builder
	system.WriteString(strings.Replace(rules, "{{dialect}}", dialect(j.g.access.Catalog.Server), 1))
	if j.tools() != nil {
		system.WriteString("If tools are offered, use them only when the schema and knowledge leave you in doubt.\n")
	}
	writeSections(&system, "Knowledge", j.g.view.Always)
	if j.answer.WholeSchema {
		system.WriteString("\n# Schema\n")
	} else {
		system.WriteString("\n# Schema (the part that seems to bear on the question)\n")
	}
	system.WriteString(tables)
	writeSections(&system, "Knowledge for this question", j.sections)
	if j.q.Hint != "" {
		system.WriteString("\n# Hint\n" + j.q.Hint + "\n")
	}
	now := j.t.now().In(j.g.file.Zone())
	fmt.Fprintf(&system, "\nToday is %s. The business's time zone is %s.\n",
		now.Format("Monday, 2006-01-02"), now.Location())

	messages := []model.Message{{Role: model.System, Content: system.String()}}
	for _, turn := range j.answer.History {
		messages = append(messages,
			model.Message{Role: model.User, Content: turn.Question},
			model.Message{Role: model.Assistant, Content: turn.reply()})
	}
	return append(messages, model.Message{Role: model.User, Content: j.q.Text + j.objectionText()})
}

func writeSections(out *strings.Builder, heading string, sections []knowledge.Section) {
	if len(sections) > 0 {
		out.WriteString("\n# " + heading + "\n")
	}
	for _, section := range sections {
		out.WriteString("\n" + section.String())
	}
}

func dialect(server schema.Server) string {
	name := "PostgreSQL"
	switch {
	case server.MariaDB:
		name = "MariaDB"
	case server.Engine == schema.Postgres:
		return fmt.Sprintf("%s %d", name, server.Number/10000)
	default:
		name = "MySQL"
	}
	version := fmt.Sprintf("%s %d.%d", name, server.Number/10000, server.Number/100%100)
	if server.MariaDB {
		version += " (the MySQL dialect)"
	}
	return version
}

// reply is what the model is shown to have said.
func (t Turn) reply() string {
	said := map[string]string{"decision": decideRefuse}
	switch {
	case t.SQL != "":
		said = map[string]string{"decision": decideAnswer, "sql": t.SQL}
	case t.Clarifying != "":
		said = map[string]string{"decision": decideClarify, "clarifying_question": t.Clarifying}
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(said) // strings always encode
	return strings.TrimSpace(out.String())
}

// objectionText tells the model what this asker found wrong the last time.
func (j *job) objectionText() string {
	o := j.objection
	if o == nil || o.SQL == "" || j.g.view.Withholds(o.SQL+"\n"+o.CorrectedSQL) {
		return ""
	}
	text := "\n\nI rated this earlier answer wrong:\n" + o.SQL
	if o.Note != "" {
		text += "\nMy note: " + o.Note
	}
	if o.CorrectedSQL != "" {
		text += "\nMy correction:\n" + o.CorrectedSQL
	}
	return text
}

// asked is the question with those that it follows.
func (j *job) asked() string {
	var text strings.Builder
	for _, turn := range j.answer.History {
		text.WriteString(turn.Question + "\n")
	}
	return text.String() + j.q.Text
}

// knowledgeText is all the knowledge that bears on the question.
func (j *job) knowledgeText() string {
	var text strings.Builder
	writeSections(&text, "", j.g.view.Always)
	writeSections(&text, "", j.sections)
	return text.String() + j.q.Hint
}
