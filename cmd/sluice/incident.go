package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/operate"
	"github.com/sluice/sluice/internal/render"
)

func init() {
	for _, c := range []struct {
		use, short string
		act        operate.Act
	}{
		{"reload", "Reload a running gateway's configuration, as SIGHUP does, and say how it went", operate.Reload},
		{"cancel SESSION", "Cancel a session's statement", operate.Cancel},
		{"terminate SESSION", "End a session", operate.Terminate},
		{"pause", "Refuse questions; plain SQL still runs", operate.Pause},
		{"resume", "Take questions again", operate.Resume},
	} {
		commands = append(commands, func() *cobra.Command { return orderCommand(c.use, c.short, c.act) })
	}
	commands = append(commands, blockCommand, unblockCommand)
}

func blockCommand() *cobra.Command {
	return group("block", "Block a user or a statement's shape, until it is unblocked or the gateway restarts",
		orderCommand("user NAME", "End a user's sessions, and refuse new ones", operate.BlockUser),
		orderCommand("shape ID", "Stop and refuse the statements of a shape that sluice status lists", operate.BlockShape))
}

func unblockCommand() *cobra.Command {
	return group("unblock", "Lift a block",
		orderCommand("user NAME", "Let a user in again", operate.UnblockUser),
		orderCommand("shape ID", "Let a shape run again", operate.UnblockShape))
}

// orderCommand takes a target if use names one.
func orderCommand(use, short string, act operate.Act) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(strings.Count(use, " "))}
	find := instanceFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return order(cmd, find, operate.Order{Act: act, Target: strings.Join(args, "")})
	}
	return cmd
}

// order gives an order to each instance. One about a session need only succeed on the instance that has it.
func order(cmd *cobra.Command, find finder, order operate.Order) error {
	instances, err := find()
	for _, instance := range instances {
		said, failure := instance.Carry(cmd.Context(), order)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("process %v: %w", instance, failure))
			continue
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Process %v: %s.\n", instance, render.Line(said))
		if order.Act == operate.Cancel || order.Act == operate.Terminate {
			return nil
		}
	}
	return err
}
