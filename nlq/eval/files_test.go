package eval

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice/sluice/policy/schema"
)

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.jsonl")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const twoQuestions = `{"id": "a", "question": "Café?", "gold": {"postgres": ["SELECT 1"]}, "note": 1}
{"id": "b", "question": "Why?", "expect": "refuse"}
`

func TestQuestionsAsUsersSaveThem(t *testing.T) {
	want := []Question{
		{ID: "a", Text: "Café?", Expect: Answer, Gold: map[schema.Engine][]string{schema.Postgres: {"SELECT 1"}}},
		{ID: "b", Text: "Why?", Expect: Refuse, Gold: map[schema.Engine][]string{}},
	}
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeff"+twoQuestions)))
	for name, text := range map[string]string{
		"clean":       twoQuestions,
		"BOM":         "\ufeff" + twoQuestions,
		"UTF-16":      string(wide),
		"blank lines": strings.ReplaceAll(twoQuestions, "\n", "\r\n \r\n"),
		"indented":    strings.ReplaceAll(twoQuestions, ", ", ",\n  "),
		"letter case": strings.NewReplacer("refuse", "Refuse", "postgres", "Postgres", "question", "Question").Replace(twoQuestions),
	} {
		got, err := ReadQuestions(file(t, text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestBadQuestions(t *testing.T) {
	for text, want := range map[string]string{
		"\n":                                  "holds no question",
		twoQuestions + "\n{":                  ":4: this is not JSON",
		twoQuestions + twoQuestions:           `:3: the id "a" is also at`,
		"[" + "{}]":                           ":1: this is a JSON array",
		`{"text": "x"}`:                       `"question" is missing`,
		`{"question": "x"}`:                   `needs "gold"`,
		`{"question": "x", "expect": "deny"}`: "write answer, clarify or refuse",
		`{"question": "x", "gold": "SELECT"}`: "write gold as",
		`{"question": "x", "ordered": "yes"}`: `"ordered" holds a string`,
		`{"question": "x", "gold": {"pg": ["SELECT 1"]}}`: "write postgres or mysql",
	} {
		if _, err := ReadQuestions(file(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzReadFiles(f *testing.F) {
	f.Add(twoQuestions)
	f.Add(`{"format":"sluice-eval-run","version":1}` + "\n" + `{"id":"a","pass":1}` + "\n{")
	f.Fuzz(func(t *testing.T, text string) {
		path := file(t, text)
		if questions, err := ReadQuestions(path); err == nil && len(questions) == 0 {
			t.Error("neither questions nor an error")
		}
		if report, err := ReadReport(path); err == nil && report.Version != version {
			t.Errorf("read version %d", report.Version)
		}
	})
}

func TestJournalResumesAfterACrash(t *testing.T) {
	path, header := file(t, ""), Options{User: "ana"}.Header("")
	write := func(resume bool, id string) {
		t.Helper()
		journal, err := OpenJournal(path, header, resume)
		if err != nil {
			t.Fatal(err)
		}
		journal.append(Result{ID: id, Pass: 1})
		journal.file.WriteString(`{"id": "cut sh`)
		journal.Close()
	}
	write(false, "a")
	write(true, "b")
	if _, err := OpenJournal(path, header, false); err == nil || !strings.Contains(err.Error(), "--resume") {
		t.Errorf("opening it anew gave %v", err)
	}
	if _, err := OpenJournal(path, Options{User: "bob"}.Header(""), true); err == nil {
		t.Error("another user resumed it")
	}
	report, err := ReadReport(path)
	if err != nil || len(report.Results) != 2 || report.Results[1].ID != "b" {
		t.Errorf("read %+v, %v", report, err)
	}
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	for text, want := range map[string]string{
		twoQuestions: "no run of sluice eval",
		`{"format": "sluice-eval-run", "version": 2}`: "format version 2",
	} {
		path := file(t, text)
		_, err := OpenJournal(path, Options{}.Header(""), true)
		if after, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), want) || string(after) != text {
			t.Errorf("got %v and %q, want %q and no change", err, after, want)
		}
	}
}
