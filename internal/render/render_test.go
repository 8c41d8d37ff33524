package render

import (
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/policy/schema"
)

func TestTableAlignsAndEscapes(t *testing.T) {
	var out strings.Builder
	rows := [][]*string{Row("抹茶", "-1.5"), Row("a\x1b[2J\nb", "10"), {nil, nil}}
	if err := Table(&out, []string{"name", "n"}, rows); err != nil {
		t.Fatal(err)
	}
	want := `name            n
-----------  ----
抹茶         -1.5
a\x1b[2J\nb    10
NULL         NULL
`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", out.String(), want)
	}
}

func TestCSVDisarmsFormulasAndKeepsEveryRow(t *testing.T) {
	cases := [][2]string{
		{"=1+1", "'=1+1"}, {" @SUM(A1)", "' @SUM(A1)"}, {"-2+3", "'-2+3"}, {"\tx", "'\tx"}, {"+49 30", "'+49 30"},
		{"-12.5", "-12.5"}, {"-1e-3", "-1e-3"}, {"a,\"b\"\nc", "a,\"b\"\nc"}, {"", ""},
	}
	var rows [][]*string
	for _, c := range cases {
		rows = append(rows, Row(c[0]))
	}
	var out strings.Builder
	if err := CSV(&out, []string{"=header"}, rows); err != nil {
		t.Fatal(err)
	}
	records, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
	if err != nil || len(records) != len(cases)+1 || records[0][0] != "'=header" {
		t.Fatalf("got %q, %v", records, err)
	}
	for i, c := range cases {
		if got := records[i+1][0]; got != c[1] {
			t.Errorf("%q became %q, want %q", c[0], got, c[1])
		}
	}
}

func TestNothingDrivesATerminal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "text") + "\u202e\u009b\x7f"
		if line := Line(text); strings.ContainsFunc(line, drivesTerminal) || !utf8.ValidString(line) {
			t.Fatalf("Line gave %q", line)
		}
		var out strings.Builder
		var back string
		valid := strings.ToValidUTF8(text, "")
		if err := JSON(&out, valid); err != nil || json.Unmarshal([]byte(out.String()), &back) != nil || back != valid {
			t.Fatalf("JSON gave %q, %v", out.String(), err)
		}
		if strings.ContainsFunc(strings.TrimSpace(out.String()), drivesTerminal) {
			t.Fatalf("JSON gave %q", out.String())
		}
	})
}

func TestValueKeepsDigits(t *testing.T) {
	for _, c := range []struct {
		class      schema.Class
		text, want string
	}{
		{schema.Integer, "9007199254740993", "9007199254740993"}, {schema.Decimal, "0.10", "0.10"},
		{schema.Float, "NaN", `"NaN"`}, {schema.Integer, "007", `"007"`}, {schema.Text, "1", `"1"`},
		{schema.Boolean, "t", "true"},
	} {
		if got := string(Value(c.class, &c.text)); got != c.want {
			t.Errorf("%s became %s, want %s", c.text, got, c.want)
		}
	}
	if got := string(Value(schema.Text, nil)); got != "null" {
		t.Errorf("NULL became %s", got)
	}
}
