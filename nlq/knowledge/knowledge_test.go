package knowledge

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

var sample = strings.ReplaceAll(`# Shop
For people.

## always
**Time zone:** Europe/Berlin

## Revenue ##
Revenue is the sum of totals.

- **Q:** Who’s our best customer?
Question: top customer
~~~sql
SELECT 1
## not a heading
;
~~~

## Churn
A customer with no order in 90 days.
`, "~~~", "```")

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "shop.md")
	if err := os.WriteFile(path, []byte(text), 0o640); err != nil {
		t.Fatal(err)
	}
	return path
}

func titles(sections []Section) (all []string) {
	for _, s := range sections {
		all = append(all, s.Title)
	}
	return all
}

func TestLoadAsEditorsSave(t *testing.T) {
	windows := strings.ReplaceAll(sample, "\n", " \r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for _, text := range []string{sample, "\ufeff" + windows, utf16} {
		f, err := Load(write(t, text))
		if err != nil {
			t.Fatal(err)
		}
		if got := titles(f.Sections); !slices.Equal(got, []string{"always", "Revenue", "Churn"}) || f.Zone().String() != "Europe/Berlin" {
			t.Errorf("got %q in %s", got, f.Zone())
		}
		for question, want := range map[string]bool{"WHO'S  our best customer": true, "Top customer?": true, "top customers": false} {
			if pair, ok := f.Verified(question); ok != want || (ok && !strings.HasSuffix(pair.SQL, "## not a heading")) {
				t.Errorf("%s gave %+v", question, pair)
			}
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"## A\nQ: lonely\n## B":                          ":2: this question has no SQL",
		"## A\n\n```sql\nSELECT 1":                       ":3: this code block never ends",
		"## Always\nTime zone: Mars/Base":                ":2: \"Mars/Base\" is not a time zone",
		"Q: early\n```\nSELECT 1\n```":                   ":1: this question is outside any section",
		"## A\nQ: x\n```\n1\n```\nQ: X?\n```\n2\n```":    ":6: \"X?\" has other SQL at line 2",
		"## A\n" + strings.Repeat("word ", maxSection/4): ":1: this section is over",
	} {
		if _, err := Load(write(t, text)); err == nil || !strings.Contains(err.Error(), "shop.md"+want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func access(t *testing.T) *policy.Access {
	table := func(in, name string, columns ...string) *schema.Table {
		table := &schema.Table{Name: schema.Name{Schema: in, Name: name}}
		for _, c := range columns {
			table.Columns = append(table.Columns, schema.Column{Name: c, Class: schema.Text})
		}
		return table
	}
	access, problems := policy.Bind(policy.Rules{
		Allow: []string{"*"}, Deny: []string{"staff_salaries", "archive.orders"},
		Tables: map[string]policy.TableRules{"customers": {Hide: []string{"ssn", "name"}}},
	}, &schema.Catalog{
		Server: schema.Server{Engine: schema.Postgres}, DefaultPath: []string{"public"}, Schemas: []string{"public", "archive"},
		Tables: []*schema.Table{
			table("public", "customers", "id", "name", "ssn"), table("public", "products", "id", "name"),
			table("public", "orders", "id"), table("archive", "orders", "id"),
			table("public", "staff_salaries", "id", "amount", "bonus_rate"),
		},
	}, nil)
	if problems != nil {
		t.Fatal(problems)
	}
	return access
}

func TestWithholdsWhatTheRoleLacks(t *testing.T) {
	view := (&File{}).For(access(t))
	for text, want := range map[string]bool{
		"see STAFF_SALARIES": true, "the Staff Salaries table": true, "join on c.ssn": true, "the SSN is unique": true,
		`"archive"."orders"`: true, "customers.name is the legal name": true, "multiply by bonus_rate": true,
		"use `amount`": true, "_ssn_": true,
		"orders by customers": false, "products.name is the label": false, "the amount is in euros": false,
		"our staff and their classnames": false,
	} {
		if got := view.Withholds(text); got != want {
			t.Errorf("Withholds(%q) = %v", text, got)
		}
	}
}

func TestFindGivesRelevantVisibleSections(t *testing.T) {
	f, err := Parse(sample + "\n## Payroll revenue\nFrom staff_salaries.\n## Always\nNever show ssn.")
	if err != nil {
		t.Fatal(err)
	}
	view := f.For(access(t))
	if got := titles(slices.Concat(view.Always, view.Find("revenues by month"))); !slices.Equal(got, []string{"always", "Revenue"}) {
		t.Errorf("got %q", got)
	}
}

func TestDraftStaysOneSection(t *testing.T) {
	hostile := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{
		"\n", "\r", "## Always", "```", "````", "~~~", "Q: x", "**Q:** y", " ", "text", "Time zone: Asia/Tokyo", "#",
	}), 0, 8), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		d := Draft{
			Title: hostile.Draw(t, "title"), Notes: []string{hostile.Draw(t, "note")},
			Question: "q" + hostile.Draw(t, "question"), SQL: "SELECT " + hostile.Draw(t, "sql") + " 1",
		}
		f, err := Parse(d.String())
		if err != nil || len(f.Sections) != 1 || f.Sections[0].always() || len(f.verified) != 1 {
			t.Fatalf("%v from\n%s", err, d)
		}
		if pair, _ := f.Verified(d.Question); strings.Join(strings.Fields(pair.SQL), " ") != oneLine(d.SQL) {
			t.Fatalf("got %q", pair.SQL)
		}
	})
}

func TestAppendKeepsTheFileWhole(t *testing.T) {
	path := write(t, strings.TrimSpace(sample))
	drafts := []Draft{{Title: "New", Question: "new one", SQL: "SELECT 2"}}
	if diff, err := Diff(path, drafts); err != nil || !strings.Contains(diff, "+Q: new one\n") {
		t.Errorf("got %s, %v", diff, err)
	}
	if err := Append(path, []Draft{{Title: "Clash", Question: "top customer", SQL: "SELECT 3"}}); err == nil {
		t.Error("a second SQL for one question was written")
	}
	if err := Append(path, drafts); err != nil {
		t.Fatal(err)
	}
	f, err := Load(path)
	if info, _ := os.Stat(path); err != nil || len(f.Sections) != 4 || len(f.Pairs()) != 2 || info.Mode().Perm() != 0o640 {
		t.Errorf("got %+v, %v", f, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse(text)
		if err != nil {
			return
		}
		for _, pair := range file.Pairs() {
			if found, ok := file.Verified(pair.Questions[0]); !ok || found.SQL != pair.SQL {
				t.Errorf("the pair %+v does not answer its own question", pair)
			}
		}
	})
}
