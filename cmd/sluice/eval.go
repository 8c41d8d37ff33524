package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq/eval"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

func init() { commands = append(commands, evalCommand) }

func evalCommand() *cobra.Command {
	f := &questionFlags{}
	cmd := group("eval", "Score retrieval and answers on a set of questions", evalRetrievalCommand(f), evalRunCommand(f))
	f.add(cmd, "the `name` of the user who asks; needed if there are several")
	cmd.PersistentFlags().Lookup("database").Usage = "the database's `name`, in place of each question's own"
	return cmd
}

func questionFiles(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("name a file of questions: %s QUESTIONS.jsonl", cmd.CommandPath())
	}
	return nil
}

// evaluation is the work of one subcommand.
type evaluation func(eval.Evaluator, []eval.Question) error

// evaluate reads the questions, and runs work with the gate open.
func (f *questionFlags) evaluate(ctx context.Context, paths []string, work evaluation) error {
	questions, err := eval.ReadQuestions(paths...)
	if err != nil {
		return err
	}
	return f.withGate(ctx, func(gate *proxy.Gate) error {
		open := func(ctx context.Context, database, first string) (eval.Session, error) {
			session, err := gate.Open(ctx, proxy.Login{User: f.user, Database: database, Interface: "cli"}, nil)
			if err != nil {
				return eval.Session{}, err
			}
			defer session.Close()
			if first != "" {
				err = session.SetSettings(lookFirstIn(first, session.Access().Catalog))
			}
			return eval.Session{Database: session.Database(), Asker: session.Asker(), Dialect: session.Dialect()}, err
		}
		return work(eval.Evaluator{Open: open, Translator: gate.Translator(), Database: f.database}, questions)
	})
}

// lookFirstIn returns the settings under which bare names mean a schema's tables.
func lookFirstIn(first string, catalog *schema.Catalog) map[string]string {
	if catalog.Server.Engine == schema.MySQL {
		return map[string]string{"database": first}
	}
	var path []string
	for _, name := range append([]string{first}, catalog.DefaultPath...) {
		path = append(path, pgx.Identifier{name}.Sanitize())
	}
	return map[string]string{"search_path": strings.Join(path, ", ")}
}

func evalRetrievalCommand(f *questionFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "retrieval QUESTIONS.jsonl...",
		Short: "Score the choice of tables and columns; needs no model",
		Args:  questionFiles,
		RunE: func(cmd *cobra.Command, paths []string) error {
			return f.evaluate(cmd.Context(), paths, func(e eval.Evaluator, questions []eval.Question) error {
				score, err := e.Retrieval(cmd.Context(), questions)
				if err != nil {
					return err
				}
				if f.json {
					return render.JSON(cmd.OutOrStdout(), score)
				}
				return score.WriteText(cmd.OutOrStdout())
			})
		},
	}
}

// evalRun is one use of "eval run".
type evalRun struct {
	*questionFlags
	options                             eval.Options
	out, record, replay, baseline, html string
	resume                              bool
	threshold, significance             float64
}

func evalRunCommand(f *questionFlags) *cobra.Command {
	r := &evalRun{questionFlags: f}
	cmd := &cobra.Command{
		Use:   "run QUESTIONS.jsonl...",
		Short: "Ask each question, and score the answer by its rows",
		Args:  questionFiles,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if err := r.validate(paths); err != nil {
				return err
			}
			return f.evaluate(cmd.Context(), paths, func(e eval.Evaluator, questions []eval.Question) error {
				return r.run(cmd, e, questions)
			})
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&r.options.Parallel, "parallel", 4, "questions to ask at once")
	flags.IntVar(&r.options.Passes, "passes", 1, "times to ask each question")
	flags.Float64Var(&r.options.MaxCost, "max-cost", 0, "stop before spending more than so many `dollars`")
	flags.BoolVar(&r.options.Judge, "judge", false, "have a model judge whether each answer means the same as the gold")
	flags.BoolVar(&r.options.Flagged, "flagged", false, "include the questions that have flags")
	flags.BoolVar(&r.options.Gold, "gold", false, "send the gold SQL in place of the model's, to test gate and scorer")
	flags.StringVar(&r.out, "out", "", "write each result to this `file` as it comes")
	flags.StringVar(&r.record, "record", "", "as --out, with the model's replies in the `file`")
	flags.BoolVar(&r.resume, "resume", false, "continue the run in the file of --out or --record")
	flags.StringVar(&r.replay, "replay", "", "use the replies in this recorded `file`, and call no model")
	flags.StringVar(&r.html, "html", "", "write a report with charts to this `file`")
	flags.StringVar(&r.baseline, "baseline", "", "pair with the run in this `file`, and fail on a regression")
	flags.Float64Var(&r.significance, "significance", 1, "count a regression only if McNemar's `p` is at most this")
	flags.Float64Var(&r.threshold, "threshold", 0, "fail if the score is under this `fraction`")
	for _, other := range []string{"replay", "record", "judge"} {
		cmd.MarkFlagsMutuallyExclusive("gold", other)
	}
	cmd.MarkFlagsMutuallyExclusive("replay", "record")
	return cmd
}

// validate finds the mistakes that would otherwise show only after the run was paid for.
func (r *evalRun) validate(paths []string) error {
	for name, value := range map[string]float64{"threshold": r.threshold, "significance": r.significance} {
		if !(value >= 0 && value <= 1) {
			return fmt.Errorf("--%s must be a fraction from 0 to 1, such as 0.8", name)
		}
	}
	if r.resume && r.out+r.record == "" {
		return errors.New("--resume needs the run's file; pass it as --out or --record")
	}
	taken := append([]string{*r.config, r.replay, r.baseline}, paths...)
	for _, output := range []string{r.out, r.record, r.html} {
		if output == "" {
			continue
		}
		if slices.ContainsFunc(taken, func(other string) bool { return sameFile(output, other) }) {
			return fmt.Errorf("%s is named twice, and would be overwritten; name another file", output)
		}
		if info, err := os.Stat(filepath.Dir(output)); err != nil || !info.IsDir() {
			return fmt.Errorf("the folder of %s does not exist; create it", output)
		}
		taken = append(taken, output)
	}
	return nil
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return filepath.Clean(a) == filepath.Clean(b) || firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (r *evalRun) run(cmd *cobra.Command, e eval.Evaluator, questions []eval.Question) (err error) {
	options := r.options
	options.User, options.Model, options.Progress = r.user, e.Translator.Config(), showProgress(cmd.ErrOrStderr())
	var baseline *eval.Report
	for report, path := range map[**eval.Report]string{&baseline: r.baseline, &options.Replay: r.replay} {
		if path != "" {
			if *report, err = eval.ReadReport(path); err != nil {
				return err
			}
		}
	}
	if err := options.Validate(); err != nil {
		return err
	}
	for _, path := range []string{r.out, r.record} {
		if path == "" {
			continue
		}
		header := options.Header(r.database)
		header.Recording = path == r.record
		journal, openErr := eval.OpenJournal(path, header, r.resume)
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, journal.Close()) }()
		options.Journals = append(options.Journals, journal)
	}
	if !options.Gold && options.Replay == nil {
		fmt.Fprintln(cmd.ErrOrStderr(), "sluice: "+options.Model.Disclosure())
	}

	report, err := e.Run(cmd.Context(), questions, options)
	if errors.Is(err, context.Canceled) || cmd.Context().Err() != nil {
		err = errors.New("interrupted")
	}
	if report == nil {
		return err
	}
	if err != nil && options.Journals != nil {
		err = fmt.Errorf("%w; add --resume to continue", err)
	}
	if baseline != nil {
		err = errors.Join(err, report.Pair(baseline))
	}
	return errors.Join(err, r.write(cmd.OutOrStdout(), report), report.Verdict(r.threshold, r.significance))
}

func (r *evalRun) write(w io.Writer, report *eval.Report) error {
	var err error
	if r.html != "" {
		var page bytes.Buffer
		if err = report.WriteHTML(&page); err == nil {
			err = os.WriteFile(r.html, page.Bytes(), 0o600)
		}
	}
	if r.json {
		return errors.Join(err, render.JSON(w, report))
	}
	return errors.Join(err, report.WriteText(w))
}

// showProgress redraws one line on a terminal, and adds a line to a log now and then.
func showProgress(w io.Writer) func(eval.Progress) {
	sometimes, ending := rate.Sometimes{Interval: 10 * time.Second}, "\n"
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		sometimes.Interval, ending = 100*time.Millisecond, "\r"
	}
	return func(p eval.Progress) {
		line := fmt.Sprintf("%d of %d done, %d right", p.Done, p.Total, p.Right)
		if p.Dollars > 0 {
			line += fmt.Sprintf(", $%.4f", p.Dollars)
		}
		if p.Done == p.Total {
			fmt.Fprintln(w, line)
		} else {
			sometimes.Do(func() { fmt.Fprint(w, line, ending) })
		}
	}
}
