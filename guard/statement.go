package guard

import (
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// Statement is one statement that the guard admits.
type Statement struct {
	*Verdict
	// Cached says that the verdict came from the cache.
	Cached bool

	plan    *plan
	session *session
	text    string
	// base is where text starts in the checked text.
	base int
	// offsets are where the plan's marks lie in text.
	offsets []int32
}

// statement applies a plan to the statement last lexed.
func (c *Checker) statement(p *plan, cached bool) Statement {
	const batch = 128
	if len(c.spare) < len(p.marks) {
		c.spare = make([]int32, max(batch, len(p.marks)))
	}
	offsets := c.spare[:len(p.marks):len(p.marks)]
	if c.spare = c.spare[len(p.marks):]; len(c.spare) == 0 {
		c.spare = nil
	}
	locate(offsets, p.marks, &c.src)
	return Statement{
		Verdict: &p.verdict, Cached: cached,
		plan: p, session: c.session, text: c.src.Text, base: c.piece.Offset, offsets: offsets,
	}
}

// SQL is the text to send upstream: the client's own, edited in place.
func (s Statement) SQL() string {
	if s.plan.sql == nil {
		return s.text
	}
	return s.render(s.plan.sql)
}

// Costed is the part of SQL that the cost gate must EXPLAIN, with the same
// placeholders; empty where there is none.
func (s Statement) Costed() string { return s.render(s.plan.costed) }

// Budgeted reports whether Costed is not empty, without building it.
func (s Statement) Budgeted() bool { return len(s.plan.costed) > 0 }

// Origin maps a byte offset in SQL to one in the checked text.
func (s Statement) Origin(offset int) int {
	if s.plan.sql == nil {
		return s.base + offset
	}
	return s.origin(s.plan.sql, offset)
}

// CostedOrigin is Origin for Costed.
func (s Statement) CostedOrigin(offset int) int { return s.origin(s.plan.costed, offset) }

// Arguments appends the values of Lookup.SQL's added placeholders, as text in
// the client's encoding.
func (s Statement) Arguments(dst []string) []string {
	for _, argument := range s.plan.arguments {
		dst = append(dst, s.argument(argument))
	}
	return dst
}

// Usage reports what the statement reads. It parses the text again.
func (s Statement) Usage() *schema.Usage {
	// The session's own grammar may be busy with its next statement.
	again := *s.session
	grammar, err := again.dialect.Grammar(again.env)
	if err != nil {
		return &schema.Usage{}
	}
	again.grammar = grammar
	return again.usage(decode(again.traits.Charset, s.text))
}

func (s Statement) argument(a argument) string {
	if a.attribute != "" {
		return s.session.attributes[a.attribute].value
	}
	token := a.token
	token.Start, token.End = s.offsets[a.from], s.offsets[a.to]
	switch {
	case token.Kind == String:
		return s.session.grammar.Value(&Source{Text: s.text, Tokens: []Token{token}}, 0)
	case a.negative:
		return "-" + s.text[token.Start:token.End]
	}
	return s.text[token.Start:token.End]
}

func (s Statement) render(segments []segment) string {
	switch len(segments) {
	case 0:
		return ""
	case 1:
		return s.segment(segments[0])
	}
	size := 0
	for _, seg := range segments {
		size += len(seg.text) + int(s.offsets[seg.to]-s.offsets[seg.from])
	}
	var b strings.Builder
	b.Grow(size + 4*len(segments))
	for _, seg := range segments {
		b.WriteString(s.segment(seg))
	}
	return b.String()
}

func (s Statement) segment(seg segment) string {
	switch seg.kind {
	case sourceSegment:
		return s.text[s.offsets[seg.from]:s.offsets[seg.to]]
	case labelSegment:
		charset := s.session.traits.Charset
		label := s.session.traits.Label(decode(charset, s.text[s.offsets[seg.from]:s.offsets[seg.to]]))
		return encode(charset, s.session.grammar.QuoteName(label))
	case attributeSegment:
		return s.session.attributes[seg.text].forms[seg.form].sql
	case factSegment:
		return strconv.FormatInt(s.session.facts.value(seg.fact), 10)
	}
	return seg.text
}

// origin maps what the guard wrote to the place where it stands.
func (s Statement) origin(segments []segment, offset int) int {
	at := 0
	for _, seg := range segments {
		length := len(s.segment(seg))
		at = int(s.offsets[seg.from])
		if seg.kind == sourceSegment {
			at += min(offset, length)
		}
		if offset < length {
			break
		}
		offset -= length
	}
	return s.base + at
}

func (f *Facts) value(fact Fact) int64 {
	switch fact {
	case FoundRows:
		return f.FoundRows
	case RowCount:
		return f.RowCount
	case WarningCount:
		return int64(f.Warnings)
	case ErrorCount:
		return int64(f.Errors)
	}
	return int64(f.SessionID)
}
