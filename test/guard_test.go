package test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

// statementLines returns the lines of a file in testdata, without blank ones and comments.
func statementLines(t *testing.T, name string) []string {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool {
		return line == "" || strings.HasPrefix(line, "--")
	})
}

// playLine sends a line's steps, returns the last one's reply, and resets the session.
func (c *client) playLine(line string) (last reply) {
	c.t.Helper()
	steps := strings.Split(line, " ;; ")
	c.must(steps[:len(steps)-1]...)
	last = c.query(steps[len(steps)-1])
	c.must("ROLLBACK", "DISCARD ALL")
	return last
}

// mismatch reports whether two replies differ in columns, types, rows or error.
func mismatch(got, want reply) bool {
	return !sameRows(got, want) || !slices.Equal(got.Columns, want.Columns) || got.Code != want.Code
}

func TestPostgresStatements(t *testing.T) {
	t.Parallel()
	server := testserver.Shared(t, schema.Postgres)
	address := testserver.Serve(t, server.ConformanceConfig(t)).URL(schema.Postgres, "ana", "ana", "shop")
	through, oracle := dial(t, address), dial(t, server.OracleURL())
	for _, line := range statementLines(t, "postgres.same.sql") {
		got, want := through.playLine(line), oracle.playLine(line)
		if mismatch(got, want) || got.Message != want.Message || got.Position != want.Position {
			t.Errorf("%s\n got: %v at %d\nwant: %v at %d", line, got, got.Position, want, want.Position)
		}
	}
	for _, line := range statementLines(t, "postgres.refused.sql") {
		if got := through.playLine(line); !strings.HasPrefix(got.Message, "sluice:") {
			t.Errorf("%s\nwas not refused: %v", line, got)
		}
	}
}
