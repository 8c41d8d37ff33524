package demo

import (
	"database/sql"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/nlq/knowledge"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func rowsOf(t *testing.T, db *sql.DB, query string) (all [][]string) {
	t.Helper()
	rows, err := db.Query(query)
	check(t, err)
	columns, err := rows.Columns()
	check(t, err)
	for rows.Next() {
		row, targets := make([]string, len(columns)), make([]any, len(columns))
		for i := range row {
			targets[i] = &row[i]
		}
		check(t, rows.Scan(targets...))
		for i, value := range row {
			row[i] = strings.TrimSuffix(value, "T00:00:00Z") // one driver gives a date a time
		}
		all = append(all, row)
	}
	check(t, rows.Err())
	return all
}

func TestBothEnginesGiveTheSameAnswers(t *testing.T) {
	t.Setenv("OPENAI_BASE_URL", testmodel.Start(t).URL) // so that no Ollama is looked for
	file, err := knowledge.Parse(shopKnowledge)
	check(t, err)
	var answers []map[string][][]string
	for _, engine := range testserver.Engines {
		d, err := Start(t.Context(), engine, io.Discard)
		check(t, err)
		defer d.Close()
		_, err = config.Load(d.ConfigFile)
		check(t, err)
		db, err := d.server.Open(Database)
		check(t, err)
		defer db.Close()

		byQuestion := map[string][][]string{}
		for _, pair := range file.Pairs() {
			if byQuestion[pair.Questions[0]] = rowsOf(t, db, pair.SQL); byQuestion[pair.Questions[0]] == nil {
				t.Errorf("%s: no rows for %q", engine, pair.Questions[0])
			}
		}
		answers = append(answers, byQuestion)
		faults := rowsOf(t, db, `
			SELECT o.id FROM orders o JOIN customers c ON c.id = o.customer_id
			WHERE o.placed_on < c.signed_up_on OR o.placed_on > CURRENT_DATE OR o.tenant_id <> c.tenant_id
			   OR o.total <> (SELECT sum(quantity * unit_price) FROM order_items i WHERE i.order_id = o.id)`)
		if len(faults) > 0 {
			t.Errorf("%s: %d orders contradict their customer or their items", engine, len(faults))
		}
	}
	if diff := cmp.Diff(answers[0], answers[1]); diff != "" || len(answers[0]) != 12 {
		t.Errorf("%d questions; PostgreSQL against MySQL:\n%s", len(answers[0]), diff)
	}
}

func TestOllamaHostTakesEachOfItsForms(t *testing.T) {
	for setting, want := range map[string]string{
		"":                       "http://127.0.0.1:11434/v1",
		"0.0.0.0":                "http://127.0.0.1:11434/v1",
		":8080":                  "http://127.0.0.1:8080/v1",
		"[::1]:8080":             "http://[::1]:8080/v1",
		"https://models.example": "https://models.example/v1",
	} {
		if got := ollamaURL(setting); got != want {
			t.Errorf("%q gives %s", setting, got)
		}
	}
}
