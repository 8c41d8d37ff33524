package retrieve

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/policy/schema"
)

// catalogOf reads tables written as "name: *key column text'", in schema public unless the name says otherwise.
func catalogOf(tables ...string) *schema.Catalog {
	catalog := &schema.Catalog{}
	for _, text := range tables {
		name, columns, _ := strings.Cut(text, ":")
		table := &schema.Table{Name: nameOf(name)}
		for field := range strings.FieldsSeq(columns) {
			column := schema.Column{Name: strings.Trim(field, "*'"), Class: schema.Integer, Type: "integer"}
			if strings.HasSuffix(field, "'") {
				column.Class, column.Type = schema.Text, "text"
			}
			if strings.HasPrefix(field, "*") {
				table.Indexes = []schema.Index{{Columns: []string{column.Name}, Primary: true, Unique: true}}
			}
			table.Columns = append(table.Columns, column)
		}
		catalog.Tables = append(catalog.Tables, table)
	}
	return catalog
}

func nameOf(text string) schema.Name {
	if in, name, ok := strings.Cut(text, "."); ok {
		return schema.Name{Schema: in, Name: name}
	}
	return schema.Name{Schema: "public", Name: text}
}

// madeUp returns tables of twelve columns with nonsense names. Each refers to the first and to two others.
func madeUp(n int) []string {
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, n)
	for i := range words {
		for range 3 {
			words[i] += string("bdfgklmnprstvz"[random.IntN(14)]) + string("aeiou"[random.IntN(5)])
		}
	}
	word := func() string { return words[random.IntN(n)] }
	tables := make([]string, n)
	for i := range tables {
		tables[i] = fmt.Sprintf("%s_%d: *id name' status' created_at %s_0_id", words[i], i, words[0])
		for k := range 2 {
			other := random.IntN(n)
			tables[i] += fmt.Sprintf(" r%d_%s_%d_id", k, words[other], other)
		}
		for range 5 {
			tables[i] += " " + word() + "_" + word()
		}
	}
	return tables
}

func library() *schema.Catalog {
	return catalogOf(append(madeUp(200),
		"members: *id full_name' dob", "books: *id title' shelf_id", "loans: *id member_id book_id",
		"shelves: *id label'", "latefeepayment: *id amt", "tbl_supp: *id name'", "x1: *id c1' c2'",
		"Bibliothèque: *id ville'", "图书馆员工: *id",
	)...)
}

func found(t *testing.T, x *Index, question string) []string {
	t.Helper()
	matches, err := x.Search(t.Context(), question, 150)
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, match := range matches {
		names = append(names, match.Table.Name.Name)
	}
	return names
}

func TestSearchFindsTables(t *testing.T) {
	catalog := library()
	catalog.Table(nameOf("x1")).Columns[1].Comment = "Reason for the donation"
	x := New(catalog, Values{{Table: nameOf("x1"), Column: "c2"}: {"Hardback", "Paperback"}})
	for _, test := range []struct{ by, question, want string }{
		{"plural", "the title of each book", "books"},
		{"a bridge that no word names", "titles of books read by each member", "loans"},
		{"glued name", "all payments", "latefeepayment"},
		{"contraction", "the largest amount", "latefeepayment"},
		{"shortening", "who are our suppliers?", "tbl_supp"},
		{"initials", "date of birth", "members"},
		{"misspelling", "how many menbers?", "members"},
		{"description", "why do we get donations?", "x1"},
		{"value", "how many paperbacks?", "x1"},
		{"accents", "les bibliotheques", "Bibliothèque"},
		{"script without spaces", "有多少员工", "图书馆员工"},
	} {
		t.Run(test.by, func(t *testing.T) {
			if got := found(t, x, test.question); !slices.Contains(got[:min(3, len(got))], test.want) {
				t.Errorf("%q found %v, want %s among the first three", test.question, got, test.want)
			}
		})
	}
}

func TestWideTableKeepsKeyAndMatch(t *testing.T) {
	wide := "survey: *id"
	for i := range 1500 {
		wide += fmt.Sprintf(" answer_%d", i)
	}
	matches, _ := New(catalogOf(wide+" postcode'"), nil).Search(t.Context(), "surveys by postcode", 200)
	columns := matches[0].Columns
	if first, last := columns[0].Name, columns[len(columns)-1].Name; first != "id" || last != "postcode" {
		t.Errorf("sent %s to %s, want id to postcode", first, last)
	}
}

func TestSearchKeepsItsBudget(t *testing.T) {
	x := New(library(), nil)
	word := rapid.OneOf(rapid.SampledFrom(x.lexicon.spellings), rapid.String())
	rapid.Check(t, func(t *rapid.T) {
		question := strings.Join(rapid.SliceOf(word).Draw(t, "words"), " ")
		budget := rapid.IntRange(0, 20000).Draw(t, "tokens")
		matches, _ := x.Search(context.Background(), question, budget)
		bytes, columns := 0, 0
		for i, match := range matches {
			if match.Score <= 0 || match.Score > 1 || i > 0 && match.Score > matches[i-1].Score {
				t.Fatalf("match %d has score %v", i, match.Score)
			}
			bytes += len(match.Table.Name.String())
			for _, column := range match.Columns {
				bytes += len(column.Name) + len(column.Type)
				columns++
			}
		}
		if bytes > budget*bytesPerToken || columns > x.columns/4 || budget > 100 && columns == 0 {
			t.Fatalf("sent %d bytes and %d of %d columns", bytes, columns, x.columns)
		}
		if again, _ := x.Search(context.Background(), question, budget); !cmp.Equal(matches, again) {
			t.Fatal("the same search gave other matches")
		}
	})
}

type embedFunc func(text string) ([]float32, error)

func (f embedFunc) Embed(_ context.Context, texts []string) ([][]float32, error) {
	var vectors [][]float32
	for _, text := range texts {
		vector, err := f(text)
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, vector)
	}
	return vectors, nil
}

func TestEmbeddings(t *testing.T) {
	plain := New(library(), Values{{Table: nameOf("x1"), Column: "c2"}: {"secret"}})
	x, err := plain.Embedded(t.Context(), embedFunc(func(text string) ([]float32, error) {
		switch {
		case strings.Contains(text, "secret"), text == "books down":
			return nil, errors.New("refused")
		case text == "books short":
			return []float32{1}, nil
		case strings.HasPrefix(text, "members"), text == "patrons":
			return []float32{0, 3}, nil
		}
		return []float32{2, 0}, nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	if got := found(t, x, "patrons"); got[0] != "members" || found(t, plain, "patrons")[0] == "members" {
		t.Errorf("found %v, want members first, and only by meaning", got)
	}
	for _, question := range []string{"books down", "books short"} {
		if matches, err := x.Search(t.Context(), question, 100); err == nil || matches[0].Table.Name.Name != "books" {
			t.Errorf("%q gave %v and %v, want books and an error", question, matches, err)
		}
	}
}

func TestInferredJoins(t *testing.T) {
	for _, test := range []struct {
		name         string
		tables, want []string
	}{
		{"plural table", []string{"categories: *id", "items: *id category_id"}, []string{"items.category_id categories.id"}},
		{"camel case", []string{"Shop: *ShopId", "Till: *TillId ShopId"}, []string{"Till.ShopId Shop.ShopId"}},
		{"role", []string{"address: *id", "bill: *id ship_address_id"}, []string{"bill.ship_address_id address.id"}},
		{"no keys", []string{"ship: sid name'", "cargo: sid weight"}, []string{"cargo.sid ship.sid"}},
		{"second key", []string{"port: *id code'", "trip: *id port_code'"}, []string{"trip.port_code port.code"}},
		{
			"column prefixes",
			[]string{"supplier: *s_suppkey s_name' s_phone'", "part: *p_partkey p_name' p_suppkey"},
			[]string{"part.p_suppkey supplier.s_suppkey"},
		},
		{
			"table prefixes",
			[]string{"dim_store: *id", "fact_sale: *id store_id"},
			[]string{"fact_sale.store_id dim_store.id"},
		},
		{"own schema first", []string{"a.team: *id", "b.team: *id", "b.game: team_id"}, []string{"game.team_id team.id"}},
		{"ambiguous schemas", []string{"a.team: *id", "b.team: *id", "c.game: team_id"}, nil},
		{"other type", []string{"team: *id", "game: *id team_id'"}, nil},
		{"inside a word", []string{"port: *id", "log: *id report_id"}, nil},
		{"ids alone", []string{"a: *id paid", "b: *id"}, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			var got []string
			for _, j := range FindJoins(catalogOf(test.tables...)).all {
				got = append(got, fmt.Sprintf("%s.%s %s.%s", j.From.Name, j.FromColumns[0], j.To.Name, j.ToColumns[0]))
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestConnects(t *testing.T) {
	catalog := catalogOf("team: *id", "game: *id team_id", "coach: *id employer", "fan: *id team_id")
	for _, declared := range [][3]string{{"coach", "employer", "team"}, {"fan", "team_id", "game"}} {
		catalog.Table(nameOf(declared[0])).ForeignKeys = []schema.ForeignKey{
			{Columns: []string{declared[1]}, Table: nameOf(declared[2]), References: []string{"id"}},
		}
	}
	joins := FindJoins(catalog)
	column := func(table, name string) schema.ColumnName {
		return schema.ColumnName{Table: nameOf(table), Column: name}
	}
	if !joins.Connects(column("game", "team_id"), column("coach", "employer")) {
		t.Error("two references to one key do not connect")
	}
	if joins.Connects(column("game", "id"), column("team", "id")) {
		t.Error("unrelated keys connect")
	}
	if joins.Connects(column("fan", "team_id"), column("team", "id")) {
		t.Error("a guess overrode a foreign key")
	}
}

func TestTexts(t *testing.T) {
	texts := NewTexts([]string{"List of refund rules", "Revenue is paid orders less refunds", "", "A list of regions"})
	var got []int
	for _, ranked := range texts.Rank("list revenues after refunding") {
		got = append(got, ranked.Index)
	}
	if !slices.Equal(got, []int{1, 0}) {
		t.Errorf("ranked %v, want [1 0]", got)
	}
}

func TestSplit(t *testing.T) {
	got := strings.Join(split("HTTPStatus userIDs addr2_line Größe naïve-Café"), " ")
	if want := "http status user ids addr 2 line große naive cafe"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzSearch(f *testing.F) {
	f.Add("orders: *id customer_id", "customers: *id", "orders by customer in 2024")
	f.Add("_: * '", "é:id", "\xff员")
	f.Fuzz(func(t *testing.T, first, second, question string) {
		if _, err := New(catalogOf(first, second, "t: a"), nil).Search(t.Context(), question, 1000); err != nil {
			t.Fatal(err)
		}
	})
}

func BenchmarkNew(b *testing.B) {
	for _, n := range []int{5000, 50000} {
		catalog := catalogOf(madeUp(n)...)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				New(catalog, nil)
			}
		})
	}
}

func BenchmarkSearch(b *testing.B) {
	x := New(catalogOf(madeUp(5000)...), nil)
	words := x.lexicon.spellings[len(x.lexicon.spellings)-1000:]
	for _, n := range []int{8, 1000} {
		question := "name and status of those created last month with " + strings.Join(words[:n], " ")
		b.Run(fmt.Sprint(n, " words"), func(b *testing.B) {
			for b.Loop() {
				_, _ = x.Search(b.Context(), question, 8000)
			}
		})
	}
}
