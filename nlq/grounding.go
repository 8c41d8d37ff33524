package nlq

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/nlq/knowledge"
	"github.com/sluice/sluice/nlq/model"
	"github.com/sluice/sluice/nlq/retrieve"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// groundingKey has attributes only where prompts hold values, which they filter.
type groundingKey struct{ database, role, attributes string }

// grounding is what prompts for one role may draw on. Each part is built by the
// first question that needs it.
type grounding struct {
	access *policy.Access
	file   *knowledge.File
	view   *knowledge.View
	// tables are those worth offering: no sequences, and no partitions of a visible table.
	tables []*schema.Table
	// words is the index of names and descriptions.
	words func() *retrieve.Index
	// vocabulary weighs words for Route.
	vocabulary func() map[string]float64
	samples    samples

	mu sync.Mutex
	// valued is words with the values of the first survey.
	valued  *retrieve.Index
	meaning *embedding
}

func (t *Translator) grounding(access *policy.Access, asker Asker) *grounding {
	key := groundingKey{database: asker.Database, role: asker.Role}
	if t.config.Share != ShareSchema {
		key.attributes = attributeKey(asker.Attributes)
	}
	file := t.file(asker.Database)
	if g, ok := t.groundings.Get(key); ok && g.access == access && g.file == file {
		return g
	}
	visible := access.Visible()
	g := &grounding{access: access, file: file, view: file.For(access)}
	g.words = sync.OnceValue(func() *retrieve.Index { return retrieve.New(visible, nil) })
	g.vocabulary = sync.OnceValue(func() map[string]float64 { return g.weighWords(asker.Database) })
	partitioned := func(name schema.Name) bool {
		parent := visible.Table(name)
		return parent != nil && parent.Kind == schema.PartitionedTable
	}
	for _, table := range visible.Tables {
		if table.Kind != schema.Sequence && !slices.ContainsFunc(table.Parents, partitioned) {
			g.tables = append(g.tables, table)
		}
	}
	t.groundings.Add(key, g)
	return g
}

// whole returns every table, if their description fits in so many tokens.
func (g *grounding) whole(tokens int) ([]retrieve.Match, bool) {
	var text strings.Builder
	var all []retrieve.Match
	for _, table := range g.tables {
		all = append(all, retrieve.Match{Table: table, Columns: table.Columns})
		if g.describe(&text, all[len(all)-1], nil); model.Tokens(text.String()) > tokens {
			return nil, false
		}
	}
	return all, true
}

// retrieve chooses the prompt's tables, notes them in the answer, and returns
// their description, within so many tokens.
func (j *job) retrieve(ctx context.Context, tokens int) string {
	start := time.Now()
	ctx, end := model.ObserveRetrieval(ctx)
	a := j.answer
	var matches, likeliest []retrieve.Match
	if matches, a.WholeSchema = j.g.whole(tokens); a.WholeSchema {
		// The prompt keeps the catalog's order, which does not depend on the question.
		likeliest = j.ranked(ctx, matches)
	} else {
		matches = j.search(ctx, tokens)
		likeliest = matches
	}
	text := j.describeAll(matches, nil, tokens)
	if j.t.config.Share != ShareSchema {
		values := j.g.samples.read(ctx, j, likeliest)
		text = j.describeAll(matches, values, tokens)
	}
	a.Tables = sentTables(slices.DeleteFunc(slices.Clone(likeliest), func(m retrieve.Match) bool {
		return !j.described[m.Table]
	}))
	a.Sections = nil
	for _, section := range slices.Concat(j.g.view.Always, j.sections) {
		a.Sections = append(a.Sections, section.Title)
	}
	a.Retrieval += time.Since(start)
	end(len(a.Tables), len(a.Sections), a.WholeSchema)
	return text
}

// describeAll drops the last tables of a search where the description's own
// words pass the budget. Values come on top of it, up to a quarter more.
func (j *job) describeAll(matches []retrieve.Match, values retrieve.Values, tokens int) string {
	var bare, text strings.Builder
	j.described = map[*schema.Table]bool{}
	for i, m := range matches {
		if j.g.describe(&bare, m, nil); i > 0 && model.Tokens(bare.String()) > tokens {
			break
		}
		if model.Tokens(text.String()) > model.Tokens(bare.String())+tokens/4 {
			values = nil
		}
		j.g.describe(&text, m, values)
		j.described[m.Table] = true
	}
	return text.String()
}

// ranked orders tables that are all sent by how well the question's words match them.
func (j *job) ranked(ctx context.Context, all []retrieve.Match) []retrieve.Match {
	found, _ := j.g.words().Search(ctx, j.query(), j.t.config.SchemaTokens) // only an embedder fails
	scores := map[*schema.Table]float64{}
	for _, m := range found {
		scores[m.Table] = m.Score
	}
	all = slices.Clone(all)
	for i := range all {
		all[i].Score = scores[all[i].Table]
	}
	slices.SortStableFunc(all, func(a, b retrieve.Match) int { return cmp.Compare(b.Score, a.Score) })
	return all
}

// query is the text that retrieval matches: the conversation, with its SQL, so
// that a follow-up keeps its tables.
func (j *job) query() string {
	text := j.asked() + "\n" + j.q.Hint
	for _, turn := range j.answer.History {
		text += "\n" + turn.SQL
	}
	return text
}

// search returns the tables that the question points at, and those that its
// knowledge names, since a business term seldom is a table's name.
func (j *job) search(ctx context.Context, tokens int) []retrieve.Match {
	index := j.index(ctx)
	matches, err := index.Search(ctx, j.query(), tokens)
	if err != nil {
		slog.WarnContext(ctx, "embeddings failed, so retrieval used words alone", "fault", model.FaultOf(err))
	}
	if len(j.sections) == 0 {
		return matches
	}
	var text strings.Builder
	writeSections(&text, "", j.sections)
	names := map[string]bool{}
	for _, name := range identifier.FindAllString(strings.ToLower(text.String()), -1) {
		names[name] = true
	}
	const most = 8
	var named []retrieve.Match
	for _, table := range j.g.tables {
		if names[strings.ToLower(table.Name.Name)] && len(named) < most {
			named = append(named, retrieve.Match{Table: table, Score: 1, Columns: table.Columns})
			matches = slices.DeleteFunc(matches, func(m retrieve.Match) bool { return m.Table == table })
		}
	}
	return append(named, matches...)
}

// index returns the best index that is to be had for the question.
func (j *job) index(ctx context.Context) *retrieve.Index {
	g := j.g
	g.mu.Lock()
	index := g.valued
	g.mu.Unlock()
	if j.t.config.Share == ShareSchema {
		index = g.words()
	} else if index == nil {
		index = retrieve.New(g.access.Visible(), g.samples.survey(ctx, j))
		g.mu.Lock()
		if ctx.Err() == nil {
			g.valued = index
		}
		g.mu.Unlock()
	}
	if j.t.clients[stepEmbeddings] == nil || j.offline {
		return index
	}
	return j.embedded(ctx, index)
}

func sentTables(matches []retrieve.Match) []SentTable {
	tables := make([]SentTable, len(matches))
	for i, m := range matches {
		tables[i] = SentTable{Name: m.Table.Name, Score: m.Score}
		for _, c := range m.Columns {
			tables[i].Columns = append(tables[i].Columns, c.Name)
		}
	}
	return tables
}

// Retrieve returns the tables that a question would get if the schema were too
// big to send whole. It needs no model, and waits for embeddings if they are
// configured.
func (t *Translator) Retrieve(ctx context.Context, db Database, asker Asker, question string) ([]SentTable, error) {
	j := t.newJob(db, Question{Asker: asker, Text: question, Evaluation: true}, &Answer{})
	matches := j.search(ctx, t.config.SchemaTokens)
	return sentTables(matches), cmp.Or(ctx.Err(), modelFailed(j.embeddingFailure))
}

// Search returns the visible tables that some words point at, the best first,
// within about so many tokens. It calls no endpoint and reads no rows.
func (t *Translator) Search(ctx context.Context, db Database, asker Asker, words string, tokens int) []SentTable {
	matches, _ := t.grounding(db.Access(), asker).words().Search(ctx, words, tokens) // only an embedder fails
	return sentTables(matches)
}

// Describe returns a visible table as a prompt has it, without values. The
// name may have its schema, in any letter case.
func (t *Translator) Describe(db Database, asker Asker, table string) (string, bool) {
	return t.grounding(db.Access(), asker).describeNamed(table)
}

func (g *grounding) describeNamed(name string) (string, bool) {
	name = strings.NewReplacer(`"`, "", "`", "").Replace(strings.TrimSpace(name))
	var text strings.Builder
	for _, table := range g.access.Visible().Tables {
		if strings.EqualFold(table.Name.Name, name) || strings.EqualFold(table.Name.String(), name) {
			g.describe(&text, retrieve.Match{Table: table, Columns: table.Columns}, nil)
		}
	}
	return strings.TrimPrefix(text.String(), "\n"), text.Len() > 0
}

// Knowledge returns the sections that the role may see and that bear on some
// words, after those of every prompt.
func (t *Translator) Knowledge(db Database, asker Asker, words string) []knowledge.Section {
	view := t.grounding(db.Access(), asker).view
	return slices.Concat(view.Always, view.Find(words))
}

// Examples returns one question for each verified pair that the role may see.
func (t *Translator) Examples(db Database, asker Asker) []string {
	g := t.grounding(db.Access(), asker)
	var questions []string
	for _, section := range g.file.Sections {
		if g.view.Withholds(section.String()) {
			continue
		}
		for _, pair := range section.Pairs {
			questions = append(questions, pair.Questions[0])
		}
	}
	return questions
}
