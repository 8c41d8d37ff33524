package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/service"
	"github.com/sluice/sluice/proxy"
	"github.com/sluice/sluice/proxy/mysql"
	"github.com/sluice/sluice/proxy/postgres"
)

const defaultConfig = "sluice.yaml"

// configFlag adds --config to a command and to its subcommands.
func configFlag(cmd *cobra.Command) *string {
	return cmd.PersistentFlags().StringP("config", "c", defaultConfig, "the configuration `file`")
}

func serviceOptions() service.Options {
	return service.Options{
		Protocols: []service.Protocol{
			{Engine: postgres.Engine{}, Serve: postgres.Serve},
			{Engine: mysql.Engine{}, Serve: mysql.Serve},
		},
		Version: version(),
	}
}

// openGate returns a gate for one command, and the function that closes it.
func openGate(ctx context.Context, file *config.File) (*proxy.Gate, func(), error) {
	return service.Open(ctx, file, serviceOptions())
}
