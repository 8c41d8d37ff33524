package catalog

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/sqltext"
	"github.com/sluice/sluice/policy/schema"
)

// mysqlPowers are the global privileges that make a login unfit anywhere, the greatest first.
var mysqlPowers = []struct{ privilege, means string }{
	{"ALL PRIVILEGES", "is a superuser"},
	{"SUPER", "is a superuser"},
	{"CREATE USER", "can take over other accounts"},
	{"FILE", "can reach the server's files"},
}

var mysqlWrites = []string{"ALL PRIVILEGES", "INSERT", "UPDATE", "DELETE", "DELETE HISTORY", "DROP", "ALTER"}

// mysqlGrant is one line of SHOW GRANTS. An empty database or table means all.
type mysqlGrant struct {
	revoke                   bool
	privileges               []string
	database, table, grantee string
	// target is the database and table as the server printed them.
	target string
}

func (m mysql) checkLogin(ctx context.Context, db *sql.DB) (standbyOnly bool, err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return false, err
	}
	// The connection takes on roles, so it is not used again.
	defer conn.Raw(func(any) error { return driver.ErrBadConn }) //nolint:errcheck // That error closes it.

	var server schema.Server
	var database string
	err = conn.QueryRowContext(ctx, mysqlSQL["server"]).
		Scan(&server.Version, &server.FoldsTableNames, &server.SQLMode, &database)
	if err != nil {
		return false, err
	}
	roles := []string{"ALL"}
	if strings.Contains(server.Version, "MariaDB") { // It has one role in force at a time.
		if roles, err = column(ctx, conn, mysqlSQL["roles"]); err != nil {
			return false, err
		}
		for i, role := range roles {
			roles[i] = sqltext.Name(schema.MySQL, role)
		}
		roles = append(roles, "NONE")
	}
	for _, role := range roles {
		if _, err := conn.ExecContext(ctx, "SET ROLE "+role); err != nil {
			return false, err
		}
		if err := m.checkGrants(ctx, conn, database, server.FoldsTableNames); err != nil {
			return false, err
		}
	}
	return false, nil
}

func (m mysql) checkGrants(ctx context.Context, conn *sql.Conn, database string, anyCase bool) error {
	login := Login{Engine: schema.MySQL, Database: database, Name: m.url.User}
	lines, err := column(ctx, conn, "SHOW GRANTS")
	if err != nil {
		return err
	}
	tables, err := column(ctx, conn, mysqlSQL["ordinary tables"])
	if err != nil {
		return err
	}
	var grants []mysqlGrant
	var revoked []string
	for _, line := range lines {
		if g, ok := parseGrant(line); ok && !g.revoke {
			grants = append(grants, g)
		} else if ok && g.database == database {
			revoked = append(revoked, g.privileges...)
		}
	}
	for _, g := range grants {
		for _, power := range mysqlPowers {
			if g.database == "" && slices.Contains(g.privileges, power.privilege) {
				return g.refuse(login, power.means, power.privilege)
			}
		}
	}
	for _, g := range grants {
		covers := g.database == "" ||
			g.table == "" && likeMatches(g.database, database, anyCase) ||
			g.database == database && slices.Contains(tables, g.table)
		for _, privilege := range g.privileges {
			if covers && slices.Contains(mysqlWrites, privilege) && (g.database != "" || !slices.Contains(revoked, privilege)) {
				return g.refuse(login, "can change rows in "+database, privilege)
			}
		}
	}

	// SHOW GRANTS leaves out what comes from the anonymous user, or from the same name at another host.
	writable, err := column(ctx, conn, mysqlSQL["writable columns"])
	for _, table := range writable {
		if slices.Contains(tables, table) {
			return tooStrong(login, fmt.Sprintf("can change %s.%s, with INSERT or UPDATE granted to "+
				"the anonymous user or to its own name at another host (revoke that first)", database, table), "")
		}
	}
	return err
}

func (g mysqlGrant) refuse(login Login, power, privilege string) *TooStrong {
	reason := fmt.Sprintf("%s, with %s ON %s", power, privilege, g.target)
	switch g.grantee {
	case "PUBLIC":
		revoke := fmt.Sprintf("REVOKE %s ON %s FROM PUBLIC", strings.Join(g.privileges, ", "), g.target)
		return tooStrong(login, reason+" granted to PUBLIC", revoke)
	case login.Name:
		return tooStrong(login, reason, "")
	}
	return tooStrong(login, reason+" through the role "+g.grantee, "")
}

var grantToken = regexp.MustCompile("`(?:[^`]|``)*`|'(?:[^']|'')*'|\\w+|\\S")

// parseGrant reads a grant of privileges on tables. Grants of roles and of
// routines are not ok.
func parseGrant(line string) (g mysqlGrant, ok bool) {
	tokens := grantToken.FindAllString(line, -1)
	on := slices.Index(tokens, "ON")
	if on < 1 || len(tokens) < on+6 || tokens[on+2] != "." {
		return g, false
	}
	unquote := func(token string) string {
		if token == "*" {
			return ""
		}
		if quote := token[:1]; len(token) > 1 && (quote == "`" || quote == "'") {
			return strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)
		}
		return token
	}
	g.revoke, g.target = tokens[0] == "REVOKE", strings.Join(tokens[on+1:on+4], "")
	g.database, g.table, g.grantee = unquote(tokens[on+1]), unquote(tokens[on+3]), unquote(tokens[on+5])
	var words []string
	inColumns := false
	for _, token := range append(tokens[1:on:on], ",") {
		switch {
		case token == "(" || token == ")":
			inColumns = token == "("
		case inColumns:
		case token == ",":
			g.privileges, words = append(g.privileges, strings.Join(words, " ")), nil
		default:
			words = append(words, token)
		}
	}
	return g, true
}

var likeToken = regexp.MustCompile(`(?s)\\.|.`)

// likeMatches matches a database's name as a grant does, with % and _.
func likeMatches(pattern, name string, anyCase bool) bool {
	expression := likeToken.ReplaceAllStringFunc(pattern, func(token string) string {
		switch token {
		case "%":
			return ".*"
		case "_":
			return "."
		}
		return regexp.QuoteMeta(strings.TrimPrefix(token, `\`))
	})
	if anyCase {
		expression = "(?i)" + expression
	}
	matched, err := regexp.MatchString("(?s)^(?:"+expression+")$", name)
	return matched || err != nil
}
