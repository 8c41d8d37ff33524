package main

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/audit"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/render"
)

func init() { commands = append(commands, auditCommand) }

func auditCommand() *cobra.Command {
	return group("audit", "Verify and read the audit log", auditVerifyCommand(), auditTailCommand(), auditStatsCommand())
}

// logCommand reads the log that its argument names, or else the configuration's.
func logCommand(name, short string, read func(cmd *cobra.Command, path string) error) *cobra.Command {
	cmd := &cobra.Command{Use: name + " [FILE]", Short: short, Args: cobra.MaximumNArgs(1)}
	configPath := configFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if len(paths) == 0 {
			file, err := config.Load(*configPath)
			if err != nil {
				return fmt.Errorf("%w\nor name the log itself: %s FILE", err, cmd.CommandPath())
			}
			if file.Audit.Path == "" {
				return fmt.Errorf("%s keeps no audit log; set audit.path", *configPath)
			}
			paths = []string{file.Audit.Path}
		}
		err := read(cmd, paths[0])
		if errors.Is(err, fs.ErrPermission) {
			err = fmt.Errorf("%w; run this as the account that runs sluice serve", err)
		}
		return err
	}
	return cmd
}

func auditVerifyCommand() *cobra.Command {
	var pinned string
	cmd := logCommand("verify", "Check that no line was changed, added, removed or moved",
		func(cmd *cobra.Command, path string) error {
			chain, err := audit.Verify(path, pinned)
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), chain)
			}
			return err
		})
	cmd.Flags().StringVar(&pinned, "hash", "", "a `hash` that an earlier run printed, which the chain must still hold")
	return cmd
}

func auditTailCommand() *cobra.Command {
	var lines uint32
	var follow, asJSON bool
	cmd := logCommand("tail", "Print the latest records", func(cmd *cobra.Command, path string) error {
		return audit.Tail(cmd.Context(), path, int(lines), follow, func(line audit.Line) error {
			if asJSON {
				return line.WriteJSON(cmd.OutOrStdout())
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), line)
			return err
		})
	})
	cmd.Flags().Uint32VarP(&lines, "lines", "n", 20, "how many records")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new records")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print whole records, a line of JSON each")
	return cmd
}

func auditStatsCommand() *cobra.Command {
	var age time.Duration
	var asJSON bool
	cmd := logCommand("stats", "Add up the records, by user and by rule", func(cmd *cobra.Command, path string) error {
		var since time.Time
		if age != 0 {
			since = time.Now().Add(-age.Abs())
		}
		stats, err := audit.Summarise(path, since)
		if err != nil {
			return err
		}
		if asJSON {
			return render.JSON(cmd.OutOrStdout(), stats)
		}
		return stats.Write(cmd.OutOrStdout())
	})
	cmd.Flags().DurationVar(&age, "since", 0, "only records this recent, such as 24h")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
