package proxy

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
)

// TruncateAt is how many rows a plain query must give for the cap to be seen
// passed, where the role truncates; otherwise 0. The server may be stopped there.
func (a *Admitted) TruncateAt() int64 {
	if a.limits.OnLimit != "truncate" || a.Kind != guard.Query || a.Whole {
		return 0
	}
	return a.limits.Rows + 1
}

// Count counts one row of the admitted statement, before it is sent on. The row
// must be dropped unless send is true. An error means that the statement has
// been stopped, and what is left of its result must be dropped too.
func (c *Call) Count(bytes int) (send bool, err error) {
	a := c.admitted
	if a.rows < a.limits.Rows && a.bytes+int64(bytes) <= int64(a.limits.Bytes) && !a.truncated {
		if err := c.Err(); err != nil {
			return false, err
		}
		a.rows++
		a.bytes += int64(bytes)
		return true, nil
	}
	if a.limits.OnLimit == "truncate" {
		a.truncated = true
		return false, c.Err()
	}
	rule, limit := a.exceeded()
	c.Stop(policy.Refuse(policy.OverLimit, rule,
		"the result is larger than %s (%s); add a LIMIT or a filter, aggregate it, or ask for a higher limit", limit, rule))
	return false, c.Err()
}

func (a *Admitted) exceeded() (setting, limit string) {
	if a.rows >= a.limits.Rows {
		return "limits.rows", fmt.Sprintf("%d rows", a.limits.Rows)
	}
	return "limits.bytes", humanize.IBytes(uint64(a.limits.Bytes))
}

// Room is how many more bytes the result may have.
func (a *Admitted) Room() int { return int(int64(a.limits.Bytes) - a.bytes) }

// Truncated reports whether rows were dropped.
func (a *Admitted) Truncated() bool { return a.truncated }

// Rows counts those sent so far.
func (a *Admitted) Rows() int64 { return a.rows }

// Blank reports whether the statement answers a question and has shown no value
// so far. While it does, call SawValue for a row that is not all NULL.
func (a *Admitted) Blank() bool { return len(a.answers) > 0 && !a.sawValue }

// SawValue notes a value that is not NULL.
func (a *Admitted) SawValue() { a.sawValue = true }

// Notices returns what the client should be told before the next rows: each
// answer's SQL and assumptions, and any warnings. It gives each of them once.
func (a *Admitted) Notices() []string {
	var notices []string
	for _, answer := range a.answers[a.announced:] {
		notices = append(notices, answer.Notice())
	}
	notices = append(notices, a.warnings...)
	a.announced, a.warnings = len(a.answers), nil
	return notices
}

// Conclude returns the notices that follow a result's last row.
func (a *Admitted) Conclude() []string {
	if a.concluded {
		return nil
	}
	a.concluded = true
	if a.truncated {
		setting, limit := a.exceeded()
		return []string{fmt.Sprintf("sluice: the result was cut off at %s (%s); it is not whole", limit, setting)}
	}
	if a.Blank() && a.Kind == guard.Query {
		return []string{nlq.EmptyNotice(a.statement.Usage())}
	}
	return nil
}
