// Package knowledge reads and extends a database's knowledge file: Markdown,
// one "##" section a topic, which may hold verified question and SQL pairs.
//
// Load or Parse gives a File. File.For gives the View of one role, which finds
// the sections that bear on a question. Diff and Append add sections.
package knowledge

import (
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/internal/textfile"
)

// maxSection bounds a section's bytes, since a prompt takes it whole.
const maxSection = 64 << 10

// File is a parsed knowledge file. It is immutable. The zero File is empty.
type File struct {
	Sections []Section

	zone     *time.Location
	verified map[string]Pair
}

// Section is one topic.
type Section struct {
	Title string
	// Body is the Markdown under the title, pairs included.
	Body  string
	Pairs []Pair
}

// Pair is SQL that an operator has verified, and the ways of asking for it.
type Pair struct {
	Questions []string
	SQL       string
	// Line is where it starts in the file.
	Line int
}

// String is the section as Markdown.
func (s Section) String() string { return "## " + s.Title + "\n\n" + s.Body + "\n" }

func (s Section) always() bool { return strings.EqualFold(s.Title, "Always") }

// Zone is the business's time zone; UTC unless the file names one.
func (f *File) Zone() *time.Location {
	if f.zone == nil {
		return time.UTC
	}
	return f.zone
}

// Pairs returns the verified pairs in the file's order.
func (f *File) Pairs() []Pair {
	var pairs []Pair
	for _, s := range f.Sections {
		pairs = append(pairs, s.Pairs...)
	}
	return pairs
}

// Verified returns the pair for a question. Letter case, spacing, the style of
// quotation marks and final punctuation do not count.
func (f *File) Verified(question string) (Pair, bool) {
	pair, ok := f.verified[Fold(question)]
	return pair, ok
}

var plainQuotes = strings.NewReplacer("‘", "'", "’", "'", "“", `"`, "”", `"`)

// Fold spells a question as Verified compares it.
func Fold(question string) string {
	question = cases.Fold().String(norm.NFC.String(plainQuotes.Replace(question)))
	return strings.TrimRight(strings.Join(strings.Fields(question), " "), "?.!; ？。")
}

// Load reads a file. Errors name the path and the line.
func Load(path string) (*File, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, fmt.Errorf("knowledge file: %w", err)
	}
	file, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	if file.Sections == nil && proseLine.MatchString(text) {
		slog.Warn("no prompt gets the knowledge file's text; put it under ## Always, or under a ## heading for each topic",
			"path", path)
	}
	return file, nil
}

var (
	headingLine  = regexp.MustCompile(`^ {0,3}##\s+(.*?)(\s+#+)?\s*$`)
	proseLine    = regexp.MustCompile(`(?m)^\s*[^#\s]`)
	fenceLine    = regexp.MustCompile("^\\s*(```+|~~~+)([^`]*)$")
	questionLine = regexp.MustCompile(`(?i)^\s*(?:[-*+]\s+)?\**(?:q|question)\**\s*:(?:\*\*)?\s*(.*\S)`)
	zoneLine     = regexp.MustCompile("(?i)^\\s*(?:[-*+]\\s+)?\\**time ?zone\\**\\s*:[\\s*`]*([\\w/+-]+)")
)

// parser holds the state between lines.
type parser struct {
	file    *File
	section *Section // nil before the first heading
	start   int      // the section's line
	body    []string
	pair    Pair   // has Questions while it waits for its SQL
	fence   string // the marker of the open code block
	opened  int
	code    []string
}

// Parse reads a file's text. Text before the first section is for people only.
// An error starts with its line number.
func Parse(text string) (*File, error) {
	p := parser{file: &File{verified: map[string]Pair{}}}
	for i, line := range strings.Split(text, "\n") {
		if err := p.read(i+1, line); err != nil {
			return nil, err
		}
	}
	if p.fence != "" {
		return nil, fmt.Errorf("%d: this code block never ends; close it with %s", p.opened, p.fence)
	}
	return p.file, p.endSection()
}

func (p *parser) read(number int, line string) error {
	if heading := headingLine.FindStringSubmatch(line); heading != nil && p.fence == "" {
		err := p.endSection()
		p.section, p.start, p.body = &Section{Title: heading[1]}, number, nil
		return err
	}
	p.body = append(p.body, strings.TrimRight(line, " \t"))
	fence := fenceLine.FindStringSubmatch(line)
	switch {
	case p.fence == "" && fence != nil:
		p.fence, p.opened, p.code = fence[1], number, nil
	case p.fence == "":
		return p.readProse(number, line)
	case fence != nil && strings.HasPrefix(fence[1], p.fence) && strings.TrimSpace(fence[2]) == "":
		p.fence = ""
		return p.endPair()
	default:
		p.code = append(p.code, line)
	}
	return nil
}

func (p *parser) readProse(number int, line string) error {
	if question := questionLine.FindStringSubmatch(line); question != nil {
		if p.section == nil {
			return fmt.Errorf("%d: this question is outside any section; put a ## heading above it", number)
		}
		if p.pair.Questions == nil {
			p.pair.Line = number
		}
		p.pair.Questions = append(p.pair.Questions, question[1])
	}
	if zone := zoneLine.FindStringSubmatch(line); zone != nil && p.section != nil && p.section.always() {
		var err error
		if p.file.zone, err = time.LoadLocation(zone[1]); err != nil {
			return fmt.Errorf("%d: %q is not a time zone; use a name such as Europe/Berlin or UTC", number, zone[1])
		}
	}
	return nil
}

func (p *parser) endPair() error {
	pair := p.pair
	pair.SQL = TrimSQL(strings.Join(p.code, "\n"))
	if pair.Questions == nil || pair.SQL == "" {
		return nil
	}
	for _, question := range pair.Questions {
		if other, ok := p.file.Verified(question); ok && other.SQL != pair.SQL {
			return fmt.Errorf("%d: %q has other SQL at line %d; keep one of the two", pair.Line, question, other.Line)
		}
		p.file.verified[Fold(question)] = pair
	}
	p.section.Pairs = append(p.section.Pairs, pair)
	p.pair = Pair{}
	return nil
}

func (p *parser) endSection() error {
	if p.pair.Questions != nil {
		return fmt.Errorf("%d: this question has no SQL; put a ```sql block under it", p.pair.Line)
	}
	if p.section == nil {
		return nil
	}
	p.section.Body = strings.Trim(strings.Join(p.body, "\n"), "\n")
	if len(p.section.Body) > maxSection {
		return fmt.Errorf("%d: this section is over %d KiB; split it by topic", p.start, maxSection>>10)
	}
	p.file.Sections = append(p.file.Sections, *p.section)
	return nil
}

// TrimSQL drops the space around a statement and its final semicolon, so that
// it can stand as a subquery.
func TrimSQL(sql string) string { return strings.TrimRight(strings.TrimSpace(sql), "; \t\r\n") }
