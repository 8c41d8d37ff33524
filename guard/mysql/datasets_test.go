//go:build datasets

package mysql_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/policy"
)

func folder(t *testing.T, variable string) string {
	path := os.Getenv(variable)
	if path == "" {
		t.Fatalf("set %s to the folder of the data", variable)
	}
	return path
}

// TestClientStatements admits whatever real clients send and the server accepts.
func TestClientStatements(t *testing.T) {
	for _, c := range readLines[conformanceCase](t, filepath.Join(folder(t, "SLUICE_CLIENTS"), "mysql.jsonl")) {
		t.Run(c.ID, func(t *testing.T) {
			s, plain := guarded(t, shop(t)), direct(t, "shop_ro", "shop")
			for _, step := range c.Steps {
				want, got := plain.run(step), s.run(step)
				if got.err != nil && (want.err == nil || policy.CauseOf(got.err) != 0) {
					t.Fatalf("%s: %v", step, got.err)
				}
				if want.err == nil && !strings.EqualFold(step, "SHOW WARNINGS") && !strings.HasPrefix(step, "SHOW GRANTS") {
					expectEqual(t, want.Columns, got.Columns)
				}
			}
		})
	}
}

// TestGoldQueries runs Chinook's gold queries with every table behind a filter that hides nothing.
func TestGoldQueries(t *testing.T) {
	chinook := filepath.Join(folder(t, "SLUICE_DATASETS"), "chinook")
	database := server(t).NewDatabase(t, string(must(os.ReadFile(filepath.Join(chinook, "mysql.sql")))(t)))
	rules := policy.Rules{Allow: []string{"*"}, Tables: map[string]policy.TableRules{}}
	for _, table := range bind(t, database.URL, policy.Rules{Allow: rules.Allow}).Visible().Tables {
		rules.Tables[table.Name.Name] = policy.TableRules{Filter: table.Columns[0].Name + " >= 0"}
	}
	s, plain := guarded(t, bind(t, database.URL, rules)), direct(t, database.Name, database.Name)
	type question struct{ Gold struct{ MySQL []string } }
	count := 0
	for _, q := range readLines[question](t, filepath.Join(chinook, "questions.jsonl")) {
		for _, text := range q.Gold.MySQL {
			count++
			t.Run(text, func(t *testing.T) { expectSame(t, plain.run(text), s.run(text)) })
		}
	}
	t.Logf("%d gold queries", count)
}
