package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

func init() { commands = append(commands, feedbackCommand) }

func feedbackCommand() *cobra.Command {
	f := &questionFlags{}
	cmd := group("feedback", "Rate answers, and see what others said",
		rateCommand(f, nlq.Rating{Right: true}), rateCommand(f, nlq.Rating{}),
		feedbackListCommand(f), feedbackStatsCommand(f), feedbackExportCommand(f))
	f.add(cmd, "the `name` of the user who rates, or whose ratings to read")
	return cmd
}

func rateCommand(f *questionFlags, rating nlq.Rating) *cobra.Command {
	cmd := &cobra.Command{
		Use:   rating.Verdict() + " QUESTION",
		Short: "Rate the user's latest answer to a question as " + rating.Verdict(),
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, question []string) error {
			return f.withSession(cmd.Context(), func(t *nlq.Translator, session *proxy.Session) error {
				q := nlq.Question{Asker: session.Asker(), Text: question[0]}
				if err := t.Rate(cmd.Context(), session.Database(), q, rating); err != nil {
					return err
				}
				nlq.AwaitPoll(cmd.Context())
				_, err := fmt.Fprintln(cmd.OutOrStdout(), "Recorded.")
				return err
			})
		},
	}
	cmd.Flags().StringVar(&rating.Note, "note", "", "`text` that says why")
	cmd.Flags().StringVar(&rating.CorrectedSQL, "sql", "", "the `query` that answers it rightly")
	return cmd
}

func (f *questionFlags) ratings(cmd *cobra.Command, filter nlq.Filter) (ratings []nlq.Feedback, err error) {
	filter.User, filter.Database = f.user, f.database
	err = f.withTranslator(func(t *nlq.Translator) (err error) {
		ratings, err = t.Feedback(cmd.Context(), filter)
		return err
	})
	return ratings, err
}

func feedbackListCommand(f *questionFlags) *cobra.Command {
	var filter nlq.Filter
	cmd := &cobra.Command{
		Use: "list", Short: "List ratings, newest first", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ratings, err := f.ratings(cmd, filter)
			if err != nil {
				return err
			}
			return list(cmd, f.json, ratings, "time user database rating question note correction", feedbackRow)
		},
	}
	cmd.Flags().BoolVar(&filter.Bad, "wrong", false, "only wrong ratings")
	cmd.Flags().IntVar(&filter.Limit, "limit", 50, "the most to list; 0 for all")
	return cmd
}

func feedbackRow(r nlq.Feedback) []string {
	return []string{
		r.Time.Local().Format(time.DateTime), r.User, r.Database, r.Verdict(),
		render.Clip(r.Question, 80), render.Clip(r.Note, 80), render.Clip(r.CorrectedSQL, 200),
	}
}

func feedbackStatsCommand(f *questionFlags) *cobra.Command {
	return &cobra.Command{
		Use: "stats", Short: "Give the rates of cache hits, repairs and refusals, over the whole store", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if f.user+f.database != "" {
				return fmt.Errorf("%s counts all users and databases; leave out --user and --database", cmd.CommandPath())
			}
			return f.withTranslator(func(t *nlq.Translator) error {
				nlq.AwaitPoll(cmd.Context())
				s, err := t.Stats(cmd.Context())
				if err != nil {
					return err
				}
				if f.json {
					return render.JSON(cmd.OutOrStdout(), s)
				}
				row := func(name string, count int64) []*string {
					return render.Row(name, strconv.FormatInt(count, 10), fmt.Sprintf("%.1f", 100*s.Share(count)))
				}
				return render.Table(cmd.OutOrStdout(), []string{"questions", "count", "%"}, [][]*string{
					row("all", s.Questions), row("cache hits", s.Cached), row("verified pairs", s.Verified),
					row("answered at the first try", s.FirstTry), row("answered after repairs", s.Repaired),
					row("clarifying questions", s.Clarified), row("refusals", s.Refused), row("failures", s.Failed),
					row("rated right", s.Right), row("rated wrong", s.Wrong),
				})
			})
		},
	}
}

// draftQuestion is the part of an evaluation's question that a rating can fill.
type draftQuestion struct {
	ID       string                     `json:"id"`
	Database string                     `json:"database"`
	Question string                     `json:"question"`
	Expect   string                     `json:"expect"`
	Gold     map[schema.Engine][]string `json:"gold"`
}

func feedbackExportCommand(f *questionFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "export",
		Short: "Print right and corrected answers as draft gold questions for sluice eval, one JSON line each",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ratings, err := f.ratings(cmd, nlq.Filter{})
			if err != nil {
				return err
			}
			lines := json.NewEncoder(cmd.OutOrStdout())
			lines.SetEscapeHTML(false)
			for _, r := range nlq.Latest(ratings) {
				if r.GoodSQL() == "" {
					continue
				}
				err := lines.Encode(draftQuestion{
					ID: "feedback_" + r.ID, Database: r.Database, Question: r.Question, Expect: "answer",
					Gold: map[schema.Engine][]string{r.Engine: {r.GoodSQL()}},
				})
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
}
