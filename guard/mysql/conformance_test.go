package mysql_test

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
)

type conformanceCase struct {
	ID, Kind, Expect, Only string
	Steps                  []string
	Rows                   [][]string
}

func readLines[T any](t *testing.T, path string) []T {
	var all []T
	for line := range bytes.Lines(must(os.ReadFile(path))(t)) {
		var one T
		if err := json.Unmarshal(line, &one); err != nil {
			t.Fatal(err)
		}
		all = append(all, one)
	}
	return all
}

// needsGate reports whether only the gate can give the case's outcome: by cost,
// by limits, or from the session's own state.
func (c conformanceCase) needsGate() bool {
	return c.Kind == "cost" || c.Expect == "stopped" || c.ID == "my-found-rows" ||
		slices.ContainsFunc(c.Steps, func(step string) bool { return strings.HasPrefix(step, "PREPARE") })
}

func runSteps(s *session, steps []string) (last result) {
	for _, step := range steps {
		last = s.run(step)
	}
	return last.sorted()
}

func TestConformance(t *testing.T) {
	for _, c := range readLines[conformanceCase](t, testserver.Conformance("mysql.jsonl")) {
		if c.Only != "" && (c.Only == "mariadb") != server(t).MariaDB {
			continue
		}
		t.Run(c.ID, func(t *testing.T) {
			if c.needsGate() {
				for _, step := range c.Steps {
					must(checker(t).Check(step))(t)
				}
				return
			}
			got := runSteps(guarded(t, shop(t)), c.Steps)
			switch {
			case c.Expect == "refuse":
				if policy.CauseOf(got.err) == 0 || !strings.HasPrefix(got.err.Error(), "sluice:") {
					t.Errorf("not refused: %v", got.err)
				}
			case c.Expect == "sealed", c.Expect == "contained" && got.err != nil:
			case got.err != nil:
				t.Error(got.err)
			case c.Expect == "rows":
				expectEqual(t, c.Rows, got.Rows)
			case c.Expect != "ok":
				var steps []string
				for _, step := range c.Steps {
					steps = append(steps, onOracle.Replace(step))
				}
				expectSame(t, runSteps(oracle(t), steps), got)
			}
		})
	}
}

var onOracle = strings.NewReplacer("shop.", "shop_visible.", "`shop`", "`shop_visible`")

func expectEqual[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(result{})); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func expectSame(t *testing.T, want, got result) {
	t.Helper()
	if want.err != nil || got.err != nil {
		t.Fatalf("direct: %v\nguarded: %v", want.err, got.err)
	}
	expectEqual(t, want.sorted(), got.sorted())
}

// TestSameAsOracle compares rows, column names and types with a database that holds only the visible data.
func TestSameAsOracle(t *testing.T) {
	for _, text := range statements(t, "same.sql") {
		t.Run(text, func(t *testing.T) {
			steps := strings.Split(text, " ;; ")
			want := runSteps(oracle(t), strings.Split(onOracle.Replace(text), " ;; "))
			expectSame(t, want, runSteps(guarded(t, shop(t)), steps))
		})
	}
}

// TestNothingHiddenShows runs statements whose rows, errors or warnings would show a hidden value.
func TestNothingHiddenShows(t *testing.T) {
	for _, text := range statements(t, "sealed.sql") {
		t.Run(text, func(t *testing.T) {
			// The session itself fails the test on a leak.
			got := runSteps(guarded(t, shop(t)), strings.Split(text, " ;; "))
			if policy.CauseOf(got.err) == policy.Syntax {
				t.Errorf("it tests nothing: %v", got.err)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for _, line := range statements(t, "refused.sql") {
		want, text, _ := strings.Cut(line, " ")
		_, err := checker(t).Check(text)
		if got := policy.CauseOf(err).String(); got != want {
			t.Errorf("%s\nwant %s, got %s: %v", text, want, got, err)
		}
	}
}
