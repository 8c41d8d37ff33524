package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/assistant"
	"github.com/sluice/sluice/internal/caller"
	"github.com/sluice/sluice/proxy"
)

func init() { commands = append(commands, mcpCommand) }

func mcpCommand() *cobra.Command {
	var f questionFlags
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve an AI assistant over MCP, on standard input and output",
		Example: `  sluice mcp --url postgres://shop_ro:secret@localhost:5432/shop
  sluice mcp --config /etc/sluice/sluice.yaml --user ana`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.withGate(cmd.Context(), func(gate *proxy.Gate) error {
				login := proxy.Login{User: f.user, Interface: "mcp"}
				return assistant.ServeStdio(cmd.Context(), version(), caller.Caller{Gate: gate, Login: login})
			})
		},
	}
	f.config = configFlag(cmd)
	cmd.Flags().StringVar(&f.url, "url", "", "one database's `URL`, in place of a configuration")
	cmd.Flags().StringVar(&f.user, "user", "", "the `name` of the user to act for; needed if there are several")
	cmd.MarkFlagsMutuallyExclusive("config", "url")
	return cmd
}
