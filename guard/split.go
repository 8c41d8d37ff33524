package guard

import "strings"

// Piece is one statement of a longer text, with its comments and without its semicolon.
type Piece struct {
	Text string
	// Offset is where Text starts in the whole.
	Offset int
	// Questions are those in Text, in order. They must be replaced before Check.
	Questions []Question
	// Placeholders counts those in Text, a question's included.
	Placeholders int
	// Comments are Text's other comments, without their markers.
	Comments []string

	session *session
}

// Next returns the first statement of text at or after offset, and the offset
// of the one that follows, which is len(text) if none does. Empty statements
// are skipped, unless the text holds nothing else. The piece's slices are valid
// until the next call. Check on the piece just returned does not lex again.
func (c *Checker) Next(text string, offset int) (piece Piece, next int, err error) {
	c.fresh = false
	if len(text) > MaxStatement {
		return Piece{}, len(text), tooLarge("bytes", MaxStatement, "send a shorter one, or bind large values")
	}
	for {
		if next, err = c.lex(&c.src, text, offset); err != nil {
			return Piece{}, len(text), err
		}
		if next == len(text) || !isEmpty(&c.src) {
			break
		}
		offset = next
	}
	c.piece = Piece{
		Text: c.src.Text, Offset: offset, session: c.session,
		Questions: c.piece.Questions[:0], Comments: c.piece.Comments[:0],
	}
	if err := c.findQuestions(); err != nil {
		return Piece{}, len(text), shift(err, offset)
	}
	c.fresh = true
	return c.piece, c.following(text, next), nil
}

// lex reads the statement at offset into src, and returns the offset after its semicolon.
func (c *Checker) lex(src *Source, text string, offset int) (next int, err error) {
	src.Text, src.Tokens, src.Comments = text[offset:], src.Tokens[:0], src.Comments[:0]
	end, err := c.grammar.Lex(src)
	if err != nil {
		return 0, shift(err, offset)
	}
	if len(src.Tokens)+len(src.Comments) > MaxTokens {
		return 0, tooLarge("tokens", MaxTokens, "pass a long list as one array or string")
	}
	src.Text, src.Terminated = src.Text[:end], end < len(src.Text)
	return min(offset+end+1, len(text)), nil
}

// following returns the offset of the first statement that is not empty.
func (c *Checker) following(text string, offset int) int {
	var ahead *Source
	for offset < len(text) {
		rest := strings.TrimLeft(text[offset:], " \t\r\n")
		if rest == "" {
			break
		}
		if first := rest[0] | 0x20; first >= 'a' && first <= 'z' {
			return offset
		}
		if ahead == nil {
			ahead = &Source{}
		}
		next, err := c.lex(ahead, text, offset)
		if err != nil || !isEmpty(ahead) {
			return offset
		}
		offset = next
	}
	return len(text)
}

func isEmpty(src *Source) bool {
	if hasCode(src) {
		return false
	}
	for _, comment := range src.Comments {
		if _, _, ok := askedIn(comment); ok {
			return false
		}
	}
	return true
}

// hasCode reports whether any token would reach the server.
func hasCode(src *Source) bool {
	for _, t := range src.Tokens {
		if t.Kind != Dropped {
			return true
		}
	}
	return false
}
