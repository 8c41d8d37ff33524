package eval

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/nlq"
)

// rowsOf reads "a,b; 1,2; 3,∅": a header and then rows, where ∅ is NULL.
func rowsOf(text string) *nlq.Rows {
	lines := strings.Split(text, "; ")
	rows := &nlq.Rows{Columns: strings.Split(lines[0], ",")}
	for _, line := range lines[1:] {
		var row []*string
		for value := range strings.SplitSeq(line, ",") {
			if row = append(row, &value); value == "∅" {
				row[len(row)-1] = nil
			}
		}
		rows.Values = append(rows.Values, row)
	}
	return rows
}

func TestCompare(t *testing.T) {
	const strict, lenient, wrong = "strict", "lenient", "wrong"
	for _, test := range []struct {
		name, gold, got string
		sortedBy        []int
		want            string
	}{
		{"other names and order", "a; 1; 2", "b; 2; 1", nil, strict},
		{"order counts", "a; 1; 2", "a; 2; 1", []int{0}, wrong},
		{"tied rows", "a,n; x,2; y,2; z,1", "a,n; y,2; x,2; z,1", []int{1}, strict},
		{"untied rows", "a,n; x,2; y,2; z,1", "a,n; z,1; x,2; y,2", []int{1}, wrong},
		{"swapped columns", "a,b; 1,x; 2,y", "b,a; x,1; y,2", nil, lenient},
		{"further column", "a; 1; 2", "b,a; x,1; y,2", nil, lenient},
		{"missing column", "a,b; 1,x", "a; 1", nil, wrong},
		{"one column twice", "a,b; 1,1", "a,b; 1,2", nil, wrong},
		{"equal columns, other rows", "a,b; 1,x; 2,y", "a,b; 1,y; 2,x", nil, wrong},
		{"a look-alike column first", "a,b; 1,x; 2,y", "c,b,a; 2,x,1; 1,y,2", nil, lenient},
		{"lost duplicate", "a; 1; 1; 2", "a; 1; 2", nil, wrong},
		{"other duplicate", "a; 1; 1; 2", "a; 1; 2; 2", nil, wrong},
		{"NULL", "a; ∅", "a; ∅", nil, strict},
		{"NULL is no text", "a; ∅", "a; NULL", nil, wrong},
		{"NULL is not empty", "a; ∅", "a; ", nil, wrong},
		{"NULL is not zero", "a; ∅", "a; 0", nil, wrong},
		{"both empty", "a", "b", nil, strict},
		{"one empty", "a", "a; 1", nil, wrong},
		{"scale", "a; 3; 1000000", "a; 3.00; 1e+06", nil, strict},
		{"rounded gold", "a; 2.68; -0.33", "a; 2.6749999999999998; -0.3333333", nil, strict},
		{"rounded answer", "a; 5.6666666666666667", "a; 5.67", nil, strict},
		{"float noise", "a; 100", "a; 99.99999999999997", nil, strict},
		{"a cent off", "a; 1234567890.12", "a; 1234567890.13", nil, wrong},
		{"integer division", "a; 3.4", "a; 3", nil, wrong},
		{"small numbers", "a; 1e-9", "a; 2e-9", nil, wrong},
		{"big integers", "a; 9007199254740993", "a; 9007199254740992", nil, wrong},
		{"codes", "a; 007", "a; 7", nil, wrong},
		{"letter case", "a; Paris", "a; paris", nil, wrong},
		{"midnight", "a; 2024-03-01", "a; 2024-03-01 00:00:00+00", nil, strict},
		{"another time", "a; 2024-03-01", "a; 2024-03-01 00:00:01", nil, wrong},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := wrong
			if match := compare(rowsOf(test.gold), rowsOf(test.got), test.sortedBy); match.Strict {
				got = strict
			} else if match.Lenient {
				got = lenient
			}
			if got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestPartialCredit(t *testing.T) {
	got := compare(rowsOf("a,b; 1,x; 2,y; 3,z"), rowsOf("c,d,e; x,1,-; y,2,-"), nil)
	if want := (Match{RowF1: 0.8, ColumnF1: 0.8}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestShufflingKeepsAMatchAndAChangeBreaksIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width := rapid.IntRange(1, 5).Draw(t, "width")
		value := rapid.SampledFrom([]*string{nil, new(""), new("1"), new("2.50"), new("x")})
		gold := &nlq.Rows{Columns: make([]string, width)}
		gold.Values = rapid.SliceOfN(rapid.SliceOfN(value, width, width), 1, 8).Draw(t, "rows")
		order := rapid.Permutation([]int{0, 1, 2, 3, 4}[:width]).Draw(t, "columns")
		got := &nlq.Rows{Columns: gold.Columns}
		for _, row := range rapid.Permutation(gold.Values).Draw(t, "shuffled") {
			var moved []*string
			for _, i := range order {
				moved = append(moved, row[i])
			}
			got.Values = append(got.Values, moved)
		}
		if m := compare(gold, got, nil); !m.Lenient || m.RowF1 != 1 || slices.IsSorted(order) && !m.Strict {
			t.Fatalf("shuffled rows gave %+v", m)
		}
		if fingerprint(gold) != fingerprint(got) {
			t.Fatal("shuffled rows have another fingerprint")
		}
		got.Values[0][rapid.IntRange(0, width-1).Draw(t, "changed")] = new("other")
		if m := compare(gold, got, nil); m.Lenient || m.Strict || fingerprint(gold) == fingerprint(got) {
			t.Fatalf("changed rows gave %+v", m)
		}
	})
}

func TestWideResults(t *testing.T) {
	gold := &nlq.Rows{Values: make([][]*string, 1)}
	for i := range 400 {
		gold.Columns, gold.Values[0] = append(gold.Columns, ""), append(gold.Values[0], new(strconv.Itoa(i)))
	}
	got := &nlq.Rows{Columns: gold.Columns, Values: [][]*string{slices.Clone(gold.Values[0])}}
	slices.Reverse(got.Values[0])
	if !compare(gold, got, nil).Lenient {
		t.Error("400 reversed columns do not match")
	}
	// Without a bound, this would try every order of twenty equal columns.
	same := strings.Repeat("1,", 20)
	if compare(rowsOf(same+"a; "+same+"2"), rowsOf(same+"a; "+same+"3"), nil).Lenient {
		t.Error("other values match")
	}
}

func TestStatistics(t *testing.T) {
	// The interval is the one published for 34 of 43 on Chinook; the p-values are sums of binomial terms.
	rate := wilson(34.0/43, 43)
	for _, pair := range [][2]float64{
		{rate.Low, 0.648}, {rate.High, 0.886}, {wilson(1, 10).Low, 0.722}, {wilson(0, 10).Low, 0},
		{mcNemar(0, 0), 1}, {mcNemar(0, 6), 2.0 / 64}, {mcNemar(9, 1), 22.0 / 1024}, {mcNemar(3000, 3000), 1},
	} {
		if !(math.Abs(pair[0]-pair[1]) < 0.0005) {
			t.Errorf("got %v, want %v", pair[0], pair[1])
		}
	}
}
