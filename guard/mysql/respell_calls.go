package mysql

import "github.com/sluice/sluice/guard"

// ownSyntax are the functions whose special arguments or OVER clause the parser knows.
var ownSyntax = wordsOf(aggregateFunctions, windowFunctions, `
	adddate date_add date_sub subdate extract get_format position substr substring timestampadd timestampdiff trim`)

// likeGroupConcat are functions that the parser lacks, and whose syntax GROUP_CONCAT covers.
var likeGroupConcat = wordsOf("json_arrayagg median percentile_cont percentile_disc st_collect")

// keywordFirst are the functions whose first argument is a keyword.
var keywordFirst = wordsOf("extract get_format timestampadd timestampdiff")

// tails lists, by function, the phrases that end its expressions. What follows
// is a type, a character set or options, of which the parser knows too few.
var tails = map[string][]string{
	"cast":            {"as", "at time zone"},
	"convert":         {",", "using"},
	"char":            {"using"},
	"weight_string":   {"as", "level"},
	"column_get":      {"as"},
	"json_value":      {"returning", "null on", "error on", "default"},
	"json_table":      {"columns"},
	"group_concat":    {"limit"},
	"json_arrayagg":   {"limit"},
	"against":         {"in boolean", "in natural", "with query"},
	"percentile_cont": {"asc", "desc"},
	"percentile_disc": {"asc", "desc"},
}

// sized are the words that a "(" may follow in a tail.
var sized = wordsOf(`
	bigint binary bit blob char character columns datetime dec decimal double enum float int integer mediumint nchar
	numeric nvarchar real set smallint text time timestamp tinyint varbinary varchar vector`)

var tailSymbols = wordsOf(", ( ) - +")

// isCall reports whether a word before "(", and not after an operand, is a function.
func (s *speller) isCall(i int) bool {
	if s.match(s.after(i+1), "as (") > 0 {
		// It names a CTE.
		return false
	}
	switch word := s.word(i); word {
	case "left", "right", "mod":
		return true
	case "interval":
		// INTERVAL(n, a, b) is a function, and INTERVAL (n) DAY is not.
		for at := i + 2; at < s.after(i+1); at = s.after(at) {
			if s.word(at) == "," {
				return true
			}
		}
		return false
	default:
		return !keywords[word] && (niladic[word] || ownSyntax[word] || likeGroupConcat[word] ||
			tails[word] != nil || word == "match")
	}
}

// stored reports whether the server takes the call at a place for a stored
// function's, whatever built-in has its name.
func (r *reader) stored(i int) bool {
	t := r.tokens[i]
	reserved := !r.server.MariaDB && reservedOnMySQL[t.word]
	return t.word == "" || spaceSensitive[t.word] && t.Class != callWord && !reserved
}

var reservedOnMySQL = wordsOf(windowFunctions)

// call writes a function's name and its "(".
func (s *speller) call(i int) int {
	function := s.word(i)
	if s.stored(i) {
		return s.markName(i)
	}
	s.frames = append(s.frames, frame{call: function, name: i, closing: s.after(i+1) - 1})
	switch {
	case likeGroupConcat[function] && s.Builtin([]string{function}) != guard.NotBuiltin:
		return s.write("group_concat(", false, i+2)
	case keywordFirst[function] && s.token(i+2).isName() && s.word(i+2) != "":
		return s.write(function+"("+s.word(i+2), true, i+3)
	case ownSyntax[function]:
		return s.write(function+"(", false, i+2)
	case function == "json_table":
		s.write("LATERAL (SELECT", false, 0)
	}
	s.markName(i)
	return s.write("(", false, i+2)
}

// close writes a ")". Where a call goes on in further parentheses, they add to its arguments.
func (s *speller) close(i int) int {
	f := s.frame()
	if len(s.frames) == 1 {
		s.unreadable(i)
		return i + 1
	}
	if next := s.match(i, ") against ("); next > 0 && f.call == "match" {
		f.call, f.closing = "against", s.after(next-1)-1
		return s.write(",", false, next)
	}
	if next := s.match(i, ") within group ( order by"); next > 0 && likeGroupConcat[f.call] {
		f.closing = s.after(next-3) - 1
		return s.write(",", false, next)
	}
	s.frames = s.frames[:len(s.frames)-1]
	if f.call == "json_table" {
		return s.write("))", true, i+1)
	}
	return s.write(")", true, i+1)
}

func (s *speller) startsTail(i int) bool {
	for _, phrase := range tails[s.frame().call] {
		if s.match(i, phrase) > 0 {
			return true
		}
	}
	return false
}

// skipTail passes to the call's ")", over tokens that can neither read a table nor call a function.
func (s *speller) skipTail(from int) int {
	f := s.frame()
	for i := from; i < f.closing; i++ {
		switch t := s.tokens[i]; {
		case t.word == "(" && !sized[s.word(i-1)],
			t.word == "select", t.word == "table",
			t.Kind == guard.Symbol && !tailSymbols[t.word],
			t.Kind == guard.Word && !t.isName():
			s.unreadable(i)
		case f.call == "json_table" && t.isName() && (s.word(i-1) == "(" || s.word(i-1) == ",") && !s.nested(i):
			s.columns[f.name] = append(s.columns[f.name], s.nameAt(i))
		}
	}
	return f.closing
}

// nested reports whether a NESTED PATH clause of JSON_TABLE starts at a place.
func (s *speller) nested(i int) bool {
	return s.word(i) == "nested" && (s.word(i+1) == "path" || s.token(i+1).isText())
}
