package guard

import (
	"strings"

	"github.com/sluice/sluice/policy"
)

// The parsers recurse once for each level of their trees, and PostgreSQL's does
// so on a C stack, where too deep a tree ends the process. So the depth is
// bounded from the tokens first. The bound counts every token of an expression
// as a level, as any of them may be an operator, but lets lists be as long as
// they like: the members of a list, and the terms of AND and OR, lie side by side.
const (
	maxDepth = 8000
	// maxCopied bounds depth times size, as each level copies what is below it.
	maxCopied = 16 << 30
	// bracketDepth is what a bracket or a CASE counts, and linkDepth a join or a set operator.
	bracketDepth = 8
	linkDepth    = 2
)

type wordRole uint8

const (
	opens wordRole = iota + 1
	closes
	separates
	links
	between
	and
)

var wordRoles = map[string]wordRole{
	"case": opens, "end": closes, "between": between, "and": and,
	"or": separates, "when": separates, "then": separates,
	"union": links, "intersect": links, "except": links, "join": links, "straight_join": links,
}

// level is the text between one pair of brackets.
type level struct {
	// chain counts its links. run is the tokens of its present member, inner the
	// depth of that member's brackets, and deepest the depth of the earlier members.
	chain, run, inner, deepest int
	// betweens counts the BETWEENs that wait for their AND.
	betweens int
	isCase   bool
}

func (l *level) endMember() {
	l.deepest = max(l.deepest, l.run+l.inner)
	l.run, l.inner = 0, 0
}

func (l *level) depth() int { return l.chain + max(l.deepest, l.run+l.inner) }

type levels []level

func (s *levels) pop() {
	last := len(*s) - 1
	outer := &(*s)[last-1]
	outer.inner = max(outer.inner, (*s)[last].depth()+bracketDepth)
	*s = (*s)[:last]
}

// checkNesting refuses a statement whose tree could be too deep to parse.
func checkNesting(src *Source) *policy.Refusal {
	if len(src.Tokens)*bracketDepth <= maxDepth {
		return nil
	}
	const bytesPerNode = 20
	limit := int(min(maxDepth, maxCopied/int64(len(src.Text)+bytesPerNode*len(src.Tokens))))
	stack := levels{{}}
	for i := range src.Tokens {
		stack.read(src, i)
		if top := stack[len(stack)-1]; len(stack)*bracketDepth+top.depth() > limit {
			return TooDeep(src.Position(i))
		}
	}
	return nil
}

func (s *levels) read(src *Source, i int) {
	top := &(*s)[len(*s)-1]
	switch role := roleOf(src, i); {
	case src.Is(i, "(") || src.Is(i, "[") || role == opens:
		top.run++
		*s = append(*s, level{isCase: role == opens})
	case src.Is(i, ")") || src.Is(i, "]"):
		// CASE can be a column's label, which nothing closes.
		for (*s)[len(*s)-1].isCase {
			s.pop()
		}
		if len(*s) > 1 {
			s.pop()
		}
	case role == closes && top.isCase:
		s.pop()
	case role == and && top.betweens > 0:
		top.betweens--
		top.run++
	case src.Is(i, ",") || role == separates || role == and:
		top.endMember()
	case role == links:
		top.chain += linkDepth
		top.endMember()
	case role == between:
		top.betweens++
		top.run++
	case !src.Is(i, ".") && !src.Is(i-1, "."), src.Is(i, ".") && src.Is(i-2, ".") && src.Is(i-4, "."):
		// A qualified name counts once, but a longer path is a chain.
		top.run++
	}
}

// roleOf ignores a keyword where it is a name.
func roleOf(src *Source, i int) wordRole {
	if src.Tokens[i].Kind != Word || src.Is(i-1, ".") || src.Is(i-1, "as") {
		return 0
	}
	return wordRoles[strings.ToLower(src.Raw(i))]
}

// TooDeep is the refusal of a statement that nests too deeply to be parsed.
func TooDeep(position int) *policy.Refusal {
	refusal := Refuse(policy.OverLimit, "guard.nesting", "the statement nests too deeply: the limits are about 4,000 "+
		"terms in one chain of operators, joins or UNIONs, and 1,000 levels of parentheses, and fewer in a statement of "+
		"megabytes; use IN, VALUES or an array")
	refusal.Position = position
	return refusal
}
