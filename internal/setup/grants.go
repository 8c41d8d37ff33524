package setup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/internal/password"
	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/internal/sqltext"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

var longestLogin = map[schema.Engine]int{schema.Postgres: 63, schema.MySQL: 32}

// Grants writes the SQL that gives each role a login of its own, which the
// server holds to what the role may read. The script can be run again.
func Grants(ctx context.Context, out io.Writer, file *config.File, selection Selection) error {
	databases, err := selection.databases(file)
	if err != nil {
		return err
	}
	if len(databases) > 1 {
		return fmt.Errorf("a script is for one database; choose with --database from %s", list(databases))
	}
	database := databases[0]
	accesses, err := bindRoles(ctx, file, database, selection.Role)
	if err != nil {
		return err
	}
	if len(accesses) == 0 {
		return errors.New("no role has rules for " + database)
	}
	var s script
	s.comment("Logins for the roles of %s. Run this in that database as an administrator, and again after", database)
	s.comment("the rules or the schema change. Row filters and masks stay sluice's work.")
	for _, role := range sortedKeys(accesses) {
		login, newURL, err := roleLogin(file, database, role)
		if err != nil {
			return err
		}
		s.WriteString("\n")
		if s.comment("Role %s", role); newURL != "" {
			s.comment("Once this has run, add to roles.%s.databases.%s:", role, database)
			s.comment("  url: %s", newURL)
		}
		limit := file.Roles[role].Limits.WithDefaults().Time
		if login.Engine == schema.Postgres {
			s.postgresLogin(login, accesses[role], limit)
		} else {
			s.mysqlLogin(login, accesses[role], limit)
		}
	}
	_, err = io.WriteString(out, s.String())
	return err
}

// roleLogin returns the login in a role's url, or else a new one and its URL.
func roleLogin(file *config.File, database, role string) (login catalog.Login, newURL string, err error) {
	main, err := dburl.Parse(file.Databases[database].URL)
	if err != nil {
		return login, "", err
	}
	login = catalog.Login{Engine: main.Engine, Database: main.Database, Name: "sluice_" + role, Password: rand.Text()}
	if len(file.Databases) > 1 {
		login.Name = "sluice_" + database + "_" + role
	}
	if text := file.Roles[role].Databases[database].URL; text != "" {
		own, err := dburl.Parse(text)
		if err != nil {
			return login, "", err
		}
		login.Name, login.Password = own.User, own.Password
	} else {
		newURL = main.WithLogin(login.Name, login.Password)
	}
	where := file.Locate("roles", role, "databases", database, "url")
	switch {
	case len(login.Name) > longestLogin[login.Engine]:
		err = fmt.Errorf("%s: the login name %s is too long; give the role a url with a shorter one", where, login.Name)
	case login.Password == "":
		err = fmt.Errorf("%s: the url has no password to give the login; put one in it", where)
	case usedElsewhere(file, database, role, login.Name, main):
		err = fmt.Errorf("%s: the login %s has another use, whose grants this script would replace; "+
			"give the role a url with a login of its own", where, login.Name)
	}
	return login, newURL, err
}

func usedElsewhere(file *config.File, database, role, login string, server *dburl.URL) bool {
	var urls []string
	for name, other := range file.Databases {
		urls = append(urls, other.URL)
		for otherRole, r := range file.Roles {
			if otherRole != role || name != database {
				urls = append(urls, r.Databases[name].URL)
			}
		}
	}
	return slices.ContainsFunc(urls, func(text string) bool {
		u, err := dburl.Parse(text)
		return err == nil && u.User == login && u.Address == server.Address
	})
}

type script struct{ strings.Builder }

func (s *script) comment(format string, args ...any) {
	s.WriteString("-- " + render.Line(fmt.Sprintf(format, args...)) + "\n")
}

func (s *script) add(format string, args ...any) { fmt.Fprintf(s, format+";\n", args...) }

func (s *script) postgresLogin(login catalog.Login, access *policy.Access, limit time.Duration) {
	name := func(parts ...string) string { return sqltext.Name(schema.Postgres, parts...) }
	role := name(login.Name)
	login.Password = password.Verifiers(login.Password, false)
	s.add("BEGIN")
	create := "BEGIN CREATE ROLE " + role + "; EXCEPTION WHEN duplicate_object THEN NULL; END"
	s.add("DO %s", sqltext.String(schema.Postgres, create))
	s.add("ALTER %s", login.Credentials())
	s.add("ALTER ROLE %s SET default_transaction_read_only = on", role)
	s.add("ALTER ROLE %s SET statement_timeout = %d", role, max(1, limit.Milliseconds()))
	var path []string
	for _, entry := range access.Catalog.DefaultPath {
		path = append(path, name(entry))
	}
	if len(path) > 0 {
		s.add("ALTER ROLE %s SET search_path = %s", role, strings.Join(path, ", "))
	}
	s.add("GRANT CONNECT ON DATABASE %s%s", name(login.Database), login.To())
	var schemas []string
	for _, t := range access.Catalog.Tables {
		if !t.System && !t.Unreadable {
			schemas = append(schemas, t.Name.Schema)
		}
	}
	for _, one := range slices.Compact(schemas) {
		s.add("REVOKE ALL ON ALL TABLES IN SCHEMA %s FROM %s", name(one), role)
		s.add("REVOKE ALL ON ALL SEQUENCES IN SCHEMA %s FROM %s", name(one), role)
	}
	reads, used := neededReads(access), map[string]bool{}
	for _, r := range reads {
		used[r.table.Name.Schema] = true
	}
	for _, f := range neededFunctions(access) {
		used[f.Name.Schema] = true
		s.add("GRANT EXECUTE ON FUNCTION %s(%s)%s",
			name(f.Name.Schema, f.Name.Name), strings.Join(f.Arguments, ", "), login.To())
	}
	for _, one := range sortedKeys(used) {
		s.add("GRANT USAGE ON SCHEMA %s%s", name(one), login.To())
	}
	for _, r := range reads {
		s.add("GRANT %s%s", r.privilege(schema.Postgres), login.To())
	}
	for _, r := range reads {
		if r.table.RowSecurity {
			s.comment("%s has row security: give this login a policy there, or it gets no rows.", r.table.Name)
		}
	}
	s.add("COMMIT")
}

func (s *script) mysqlLogin(login catalog.Login, access *policy.Access, limit time.Duration) {
	accounts := strings.Join(login.Accounts(), ", ")
	s.add("CREATE USER IF NOT EXISTS %s", strings.TrimPrefix(login.Credentials(), "USER "))
	s.add("ALTER %s", login.Credentials())
	if access.Catalog.Server.MariaDB {
		s.add("ALTER USER %s WITH MAX_STATEMENT_TIME %.3f", accounts, max(0.001, limit.Seconds()))
	} else {
		s.comment("MySQL has no time limit for an account. sluice sets one on each of its connections.")
	}
	s.add("REVOKE ALL PRIVILEGES, GRANT OPTION FROM %s", accounts)
	for _, r := range neededReads(access) {
		s.add("GRANT %s%s", r.privilege(schema.MySQL), login.To())
	}
	for _, f := range neededFunctions(access) {
		s.add("GRANT EXECUTE ON FUNCTION %s%s", sqltext.Name(schema.MySQL, f.Name.Schema, f.Name.Name), login.To())
	}
}
