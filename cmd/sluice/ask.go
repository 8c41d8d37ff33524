package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sluice/sluice/internal/ask"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/proxy"
)

func init() { commands = append(commands, askCommand) }

func askCommand() *cobra.Command {
	var f questionFlags
	var options ask.Options
	cmd := &cobra.Command{
		Use:   "ask [QUESTION]",
		Short: "Ask a database a question; with none, hold a conversation",
		Example: `  sluice ask "top 5 customers by revenue"
  sluice ask --url postgres://shop_ro:secret@localhost/shop --csv "orders by month" > orders.csv`,
		RunE: func(cmd *cobra.Command, words []string) error {
			return f.withGate(cmd.Context(), func(gate *proxy.Gate) error {
				options.JSON = f.json
				client := &ask.Client{
					Options: options, Gate: gate, User: f.user, Database: f.database,
					Out: cmd.OutOrStdout(), Log: cmd.ErrOrStderr(),
				}
				defer client.Close()
				if len(words) > 0 {
					return client.Ask(cmd.Context(), strings.Join(words, " "), false)
				}
				fmt.Fprintln(client.Log, "sluice:", gate.Translator().Config().Disclosure())
				return client.Converse(cmd.Context(), os.Stdin, typing())
			})
		},
	}
	f.add(cmd, "the `name` of the user who asks; needed if there are several")
	flags := cmd.Flags()
	flags.BoolVar(&options.CSV, "csv", false, "print the rows as CSV, safe to open in a spreadsheet")
	flags.BoolVar(&options.NoExec, "no-exec", false, "print the SQL, and do not run it")
	flags.BoolVar(&options.ShowPrompt, "show-prompt", false, "print what the model would get, and send nothing")
	flags.BoolVar(&options.Explain, "explain", false, "add the tables sent, attempts, checks, tokens, cost and time")
	cmd.MarkFlagsMutuallyExclusive("json", "csv")
	return cmd
}

// typing reports whether a person is at standard input.
func typing() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// questionFlags are shared by the commands about questions.
type questionFlags struct {
	config              *string
	url, user, database string
	json                bool
}

// add leaves out --user where it has no help.
func (f *questionFlags) add(cmd *cobra.Command, userHelp string) {
	flags := cmd.PersistentFlags()
	f.config = configFlag(cmd)
	flags.StringVar(&f.url, "url", "", "one database's `URL`, in place of a configuration")
	flags.StringVar(&f.database, "database", "", "the database's `name`, if there are several")
	flags.BoolVar(&f.json, "json", false, "print JSON")
	if userHelp != "" {
		flags.StringVar(&f.user, "user", "", userHelp)
	}
	cmd.MarkFlagsMutuallyExclusive("config", "url")
}

func (f *questionFlags) load() (*config.File, error) {
	if f.url != "" {
		return config.FromURL(f.url, "")
	}
	return config.Load(*f.config)
}

// withTranslator runs work on the store and the knowledge files, with no database
// open. Without a configuration it uses the store that "serve URL" uses.
func (f *questionFlags) withTranslator(work func(*nlq.Translator) error) error {
	options := nlq.Options{Knowledge: map[string]string{}}
	if _, err := os.Stat(*f.config); *f.config != defaultConfig || !errors.Is(err, fs.ErrNotExist) {
		file, err := f.load()
		if err != nil {
			return err
		}
		if _, known := file.Databases[f.database]; f.database != "" && !known {
			return fmt.Errorf("the configuration has no database %q", f.database)
		}
		options.Model, options.Store = file.Model, file.Store
		for name, database := range file.Databases {
			options.Knowledge[name] = database.Knowledge
		}
	}
	translator, err := nlq.New(options)
	if err != nil {
		return err
	}
	return errors.Join(work(translator), translator.Close())
}

// chooseUser returns the user that --user names, or the only one.
func chooseUser(file *config.File, name string) (string, error) {
	names := slices.Sorted(maps.Keys(file.Users))
	if name == "" && len(names) == 1 {
		return names[0], nil
	}
	if !slices.Contains(names, name) {
		return "", fmt.Errorf("name one of the configuration's users with --user: %s", strings.Join(names, ", "))
	}
	return name, nil
}

// withGate runs work with the databases open, and the user chosen.
func (f *questionFlags) withGate(ctx context.Context, work func(*proxy.Gate) error) error {
	file, err := f.load()
	if err != nil {
		return err
	}
	if f.user, err = chooseUser(file, f.user); err != nil {
		return err
	}
	gate, closeGate, err := openGate(ctx, file)
	if err != nil {
		return err
	}
	defer closeGate()
	if err := work(gate); err != nil {
		// A server's error can quote a row.
		return errors.New(render.Text(err.Error()))
	}
	return nil
}

// withSession runs work as the user, in one database.
func (f *questionFlags) withSession(ctx context.Context, work func(*nlq.Translator, *proxy.Session) error) error {
	return f.withGate(ctx, func(gate *proxy.Gate) error {
		if names := gate.Databases(f.user, ""); f.database == "" && len(names) != 1 {
			return fmt.Errorf("name a database with --database; %s may use: %s", f.user, strings.Join(names, ", "))
		} else if f.database == "" {
			f.database = names[0]
		}
		session, err := gate.Open(ctx, proxy.Login{User: f.user, Database: f.database, Interface: "cli"}, nil)
		if err != nil {
			return err
		}
		defer session.Close()
		return work(gate.Translator(), session)
	})
}

// list prints items as JSON, or as a table with one row each.
func list[T nlq.Translation | nlq.Trace | nlq.Feedback](
	cmd *cobra.Command, asJSON bool, items []T, header string, row func(T) []string,
) error {
	if asJSON {
		return render.JSON(cmd.OutOrStdout(), items)
	}
	rows := make([][]*string, len(items))
	for i, item := range items {
		rows[i] = render.Row(row(item)...)
	}
	return render.Table(cmd.OutOrStdout(), strings.Fields(header), rows)
}

// group is a command that only holds others. Unlike cobra's default, it fails for an unknown one.
func group(name, short string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(subcommands...)
	return cmd
}
