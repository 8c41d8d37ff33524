package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/setup"
)

func init() { commands = append(commands, grantsCommand) }

func grantsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "grants",
		Short: "Print the SQL for a login for each role, so that the server enforces the policy too",
		Args:  cobra.NoArgs,
	}
	path, selection := configFlag(cmd), selectionFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		file, err := config.Load(*path)
		if err != nil {
			return err
		}
		return setup.Grants(cmd.Context(), cmd.OutOrStdout(), file, *selection)
	}
	return cmd
}
