package guard

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

// plan is a verdict, and how to build the SQL of any statement of its shape.
type plan struct {
	verdict Verdict
	// marks are the places in the client's text that segments and arguments
	// refer to, by index.
	marks []mark
	// sql is nil where the text runs as it is.
	sql, costed []segment
	arguments   []argument
	bytes       int
}

// mark is the start or the end of a token. Token -1 stands for the whole text.
type mark struct {
	token int32
	end   bool
}

var textStart, textEnd = mark{token: -1}, mark{token: -1, end: true}

func startOf(token int) mark { return mark{token: int32(token)} }
func endOf(token int) mark   { return mark{token: int32(token), end: true} }

func locate(offsets []int32, marks []mark, src *Source) {
	for i, m := range marks {
		switch {
		case m == textStart:
			offsets[i] = 0
		case m == textEnd:
			offsets[i] = int32(len(src.Text))
		case m.end:
			offsets[i] = src.Tokens[m.token].End
		default:
			offsets[i] = src.Tokens[m.token].Start
		}
	}
}

type segmentKind uint8

const (
	textSegment segmentKind = iota
	sourceSegment
	labelSegment
	attributeSegment
	factSegment
)

// segment is one stretch of a statement's SQL. The client's text lies between
// the marks from and to; for anything else both mark the place where it stands.
type segment struct {
	kind     segmentKind
	fact     Fact
	form     form
	from, to int32
	// text is SQL, or an attribute's name.
	text string
}

// argument is a literal or an attribute that a Lookup binds.
type argument struct {
	attribute string
	token     Token
	negative  bool
	from, to  int32
}

// composer turns edits into segments.
type composer struct {
	src     *Source
	charset *charmap.Charmap
	marks   []mark
	known   map[mark]int32
	// edits are in the order of the text.
	edits []Edit
	out   []segment
	// text is what the next text segment will hold, and place where it stands.
	text  strings.Builder
	place mark
	// unwritable is set once a character is missing from the client's encoding.
	unwritable bool
}

func newComposer(src *Source, charset *charmap.Charmap, edits []Edit) *composer {
	edits = slices.Clone(edits)
	slices.SortStableFunc(edits, func(a, b Edit) int {
		if a.Span.From != b.Span.From {
			return cmp.Compare(a.Span.From, b.Span.From)
		}
		// Insertions come first, then the longest span, which hides those inside it.
		if a.Span.Empty() || b.Span.Empty() {
			return cmp.Compare(a.Span.To, b.Span.To)
		}
		return cmp.Compare(b.Span.To, a.Span.To)
	})
	return &composer{src: src, charset: charset, known: map[mark]int32{}, edits: edits, place: textStart}
}

func (c *composer) mark(m mark) int32 {
	index, ok := c.known[m]
	if !ok {
		index = int32(len(c.marks))
		c.marks = append(c.marks, m)
		c.known[m] = index
	}
	return index
}

// whole composes the entire text, and nothing where no edit applies.
func (c *composer) whole() []segment {
	if len(c.edits) == 0 {
		return nil
	}
	c.edited(Span{0, len(c.src.Tokens)}, textStart, textEnd)
	return c.finish()
}

// excerpt composes parts whose copies take their edits along.
func (c *composer) excerpt(parts []Part) []segment {
	c.place = textStart
	for _, part := range parts {
		if span := part.Copy; !span.Empty() {
			c.edited(span, startOf(span.From), endOf(span.To-1))
		} else {
			c.part(part)
		}
	}
	return c.finish()
}

func (c *composer) finish() []segment {
	c.flush()
	out := c.out
	c.out = nil
	return slices.Clip(out)
}

// edited adds a span's text, from one mark to another, with the edits inside it.
func (c *composer) edited(span Span, from, to mark) {
	first, _ := slices.BinarySearchFunc(c.edits, span.From, func(e Edit, token int) int {
		return cmp.Compare(e.Span.From, token)
	})
	done := span.From
	for _, edit := range c.edits[first:] {
		if edit.Span.From > span.To {
			break
		}
		if edit.Span.From < done || edit.Span.To > span.To {
			continue
		}
		at := startOf(edit.Span.From)
		if edit.Span.Empty() && edit.Span.From > span.From {
			at = endOf(edit.Span.From - 1)
		}
		c.source(sourceSegment, from, at)
		from, done, c.place = at, edit.Span.To, at
		c.text.WriteByte(' ')
		for _, part := range edit.Parts {
			c.part(part)
		}
		if len(edit.Parts) > 0 {
			c.text.WriteByte(' ')
		}
		if !edit.Span.Empty() {
			from = endOf(edit.Span.To - 1)
		}
	}
	c.source(sourceSegment, from, to)
}

func (c *composer) part(part Part) {
	switch {
	case !part.Copy.Empty():
		c.copy(part.Copy)
	case !part.label.Empty():
		c.source(labelSegment, startOf(part.label.From), endOf(part.label.To-1))
	case part.Fact != 0:
		c.add(segment{kind: factSegment, fact: part.Fact})
	case part.attribute != "":
		c.add(segment{kind: attributeSegment, text: part.attribute, form: part.form})
	default:
		text := encode(c.charset, part.Text)
		c.unwritable = c.unwritable || strings.Contains(text, "\x00")
		c.text.WriteString(text)
	}
}

// copy adds a span's text without edits, and without its Dropped tokens.
func (c *composer) copy(span Span) {
	from := span.From
	for i := span.From; i <= span.To; i++ {
		if i < span.To && c.src.Tokens[i].Kind != Dropped {
			continue
		}
		if from < i {
			c.source(sourceSegment, startOf(from), endOf(i-1))
		}
		if i < span.To {
			c.text.WriteByte(' ')
		}
		from = i + 1
	}
}

func (c *composer) source(kind segmentKind, from, to mark) {
	if from != to {
		c.flush()
		c.out = append(c.out, segment{kind: kind, from: c.mark(from), to: c.mark(to)})
	}
}

func (c *composer) add(seg segment) {
	c.flush()
	seg.from = c.mark(c.place)
	seg.to = seg.from
	c.out = append(c.out, seg)
}

func (c *composer) flush() {
	if c.text.Len() > 0 {
		text := c.text.String()
		c.text.Reset()
		c.add(segment{text: text})
	}
}

// measure estimates the plan's memory, of which retained bytes are the client's text.
func (p *plan) measure(retained int) {
	const fixed, markBytes, segmentBytes, argumentBytes, pointerBytes = 512, 8, 32, 48, 8
	p.bytes = fixed + retained + len(p.verdict.Shape) + len(p.verdict.Summary) + pointerBytes*len(p.verdict.Tables) +
		markBytes*cap(p.marks) + argumentBytes*cap(p.arguments)
	for _, seg := range slices.Concat(p.sql, p.costed) {
		p.bytes += segmentBytes + len(seg.text)
	}
	if p.verdict.Lookup != nil {
		p.bytes += len(p.verdict.Lookup.SQL)
	}
}
