package nlq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/nlq/knowledge"
	"github.com/sluice/sluice/nlq/retrieve"
	"github.com/sluice/sluice/nlq/review"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// learnFrom is how many of the newest traces and ratings Learn reads.
const learnFrom = 2000

// Proposal is a knowledge section that an operator may apply.
type Proposal struct {
	knowledge.Draft
	// Reason says what it was learned from.
	Reason string `json:"reason"`
}

// Lessons is what Learn found.
type Lessons struct {
	Proposals []Proposal `json:"proposals"`
	// Skipped says what gave no proposal, and why.
	Skipped []string `json:"skipped,omitempty"`
	Spent   Spent    `json:"usage"`
}

// LearnOptions bound Learn's use of a model. With none, it calls no model.
type LearnOptions struct {
	// Failures is how many failed questions the model may draft a section for,
	// and Descriptions how many undocumented tables it may describe.
	Failures, Descriptions int
	// Progress, if set, hears of each call before it is made.
	Progress func(doing string)
}

// learner is one run of Learn.
type learner struct {
	LearnOptions
	Lessons
	t     *Translator
	db    Database
	asker Asker
	g     *grounding
	// covered holds the folded titles and questions that need no further section.
	covered map[string]bool
}

// Learn proposes knowledge sections from the ratings, repairs, clarifications
// and failures of everyone who used the asker's database, so it is for operators.
// Each section's SQL has passed the gate as the asker. Nothing changes until Apply.
func (t *Translator) Learn(ctx context.Context, db Database, asker Asker, options LearnOptions) (Lessons, error) {
	l := &learner{LearnOptions: options, t: t, db: db, asker: asker, g: t.grounding(db.Access(), asker)}
	if _, err := t.chain(stepLearn); err != nil {
		l.Failures, l.Descriptions = 0, 0
	}
	l.covered = map[string]bool{}
	for _, section := range l.g.file.Sections {
		l.covered[knowledge.Fold(section.Title)] = true
	}
	filter := Filter{Database: asker.Database, Limit: learnFrom}
	ratings, err := t.Feedback(ctx, filter)
	if err != nil {
		return Lessons{}, err
	}
	traces, err := t.Traces(ctx, filter)
	if err != nil {
		return Lessons{}, err
	}
	for _, rating := range Latest(ratings) {
		l.fromRating(ctx, rating)
	}
	for _, trace := range traces {
		l.fromTrace(ctx, trace)
	}
	l.describeTables(ctx)
	return l.Lessons, ctx.Err()
}

// claim reports whether a question still wants a section, and marks it as seen.
func (l *learner) claim(question string) bool {
	key := knowledge.Fold(title(question))
	_, verified := l.g.file.Verified(question)
	wanted := !verified && !l.covered[key]
	l.covered[key] = true
	return wanted
}

func (l *learner) skip(subject, why string) {
	l.Skipped = append(l.Skipped, title(subject)+": "+prose(why))
}

// propose checks a draft's SQL. SQL that holds today's date is an example, never a verified pair.
func (l *learner) propose(ctx context.Context, draft knowledge.Draft, reason string) {
	if draft.SQL != "" {
		if _, err := l.db.Check(ctx, draft.SQL); err != nil {
			l.skip(draft.Title, "its SQL does not pass: "+err.Error())
			return
		}
	}
	if draft.Question != "" && !review.Expiry(draft.Question, draft.Question, draft.SQL, l.t.now()).IsZero() {
		draft.Notes = append(draft.Notes, "The dates below were those of the day; write the period from the clock.")
		draft.Question = ""
	}
	l.Proposals = append(l.Proposals, Proposal{draft, reason})
}

func (l *learner) fromRating(ctx context.Context, f Feedback) {
	_, verified := l.g.file.Verified(f.Question)
	if verified && !f.Right && f.SQL == l.pairSQL(f.Question) {
		l.skip(f.Question, fmt.Sprintf("%s rated its verified SQL wrong; look at the pair. %s", f.User, f.Note))
	}
	// A section of notes must not stand in the way of a later correction.
	if !l.claim(f.Question) && (verified || f.GoodSQL() == "" || l.hasSQL(f.GoodSQL())) {
		return
	}
	draft := knowledge.Draft{Title: title(f.Question)}
	if f.Note != "" {
		draft.Notes = []string{f.Note}
	}
	reason := fmt.Sprintf("%s rated the answer %s", f.User, f.Verdict())
	switch {
	case f.GoodSQL() != "":
		draft.Question, draft.SQL = f.Question, f.GoodSQL()
		if f.CorrectedSQL != "" {
			reason += " and corrected the SQL"
		}
		l.propose(ctx, draft, reason)
	case f.Right:
	case f.Note != "":
		l.propose(ctx, draft, reason+", with a note")
	default:
		l.draftFor(ctx, f.Question, "A user rated this answer wrong:\n"+cmp.Or(f.SQL, "(it was refused)"), reason)
	}
}

func (l *learner) pairSQL(question string) string {
	pair, _ := l.g.file.Verified(question)
	return pair.SQL
}

func (l *learner) hasSQL(sql string) bool {
	return slices.ContainsFunc(l.g.file.Sections, func(s knowledge.Section) bool { return strings.Contains(s.Body, sql) })
}

func (l *learner) fromTrace(ctx context.Context, trace Trace) {
	a := trace.Answer
	unhelped := []string{policy.NoAnswer.String(), policy.Clarify.String(), policy.OverBudget.String()}
	switch {
	case len(a.History) == 1 && a.History[0].Clarifying != "" && a.SQL != "":
		if first := a.History[0]; l.claim(first.Question) {
			note := fmt.Sprintf("Asked %q, a user answered %q.", first.Clarifying, a.Question)
			l.propose(ctx, knowledge.Draft{Title: title(first.Question), Notes: []string{note}, SQL: a.SQL},
				trace.User+" answered a clarifying question")
		}
	case len(a.History) > 0 || !l.claim(a.Question):
	case a.SQL != "" && a.repaired():
		// A problem can quote one tenant's values, and knowledge is for all.
		mistake, _, _ := strings.Cut(a.firstMistake().Problem, "<data>")
		notes := []string{"A mistake to avoid: " + strings.TrimSuffix(mistake, "; its values are ")}
		if l.g.view.Withholds(mistake) {
			notes = nil
		}
		l.propose(ctx, knowledge.Draft{Title: title(a.Question), Notes: notes, SQL: a.SQL}, "the SQL needed a repair")
	case slices.Contains(unhelped, trace.Outcome) || (trace.Outcome == policy.ModelFailed.String() && a.repaired()):
		failure, _, _ := strings.Cut(trace.Error, "; its values are")
		l.draftFor(ctx, a.Question, "It failed: "+failure, "the question failed ("+trace.Outcome+")")
	}
}

const (
	sectionRules = `You maintain the notes that help a model write SQL for this database. A question was not answered well.
If the schema can answer it, write one short note that defines its business terms in tables and columns, and an example
query. State nothing that the schema and knowledge do not support. If the data is not there, leave all empty.
Reply with one JSON object: {"title": the term, "note": string, "sql": string}`

	descriptionRules = `You document a database. Describe the table in one sentence, and each column whose name does not
speak for itself in a few words. State nothing that names, types and keys do not support.
Reply with one JSON object: {"description": string, "columns": [{"name": string, "description": string}]}`
)

var (
	sectionSchema = objectSchema(`{"title": {"type": "string"}, "note": {"type": "string"}, "sql": {"type": "string"}}`)
	columnSchema  = objectSchema(`{"name": {"type": "string"}, "description": {"type": "string"}}`)
	tableSchema   = objectSchema(`{"description": {"type": "string"}, "columns": {"type": "array", "items": ` +
		string(columnSchema) + `}}`)
)

// begin returns the job of one call.
func (l *learner) begin(doing, text string) *job {
	if l.Progress != nil {
		l.Progress(doing)
	}
	return l.t.newJob(l.db, Question{Asker: l.asker, Text: text, Evaluation: true}, &Answer{})
}

// failed notes a failed call. A model that is down is not tried again.
func (l *learner) failed(subject string, err error) {
	l.skip(subject, err.Error())
	l.Failures, l.Descriptions = 0, 0
}

// draftFor has the model write a section for a question that went wrong.
func (l *learner) draftFor(ctx context.Context, question, trouble, reason string) {
	if l.Failures <= 0 {
		l.skip(question, reason+", and no model drafted a section; write one, or rate it with corrected SQL")
		return
	}
	l.Failures--
	j := l.begin("drafting a section for "+title(question), question)
	if l.g.view.Withholds(trouble) {
		trouble = "It failed."
	}
	object, _, err := errand{
		step: stepLearn, schema: sectionSchema, key: "sql",
		system: fmt.Sprintf("%s\n\n# Schema (%s)\n%s%s", sectionRules, dialect(l.g.access.Catalog.Server),
			j.retrieve(ctx, l.t.config.SchemaTokens), j.knowledgeText()),
		user: trouble + "\n\nQuestion: " + question,
	}.run(ctx, &j.meter)
	l.Spent = l.Spent.Plus(j.meter.spent)
	draft := knowledge.Draft{Title: title(question), SQL: cleanSQL(object.Get("sql").Str)}
	if note := prose(object.Get("note").Str); note != "" {
		draft.Notes = []string{strings.TrimPrefix(prose(object.Get("title").Str)+": "+note, ": ")}
	}
	switch {
	case err != nil:
		l.failed(question, err)
	case draft.SQL == "":
		l.skip(question, reason+", and the model found no way to answer it from this schema")
	default:
		l.propose(ctx, draft, reason+"; drafted by the model")
	}
}

func undocumented(t *schema.Table) bool {
	return t.Comment == "" || !slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Comment != "" })
}

// describeTables has the model describe tables from their names, types and keys.
func (l *learner) describeTables(ctx context.Context) {
	for _, table := range l.g.tables {
		heading := "Table " + l.g.spell(table.Name)
		if l.Descriptions <= 0 || ctx.Err() != nil || !undocumented(table) || !l.claim(heading) {
			continue
		}
		l.Descriptions--
		var text strings.Builder
		l.g.describe(&text, retrieve.Match{Table: table, Columns: table.Columns}, nil)
		j := l.begin("describing "+table.Name.Name, heading)
		object, _, err := errand{
			step: stepLearn, system: descriptionRules, user: text.String(), schema: tableSchema, key: "description",
		}.run(ctx, &j.meter)
		l.Spent = l.Spent.Plus(j.meter.spent)
		draft := knowledge.Draft{Title: title(heading)}
		if description := prose(object.Get("description").Str); description != "" && table.Comment == "" {
			draft.Notes = append(draft.Notes, description)
		}
		for _, column := range object.Get("columns").Array() {
			name, description := column.Get("name").Str, prose(column.Get("description").Str)
			bare := func(c schema.Column) bool { return c.Name == name && c.Comment == "" }
			if description != "" && slices.ContainsFunc(table.Columns, bare) {
				draft.Notes = append(draft.Notes, "`"+name+"`: "+description)
			}
		}
		switch {
		case err != nil:
			l.failed(heading, err)
		case draft.Notes == nil:
			l.skip(heading, "the model gave no description")
		default:
			l.propose(ctx, draft, "the table is undocumented; drafted by the model")
		}
	}
}
