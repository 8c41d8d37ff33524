package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/setup"
)

func init() { commands = append(commands, doctorCommand) }

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the configuration, databases, logins, TLS and model, and say how to mend each",
		Args:  cobra.NoArgs,
	}
	path := configFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return setup.Doctor(cmd.Context(), cmd.OutOrStdout(), *path)
	}
	return cmd
}
