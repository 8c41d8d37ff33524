package main

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq"
)

func init() { commands = append(commands, cacheCommand) }

func cacheCommand() *cobra.Command {
	f := &questionFlags{}
	cmd := group("cache", "List, clear and pin the SQL that questions were translated to",
		cacheListCommand(f), cacheClearCommand(f), cachePinCommand(f))
	f.add(cmd, "")
	return cmd
}

func cacheListCommand(f *questionFlags) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the cached translations; --json has their whole SQL", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.withTranslator(func(t *nlq.Translator) error {
				all, err := t.Translations(cmd.Context(), f.database)
				if err != nil {
					return err
				}
				return list(cmd, f.json, all, "id created database role question sql", func(tr nlq.Translation) []string {
					return []string{
						tr.ID[:12], tr.Created.Local().Format(time.DateTime), tr.Database, tr.Role,
						render.Clip(tr.Question, 80), render.Clip(tr.SQL, 200),
					}
				})
			})
		},
	}
}

func cacheClearCommand(f *questionFlags) *cobra.Command {
	return &cobra.Command{
		Use: "clear [ID]", Short: "Forget one translation, or all; running servers follow", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, ids []string) error {
			return f.withTranslator(func(t *nlq.Translator) error {
				var one nlq.Translation
				var err error
				if len(ids) > 0 {
					if one, err = t.Translation(cmd.Context(), ids[0]); err != nil {
						return err
					}
				}
				cleared, err := t.Evict(cmd.Context(), one.ID, f.database)
				if err != nil {
					return err
				}
				nlq.AwaitPoll(cmd.Context())
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Cleared %s.\n", english.Plural(int(cleared), "translation", ""))
				return err
			})
		},
	}
}

func cachePinCommand(f *questionFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "pin ID",
		Short: "Add a translation that you have reviewed to the knowledge file, as a verified pair for every role",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, ids []string) error {
			return f.withTranslator(func(t *nlq.Translator) error {
				tr, err := t.Translation(cmd.Context(), ids[0])
				if err == nil {
					err = t.Pin(tr)
				}
				if err != nil {
					return err
				}
				nlq.AwaitPoll(cmd.Context())
				_, err = fmt.Fprintln(cmd.OutOrStdout(), render.Text("Verified: "+tr.Question+"\n"+tr.SQL))
				return err
			})
		},
	}
}
