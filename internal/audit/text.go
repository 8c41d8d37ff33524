package audit

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/sluice/sluice/internal/render"
)

// String is one line that is safe for a terminal.
func (l Line) String() string {
	text := l.SQL
	if l.Question != "" {
		text = "nl: " + l.Question
	}
	fields := []string{l.Time.Local().Format(time.DateTime), l.Event, l.User, l.Database, l.Verdict, l.Rule, l.SQLState}
	if l.Event == Statement || l.Event == Probe {
		took := time.Duration(l.Duration) * time.Microsecond
		fields = append(fields, english.Plural(int(l.Rows), "row", ""), took.String())
	}
	fields = append(fields, render.Clip(cmp.Or(text, l.Message), 200))
	fields = slices.DeleteFunc(fields, func(f string) bool { return f == "" })
	return render.Line(strings.Join(fields, "  "))
}

// WriteJSON writes one line of JSON that is safe for a terminal.
func (l Line) WriteJSON(w io.Writer) error {
	var indented, line bytes.Buffer
	if err := cmp.Or(render.JSON(&indented, l), json.Compact(&line, indented.Bytes())); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w, line.String())
	return err
}

func (c Chain) String() string {
	text := "OK: the log is empty."
	if c.Last > 0 {
		text = fmt.Sprintf("OK: %s intact, numbered %d to %d.\nLast hash: %s",
			english.Plural(int(c.Last-c.First+1), "record", ""), c.First, c.Last, c.Hash)
	}
	if c.First > 1 {
		text += fmt.Sprintf("\nThe files before record %d are not here.", c.First)
	}
	if c.Gaps > 0 {
		text += fmt.Sprintf("\nRecords that note a loss (event %q): %d.", Gap, c.Gaps)
	}
	if c.Torn {
		text += "\nA crash cut a further line short; the next start removes it, and records that."
	}
	return text
}

// Write writes a table by user, and one by rule.
func (s *Stats) Write(w io.Writer) error {
	if s.From.IsZero() {
		_, err := fmt.Fprintln(w, "No records.")
		return err
	}
	fmt.Fprintf(w, "From %s to %s, with %s.\n\n", s.From.Local().Format(time.DateTime), s.To.Local().Format(time.DateTime),
		english.Plural(s.All.FailedLogins, "failed login", ""))
	var users, rules [][]*string
	for _, name := range slices.Sorted(maps.Keys(s.Users)) {
		users = append(users, s.Users[name].row(name))
	}
	columns := strings.Fields("user logins statements questions refused failed rows seconds tokens dollars")
	if err := render.Table(w, columns, append(users, s.All.row("(all)"))); err != nil || len(s.Rules) == 0 {
		return err
	}
	mostFirst := func(a, b string) int { return cmp.Or(s.Rules[b]-s.Rules[a], strings.Compare(a, b)) }
	for _, rule := range slices.SortedFunc(maps.Keys(s.Rules), mostFirst) {
		rules = append(rules, render.Row(rule, fmt.Sprint(s.Rules[rule])))
	}
	fmt.Fprintln(w)
	return render.Table(w, []string{"rule", "times"}, rules)
}

func (t *Totals) row(name string) []*string {
	return render.Row(name, fmt.Sprint(t.Logins), fmt.Sprint(t.Statements), fmt.Sprint(t.Questions), fmt.Sprint(t.Refused),
		fmt.Sprint(t.Failed), fmt.Sprint(t.Rows), fmt.Sprintf("%.3f", float64(t.Duration)/1e6), fmt.Sprint(t.Tokens),
		fmt.Sprintf("%.4f", t.Dollars))
}
