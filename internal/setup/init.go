package setup

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	driver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/internal/password"
	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// InitOptions say what Init sets up.
type InitOptions struct {
	AdminURL string
	// Path is the file to write, and Login the login to create; empty for a free name.
	Path, Login string
	// Share is model.share. Where it is empty, Init asks.
	Share string
	// Yes skips the questions, and DryRun stops after the plan.
	Yes, DryRun bool
	// Ask reads the answers to questions.
	Ask io.Reader
}

// Init creates a read-only login and writes a first configuration. It changes
// no login and no file that exists, and keeps nothing of the administrator's password.
func Init(ctx context.Context, out io.Writer, options InitOptions) error {
	if _, err := os.Lstat(options.Path); err == nil {
		return fmt.Errorf("%s exists, and init never overwrites; move it, or name another file with --config", options.Path)
	}
	if err := (nlq.Config{Share: options.Share}).Validate(); err != nil {
		return err
	}
	admin, err := dburl.Parse(options.AdminURL)
	if err != nil {
		return err
	}
	connector, err := admin.Connector()
	if err != nil {
		return err
	}
	i := &initializer{InitOptions: options, out: out, admin: admin, db: sql.OpenDB(connector)}
	defer i.db.Close()
	if err := i.plan(ctx); err != nil || i.DryRun {
		return err
	}
	if err := i.confirm(ctx); err != nil {
		return err
	}
	// The file is claimed first, so that no login is made whose password has nowhere to go.
	file, err := os.OpenFile(i.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := i.createLogin(ctx); err != nil {
		return errors.Join(err, os.Remove(i.Path))
	}
	return i.finish(ctx, file)
}

type initializer struct {
	InitOptions
	out   io.Writer
	admin *dburl.URL
	db    *sql.DB
	login catalog.Login
	// seen is the catalog as the administrator finds it.
	seen *schema.Catalog
}

func (i *initializer) say(format string, args ...any) {
	fmt.Fprintln(i.out, render.Text(fmt.Sprintf(format, args...)))
}

func (i *initializer) plan(ctx context.Context) (err error) {
	if i.seen, err = readCatalog(ctx, i.AdminURL); err != nil {
		return err
	}
	i.login = catalog.Login{Engine: i.admin.Engine, Database: i.seen.Database, Name: i.Login, Password: "(random)"}
	if i.Login == "" {
		i.login.Name = i.freeName(ctx)
	}
	if len(i.login.Name) > longestLogin[i.login.Engine] {
		return fmt.Errorf("the login name %s is too long for this server", i.login.Name)
	}
	var beyond []schema.Name
	if i.admin.Engine == schema.Postgres {
		reader, err := catalog.Open(i.AdminURL)
		if err != nil {
			return err
		}
		defer reader.Close()
		if i.login.Schemas, beyond, err = reader.Grantable(ctx); err != nil {
			return err
		}
		if len(i.login.Schemas) == 0 {
			return fmt.Errorf("%s may not let others read any table; use the URL of their owner", i.admin)
		}
	}
	i.say("sluice init will run this as %s:\n\n    %s;\n", i.admin, strings.Join(i.login.Statements(), ";\n    "))
	if len(beyond) > 0 {
		i.say("%s may not let others read %s. Their owner can grant them later.\n", i.admin.User, list(beyond))
	}
	rules, _ := guessRules(i.seen)
	i.say("It will write %s, with the users analyst and bi. They may read every table, except:\n", i.Path)
	for _, table := range sortedKeys(rules.Tables) {
		i.say("    %s: %s", render.Line(table), describeColumns(rules.Tables[table].Hide, rules.Tables[table].Mask))
	}
	if len(rules.Tables) == 0 {
		i.say("    nothing: no column's name looks secret or personal")
	}
	i.say("")
	return nil
}

// freeName returns a name that no login has. An administrator who cannot list logins gets a random one.
func (i *initializer) freeName(ctx context.Context) string {
	query := "SELECT count(*) FROM pg_catalog.pg_roles WHERE rolname = $1"
	if i.admin.Engine == schema.MySQL {
		query = "SELECT count(*) FROM mysql.user WHERE user = ?"
	}
	const usual = "sluice_ro"
	var taken int
	if i.db.QueryRowContext(ctx, query, usual).Scan(&taken) == nil && taken == 0 {
		return usual
	}
	return usual + "_" + strings.ToLower(rand.Text()[:5])
}

func (i *initializer) confirm(ctx context.Context) error {
	if i.Yes {
		return nil
	}
	lines := bufio.NewScanner(i.Ask)
	ask := func(question string) bool {
		fmt.Fprint(i.out, question+" [y/N] ")
		answered := make(chan bool, 1)
		go func() {
			answered <- lines.Scan() && strings.HasPrefix(strings.ToLower(strings.TrimSpace(lines.Text())), "y")
		}()
		select {
		case yes := <-answered:
			return yes
		case <-ctx.Done():
			return false
		}
	}
	if !ask("Go ahead?") {
		return errors.New("nothing was changed; answer y, or pass --yes")
	}
	if i.Share == "" && ask("Answers are better when the model sees the common values of category-like columns, such as\n"+
		"order statuses. Hidden and masked columns are never sent. Share them (model.share: values)?") {
		i.Share = nlq.ShareValues
	}
	return ctx.Err()
}

// createLogin makes the whole login or none of it.
func (i *initializer) createLogin(ctx context.Context) error {
	i.login.Password = rand.Text() + "-x1" // Servers' password rules ask for each kind of character.
	if i.login.Engine == schema.Postgres {
		// A verifier keeps the password out of the server's log, but a server that judges passwords refuses one.
		hashed := i.login
		hashed.Password = password.Verifiers(hashed.Password, false)
		if i.create(ctx, hashed) == nil {
			return nil
		}
	}
	return i.create(ctx, i.login)
}

func (i *initializer) create(ctx context.Context, sent catalog.Login) error {
	tx, err := i.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for n, statement := range sent.Statements() {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			err = errors.Join(i.explain(err), tx.Rollback())
			if n > 0 && sent.Engine == schema.MySQL { // It has no transactions for accounts.
				_, dropErr := i.db.ExecContext(context.WithoutCancel(ctx), "DROP USER "+strings.Join(sent.Accounts(), ", "))
				err = errors.Join(err, dropErr)
			}
			return err
		}
	}
	return tx.Commit()
}

func (i *initializer) explain(err error) error {
	postgresErr, _ := errors.AsType[*pgconn.PgError](err)
	mysqlErr, _ := errors.AsType[*driver.MySQLError](err)
	if postgresErr != nil && postgresErr.Code == "42710" || mysqlErr != nil && mysqlErr.Number == 1396 {
		return fmt.Errorf("the login %s exists, and init changes none; name another with --login", i.login.Name)
	}
	return fmt.Errorf("nothing was changed: %w; %s must be able to create logins and to grant reading, "+
		"as a managed service's administrator can", err, i.admin.User)
}

// finish writes the file whatever else fails, since only it holds the new password.
func (i *initializer) finish(ctx context.Context, file *os.File) error {
	url := i.admin.WithLogin(i.login.Name, i.login.Password)
	c, unusable := readCatalog(ctx, url)
	if unusable == nil {
		unusable = checkLogin(ctx, url)
	}
	c = cmp.Or(c, i.seen)
	rules, access := guessRules(c)
	first := newFirstFile(c, url, cmp.Or(i.Share, nlq.ShareSchema), rules)
	if err := errors.Join(first.write(file), file.Close()); err != nil {
		return fmt.Errorf("the login %s was created, but writing failed: %w; drop it and try again", i.login.Name, err)
	}
	i.say("Created the login %s, and wrote %s. Only you can read it: it holds the passwords.", i.login.Name, i.Path)
	if views := shutViews(access); len(views) > 0 {
		i.say("\nThese views are refused; \"sluice policy check\" says why: %s", list(views))
	}
	if warning := catalog.RowSecurity(c); warning != "" && c != i.seen {
		i.say("\nWarning: %s", warning)
	}
	if strong, ok := errors.AsType[*catalog.TooStrong](unusable); ok && strong.Revoke != "" {
		return fmt.Errorf("%s, so sluice will not start until an administrator runs:\n\n    %s;", strong.Grant, strong.Revoke)
	}
	if unusable != nil {
		return fmt.Errorf("the new login does not work yet: %w\nOnce that is mended, run \"sluice doctor\"", unusable)
	}
	i.say("\nNext, with the analyst's password from the file:\n\n    sluice serve --config %s\n    %s",
		i.Path, first.client())
	return nil
}

func shutViews(access *policy.Access) []string {
	var names []string
	for _, t := range access.Catalog.Tables {
		if t.IsView() && served(access, t) && access.Table(t).Denied {
			names = append(names, policy.Pattern(access.Catalog, t.Name))
		}
	}
	return names
}
