package main

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/operate"
	"github.com/sluice/sluice/internal/render"
)

func init() { commands = append(commands, statusCommand) }

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "List a running gateway's connections, pools, and slowest and most refused statements",
		Args:  cobra.NoArgs,
	}
	find := instanceFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object for each instance, with every connection")
	ready := cmd.Flags().Bool("ready", false, "only check what /readyz checks, and fail unless it holds")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *ready {
			return order(cmd, find, operate.Order{Act: operate.Check})
		}
		instances, err := find()
		for _, instance := range instances {
			status, failure := instance.Status(cmd.Context())
			if failure == nil && *asJSON {
				failure = render.JSON(cmd.OutOrStdout(), status)
			} else if failure == nil {
				failure = status.Write(cmd.OutOrStdout())
			}
			err = errors.Join(err, failure)
		}
		return err
	}
	return cmd
}

type finder func() ([]operate.Instance, error)

// instanceFlags adds the flags that choose running gateways. Without them it is
// those of ./sluice.yaml, or where there is no such file, the only one that runs.
func instanceFlags(cmd *cobra.Command) finder {
	path := configFlag(cmd)
	pid := cmd.Flags().Int("pid", 0, "the gateway's process `id`, where several run")
	return func() ([]operate.Instance, error) {
		if _, missing := os.Stat(*path); *pid == 0 && (missing == nil || cmd.Flags().Changed("config")) {
			found, err := operate.Find(*path)
			if err == nil && found == nil {
				err = fmt.Errorf("no gateway of this account serves %s; "+
					"run this as the account that runs sluice serve, or choose another with --config or --pid", *path)
			}
			return found, err
		}
		all, err := operate.Find("")
		all = slices.DeleteFunc(all, func(i operate.Instance) bool { return *pid != 0 && i.PID != *pid })
		switch {
		case err != nil:
			return nil, err
		case len(all) == 0:
			return nil, errors.New("no such gateway runs under this account; run this as the account that runs sluice serve")
		case len(all) > 1:
			return nil, fmt.Errorf("several gateways run, as processes %v; choose one with --config or --pid", all)
		}
		return all, nil
	}
}
