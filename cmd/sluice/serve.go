package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/service"
)

func init() { commands = append(commands, serveCommand) }

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [URL]",
		Short: "Run the gateway, for one database's URL or for a configuration file",
		Example: `  sluice serve postgres://shop_ro:secret@localhost:5432/shop
  sluice serve --config sluice.yaml`,
		Args: cobra.MaximumNArgs(1),
	}
	path := configFlag(cmd)
	listen := cmd.Flags().String("listen", "", "with a URL, the port or `host:port` to listen on")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var file *config.File
		var err error
		switch {
		case len(args) == 1 && cmd.Flags().Changed("config"):
			err = errors.New("give a URL or --config, not both")
		case len(args) == 1:
			file, err = config.FromURL(args[0], *listen)
		case *listen != "":
			err = errors.New("--listen goes with a URL; with a configuration file, set its listen block")
		default:
			file, err = config.Load(*path)
		}
		if err != nil {
			return err
		}
		return service.Run(cmd.Context(), file, serviceOptions())
	}
	return cmd
}
