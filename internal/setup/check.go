package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

// Describe checks the rules against the live schemas, and writes what each role sees.
func Describe(ctx context.Context, out io.Writer, file *config.File, selection Selection) error {
	databases, err := selection.databases(file)
	if err != nil {
		return err
	}
	var failures []error
	for _, database := range databases {
		accesses, err := bindRoles(ctx, file, database, selection.Role)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		for _, role := range sortedKeys(accesses) {
			limits := file.Roles[role].Limits.WithDefaults()
			fmt.Fprintln(out, render.Line(fmt.Sprintf("Role %s on %s (users: %s)", role, database, list(usersOf(file, role)))))
			fmt.Fprintf(out, "A statement may return %s rows and %s, read %s rows, and take %s.\n\n",
				humanize.Comma(limits.Rows), humanize.IBytes(uint64(limits.Bytes)), humanize.Comma(limits.ScanRows), limits.Time)
			failures = append(failures, render.Table(out, []string{"table", "access"}, describeTables(accesses[role])))
			fmt.Fprintln(out)
		}
	}
	return errors.Join(failures...)
}

func usersOf(file *config.File, role string) []string {
	return slices.DeleteFunc(sortedKeys(file.Users), func(user string) bool { return file.Users[user].Role != role })
}

// served leaves out system relations, and MySQL's other databases unless a rule opens them.
func served(access *policy.Access, t *schema.Table) bool {
	c := access.Catalog
	return !t.System && (c.Server.Engine == schema.Postgres || t.Name.Schema == c.Database || !access.Table(t).Denied)
}

func describeTables(access *policy.Access) [][]*string {
	var rows [][]*string
	for _, t := range access.Catalog.Tables {
		if !served(access, t) {
			continue
		}
		var parts []string
		switch rules := access.Table(t); {
		case rules.Denied:
			parts = []string{"denied: " + rules.Reason}
		case t.Unreadable:
			parts = []string{"the login " + access.Catalog.Login + " may not read it"}
		case access.NoRows(t):
			parts = []string{`the server's row security leaves no rows; see "sluice doctor"`}
		case !rules.Protected():
			parts = []string{"all"}
		default:
			if columns := describeColumns(sortedKeys(rules.Hidden), rules.Masks); columns != "" {
				parts = append(parts, columns)
			}
			for _, filter := range rules.Filters {
				parts = append(parts, "rows where "+filter)
			}
		}
		rows = append(rows, render.Row(policy.Pattern(access.Catalog, t.Name), strings.Join(parts, "; ")))
	}
	return rows
}

func describeColumns(hidden []string, masks map[string]policy.Mask) string {
	var parts []string
	for _, column := range hidden {
		parts = append(parts, column+" hidden")
	}
	for _, column := range sortedKeys(masks) {
		parts = append(parts, fmt.Sprintf("%s masked (%s)", column, masks[column]))
	}
	return render.Line(strings.Join(parts, ", "))
}

// Try passes a statement through the gate without running it, as the selected
// user or as the first user of each role. It fails if any of them is refused.
func Try(
	ctx context.Context, out io.Writer, file *config.File, gate *proxy.Gate, selection Selection, sql string,
) error {
	databases, err := selection.databases(file)
	if err != nil {
		return err
	}
	if len(databases) > 1 {
		return fmt.Errorf("choose the statement's database with --database from %s", list(databases))
	}
	var tried, refused []string
	for _, role := range sortedKeys(file.Roles) {
		users := usersOf(file, role)
		_, served := file.Roles[role].Databases[databases[0]]
		if !served || len(users) == 0 || selection.Role != "" && selection.Role != role {
			continue
		}
		user := cmp.Or(selection.User, users[0])
		report, err := try(ctx, gate, proxy.Login{User: user, Database: databases[0], Interface: "cli"}, sql)
		if tried = append(tried, user); err != nil {
			refused = append(refused, user)
		}
		fmt.Fprintln(out, render.Text(fmt.Sprintf("As %s (role %s) on %s\n%s", user, role, databases[0], report)))
	}
	switch {
	case len(tried) == 0:
		return errors.New("no user has a role with rules for " + databases[0] + "; add one under users")
	case len(refused) > 0:
		return fmt.Errorf("the statement would not run for %s", list(refused))
	}
	return nil
}

func try(ctx context.Context, gate *proxy.Gate, login proxy.Login, sql string) (report string, err error) {
	result := &proxy.Result{}
	session, err := gate.Open(ctx, login, nil)
	if err == nil {
		defer session.Close()
		result, err = session.Query(ctx, proxy.Request{SQL: sql, NoExec: true}, &proxy.Table{})
	}
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
		report = fmt.Sprintf("verdict:   refused (%s, SQLSTATE %s): %v\n", refusal.Rule, refusal.Cause.SQLState(), err)
	} else if err != nil {
		report = fmt.Sprintf("verdict:   the server refuses it: %v\n", err)
	} else {
		report = "verdict:   admitted\n"
	}
	if result.Checked != nil {
		report += "rewritten: " + result.Checked.SQL() + "\n"
	}
	if err == nil || result.Event.Estimate > 0 {
		report += "estimate:  " + humanize.Commaf(math.Round(result.Event.Estimate)) + " rows read\n"
	}
	for _, warning := range result.Warnings {
		report += "warning:   " + warning + "\n"
	}
	return report, err
}
