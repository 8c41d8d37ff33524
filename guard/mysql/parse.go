package mysql

import (
	"fmt"
	"slices"
	"sort"
	"strconv"
	"sync"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"

	"github.com/sluice/sluice/guard"
)

// pooledText is the longest text after which a parser, which keeps its stack, is used again.
const pooledText = 64 << 10

var parsers = sync.Pool{New: func() any { return parser.New() }}

// query reads the rest of the statement as a query.
func (r *reader) query() {
	from, to := r.at, len(r.tokens)
	s := r.respell(from, to, "", "")
	r.at = to
	r.tree.Verdict.Kind = guard.Query
	r.tree.Query = s.parse()
	// An index hint can turn a key lookup into a scan.
	r.tree.Plain = from == 0 && s.into.to == 0 && !s.hinted
	r.tree.Costed = []guard.Part{{Copy: r.span(from, to)}}
	if s.into.to > 0 {
		r.tree.Costed = []guard.Part{{Copy: r.span(from, s.into.from)}, {Text: " "}}
		if s.into.to < to {
			r.tree.Costed = append(r.tree.Costed, guard.Part{Copy: r.span(s.into.to, to)})
		}
	}
}

// expression reads the tokens up to a place as one expression, outside any SELECT.
func (r *reader) expression(to int) *guard.Expr {
	// The operator keeps the tokens from being read as a query.
	s := r.respell(r.at, to, "SELECT (0 OR ", ")")
	r.at = to
	query := s.parse()
	if r.refusal == nil && (s.into.to > 0 || len(query.Outputs) != 1 || query.From != nil) {
		r.unreadable(s.from)
	}
	if r.refusal != nil {
		return &guard.Expr{}
	}
	r.tree.Exprs = append(r.tree.Exprs, query.Outputs[0].Expr)
	return query.Outputs[0].Expr
}

// parse returns the query that was respelled. The parser drops some parts of
// what it accepts, so every name must be found again in its tree.
func (s *speller) parse() *guard.Select {
	if s.refusal != nil {
		return nil
	}
	defer func() {
		if recover() != nil {
			s.unreadable(s.from)
		}
	}()
	p := parsers.Get().(*parser.Parser)
	statement, err := p.ParseOneStmt(string(s.out), "", "")
	if len(s.out) <= pooledText {
		// The parser would write to this tree's nodes, which are still on its stack.
		p.Reset()
		parsers.Put(p)
	}
	if err != nil {
		s.unreadable(s.errorPlace(err))
		return nil
	}
	query := s.selectOf(statement)
	s.renameCTEs()
	if missed := slices.Index(s.unread, true); missed >= 0 {
		s.unreadable(s.from + missed)
	}
	return query
}

// errorPlace finds the token at which the parser stopped.
func (s *speller) errorPlace(parseError error) int {
	var column int
	if _, err := fmt.Sscanf(parseError.Error(), "line 1 column %d", &column); err != nil {
		return s.from
	}
	if column >= len(s.out) {
		return s.to
	}
	return s.place(column - 1)
}

// place returns the token that a byte of the respelled text came from.
func (s *speller) place(offset int) int {
	after := sort.Search(len(s.offsets), func(i int) bool { return int(s.offsets[i]) > offset })
	return s.from + max(after-1, 0)
}

// marked returns the place that a marker stands for, and notes it as read.
func (s *speller) marked(marker string) (place int, ok bool) {
	number, err := strconv.Atoi(marker)
	if place = number - markerBase; err != nil || place < s.from || place >= s.to {
		return s.from, false
	}
	s.unread[place-s.from] = false
	return place, true
}

// nameOf returns the name that the parser read. Only an alias can be no marker:
// a word such as YEAR, which is a keyword after other operands.
func (s *speller) nameOf(name ast.CIStr) string {
	if place, ok := s.marked(name.O); ok {
		return s.nameAt(place)
	}
	return name.O
}

func (s *speller) namesOf(names []ast.CIStr) []string {
	var spelt []string
	for _, name := range names {
		spelt = append(spelt, s.nameOf(name))
	}
	return spelt
}

// qualified returns a dotted name and its places. Parts that are not there are empty.
func (s *speller) qualified(parts ...ast.CIStr) (name []string, from, to int) {
	for _, part := range parts {
		if part.O == "" {
			continue
		}
		place, ok := s.marked(part.O)
		if name == nil {
			from = place
		}
		name, to = append(name, s.nameAt(place)), place+1
		if span := s.span(from, to); !ok || span.To-span.From != 2*len(name)-1 {
			s.unreadable(place)
		}
	}
	return name, from, to
}
