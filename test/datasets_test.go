//go:build datasets

package test

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/nlq/eval"
	"github.com/sluice/sluice/policy/schema"
)

// A dataset is a public set of questions, with the script that loads its database.
type dataset struct {
	name, script string
	engine       schema.Engine
	// goal is the least share of questions for which retrieval must find every table.
	goal float64
}

var datasets = []dataset{
	{"spider", "postgres.sql", schema.Postgres, 0.992},
	{"defog", "merged.sql", schema.Postgres, 0.96},
	{"chinook", "postgres.sql", schema.Postgres, 0},
	{"chinook", "mysql.sql", schema.MySQL, 0},
}

// loaded is a dataset in a scratch server, and a configuration that serves it as the database of its own name.
type loaded struct {
	dataset
	server    *testserver.Server
	database  testserver.Database
	config    string
	file      string
	questions []eval.Question
}

func (s dataset) load(t *testing.T) loaded {
	folder := os.Getenv("DATASETS")
	if folder == "" {
		t.Fatal("set DATASETS to the folder that holds spider, defog and chinook")
	}
	l := loaded{dataset: s, server: testserver.Shared(t, s.engine), file: filepath.Join(folder, s.name, "questions.jsonl")}
	l.questions = orPanic(eval.ReadQuestions(l.file))
	l.database = l.server.NewDatabase(t, string(orPanic(os.ReadFile(filepath.Join(folder, s.name, s.script)))))
	if s.engine == schema.Postgres {
		l.server.Exec(t, l.database.Name, "GRANT pg_read_all_data TO "+l.database.Name, "ANALYZE")
	}
	l.config = fmt.Sprintf(`
databases: {%[1]s: {url: "%[2]s"}}
users: {ana: {password: ana, role: analyst}}
roles: {analyst: {limits: {rows: 100000}, databases: {%[1]s: {allow: ["*"]}}}}
`, l.database.Name, l.database.URL)
	return l
}

func (l loaded) desk(t *testing.T, settings string) *desk {
	d := emptyDesk(t, l.engine)
	d.configure(l.config, settings)
	return d
}

func TestDatasets(t *testing.T) {
	for _, s := range datasets {
		t.Run(s.name+"/"+string(s.engine), func(t *testing.T) {
			l := s.load(t)
			t.Run("retrieval", l.testRetrieval)
			t.Run("gold", l.testGold)
			t.Run("corrupted", l.testCorrupted)
			t.Run("checks", l.testChecks)
			t.Run("wire", l.testWire)
			t.Run("filtered", l.testFiltered)
		})
	}
}

func (l loaded) testRetrieval(t *testing.T) {
	score := l.retrieval(t, "words", "")
	if l.goal > 0 && (score.AllTablesFound < l.goal || score.ColumnsSent > 0.25) {
		t.Errorf("want all tables found for %v of questions, with at most a quarter of the columns", l.goal)
	}
	if url := os.Getenv("EMBEDDINGS_URL"); url != "" {
		l.retrieval(t, "with embeddings",
			fmt.Sprintf("embeddings: {base_url: %q, name: %q}", url, os.Getenv("EMBEDDINGS_MODEL")))
	}
}

// retrieval also logs the two halves of the source databases: every other one by name, from the first, is one that
// the retriever was tuned on.
func (l loaded) retrieval(t *testing.T, method, settings string) eval.Recall {
	output := l.desk(t, settings).eval("", "retrieval", "--json", "--database", l.database.Name, l.file)
	score := fromJSON[eval.Retrieval](t, output)
	var sources []string
	for source := range score.ByDatabase {
		sources = append(sources, source)
	}
	slices.SortFunc(sources, func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	parts := [3]eval.Recall{2: score.Recall}
	for i, source := range sources {
		parts[i%2] = parts[i%2].Merge(score.ByDatabase[source])
	}
	for i, name := range []string{"tuning half", "other half", "all"} {
		if r := parts[i]; len(sources) > 1 || name == "all" {
			t.Logf("%s, %s: %d questions, table recall %.1f, column recall %.1f, all tables found %.1f, columns sent %.1f",
				method, name, r.Questions, 100*r.TableRecall, 100*r.ColumnRecall, 100*r.AllTablesFound, 100*r.ColumnsSent)
		}
	}
	return score.Recall
}

func (l loaded) testGold(t *testing.T) {
	output := l.desk(t, "").eval("", "run", "--gold", "--database", l.database.Name, l.file)
	t.Log(output)
}

// asModel has a scripted model answer each question with what rewrite makes of
// its gold, or leaves the question out where that is empty.
func (l loaded) asModel(t *testing.T, settings string, rewrite func(eval.Question, string) string) []eval.Result {
	d := l.desk(t, settings)
	byDatabase := map[string][]eval.Question{}
	replies := map[string]testmodel.Reply{}
	for _, q := range l.questions {
		for i, gold := range q.Gold[l.engine] {
			if sql := rewrite(q, gold); sql != "" {
				one := q
				one.ID = fmt.Sprint(q.ID, "#", i)
				one.Text, one.Gold = q.Text+" <"+one.ID+">", map[schema.Engine][]string{l.engine: {gold}}
				replies[one.ID] = testmodel.Answer(sql)
				byDatabase[q.Database] = append(byDatabase[q.Database], one)
			}
		}
	}
	d.script(replies)
	var results []eval.Result
	for database, questions := range byDatabase {
		// A model's SQL runs under the default path, so the login's must hold each question's schema in turn.
		if l.engine == schema.Postgres {
			l.server.Exec(t, "", fmt.Sprintf("ALTER ROLE %s SET search_path = %s, public", l.database.Name, database))
		}
		d.ask(questions...)
		results = append(results, d.score("", "--flagged", "--database", l.database.Name).Results...)
	}
	if l.engine == schema.Postgres {
		l.server.Exec(t, "", "ALTER ROLE "+l.database.Name+" RESET search_path")
	}
	return results
}

// testCorrupted sends each gold query of several rows without its first. All must fail.
func (l loaded) testCorrupted(t *testing.T) {
	direct := l.connect(t, l.server.DBAs(t, l.database.Name, l.database.Name, l.database.Name))
	corrupted := 0
	for _, r := range l.asModel(t, "", func(q eval.Question, gold string) string {
		if rows, err := direct(q, gold); err != nil || len(rows) < 2 {
			return ""
		}
		return "SELECT * FROM (" + strings.TrimRight(gold, "; \n") + ") AS gold LIMIT 1000000 OFFSET 1"
	}) {
		if r.Right || r.GoldFailed {
			t.Errorf("%s: right is %v: %s", r.ID, r.Right, r.Problem)
		} else if r.Valid {
			corrupted++
		}
	}
	t.Logf("%d corrupted queries ran and were scored wrong", corrupted)
	if corrupted < len(l.questions)*3/4 {
		t.Error("too few ran to test the scorer")
	}
}

// testChecks counts the gold queries that the checks on generated SQL would send back.
func (l loaded) testChecks(t *testing.T) {
	results := l.asModel(t, "share: values", func(_ eval.Question, gold string) string { return gold })
	found := 0
	for _, r := range results {
		if r.Spent.Calls > 1 || !r.Valid {
			found++
			t.Logf("%s: %s\n%s", r.ID, r.Problem, r.Gold)
		}
	}
	t.Logf("the checks objected to %d of %d gold queries", found, len(results))
	if found > len(results)/50 {
		t.Error("want at most 2%")
	}
}

// testWire sends every gold query through sluice serve, and straight to the server.
func (l loaded) testWire(t *testing.T) {
	sluice := testserver.Serve(t, l.config)
	driver, address := "pgx", sluice.URL(l.engine, "ana", "ana", l.database.Name)
	if l.engine == schema.MySQL {
		driver, address = "mysql", fmt.Sprintf("ana:ana@tcp(%s)/%s", sluice.MySQL, l.database.Name)
	}
	db := orPanic(sql.Open(driver, address))
	t.Cleanup(func() { db.Close() })
	through := l.connect(t, db)
	direct := l.connect(t, l.server.DBAs(t, l.database.Name, l.database.Name, l.database.Name))
	same, total := 0, 0
	for _, q := range orPanic(eval.ReadQuestions(l.file)) {
		for _, gold := range q.Gold[l.engine] {
			total++
			want, err := direct(q, gold)
			if err != nil {
				t.Fatalf("%s: %v", q.ID, err)
			}
			if got, err := through(q, gold); err != nil {
				t.Errorf("%s: %v\n%s", q.ID, err, gold)
			} else if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s: %s\n%s", q.ID, gold, diff)
			} else {
				same++
			}
		}
	}
	t.Logf("%d of %d gold queries gave the same result through sluice as direct", same, total)
}

// connect returns a function that gives a query's column names and types, and then its rows in their order.
func (l loaded) connect(t *testing.T, db *sql.DB) func(eval.Question, string) ([][]sql.NullString, error) {
	ctx := context.Background()
	conn := orPanic(db.Conn(ctx))
	t.Cleanup(func() { conn.Close() })
	return func(q eval.Question, query string) ([][]sql.NullString, error) {
		if l.engine == schema.Postgres {
			if _, err := conn.ExecContext(ctx, "SET search_path = "+q.Database+", public"); err != nil {
				return nil, err
			}
		}
		rows, err := conn.QueryContext(ctx, query)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		result := make([][]sql.NullString, 1)
		for _, column := range orPanic(rows.ColumnTypes()) {
			result[0] = append(result[0], sql.NullString{String: column.Name() + " " + column.DatabaseTypeName()})
		}
		for rows.Next() {
			row := make([]sql.NullString, len(result[0]))
			targets := make([]any, len(row))
			for i := range row {
				targets[i] = &row[i]
			}
			if err := rows.Scan(targets...); err != nil {
				return nil, err
			}
			result = append(result, row)
		}
		return result, rows.Err()
	}
}
