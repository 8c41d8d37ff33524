package mysql

import (
	"strconv"
	"strings"

	"github.com/sluice/sluice/guard"
)

func (l *lexer) lineComment(at, body int) int {
	end := len(l.text)
	if length := strings.IndexByte(l.text[body:], '\n'); length >= 0 {
		end = body + length
	}
	return l.comment(at, end, l.text[body:end], false)
}

func (l *lexer) comment(start, end int, body string, block bool) int {
	// The server ends a line comment at a NUL.
	if strings.IndexByte(body, 0) >= 0 {
		return l.fail(start, "a comment holds a NUL byte")
	}
	comment := guard.Comment{Start: int32(start), End: int32(end), Body: body, Block: block}
	l.src.Comments = append(l.src.Comments, comment)
	return end
}

// blockComment reads any /* */. The server gets no comment that it would act on.
func (l *lexer) blockComment(at int) int {
	rest := l.text[at+2:]
	switch {
	case strings.HasPrefix(rest, "!"):
		return l.executableComment(at, at+3, false)
	case strings.HasPrefix(rest, "M!") && l.server.MariaDB:
		return l.executableComment(at, at+4, true)
	}
	body, _, closed := strings.Cut(rest, "*/")
	end := at + len(body) + len("/**/")
	switch {
	case !closed:
		return l.fail(at, "a comment is not closed; end it with */")
	case strings.HasPrefix(body, "M!"), strings.HasPrefix(body, "+") && !l.tightens(body[1:]):
		return l.emit(at, end, guard.Dropped, 0)
	}
	return l.comment(at, end, body, true)
}

// tightens reports whether optimizer hints only shorten the time limit. Others
// could lift it, or run another plan than the one whose cost is known.
func (l *lexer) tightens(hints string) bool {
	name, rest, _ := strings.Cut(strings.Trim(hints, " "), "(")
	number, closed := strings.CutSuffix(rest, ")")
	if !closed || !strings.EqualFold(name, "max_execution_time") {
		return false
	}
	milliseconds, err := strconv.ParseUint(number, 10, 31)
	return err == nil && milliseconds > 0 && int64(milliseconds) <= l.env.Limits.Time.Milliseconds()
}

// executableComment drops the opening marker if this server would run the
// comment, and the whole comment if not.
func (l *lexer) executableComment(at, body int, forMariaDB bool) int {
	length := min(l.skip(body, isDigit)-body, 6)
	if length == 6 && !l.server.MariaDB && !isSpace(l.peek(body+6)) {
		length = 5
	}
	if length >= 5 {
		version, _ := strconv.Atoi(l.text[body : body+length])
		body += length
		onlyMySQL := version >= 50700 && version <= 99999 && !forMariaDB
		if version > l.server.Number || onlyMySQL && l.server.MariaDB {
			return l.skippedComment(at, body)
		}
	}
	l.executable = true
	return l.emit(at, body, guard.Dropped, 0)
}

// skippedComment allows one level of comments inside, as the server does.
func (l *lexer) skippedComment(at, body int) int {
	nested := false
	for i := body; i+1 < len(l.text); i++ {
		switch pair := l.text[i : i+2]; {
		case pair == "*/" && !nested:
			return l.emit(at, i+2, guard.Dropped, 0)
		case pair == "*/", pair == "/*" && !nested:
			nested = !nested
			i++
		}
	}
	return l.fail(at, "a comment is not closed; end it with */")
}
