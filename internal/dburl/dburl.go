// Package dburl reads the URLs of upstream databases.
package dburl

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/policy/schema"
)

// URL is one login to one database. It prints without its password.
type URL struct {
	Engine                   schema.Engine
	User, Password, Database string
	// Network and Address are as net.Dial takes them.
	Network, Address string
	// TLS is nil for a connection in the clear. With TLSOptional, a server that
	// offers no TLS is used all the same.
	TLS         *tls.Config
	TLSOptional bool

	parts    url.URL
	postgres *pgx.ConnConfig
}

const forms = "postgres://user:password@host:5432/database or mysql://user:password@host:3306/database"

// Parse reads a postgres:// or mysql:// URL, and the TLS files that it names.
// Its errors never hold the password.
func Parse(text string) (*URL, error) {
	text = strings.TrimSpace(text)
	scheme, _, _ := strings.Cut(text, "://")
	u := &URL{}
	switch strings.ToLower(scheme) {
	case "postgres", "postgresql":
		u.Engine = schema.Postgres
	case "mysql", "mariadb":
		u.Engine = schema.MySQL
	default:
		return nil, errors.New("a database URL looks like " + forms)
	}
	parts, err := url.Parse(text)
	// An @ past the host is the end of a password that holds a / or a ?.
	if err != nil || strings.Contains(text, "#") || strings.Contains(parts.EscapedPath(), "@") ||
		parts.User == nil && parts.Path == "" && strings.Contains(parts.RawQuery, "@") {
		return nil, errors.New("the database URL is malformed; it looks like " + forms +
			", and a password needs %2F for /, %3F for ?, %23 for #, %25 for % and %20 for a space")
	}
	u.parts = *parts
	if u.Engine == schema.Postgres {
		err = u.readPostgres()
	} else {
		err = u.readMySQL()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", u, err)
	}
	return u, nil
}

func (u *URL) readPostgres() error {
	config, err := pgx.ParseConfig(u.text())
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parseErr.ConnString = "the URL"
	}
	if err != nil {
		return err
	}
	u.postgres = config
	if config.Database == "" {
		config.Database = config.User
	}
	u.User, u.Password, u.Database = config.User, config.Password, config.Database
	u.Network, u.Address = pgconn.NetworkAddress(config.Host, config.Port)
	u.TLS, u.TLSOptional = config.TLSConfig, config.TLSConfig == nil
	for _, fallback := range config.Fallbacks {
		u.TLSOptional = u.TLSOptional || fallback.TLSConfig == nil
	}
	return nil
}

// Postgres returns a new copy of a PostgreSQL URL's settings.
func (u *URL) Postgres() *pgconn.Config { return u.postgres.Config.Copy() }

func (u *URL) text() string { return format(u.parts) }

// format keeps the two slashes that a URL with no host would lose.
func format(parts url.URL) string {
	if parts.Host == "" && parts.User == nil && parts.Path == "" {
		parts.Path = "/"
	}
	return parts.String()
}

// String is the URL without its password and options.
func (u *URL) String() string {
	shown := url.URL{Scheme: u.parts.Scheme, Host: u.parts.Host, Path: u.parts.Path}
	if u.parts.User != nil {
		shown.User = url.User(u.parts.User.Username())
	}
	return format(shown)
}

// WithLogin returns the text of the same URL for another login. It drops the
// options that hold the present login's secrets.
func (u *URL) WithLogin(user, password string) string {
	parts := u.parts
	parts.User, parts.Path, parts.RawPath = url.UserPassword(user, password), "/"+u.Database, ""
	options := parts.Query()
	for _, name := range []string{"user", "password", "passfile", "sslpassword"} {
		options.Del(name)
	}
	parts.RawQuery = options.Encode()
	return format(parts)
}

// Redact returns a URL's text in a form that is safe in a message.
func Redact(text string) string {
	u, err := Parse(text)
	if err != nil {
		return "the database URL"
	}
	return u.String()
}

// MapFiles returns a URL's text with the path of each TLS file passed through a function.
func MapFiles(text string, mapPath func(string) string) string {
	base, query, ok := strings.Cut(text, "?")
	if !ok {
		return text
	}
	options := strings.Split(query, "&")
	for i, option := range options {
		name, escaped, _ := strings.Cut(option, "=")
		path, err := url.PathUnescape(escaped)
		switch separators.Replace(strings.ToLower(name)) {
		case "sslca", "sslrootcert", "sslcert", "sslkey":
			if err == nil && path != "" && path != "system" {
				options[i] = name + "=" + Escape(mapPath(path))
			}
		}
	}
	return base + "?" + strings.Join(options, "&")
}

// Escape makes text safe as a password or an option's value in a URL.
func Escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
