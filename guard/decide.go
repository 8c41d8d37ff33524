package guard

import (
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

var lastVerdictID atomic.Uint64

// decide parses a statement and applies every rule. It returns the plan, and
// the literals that it depends on.
func (s *session) decide(client *Source) (*plan, []int32, error) {
	// A cached plan must not hold on to the caller's buffer.
	src := new(*client)
	src.Text = strings.Clone(client.Text)
	text := decode(s.traits.Charset, src.Text)
	if text == src.Text {
		return s.decideUTF8(src)
	}
	// Edits count tokens, so those made for the decoded text fit the client's.
	src, err := s.lexAll(text)
	if err == nil && len(src.Tokens) != len(client.Tokens) {
		err = Refuse(policy.Unsupported, "guard.encoding", "the statement reads differently in UTF-8; connect with UTF-8")
	}
	if err != nil {
		return nil, nil, err
	}
	src.Terminated = client.Terminated
	p, pins, err := s.decideUTF8(src)
	return p, pins, movePosition(err, func(position int) int {
		return utf8.RuneCountInString(text[:min(position-1, len(text))]) + 1
	})
}

// lexAll lexes a text that holds one statement.
func (s *session) lexAll(text string) (*Source, error) {
	src := &Source{Text: text}
	end, err := s.grammar.Lex(src)
	if err != nil {
		return nil, err
	}
	if strings.Trim(text[end:], "; \t\r\n") != "" || len(src.Tokens) > MaxTokens {
		return nil, Refuse(policy.Syntax, "guard.statement", "the text holds more than one statement")
	}
	src.Text = text[:end]
	return src, nil
}

func (s *session) parse(src *Source) (*Tree, error) {
	if !hasCode(src) {
		return &Tree{}, nil
	}
	if refusal := checkNesting(src); refusal != nil {
		return nil, refusal
	}
	// The parser comes first, to refuse in the server's words.
	tree, err := s.grammar.Parse(src)
	if i := slices.IndexFunc(src.Tokens, func(t Token) bool { return t.Kind == Malformed }); i >= 0 && err == nil {
		return nil, Mistake(policy.Syntax, "guard.syntax", `syntax error at or near "`+src.Raw(i)+`"`, src.Position(i))
	}
	return tree, err
}

func (s *session) decideUTF8(src *Source) (*plan, []int32, error) {
	tree, err := s.parse(src)
	if err != nil {
		return nil, nil, err
	}
	p := &plan{verdict: tree.Verdict}
	a := s.analyse(src, tree)
	for _, assignment := range tree.Assignments {
		a.assign(assignment, &p.verdict)
	}
	if a.refusal == nil {
		a.protect()
	}
	if a.refusal != nil {
		return nil, nil, a.refusal
	}
	a.edits = append(a.edits, tree.Edits...)
	for i, t := range src.Tokens {
		if t.Kind == Dropped {
			a.edits = append(a.edits, Edit{Span: Span{i, i + 1}})
		}
	}
	a.keepLabels()
	a.describe(tree, &p.verdict)

	c := newComposer(src, s.traits.Charset, a.edits)
	if p.sql = c.whole(); len(a.aliases) > 0 || tree.MakesRows {
		p.costed = c.excerpt(tree.Costed)
	}
	if c.unwritable {
		return nil, nil, Refuse(policy.Unsupported, "guard.encoding",
			"the policy needs characters that the client's encoding lacks; connect with UTF-8")
	}
	p.verdict.Scans = a.scans(tree)
	a.planLookup(tree, p, c)
	p.marks = c.marks
	p.encodePrepared(s)
	retained := 0
	if p.verdict.Kind != Query || len(p.verdict.Sets) > 0 {
		retained = len(src.Text)
	}
	p.measure(retained)
	return p, a.pins(tree), nil
}

// encodePrepared gives the parts of a PREPARE or EXECUTE the client's encoding,
// as they come back through Check.
func (p *plan) encodePrepared(s *session) {
	prepared := p.verdict.Prepared
	if prepared == nil {
		return
	}
	prepared.Body = encode(s.traits.Charset, prepared.Body)
	for _, list := range [][]string{prepared.Types, prepared.Arguments} {
		for i, text := range list {
			list[i] = encode(s.traits.Charset, text)
		}
	}
}

// pins returns the literals that stay in the cache's key: all but those that a
// plain query compares with a table's column.
func (a *analysis) pins(tree *Tree) []int32 {
	kind := tree.Verdict.Kind
	varies := (kind == Query || kind == Declare || kind == Explain) && len(tree.Assignments) == 0
	var pins []int32
	for i, t := range a.src.Tokens {
		if t.Literal() && (!varies || !a.varying[i]) {
			pins = append(pins, int32(i))
		}
	}
	return pins
}

// describe fills the parts of a verdict that follow from the analysis.
func (a *analysis) describe(tree *Tree, v *Verdict) {
	v.ID = lastVerdictID.Add(1)
	v.Shape = shapeOf(a.src)
	v.Whole = v.Kind == Query && !tree.Plain
	if v.Kind != Prepare {
		v.Parameters = a.parameters()
	}
	seen := map[*schema.Table]bool{}
	add := func(t *schema.Table) bool {
		if t == nil || seen[t] {
			return false
		}
		seen[t] = true
		v.Tables = append(v.Tables, t)
		return true
	}
	summary := []string{tree.Operation}
	restricted := false
	for _, r := range a.tables {
		if add(r.table) && len(summary) <= summaryTables {
			summary = append(summary, r.table.Name.Name)
		}
		v.Protected = v.Protected || !r.namedOnly && r.access.Protected()
		restricted = restricted || r.restriction.Fence || len(r.restriction.Columns) > 0
	}
	v.Summary = strings.Join(summary, " ")
	v.CatalogOnly = len(v.Tables) > 0 && !slices.ContainsFunc(v.Tables, func(t *schema.Table) bool { return !t.System })
	for _, t := range a.filterTables {
		add(t)
	}
	for i := 0; i < len(v.Tables); i++ {
		for _, name := range v.Tables[i].Reads {
			add(a.catalog.Table(name))
		}
	}
	v.PlanShapeOnly = v.Redact != nil || tree.Explains && (v.Protected || restricted)
}

const summaryTables = 8

func (a *analysis) parameters() int {
	count := 0
	for i, t := range a.src.Tokens {
		switch {
		case t.Kind != Placeholder:
		case a.traits.NumberedParameters:
			number, _ := strconv.ParseInt(a.src.Raw(i)[1:], 10, 32)
			count = max(count, int(number))
		default:
			count++
		}
	}
	return count
}

// keepLabels gives an alias to each column that is named after text which an edit changes.
func (a *analysis) keepLabels() {
	if a.traits.Label == nil || len(a.labels) == 0 {
		return
	}
	// changes[i] counts the edits that end at or before token i.
	changes := make([]int, len(a.src.Tokens)+1)
	for _, edit := range a.edits {
		changes[edit.Span.To]++
	}
	for i := 1; i < len(changes); i++ {
		changes[i] += changes[i-1]
	}
	for _, label := range a.labels {
		if changes[label.To] > changes[label.From] {
			a.edits = append(a.edits, Edit{Span{label.To, label.To}, []Part{{Text: "AS "}, {label: label}}})
		}
	}
}
