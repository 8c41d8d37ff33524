package guard

import "strings"

const longestShape = 16 << 10

// Shape returns any text as Verdict.Shape would have it: with ? for each literal
// and without comments. What cannot be lexed is left out.
func (c *Checker) Shape(text string) string {
	text = text[:min(len(text), MaxStatement)]
	var shapes []string
	for offset, size := 0, 0; offset < len(text) && size < longestShape; {
		var src Source
		next, err := c.lex(&src, text, offset)
		shape := shapeOf(&src)
		if err != nil {
			shape, next = strings.TrimSpace(shape+" …"), len(text)
		}
		if shape != "" {
			shapes = append(shapes, shape)
		}
		offset, size = next, size+len(shape)+1
	}
	return strings.Join(shapes, "; ")
}

func shapeOf(src *Source) string {
	var b strings.Builder
	for i, t := range src.Tokens {
		if t.Kind == Dropped {
			continue
		}
		if b.Len() > longestShape {
			b.WriteString(" …")
			break
		}
		if b.Len() > 0 && (src.Tokens[i-1].End < t.Start || src.Tokens[i-1].Kind == Dropped) {
			b.WriteByte(' ')
		}
		if t.Literal() || t.Kind == Malformed {
			b.WriteByte('?')
		} else {
			b.WriteString(src.Raw(i)[:min(int(t.End-t.Start), longestShape)])
		}
	}
	return strings.Clone(strings.ToValidUTF8(b.String(), "?"))
}
