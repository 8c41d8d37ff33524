// Package ask is the terminal's way of asking questions: one question, or a
// conversation, with the answer as a table, JSON or CSV.
package ask

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// Options say what a question does, and how its answer is written.
type Options struct {
	JSON, CSV bool
	// NoExec stops once the SQL has passed the gate. ShowPrompt stops before the model.
	NoExec, ShowPrompt bool
	Explain            bool
}

// Client asks as one user. It is not safe for concurrent use.
type Client struct {
	Options
	Gate *proxy.Gate
	User string
	// Database may be empty: each new question then goes to the one that fits.
	Database string
	// Out gets the answers. Log gets all else, and progress if it is a terminal.
	Out, Log io.Writer

	// current is the session of the latest question.
	current *proxy.Session
}

// Close ends the client's session.
func (c *Client) Close() {
	if c.current != nil {
		c.current.Close()
		c.current = nil
	}
}

// route starts the session of the database that a new question is for.
func (c *Client) route(ctx context.Context, question string) (err error) {
	c.Close()
	var fits []string
	c.current, fits, err = c.Gate.Route(ctx, proxy.Login{User: c.User, Database: c.Database, Interface: "cli"}, question)
	if len(fits) > 1 {
		return fmt.Errorf("%w with --database", err)
	}
	if len(fits) == 1 {
		fmt.Fprintln(c.Log, "Database:", render.Line(fits[0]))
	}
	return err
}

// Ask answers one question, and returns its refusal if there is one.
func (c *Client) Ask(ctx context.Context, question string, followUp bool) error {
	o := outcome{question: strings.TrimSpace(question), result: &proxy.Result{}}
	if o.question == "" {
		return errors.New(`the question is empty; write one, as in sluice ask "top 5 customers by revenue"`)
	}
	if !followUp || c.current == nil {
		o.err = c.route(ctx, o.question)
	}
	switch {
	case o.err != nil:
	case c.ShowPrompt:
		return c.showPrompt(ctx, o.question)
	default:
		c.run(ctx, &o, followUp)
	}
	return errors.Join(o.err, c.write(o))
}

func (c *Client) run(ctx context.Context, o *outcome, followUp bool) {
	defer showProgress(c.Log, "Thinking")()
	o.database = c.current.Login().Database
	request := proxy.Request{Question: o.question, FollowUp: followUp, NoExec: c.NoExec}
	o.result, o.err = c.current.Query(ctx, request, &o.table)
	if o.err != nil || c.NoExec || c.CSV {
		return
	}
	rows := &nlq.Rows{Columns: o.columns(), Values: o.table.Values, Cut: o.result.Cut}
	var err error
	o.summary, err = c.Gate.Translator().Summarise(ctx, nlq.Question{Asker: c.current.Asker()}, o.result.Answer, rows)
	if err != nil {
		o.result.Warnings = append(o.result.Warnings, "no summary: "+render.Bare(err.Error()))
	}
}

func (c *Client) showPrompt(ctx context.Context, question string) error {
	q := nlq.Question{Asker: c.current.Asker(), Text: question}
	messages, err := c.Gate.Translator().Prompt(ctx, c.current.Database(), q)
	if err != nil {
		return err
	}
	if c.JSON {
		return render.JSON(c.Out, messages)
	}
	return WriteMessages(c.Out, messages)
}

const help = `Ask a question. The next line follows it up, or answers what you are asked.
\new starts afresh, \right and \wrong [note] rate the last answer, and \q or Ctrl-D ends.`

// Converse answers each line of in until it ends. Unless a person is typing,
// it fails if some question was left unanswered.
func (c *Client) Converse(ctx context.Context, in io.Reader, interactive bool) error {
	if interactive {
		fmt.Fprintln(c.Log, help)
	}
	lines := readLines(ctx, in)
	unanswered, clarifying := 0, false
	for {
		if interactive {
			fmt.Fprint(c.Log, "\nask> ")
		}
		var line input
		select {
		case line = <-lines:
		case <-ctx.Done():
			return ctx.Err()
		}
		if line.err != nil && !errors.Is(line.err, io.EOF) {
			return line.err
		}
		if line.err != nil || line.text == `\q` {
			break
		}
		if line.text == "" {
			continue
		}
		err := c.obey(ctx, line.text)
		if clarifying = policy.CauseOf(err) == policy.Clarify && c.current != nil; clarifying {
			fmt.Fprintln(c.Log, render.Text(c.clarifying(err)))
		} else if err != nil {
			fmt.Fprintln(c.Log, "sluice:", render.Text(render.Bare(err.Error())))
			unanswered++
		}
	}
	if !interactive && (unanswered > 0 || clarifying) {
		return errors.New("not every question was answered")
	}
	return nil
}

// clarifying is the question alone, without the advice that SQL clients need.
func (c *Client) clarifying(err error) string {
	if last := c.current.History; last != nil {
		return last.Clarifying
	}
	return err.Error()
}

func (c *Client) obey(ctx context.Context, line string) error {
	var last *nlq.Answer
	if c.current != nil {
		last = c.current.History
	}
	switch command, rest, _ := strings.Cut(line, " "); {
	case command == `\new` && rest == "":
		c.Close()
		return nil
	case command == `\new`:
		return c.Ask(ctx, rest, false)
	case (command == `\right` || command == `\wrong`) && last == nil:
		return errors.New("there is no answer to rate yet")
	case command == `\right` || command == `\wrong`:
		q := nlq.Question{Asker: c.current.Asker(), Previous: last}
		return c.Gate.Translator().Rate(ctx, c.current.Database(), q, nlq.Rating{Right: command == `\right`, Note: rest})
	case strings.HasPrefix(command, `\`):
		return errors.New("there is no such command. " + help)
	}
	return c.Ask(ctx, line, last != nil)
}

type input struct {
	text string
	err  error
}

// readLines reads apart from the caller, since a read cannot be interrupted.
func readLines(ctx context.Context, in io.Reader) <-chan input {
	lines := make(chan input)
	go func() {
		scanner := bufio.NewScanner(in)
		for ended := false; !ended; {
			line := input{err: io.EOF}
			if ended = !scanner.Scan(); !ended {
				line = input{text: strings.TrimSpace(strings.TrimPrefix(scanner.Text(), "\ufeff"))}
			} else if err := scanner.Err(); err != nil {
				line.err = fmt.Errorf("cannot read a question of at most %d bytes: %w", nlq.MaxQuestion, err)
			}
			select {
			case lines <- line:
			case <-ctx.Done():
				return
			}
		}
	}()
	return lines
}
