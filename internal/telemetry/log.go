package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/traffic"
	"github.com/sluice/sluice/proxy"
)

// SetUpLog makes the default logger follow SLUICE_LOG_LEVEL and SLUICE_LOG_FORMAT.
// It reports whether the lines are JSON.
func SetUpLog() (json bool, err error) {
	var level slog.Level
	if name := cmp.Or(choice("SLUICE_LOG_LEVEL"), "info"); level.UnmarshalText([]byte(name)) != nil {
		return false, fmt.Errorf("SLUICE_LOG_LEVEL is %q; set it to debug, info, warn or error", name)
	}
	options := &slog.HandlerOptions{Level: level}
	switch format := choice("SLUICE_LOG_FORMAT"); format {
	case "", "text":
		slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, options)))
		return false, nil
	case "json":
		slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, options)))
		return true, nil
	default:
		return false, fmt.Errorf("SLUICE_LOG_FORMAT is %q; set it to text or json", format)
	}
}

// linesASecond bounds what clients can make the log take, below debug level.
const linesASecond = 20

// journal logs events. No client waits for it: what it cannot take, it counts.
type journal struct {
	handler    slog.Handler
	info, all  bool
	limit      *rate.Limiter
	skipped    atomic.Int64
	lines      chan slog.Record
	stop, done chan struct{}
}

func newJournal() *journal {
	ctx, handler := context.Background(), slog.Default().Handler()
	j := &journal{
		handler: handler, info: handler.Enabled(ctx, slog.LevelInfo), all: handler.Enabled(ctx, slog.LevelDebug),
		limit: rate.NewLimiter(linesASecond, 5*linesASecond),
		lines: make(chan slog.Record, 1024), stop: make(chan struct{}), done: make(chan struct{}),
	}
	go j.write(ctx)
	return j
}

func (j *journal) note(e *proxy.Event, outcome traffic.Outcome) {
	level := slog.LevelDebug
	if outcome.Verdict != traffic.Allowed || e.Spent.Calls > 0 {
		level = slog.LevelInfo
	}
	if !j.all && (level == slog.LevelDebug || !j.info) {
		return
	}
	if !j.all && !j.limit.Allow() {
		j.skipped.Add(1)
		return
	}
	line := lineOf(e, outcome, level)
	if skipped := j.skipped.Swap(0); skipped > 0 {
		line.AddAttrs(slog.Int64("skipped_before", skipped))
	}
	select {
	case j.lines <- line:
	default:
		j.skipped.Add(1)
	}
}

func lineOf(e *proxy.Event, outcome traffic.Outcome, level slog.Level) slog.Record {
	line := slog.NewRecord(time.Now(), level, "statement", 0)
	add := func(key, value string) {
		if value != "" {
			line.AddAttrs(slog.String(key, value))
		}
	}
	add("verdict", outcome.Verdict)
	add("rule", outcome.Rule)
	add("sqlstate", outcome.SQLState)
	// The names in a failed login are anyone's text, and may be a misplaced password.
	if e.Role != "" {
		add("user", e.User)
		add("role", e.Role)
		add("database", e.Database)
	}
	add("interface", e.Interface)
	add("client", e.Address)
	if e.LoginOnly {
		line.Message = "login"
		return line
	}
	if e.Question != "" {
		line.Message = "question"
	}
	add("shape", proxy.ShapeID(e.Shape))
	add("trace_id", e.TraceID)
	if e.Span != nil && e.Span.SpanContext().IsSampled() {
		add("span_id", e.Span.SpanContext().SpanID().String())
	}
	line.AddAttrs(slog.Int64("rows", e.Rows), slog.Int64("duration_us", e.Total.Duration.Microseconds()))
	return line
}

func (j *journal) write(ctx context.Context) {
	defer close(j.done)
	for {
		select {
		case line := <-j.lines:
			_ = j.handler.Handle(ctx, line) // there is nowhere else to say so
		case <-j.stop:
			if len(j.lines) == 0 {
				return
			}
		}
	}
}

func (j *journal) close(ctx context.Context) error {
	close(j.stop)
	select {
	case <-j.done:
	case <-ctx.Done():
	}
	return nil
}
