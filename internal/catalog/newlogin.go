package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/sqltext"
	"github.com/sluice/sluice/policy/schema"
)

// Login describes a login that can read one database, and nothing more.
type Login struct {
	Engine   schema.Engine
	Database string
	Name     string
	// Password is plain text, or on PostgreSQL a SCRAM verifier.
	Password string
	// Schemas are what it may read on PostgreSQL.
	Schemas []Schema
}

// Schema is what a Login may read of one PostgreSQL schema.
type Schema struct {
	Name string
	// Tables is nil for all of them.
	Tables []string
	// Owners are those whose future tables it may read too. An empty name is
	// whoever runs the statements.
	Owners []string
}

// Accounts are the login's names in GRANT. MySQL gets one for localhost too,
// because a stock anonymous account there would take the place of the other.
func (l Login) Accounts() []string {
	name := sqltext.Name(l.Engine, l.Name)
	if l.Engine == schema.MySQL {
		return []string{name + "@`%`", name + "@`localhost`"}
	}
	return []string{name}
}

// To ends a GRANT to the login.
func (l Login) To() string { return " TO " + strings.Join(l.Accounts(), ", ") }

// Credentials is what follows CREATE or ALTER to give the login its password.
func (l Login) Credentials() string {
	password := sqltext.String(l.Engine, l.Password)
	if l.Engine == schema.Postgres {
		return "ROLE " + l.Accounts()[0] + " LOGIN PASSWORD " + password
	}
	identified := " IDENTIFIED BY " + password
	return "USER " + strings.Join(l.Accounts(), identified+", ") + identified
}

// Statements create the login and its grants. They need no superuser.
func (l Login) Statements() []string {
	statements := []string{"CREATE " + l.Credentials()}
	database := sqltext.Name(l.Engine, l.Database)
	if l.Engine == schema.MySQL {
		return append(statements, "GRANT SELECT, SHOW VIEW ON "+database+".*"+l.To())
	}
	statements = append(statements,
		"ALTER ROLE "+l.Accounts()[0]+" SET default_transaction_read_only = on",
		"GRANT CONNECT ON DATABASE "+database+l.To())
	for _, s := range l.Schemas {
		name := sqltext.Name(l.Engine, s.Name)
		statements = append(statements, "GRANT USAGE ON SCHEMA "+name+l.To())
		if s.Tables == nil {
			statements = append(statements, "GRANT SELECT ON ALL TABLES IN SCHEMA "+name+l.To())
		}
		for _, table := range s.Tables {
			statements = append(statements, "GRANT SELECT ON "+sqltext.Name(l.Engine, s.Name, table)+l.To())
		}
		for _, owner := range s.Owners {
			if owner != "" {
				owner = "FOR ROLE " + sqltext.Name(l.Engine, owner) + " "
			}
			statements = append(statements,
				"ALTER DEFAULT PRIVILEGES "+owner+"IN SCHEMA "+name+" GRANT SELECT ON TABLES"+l.To())
		}
	}
	return statements
}

// Grantable returns what the reader's own PostgreSQL login may let another
// read, and the relations that it may not.
func (r *Reader) Grantable(ctx context.Context) (schemas []Schema, beyond []schema.Name, err error) {
	var name schema.Name
	var grantable bool
	var owner string
	partial := map[string]bool{}
	_, err = call(ctx, r, loadTimeout, func(ctx context.Context) (struct{}, error) {
		targets := []any{&name.Schema, &name.Name, &grantable, &owner}
		return struct{}{}, each(ctx, r.db, postgresSQL["grantable"], targets, func() {
			if !grantable {
				beyond, partial[name.Schema] = append(beyond, name), true
				return
			}
			if len(schemas) == 0 || schemas[len(schemas)-1].Name != name.Schema {
				schemas = append(schemas, Schema{Name: name.Schema})
			}
			s := &schemas[len(schemas)-1]
			if s.Tables = append(s.Tables, name.Name); owner != "" && !slices.Contains(s.Owners, owner) {
				s.Owners = append(s.Owners, owner)
			}
		})
	})
	for i, s := range schemas {
		if !partial[s.Name] {
			schemas[i].Tables = nil
		}
	}
	if len(schemas) == 0 && len(beyond) == 0 {
		schemas = []Schema{{Name: "public", Owners: []string{""}}}
	}
	return schemas, beyond, err
}
