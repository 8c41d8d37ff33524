package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/demo"
	"github.com/sluice/sluice/policy/schema"
)

func sampleCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "sql postgres|mysql DATABASE FILE",
		Short: "Write SQL that fills an empty database with the sample shop",
		Long: `Write SQL that fills an empty database with the sample shop.

It also creates the read-only login shop_ro, with the password in SHOP_PASSWORD.`,
		Args: cobra.ExactArgs(3),
		RunE: func(_ *cobra.Command, args []string) error {
			engine, password := schema.Engine(args[0]), os.Getenv("SHOP_PASSWORD")
			if engine != schema.Postgres && engine != schema.MySQL {
				return fmt.Errorf("the engine is %q; give postgres or mysql", engine)
			}
			if password == "" {
				return errors.New("set SHOP_PASSWORD to a password for the login shop_ro")
			}
			scripts, err := demo.Scripts(engine, args[1], password, time.Now())
			if err != nil {
				return err
			}
			var text strings.Builder
			for _, script := range scripts {
				text.WriteString(strings.TrimRight(script, ";\n") + ";\n")
			}
			// The database server's own account has to read it.
			return os.WriteFile(args[2], []byte(text.String()), 0o644)
		},
	}
}
