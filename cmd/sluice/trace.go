package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/ask"
	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/proxy"
)

func init() { commands = append(commands, traceCommand) }

func traceCommand() *cobra.Command {
	f := &questionFlags{}
	cmd := group("trace", "See how questions went, and replay them",
		traceListCommand(f), traceShowCommand(f), traceReplayCommand(f))
	f.add(cmd, "list only this user's, or replay as this user in place of the asker: a `name`")
	return cmd
}

func traceListCommand(f *questionFlags) *cobra.Command {
	var filter nlq.Filter
	cmd := &cobra.Command{
		Use: "list", Short: "List the questions that went to a model, newest first", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.withTranslator(func(t *nlq.Translator) error {
				filter.User, filter.Database = f.user, f.database
				traces, err := t.Traces(cmd.Context(), filter)
				if err != nil {
					return err
				}
				return list(cmd, f.json, traces, "id time user database outcome calls tokens question", traceRow)
			})
		},
	}
	cmd.Flags().BoolVar(&filter.Bad, "failed", false, "only questions that got no SQL")
	cmd.Flags().IntVar(&filter.Limit, "limit", 50, "the most to list; 0 for all")
	return cmd
}

func traceRow(trace nlq.Trace) []string {
	spent := trace.Answer.Spent
	return []string{
		trace.ID, trace.Time.Local().Format(time.DateTime), trace.User, trace.Database, trace.Outcome,
		strconv.Itoa(spent.Calls), strconv.Itoa(spent.InputTokens + spent.OutputTokens),
		render.Clip(trace.Answer.Question, 100),
	}
}

func (f *questionFlags) trace(cmd *cobra.Command, id string) (trace nlq.Trace, err error) {
	err = f.withTranslator(func(t *nlq.Translator) (err error) {
		trace, err = t.Trace(cmd.Context(), id)
		return err
	})
	return trace, err
}

func traceShowCommand(f *questionFlags) *cobra.Command {
	return &cobra.Command{
		Use: "show ID", Short: "Show a question's attempts, checks, times and kept prompts", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, ids []string) error {
			trace, err := f.trace(cmd, ids[0])
			if err != nil {
				return err
			}
			if f.json {
				return render.JSON(cmd.OutOrStdout(), trace)
			}
			return ask.WriteTrace(cmd.OutOrStdout(), trace)
		},
	}
}

func traceReplayCommand(f *questionFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "replay ID",
		Short: "Run a question again on its recorded replies, under today's schema and policy; calls no model",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, ids []string) error {
			trace, err := f.trace(cmd, ids[0])
			if err != nil {
				return err
			}
			f.user, f.database = cmp.Or(f.user, trace.User), cmp.Or(f.database, trace.Database)
			return f.withSession(cmd.Context(), func(t *nlq.Translator, session *proxy.Session) error {
				again, err := t.Replay(cmd.Context(), session.Database(), session.Asker(), trace)
				if err != nil {
					return err
				}
				if f.json {
					return render.JSON(cmd.OutOrStdout(), again)
				}
				err = ask.WriteTrace(cmd.OutOrStdout(), again)
				_, printErr := fmt.Fprintf(cmd.OutOrStdout(), "Recorded outcome: %s. Replayed: %s. No model was called.\n",
					trace.Outcome, again.Outcome)
				return errors.Join(err, printErr)
			})
		},
	}
}
