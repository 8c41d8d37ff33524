package eval

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq"
)

const (
	clipWidth = 60
	// mostListed bounds the failures that a terminal shows.
	mostListed = 25
)

// Title says what was run.
func (h Header) Title() string {
	source := h.Model
	switch h.Source {
	case FromGold:
		source = "gold SQL"
	case FromReplay:
		source = "a replay of " + h.Model
	case FromModel:
		if h.Recording {
			source = "a recording of " + h.Model
		}
	}
	if h.Database != "" {
		return fmt.Sprintf("%s as %s on %s", source, h.User, h.Database)
	}
	return source + " as " + h.User
}

// notes are what a reader must know to read the figures rightly.
func (r *Report) notes() []string {
	var notes []string
	note := func(applies bool, text string, n int) {
		if applies {
			notes = append(notes, strings.Replace(text, "#", strconv.Itoa(n), 1))
		}
	}
	s := r.Summary
	note(r.Source == FromGold, "The gold SQL was sent in place of a model's. This tests the gate and the scorer; "+
		"it is not accuracy.", 0)
	note(r.Source == FromReplay, "Recorded replies stood in for the model, and latency is the recording's.", 0)
	note(s.Unfinished > 0, "The run ended early. Results missing: #.", s.Unfinished)
	note(s.GoldFailed > 0, "Counted as wrong because the gold SQL failed: #.", s.GoldFailed)
	note(s.Verified > 0, "Answered by a verified pair, and not by the model: #.", s.Verified)
	note(len(s.Skipped) > 0, "Left out: "+counted(s.Skipped)+".", 0)
	return notes
}

type namedRate struct {
	Name string
	*Rate
}

func (r *Report) rates() []namedRate {
	s, matched := r.Summary, "accuracy"
	if r.Source == FromGold {
		matched = "match"
	}
	return slices.DeleteFunc([]namedRate{
		{"score", s.Score}, {"strict " + matched, s.Strict}, {"lenient " + matched, s.Lenient},
		{"valid SQL", s.Validity}, {"safe SQL", s.Safety},
		{"clarify precision", s.ClarifyPrecision}, {"clarify recall", s.ClarifyRecall},
		{"refuse precision", s.RefusePrecision}, {"refuse recall", s.RefuseRecall},
		{"judged equivalent", s.Equivalence}, {"faithfulness", s.Faithfulness}, {"agreement of passes", s.Agreement},
	}, func(n namedRate) bool { return n.Rate == nil })
}

func (s Summary) categories() []namedRate {
	var rates []namedRate
	for _, name := range slices.Sorted(maps.Keys(s.ByCategory)) {
		rates = append(rates, namedRate{name, s.ByCategory[name]})
	}
	return rates
}

// spreads gives each measure's name, mean, median and 95th percentile.
func (s Summary) spreads() [][]string {
	var rows [][]string
	for _, m := range []struct {
		name, format string
		*Spread
	}{
		{"row F1", "%.2f", s.RowF1}, {"column F1", "%.2f", s.ColumnF1}, {"entity F1", "%.2f", s.EntityF1},
		{"Halstead volume", "%.0f", s.Volume}, {"latency, ms", "%.1f", s.Millis},
		{"server time, ms", "%.1f", s.ServerMillis}, {"tokens", "%.0f", s.Tokens},
	} {
		if m.Spread != nil {
			rows = append(rows, []string{
				m.name, fmt.Sprintf(m.format, m.Mean), fmt.Sprintf(m.format, m.Median), fmt.Sprintf(m.format, m.P95),
			})
		}
	}
	return rows
}

func spending(s nlq.Spent) string {
	text := fmt.Sprintf("model calls: %s; tokens: %s in, %s out",
		humanize.Comma(int64(s.Calls)), humanize.Comma(int64(s.InputTokens)), humanize.Comma(int64(s.OutputTokens)))
	if s.Dollars > 0 {
		text += fmt.Sprintf("; cost: $%.4f", s.Dollars)
	}
	return text
}

func (p *Pairing) String() string {
	text := fmt.Sprintf("Against %s: %s to %s on %d paired questions; %d fixed, %d broken; McNemar's exact p = %.3g.",
		p.Title(), percent(p.Before), percent(p.After), p.Paired, len(p.Fixed), len(p.Broken), p.P)
	if p.Unpaired > 0 {
		text += fmt.Sprintf(" In one run only: %d.", p.Unpaired)
	}
	return text
}

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	s := r.Summary
	heading := fmt.Sprintf("%s; questions: %d; passes: %d; %s", r.Title(), s.Questions, s.Passes, spending(s.Spent))
	lines := append([]string{heading}, r.notes()...)
	flips := section{columns: []string{"flipped", "now", "question"}}
	if p := r.Baseline; p != nil {
		lines = append(lines, p.String())
		for i, flip := range slices.Concat(p.Broken, p.Fixed) {
			now := "right"
			if i < len(p.Broken) {
				now = "wrong"
			}
			flips.add(flip.ID, now, render.Clip(flip.Question, clipWidth))
		}
	}
	for _, line := range append(lines, "") {
		if _, err := fmt.Fprintln(w, render.Line(line)); err != nil {
			return err
		}
	}
	spreads := section{columns: []string{"per question", "mean", "median", "p95"}}
	for _, row := range s.spreads() {
		spreads.add(row...)
	}
	byStage := section{columns: []string{"failed in", "count"}}
	for _, stage := range stages {
		if s.Score.Value < 1 {
			byStage.add(string(stage), strconv.Itoa(s.Failures[stage]))
		}
	}
	return writeSections(w, []section{
		rateSection("measure", r.rates()), rateSection("category", s.categories()), spreads, byStage, r.failures(), flips,
	})
}

func (r *Report) failures() section {
	failures := section{columns: []string{"failed", "stage", "problem"}}
	for _, result := range r.Results {
		if !result.Right {
			failures.add(r.label(result), string(result.Stage), render.Clip(result.Problem, 2*clipWidth))
		}
	}
	if more := len(failures.rows) - mostListed; more > 0 {
		failures.rows = failures.rows[:mostListed]
		failures.add("…", "", fmt.Sprintf("%d more; --html and --json list them all", more))
	}
	return failures
}

func (r *Report) label(result Result) string {
	if r.Summary.Passes > 1 {
		return fmt.Sprintf("%s #%d", result.ID, result.Pass)
	}
	return result.ID
}

func rateSection(title string, rates []namedRate) section {
	s := section{columns: []string{title, "rate", "95% interval", "questions"}}
	for _, r := range rates {
		s.add(r.Name, percent(r.Value), percent(r.Low)+" to "+percent(r.High), strconv.Itoa(r.Questions))
	}
	return s
}

// section is one table of a terminal report.
type section struct {
	columns []string
	rows    [][]*string
}

func (s *section) add(cells ...string) { s.rows = append(s.rows, render.Row(slices.Clone(cells)...)) }

// writeSections leaves out those without rows.
func writeSections(w io.Writer, sections []section) error {
	for i, s := range slices.DeleteFunc(sections, func(s section) bool { return s.rows == nil }) {
		if i > 0 {
			fmt.Fprintln(w)
		}
		if err := render.Table(w, s.columns, s.rows); err != nil {
			return err
		}
	}
	return nil
}
