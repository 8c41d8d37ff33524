package nlq

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/nlq/knowledge"
	"github.com/sluice/sluice/nlq/model"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

const (
	maxRepairs = 3
	// leastSchema is the smallest schema budget that is worth a retry.
	leastSchema = 150
)

// job is the work on one question that memory could not answer.
type job struct {
	t      *Translator
	db     Database
	q      Question
	g      *grounding
	answer *Answer
	meter  meter
	// sections are the knowledge found for the question.
	sections []knowledge.Section
	// offline keeps the question from every endpoint.
	offline          bool
	embeddingFailure error
	described        map[*schema.Table]bool

	// subject is the id of the shared translation, and id that of the asker's.
	subject, id string
	objection   *Feedback

	// opening is the prompt, and exchange what followed it.
	opening, exchange []model.Message
	schemaTokens      int
	maxTokens         int
	// problems are those that went back to the model.
	problems []*problem
	// reads are the tables of the answer's SQL.
	reads []schema.Name
	// private is set once the model has seen rows that depend on the session.
	private bool
}

func (t *Translator) newJob(db Database, q Question, answer *Answer) *job {
	j := &job{t: t, db: db, q: q, g: t.grounding(db.Access(), q.Asker), answer: answer, meter: meter{t: t, q: q}}
	j.sections = j.g.view.Find(j.asked())
	return j
}

func (j *job) verified() (knowledge.Pair, bool) {
	pair, ok := j.g.file.Verified(j.q.Text)
	return pair, ok && len(j.answer.History) == 0
}

// usePair answers with a verified pair, if the gate admits it for this asker.
func (j *job) usePair(ctx context.Context, pair knowledge.Pair) error {
	j.answer.Source = FromVerified
	checked, err := j.db.Check(ctx, pair.SQL)
	if err == nil {
		err = j.checkRowSecurity(checked.Usage)
	}
	if err == nil {
		j.answer.SQL, j.answer.Confidence = knowledge.TrimSQL(checked.SQL), 1
		return nil
	}
	j.answer.Refused = pair.SQL
	p, err := j.classify(err, pair.SQL)
	switch {
	case err != nil:
		return err
	case p.overBudget != nil:
		return p.overBudget
	}
	// The mistake may name what the role lacks, so it is the operator's to look up.
	return policy.Refuse(policy.NoAnswer, "nlq.verified",
		"the verified SQL for this question no longer works (%s); ask an operator to mend line %d of the knowledge file",
		p.rule, pair.Line)
}

// generate has the model write SQL, and repair it until it passes the checks.
func (j *job) generate(ctx context.Context) error {
	start := time.Now()
	if _, err := j.t.chain(stepGenerate); err != nil && j.q.Replay == nil {
		return err
	}
	err := j.t.timed(ctx, func(ctx context.Context) error {
		j.schemaTokens, j.maxTokens = j.t.config.SchemaTokens, j.t.config.Budget.Reply
		if fits, ok := j.t.windows.Load(j.q.Database); ok {
			j.schemaTokens, _ = fits.(int)
		}
		j.opening = j.prompt(ctx, j.schemaTokens)
		for j.answer.SQL == "" {
			if err := j.turn(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	a := j.answer
	a.Spent, a.Replies, a.Elapsed = j.meter.spent, j.meter.replies, time.Since(start)
	if j.meter.warning != "" {
		a.Warnings = append(a.Warnings, j.meter.warning)
	}
	return err
}

// turn makes one call and acts on the reply. An error ends the question.
func (j *job) turn(ctx context.Context) error {
	step := stepGenerate
	if len(j.problems) > 0 {
		step = stepRepair
	}
	request := model.Request{
		Messages: slices.Concat(j.opening, j.exchange), Schema: decisionSchema, Tools: j.tools(), MaxTokens: j.maxTokens,
	}
	start := time.Now()
	reply, err := j.meter.call(ctx, step, request)
	if err != nil && model.FaultOf(err) == "" {
		return err
	}
	attempt := Attempt{
		Model: reply.Model, Spent: Spent{1, reply.InputTokens, reply.OutputTokens, reply.Dollars},
		ModelTime: time.Since(start),
	}
	defer func() {
		attempt.CheckTime = time.Since(start) - attempt.ModelTime
		j.answer.Attempts = append(j.answer.Attempts, attempt)
	}()
	switch {
	case model.FaultOf(err) == model.TooLong || reply.Window > 0:
		attempt.Rule, attempt.Problem = "nlq.context", "the prompt did not fit the model's context"
		return j.shrink(ctx, request.Tokens(), reply.Window)
	case err != nil:
		attempt.Rule, attempt.Problem = "nlq.model."+string(model.FaultOf(err)), prose(err.Error())
		return err
	case reply.CutOff:
		attempt.Rule, attempt.Problem = "nlq.cut_off", "the reply reached its limit of tokens"
		return j.allowMore()
	case len(reply.ToolCalls) > 0 && request.Tools != nil:
		attempt.Decision = decideExplore
		return j.explore(ctx, reply, &attempt)
	}
	p, err := j.consider(ctx, reply.Content, &attempt)
	if p == nil {
		return err
	}
	attempt.Rule, attempt.Problem = p.rule, p.text
	return j.sendBack(reply, p)
}

// shrink rebuilds the prompt with less of the schema, and has later questions
// start from that. Window is the model's context, where that is known.
func (j *job) shrink(ctx context.Context, sent, window int) error {
	schemaPart := min(j.schemaTokens, sent)
	next := schemaPart / 2
	if window > 0 {
		next = min(next, window/2)
	}
	if next >= leastSchema {
		j.schemaTokens = next
		j.opening = j.prompt(ctx, next)
		if smaller := (model.Request{Messages: slices.Concat(j.opening, j.exchange)}); smaller.Tokens() < sent {
			// A long conversation is no reason to give other questions less.
			if len(j.opening)+len(j.exchange) == 2 && len(j.q.Text) < MaxQuestion/8 {
				j.t.windows.Store(j.q.Database, next)
			}
			return nil
		}
		return j.shrink(ctx, sent, window)
	}
	j.t.windows.Delete(j.q.Database)
	return policy.Refuse(policy.ModelFailed, "nlq.context",
		"the model's context is too small for the prompt, which was refused or silently truncated; "+
			"raise the server's context size (OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp)")
}

// allowMore gives a model that ran out of tokens one more try, with more.
func (j *job) allowMore() error {
	if j.maxTokens > j.t.config.Budget.Reply {
		return policy.Refuse(policy.ModelFailed, "nlq.cut_off",
			"the model reached its output limit twice without finishing an answer; "+
				"ask something simpler, or raise model.budget.reply")
	}
	j.maxTokens *= 4
	return nil
}

// consider acts on a decision. It returns a problem for the model, or an error
// for the asker, or neither once the answer is set.
func (j *job) consider(ctx context.Context, content string, attempt *Attempt) (*problem, error) {
	d, err := parseDecision(content)
	if err != nil {
		return &problem{rule: "nlq.format", text: err.Error()}, nil //nolint:nilerr // the model gets to mend it
	}
	attempt.Decision = d.kind
	if costly := j.costly(); costly != nil && d.kind != decideAnswer {
		return nil, costly.overBudget
	}
	switch {
	case d.kind == decideRefuse:
		return nil, policy.Refuse(policy.NoAnswer, "nlq.refused", "this question cannot be answered: %s",
			cmp.Or(d.refusal, "the model found nothing for it in the tables that you may read"))
	case d.kind == decideClarify:
		return nil, j.clarify("nlq.clarify", cmp.Or(d.clarifying, "What exactly would you like to know?"))
	case d.confidence >= 0 && d.confidence < j.t.config.MinConfidence:
		j.answer.Confidence = d.confidence
		return nil, j.clarify("nlq.confidence", cmp.Or(d.clarifying, doubt(d)))
	}
	p, err := j.check(ctx, &d, attempt)
	if p == nil && err == nil {
		j.answer.SQL, j.answer.Assumptions, j.answer.Confidence = d.sql, d.assumptions, d.confidence
		if d.confidence < 0 {
			j.answer.Confidence = j.t.config.MinConfidence
		}
	}
	return p, err
}

func doubt(d decision) string {
	if d.assumptions == nil {
		return "The model is unsure what you mean. Which measure, period and group do you want?"
	}
	return "The model would have to assume: " + strings.TrimRight(strings.Join(d.assumptions, "; "), ".") +
		". Is that what you mean?"
}

func (j *job) clarify(rule, question string) error {
	j.answer.Clarifying = question
	return policy.Refuse(policy.Clarify, rule,
		"the question needs clarifying: %s (Answer with /* nl+: … */, or ask again in full.)", question)
}

// costly returns the first problem that was a cost refusal.
func (j *job) costly() *problem {
	for _, p := range j.problems {
		if p.overBudget != nil {
			return p
		}
	}
	return nil
}

// sendBack asks for a repair, or gives up.
func (j *job) sendBack(reply Reply, p *problem) error {
	j.problems = append(j.problems, p)
	if len(j.problems) > maxRepairs || j.meter.spent.Calls >= j.t.config.Budget.Turns {
		switch {
		case p.overBudget != nil:
			return p.overBudget
		case p.findings != nil:
			plain := strings.NewReplacer("<data>", "", "</data>", "").Replace(p.text)
			return j.clarify(p.rule, prose("The SQL for it looks wrong: "+plain+". What exactly do you mean?"))
		}
		return policy.Refuse(policy.ModelFailed, "nlq.repairs",
			"the model gave no working answer in %d attempts (%s); reword the question, or use a stronger model",
			len(j.problems), prose(p.text))
	}
	advice := "Correct it."
	switch {
	case p.overBudget != nil:
		advice = "If a query that reads less can give exactly the same result, write it. Never narrow the period or " +
			"the population, and add no limit or sample: if it cannot be done as asked, refuse."
	case p.findings != nil:
		advice = `Correct it. If the SQL is right as it is, send it again and say why in "justification".`
	}
	said := cmp.Or(strings.TrimSpace(reply.Content), "(nothing)")
	j.exchange = append(j.exchange,
		model.Message{Role: model.Assistant, Content: strings.ToValidUTF8(said[:min(len(said), maxSQL/4)], "")},
		model.Message{Role: model.User, Content: fmt.Sprintf(
			"That did not work: %s\n%s Reply with the whole JSON object.\n\nThe question: %s", p.text, advice, j.q.Text)})
	return nil
}
