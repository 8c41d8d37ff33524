package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/setup"
)

func init() { commands = append(commands, policyCommand) }

func policyCommand() *cobra.Command {
	check := &cobra.Command{
		Use:   "check [SQL]",
		Short: "Show what each role sees, or what would become of a statement",
		Long: `Check tests the rules against the live schema and prints what each role sees. Given
SQL, it prints the verdict, the rewritten text and the estimate, and runs nothing.`,
		Example: `  sluice policy check
  sluice policy check --user ana "SELECT * FROM customers"`,
		Args: cobra.MaximumNArgs(1),
	}
	path, selection := configFlag(check), selectionFlags(check)
	check.Flags().StringVarP(&selection.User, "user", "u", "", "only this `user` (default: the first of each role)")
	check.MarkFlagsMutuallyExclusive("user", "role")
	check.RunE = func(cmd *cobra.Command, args []string) error {
		file, err := config.Load(*path)
		if err != nil {
			return err
		}
		if len(args) == 0 {
			return setup.Describe(cmd.Context(), cmd.OutOrStdout(), file, *selection)
		}
		file.Audit = config.Audit{} // Nothing runs, and no user has asked for anything.
		if file.MaskKey != "" {
			file.MaskKey = "(mask_key)" // The rewritten text holds it.
		}
		gate, closeGate, err := openGate(cmd.Context(), file)
		if err != nil {
			return err
		}
		defer closeGate()
		return setup.Try(cmd.Context(), cmd.OutOrStdout(), file, gate, *selection, args[0])
	}
	return group("policy", "Check the access rules", check)
}

func selectionFlags(cmd *cobra.Command) *setup.Selection {
	var selection setup.Selection
	cmd.Flags().StringVarP(&selection.Database, "database", "d", "", "only this `database`")
	cmd.Flags().StringVar(&selection.Role, "role", "", "only this `role`")
	return &selection
}
