package mysql

import (
	"strconv"
	"strings"

	"github.com/sluice/sluice/guard"
)

// markerBase is added to a token's place to make its marker, which sets markers
// apart from the small numbers that the parser makes up, as for COUNT(*).
const markerBase = 100

// keywords are the reserved words of a query that the parser reads as the server does.
var keywords = wordsOf(`
	all and as asc between binary both by case cross desc distinct distinctrow div dual else except exists for
	from group having in inner intersect interval is join leading left like limit mod natural not on or order outer
	over partition range recursive regexp right rlike rows select separator straight_join table then trailing
	union using values when where with xor
	high_priority sql_big_result sql_buffer_result sql_cache sql_calc_found_rows sql_no_cache sql_small_result`)

// suffixes are keywords after an operand, and names anywhere else.
var suffixes = wordsOf(`
	end preceding following microsecond second minute hour day week month quarter year second_microsecond
	minute_microsecond minute_second hour_microsecond hour_second hour_minute day_microsecond day_second
	day_minute day_hour year_month sql_tsi_second sql_tsi_minute sql_tsi_hour sql_tsi_day sql_tsi_week
	sql_tsi_month sql_tsi_quarter sql_tsi_year`)

var (
	wordConstants = wordsOf("null true false")
	temporalTypes = wordsOf("date time timestamp")
	comparisons   = wordsOf("= <> != < <= > >=")
	// niladic functions need no parentheses.
	niladic = wordsOf(`current_date current_time current_timestamp current_user localtime localtimestamp utc_date
		utc_time utc_timestamp`)
)

// speller writes a query's tokens for the parser. Each name, literal and
// variable becomes a marker, a number that leads back to its token. Syntax that
// the parser lacks becomes syntax of the same shape that it has, and clauses
// that can hold no expression are left out.
type speller struct {
	*reader
	from, to int
	out      []byte
	// offsets holds where each token starts in out.
	offsets []int32
	// unread marks the names and variables that the parser's tree has yet to show.
	unread []bool
	// operand is set where the last token ends an operand.
	operand bool
	// frames are the open parentheses.
	frames []frame
	// columns holds the column lists of derived tables and JSON_TABLE, by the
	// place of the alias or of the call.
	columns map[int][]string
	// into is the INTO clause, and hinted says that there is an index hint.
	into   struct{ from, to int }
	hinted bool
	// withs counts the WITH clauses, ctes holds the places of their members'
	// names, and bareTables are the FROM entries that may be those.
	withs      int
	ctes       []int
	bareTables []*guard.From
}

// frame is one level of parentheses.
type frame struct {
	// call is the built-in function that they belong to, and name its place.
	call string
	name int
	// closing is the place of the ")".
	closing int
	// rows is set between the rows of MariaDB's VALUES.
	rows bool
}

// respell writes the tokens from one place up to another, between a prefix and a suffix.
func (r *reader) respell(from, to int, prefix, suffix string) *speller {
	s := &speller{
		reader: r, from: from, to: to,
		out:     append(make([]byte, 0, 8*(to-from)), prefix...),
		offsets: make([]int32, 0, to-from),
		unread:  make([]bool, to-from),
		frames:  []frame{{}},
		columns: map[int][]string{},
	}
	for i := from; i < to && r.refusal == nil; {
		start := int32(len(s.out))
		for next := min(s.spell(i), to); i < next; i++ {
			s.offsets = append(s.offsets, start)
			start = int32(len(s.out))
		}
	}
	s.out = append(s.out, suffix...)
	return s
}

func (s *speller) frame() *frame { return &s.frames[len(s.frames)-1] }

// write adds text, and returns next for its caller to return.
func (s *speller) write(text string, operand bool, next int) int {
	s.out = append(append(s.out, text...), ' ')
	s.operand = operand
	return next
}

// mark writes the marker of token i between two pieces of text.
func (s *speller) mark(before string, i int, after string) int {
	s.out = strconv.AppendInt(append(s.out, before...), int64(i+markerBase), 10)
	return s.write(after, true, i+1)
}

func (s *speller) markName(i int) int {
	s.unread[i-s.from] = true
	return s.mark("`", i, "`")
}

// spell writes token i, with any that belong to it, and returns the next place.
func (s *speller) spell(i int) int {
	if s.operand && s.startsTail(i) {
		return s.skipTail(i)
	}
	switch t := s.tokens[i]; {
	case t.Kind == guard.Symbol:
		return s.symbol(i)
	case t.Kind == guard.Placeholder:
		return s.write("?", true, i+1)
	case t.Literal():
		return s.literal(i)
	case !t.isName():
		s.unread[i-s.from] = true
		return s.mark("@v", i, "")
	case t.word == "", s.word(i-1) == "as", s.word(i-1) == ".":
		return s.plainName(i)
	}
	if next := s.clause(i); next > 0 {
		return next
	}
	if next := s.phrase(i); next > 0 {
		return next
	}
	return s.keywordOrName(i)
}

func (s *speller) literal(i int) int {
	switch t := s.tokens[i]; {
	case t.Kind == guard.Number:
		return s.mark("", i, "")
	case !s.token(i + 1).isText():
		return s.mark("'", i, "'")
	}
	// Adjacent strings are one value, but no single token.
	return s.write("~0", true, s.afterStrings(i+1))
}

func (s *speller) afterStrings(i int) int {
	for s.token(i).isText() {
		i++
	}
	return i
}

func (s *speller) symbol(i int) int {
	switch symbol := s.word(i); symbol {
	case "(":
		if s.frame().rows {
			symbol = "ROW ("
		}
		s.frames = append(s.frames, frame{closing: s.after(i) - 1})
		return s.write(symbol, false, i+1)
	case ")":
		return s.close(i)
	case "{":
		// An ODBC escape: {OJ a LEFT JOIN b ON …}, {fn …} or {d '…'}.
		if !s.token(i + 1).isName() {
			s.unreadable(i)
		} else if s.word(i+1) == "oj" {
			return s.write("(", false, i+2)
		}
		return s.write("~(", false, i+2)
	case "}":
		return s.write(")", true, i+1)
	case "->", "->>":
		return s.write("^", false, i+1)
	case "||":
		if s.mode&pipesAsConcat != 0 {
			return s.write("^", false, i+1)
		}
		return s.write("OR", false, i+1)
	default:
		return s.write(symbol, false, i+1)
	}
}

// phrase writes the operators and constants of several words, or returns zero.
func (s *speller) phrase(i int) int {
	word, next := s.word(i), s.token(i+1)
	switch {
	case word == "is":
		end := i + 1
		if next.word == "not" {
			end++
		}
		if !wordConstants[s.word(end)] && s.word(end) != "unknown" {
			s.unreadable(end)
		}
		return s.write("IS "+strings.Repeat("NOT ", end-i-1)+s.word(end), true, end+1)
	case word == "collate" && (next.isName() || next.isText()):
		return s.write("COLLATE binary", true, i+2)
	case word == "escape" && s.operand && next.Kind == guard.String:
		return s.write("ESCAPE '|'", true, i+2)
	case s.operand && (s.match(i, "sounds like") > 0 || s.match(i, "member of") > 0):
		return s.write("REGEXP", false, i+2)
	case s.match(i, "with rollup") > 0 && s.operand, s.match(i, "current row") > 0,
		word == "unbounded" && (next.word == "preceding" || next.word == "following"):
		return s.write(word+" "+next.word, true, i+2)
	case s.match(i, "respect nulls over") > 0, s.match(i, "from first over") > 0:
		return i + 2
	case word == "not" && !s.operand && s.mode&highNotPrecedence != 0:
		return s.write("!", false, i+1)
	case word[0] == '_' && (next.Kind == guard.String || next.Literal() && next.Class == bits) && !s.operand:
		// A character set's introducer.
		return s.write("~0", true, s.afterStrings(i+2))
	case temporalTypes[word] && next.isText() && !s.operand:
		return s.write(word, false, i+1)
	}
	return 0
}

func (s *speller) keywordOrName(i int) int {
	word := s.word(i)
	opens := s.word(i+1) == "("
	s.frame().rows = s.server.MariaDB && word == "values"
	switch {
	case wordConstants[word]:
		return s.mark("", i, "")
	case opens && !s.operand && (s.isCall(i) || word == "current_role"):
		return s.call(i)
	case niladic[word], word == "current_role" && s.server.MariaDB:
		s.markName(i)
		return s.write("()", true, i+1)
	case keywords[word],
		opens && (word == "row" || word == "lateral" && !s.server.MariaDB),
		opens && (word == "any" || word == "some") && comparisons[s.word(i-1)],
		word == "window" && s.match(i+2, "as (") > 0,
		word == "offset" && s.word(i-2) == "limit":
		return s.write(word, word == "dual" || word == "asc" || word == "desc", i+1)
	case suffixes[word] && s.operand && !opens:
		return s.write(s.raw(i), true, i+1)
	}
	return s.plainName(i)
}

// plainName writes a name, without the column list that follows a derived table's.
func (s *speller) plainName(i int) int {
	derived := s.word(i-1) == ")" || s.word(i-1) == "as" && s.word(i-2) == ")"
	next := s.markName(i)
	if !derived || s.word(next) != "(" {
		return next
	}
	s.columns[i] = s.nameList(next)
	return s.after(next)
}

// nameList reads the names in the parentheses that open at a place.
func (s *speller) nameList(open int) []string {
	var names []string
	for i := open + 1; i < s.after(open)-1; i += 2 {
		if !s.tokens[i].isName() || s.word(i+1) != "," && s.word(i+1) != ")" {
			s.unreadable(i)
			return nil
		}
		names = append(names, s.nameAt(i))
	}
	return names
}
