package mysql

import "github.com/sluice/sluice/guard"

// dataChanges are reserved words that can follow a WITH clause.
var dataChanges = wordsOf("delete update")

// clause writes, skips or refuses a clause that starts at a word, or returns zero.
func (s *speller) clause(i int) int {
	word, next := s.word(i), s.word(i+1)
	inCall := s.frame().call != ""
	switch {
	case word == "lock", word == "for" && !inCall && (next == "update" || next == "share"):
		s.refuseWrite(i, "a locking read")
	case (word == "next" || word == "previous") && s.match(i+1, "value for") > 0:
		s.refuseWrite(i, "use of a sequence")
	case dataChanges[word], (word == "insert" || word == "replace") && next != "(":
		s.refuseWrite(i, "a change of data")
	case word == "into":
		return s.skipInto(i)
	case word == "partition" && next == "(":
		s.nameList(i + 1)
		return s.after(i + 1)
	case s.afterHint(i) > i:
		s.hinted = true
		s.nameList(s.hintList(i))
		return s.afterHint(i)
	case s.server.MariaDB && (word == "fetch" || word == "offset" && s.word(i-2) != "limit"):
		return s.fetch(i)
	default:
		return 0
	}
	return i + 1
}

// skipInto notes the variables of SELECT … INTO.
func (s *speller) skipInto(from int) int {
	if next := s.word(from + 1); next == "outfile" || next == "dumpfile" {
		s.refuseWrite(from, "writing a file")
	}
	end := from
	for more := true; more; more = s.word(end) == "," {
		if !s.token(end+1).isVariable(userVariable) || s.into.to > 0 {
			s.unreadable(end + 1)
			return end + 1
		}
		s.assignVariable(end + 1)
		end += 2
	}
	s.into.from, s.into.to = from, end
	return end
}

// hintList returns the place of the "(" of an index hint that starts at i, or zero.
func (r *reader) hintList(i int) int {
	verb, object := r.word(i), r.word(i+1)
	if verb != "use" && verb != "force" && verb != "ignore" || object != "index" && object != "key" {
		return 0
	}
	for _, scope := range []string{"(", "for join (", "for order by (", "for group by ("} {
		if end := r.match(i+2, scope); end > 0 {
			return end - 1
		}
	}
	return 0
}

// afterHint returns the place after the index hint that starts at i, or i if none does.
func (r *reader) afterHint(i int) int {
	if list := r.hintList(i); list > 0 {
		return r.after(list)
	}
	return i
}

// fetch writes MariaDB's [OFFSET n ROWS] [FETCH FIRST [n] ROWS ONLY | WITH TIES] as a LIMIT.
func (s *speller) fetch(i int) int {
	isCount := func(i int) bool { return s.token(i).Kind == guard.Number || s.token(i).Kind == guard.Placeholder }
	isRows := func(i int) bool { return s.word(i) == "row" || s.word(i) == "rows" }
	offset, count := 0, 0
	if s.word(i) == "offset" && isCount(i+1) && isRows(i+2) {
		offset, i = i+1, i+3
	}
	if s.match(i, "fetch first") > 0 || s.match(i, "fetch next") > 0 {
		if i += 2; isCount(i) {
			count, i = i, i+1
		}
		switch {
		case isRows(i) && s.word(i+1) == "only":
			i += 2
		case isRows(i) && s.match(i+1, "with ties") > 0:
			count, i = 0, i+3
		default:
			s.unreadable(i)
		}
	} else if offset == 0 {
		return 0
	}
	s.write("LIMIT", false, 0)
	if offset > 0 {
		s.mark("", offset, ",")
	}
	if count == 0 {
		// This is no marker, so it stands for a count that is not known.
		return s.write("0", true, i)
	}
	s.mark("", count, "")
	return i
}
