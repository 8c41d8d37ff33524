package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// Recall holds fractions averaged over answerable questions.
type Recall struct {
	Questions      int     `json:"questions"`
	TableRecall    float64 `json:"table_recall"`
	ColumnRecall   float64 `json:"column_recall"`
	AllTablesFound float64 `json:"all_tables_found"`
	// ColumnsSent is a share of the columns that the user may see.
	ColumnsSent float64 `json:"columns_sent"`
}

// Merge returns the averages over the questions of both.
func (r Recall) Merge(other Recall) Recall {
	n := r.Questions + other.Questions
	mean := func(a, b float64) float64 { return a + (b-a)*float64(other.Questions)/float64(max(n, 1)) }
	return Recall{
		n, mean(r.TableRecall, other.TableRecall), mean(r.ColumnRecall, other.ColumnRecall),
		mean(r.AllTablesFound, other.AllTablesFound), mean(r.ColumnsSent, other.ColumnsSent),
	}
}

// Retrieval is the score of the choice of tables and columns.
type Retrieval struct {
	Recall
	// ByDatabase groups the questions by their source database, or else their own.
	ByDatabase map[string]Recall `json:"by_database"`
	Misses     []Miss            `json:"misses"`
}

// Miss is a question that needs a table that was not sent.
type Miss struct {
	ID       string   `json:"id"`
	Question string   `json:"question"`
	Tables   []string `json:"tables"`
}

// Retrieval gives each answerable question alone to the retriever, as for a schema too big to send whole.
func (e Evaluator) Retrieval(ctx context.Context, questions []Question) (*Retrieval, error) {
	questions = slices.DeleteFunc(slices.Clone(questions), func(q Question) bool { return q.Expect != Answer })
	if len(questions) == 0 {
		return nil, errors.New("no question expects an answer, so there is no retrieval to score")
	}
	venues, err := e.venues(ctx, questions)
	if err != nil {
		return nil, err
	}
	known := map[string]*labels{}
	for database, v := range venues {
		known[database] = newLabels(v.asked.Access().Visible())
	}
	score := &Retrieval{ByDatabase: map[string]Recall{}, Misses: []Miss{}}
	for _, q := range questions {
		recall, missed, err := e.retrieve(ctx, venues[q.Database], known[q.Database], q)
		if err != nil {
			return nil, fmt.Errorf("question %s: %w", q.ID, err)
		}
		group := cmp.Or(q.Source, q.Database, e.Database)
		score.Recall, score.ByDatabase[group] = score.Merge(recall), score.ByDatabase[group].Merge(recall)
		if missed != nil {
			score.Misses = append(score.Misses, Miss{q.ID, q.Text, missed})
		}
	}
	return score, nil
}

func (e Evaluator) retrieve(ctx context.Context, v venue, known *labels, q Question) (Recall, []string, error) {
	tables, columns, err := v.needs(ctx, known, q)
	if err != nil {
		return Recall{}, nil, err
	}
	chosen, err := e.Translator.Retrieve(ctx, v.asked.Database, v.asked.Asker, q.Text)
	if err != nil {
		return Recall{}, nil, err
	}
	sent := map[schema.Name]bool{}
	var sentColumns []schema.ColumnName
	for _, table := range chosen {
		sent[table.Name] = true
		for _, column := range table.Columns {
			sentColumns = append(sentColumns, schema.ColumnName{Table: table.Name, Column: column})
		}
	}
	var missed []string
	for _, table := range tables {
		if known.catalog.Table(table) == nil {
			missed = append(missed, table.Name+" (the user sees no such table)")
		} else if !sent[table] {
			missed = append(missed, table.String())
		}
	}
	share := func(found, needed int) float64 {
		if needed == 0 {
			return 1
		}
		return float64(found) / float64(needed)
	}
	return Recall{
		Questions:      1,
		TableRecall:    share(len(tables)-len(missed), len(tables)),
		ColumnRecall:   share(overlap(columns, sentColumns), len(columns)),
		AllTablesFound: count(missed == nil),
		ColumnsSent:    float64(len(sentColumns)) / float64(max(known.columns, 1)),
	}, missed, nil
}

// needs returns what a question's labels name or, without labels, what its first gold query reads.
func (v venue) needs(
	ctx context.Context, known *labels, q Question,
) (tables []schema.Name, columns []schema.ColumnName, err error) {
	if len(q.Tables) > 0 {
		for _, label := range distinct(q.Tables) {
			tables = append(tables, known.table(label, v.schema))
		}
		for _, label := range distinct(q.Columns) {
			columns = append(columns, known.column(label, v.schema))
		}
		return tables, columns, nil
	}
	if len(q.Gold[v.engine]) == 0 {
		return nil, nil, fmt.Errorf(`it has neither "tables" nor gold for %s; add one of them`, v.engine)
	}
	checked, err := v.gold.Check(ctx, q.Gold[v.engine][0])
	if err != nil && policy.CauseOf(err) != policy.OverBudget {
		return nil, nil, fmt.Errorf(`its gold SQL fails (%w); correct it, or add "tables"`, err)
	}
	return checked.Usage.Tables(), checked.Usage.Columns, nil
}

// WriteText writes the scores as a table, and then the misses.
func (r *Retrieval) WriteText(w io.Writer) error {
	var rows [][]*string
	add := func(name string, r Recall) {
		rows = append(rows, render.Row(name, strconv.Itoa(r.Questions),
			percent(r.TableRecall), percent(r.ColumnRecall), percent(r.AllTablesFound), percent(r.ColumnsSent)))
	}
	if len(r.ByDatabase) > 1 {
		for _, name := range slices.Sorted(maps.Keys(r.ByDatabase)) {
			add(name, r.ByDatabase[name])
		}
	}
	add("all", r.Recall)
	sections := []section{{
		[]string{"database", "questions", "table recall", "column recall", "all tables found", "columns sent"}, rows,
	}}
	misses := section{columns: []string{"missed", "question", "tables not sent"}}
	for _, miss := range r.Misses {
		misses.add(miss.ID, render.Clip(miss.Question, clipWidth), strings.Join(miss.Tables, ", "))
	}
	return writeSections(w, append(sections, misses))
}
