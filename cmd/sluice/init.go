package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/setup"
)

func init() { commands = append(commands, initCommand) }

func initCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init ADMIN_URL",
		Short: "Create a read-only login and write a first configuration",
		Long: `Init shows what it will do, creates a read-only login, and writes a configuration in
which columns that look secret are hidden and personal ones are masked. The
administrator need not be a superuser, and their password is not stored.`,
		Example: "  sluice init postgres://admin:password@localhost:5432/shop",
		Args:    cobra.ExactArgs(1),
	}
	var options setup.InitOptions
	path, flags := configFlag(cmd), cmd.Flags()
	flags.StringVar(&options.Login, "login", "", "the `name` of the login to create (default sluice_ro)")
	flags.StringVar(&options.Share, "share", "", "`what` the model may see: schema, values or rows")
	flags.BoolVarP(&options.Yes, "yes", "y", false, "ask nothing")
	flags.BoolVar(&options.DryRun, "dry-run", false, "show the plan, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.AdminURL, options.Path, options.Ask = args[0], *path, cmd.InOrStdin()
		return setup.Init(cmd.Context(), cmd.OutOrStdout(), options)
	}
	return cmd
}
