package audit

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/traffic"
)

// Totals add up a set of records.
type Totals struct {
	Logins       int `json:"logins"`
	FailedLogins int `json:"failed_logins"`
	// Statements includes those that were questions, refused or failed.
	Statements int   `json:"statements"`
	Questions  int   `json:"questions"`
	Refused    int   `json:"refused"`
	Failed     int   `json:"failed"`
	Rows       int64 `json:"rows"`
	// Duration is in microseconds.
	Duration int64   `json:"duration_us"`
	Tokens   int     `json:"tokens"`
	Dollars  float64 `json:"dollars"`
}

// Stats summarise a log.
type Stats struct {
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	All  Totals    `json:"all"`
	// Users leaves out failed logins, whose names anyone can make up.
	Users map[string]*Totals `json:"users"`
	// Rules counts refusals and warnings.
	Rules map[string]int `json:"rules"`
}

// Summarise adds up the records from since on, in a log and its rotated files.
func Summarise(path string, since time.Time) (*Stats, error) {
	s, err := takeSnapshot(path)
	if err != nil {
		return nil, err
	}
	defer s.close()
	stats := &Stats{Users: map[string]*Totals{}, Rules: map[string]int{}}
	return stats, s.each(func(text []byte) error {
		line, _, err := parseLine(text)
		if err == nil && !line.Time.Before(since) && slices.Contains([]string{Login, Statement, Translation}, line.Event) {
			stats.add(&line.Record)
		}
		return err
	})
}

func (s *Stats) add(r *Record) {
	if s.From.IsZero() || r.Time.Before(s.From) {
		s.From = r.Time
	}
	if r.Time.After(s.To) {
		s.To = r.Time
	}
	if r.Rule != "" {
		s.Rules[r.Rule]++
	}
	if r.Event == Login && r.Verdict != traffic.Allowed {
		s.All.FailedLogins++
		return
	}
	if s.Users[r.User] == nil {
		s.Users[r.User] = &Totals{}
	}
	s.All.add(r)
	s.Users[r.User].add(r)
}

func (t *Totals) add(r *Record) {
	if r.Event == Login {
		t.Logins++
	}
	t.Tokens += r.InputTokens + r.OutputTokens
	t.Dollars += r.Dollars
	if r.Event != Statement {
		return
	}
	t.Statements++
	if r.Question != "" {
		t.Questions++
	}
	switch r.Verdict {
	case traffic.Refused:
		t.Refused++
	case traffic.Failed:
		t.Failed++
	}
	t.Rows += r.Rows
	t.Duration += r.Duration
}
