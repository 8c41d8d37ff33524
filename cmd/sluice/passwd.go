package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/password"
)

func init() { commands = append(commands, passwdCommand) }

func passwdCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "passwd",
		Short: "Turn a password into verifiers, to store in the configuration in its place",
		Long: `Passwd reads a password from the terminal, or a line from standard input, and prints
the text to put after "password:" in the configuration.`,
		Args: cobra.NoArgs,
	}
	postgresOnly := cmd.Flags().Bool("postgres-only", false, "leave out MySQL's verifiers, which have no salt")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		plain, err := readNewPassword()
		if err != nil {
			return err
		}
		if plain == "" {
			return errors.New("the password is empty; type one, or send it on standard input")
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), password.Verifiers(plain, !*postgresOnly))
		return err
	}
	return cmd
}

func readNewPassword() (string, error) {
	input := int(os.Stdin.Fd())
	if !term.IsTerminal(input) {
		lines := bufio.NewScanner(transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop)))
		lines.Scan()
		return lines.Text(), lines.Err()
	}
	// In raw mode Ctrl-C is a key, so the terminal is always put back as it was.
	state, err := term.MakeRaw(input)
	if err != nil {
		return "", err
	}
	defer term.Restore(input, state) //nolint:errcheck // There is nothing else to try.
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "")
	first, err := terminal.ReadPassword("Password: ")
	if err != nil {
		return "", errors.New("no password was given")
	}
	if again, err := terminal.ReadPassword("Again: "); err != nil || again != first {
		return "", errors.New("the two passwords differ; try again")
	}
	return first, nil
}
