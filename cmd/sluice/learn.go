package main

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/nlq/knowledge"
	"github.com/sluice/sluice/proxy"
)

func init() { commands = append(commands, learnCommand) }

func learnCommand() *cobra.Command {
	var f questionFlags
	var options nlq.LearnOptions
	var apply bool
	cmd := &cobra.Command{
		Use:   "learn",
		Short: "Propose knowledge from failures, repairs and feedback, as a diff of the knowledge file",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.withSession(cmd.Context(), func(t *nlq.Translator, session *proxy.Session) error {
				path, err := t.KnowledgePath(f.database)
				if err != nil {
					return err
				}
				options.Progress = func(doing string) { cmd.PrintErrln(render.Line(doing) + "…") }
				lessons, err := t.Learn(cmd.Context(), session.Database(), session.Asker(), options)
				if err != nil {
					return err
				}
				drafts, err := showLessons(cmd, lessons, path, f.json)
				if err != nil || !apply || len(drafts) == 0 {
					return err
				}
				if typing() {
					drafts = chooseDrafts(cmd, drafts)
				}
				if err := t.Apply(f.database, drafts); err != nil {
					return err
				}
				nlq.AwaitPoll(cmd.Context())
				cmd.PrintErrf("Added %s to %s.\n", english.Plural(len(drafts), "section", ""), path)
				return nil
			})
		},
	}
	f.add(cmd, "the `name` of the user as whom SQL is checked; needed if there are several")
	flags := cmd.Flags()
	flags.BoolVar(&apply, "apply", false, "add the sections to the file; on a terminal, ask about each")
	flags.IntVar(&options.Failures, "failures", 10, "the most failed questions that the model drafts a section for")
	flags.IntVar(&options.Descriptions, "descriptions", 10, "the most undocumented tables that the model describes")
	return cmd
}

// showLessons prints the diff, with its reasons on standard error.
func showLessons(cmd *cobra.Command, lessons nlq.Lessons, path string, asJSON bool) ([]knowledge.Draft, error) {
	var drafts []knowledge.Draft
	for _, p := range lessons.Proposals {
		drafts = append(drafts, p.Draft)
	}
	if asJSON {
		return drafts, render.JSON(cmd.OutOrStdout(), lessons)
	}
	for _, skipped := range lessons.Skipped {
		cmd.PrintErrln("Skipped", render.Line(skipped))
	}
	for _, p := range lessons.Proposals {
		cmd.PrintErrln("Proposed", render.Line(p.Title+": "+p.Reason))
	}
	cmd.PrintErrf("%s, from %s ($%.4f). Nothing reaches a prompt until it is applied, with --apply or patch.\n",
		english.Plural(len(drafts), "proposal", ""), english.Plural(lessons.Spent.Calls, "model call", ""),
		lessons.Spent.Dollars)
	diff, err := knowledge.Diff(path, drafts)
	if err == nil {
		_, err = fmt.Fprint(cmd.OutOrStdout(), render.Text(diff))
	}
	return drafts, err
}

func chooseDrafts(cmd *cobra.Command, drafts []knowledge.Draft) (chosen []knowledge.Draft) {
	answers := bufio.NewScanner(os.Stdin)
	for _, draft := range drafts {
		cmd.PrintErrf("Add %q? [y/N] ", draft.Title)
		if !answers.Scan() || cmd.Context().Err() != nil {
			return nil
		}
		if strings.HasPrefix(strings.ToLower(strings.TrimSpace(answers.Text())), "y") {
			chosen = append(chosen, draft)
		}
	}
	return chosen
}
