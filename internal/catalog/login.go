package catalog

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	driver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
)

// TooStrong says which grant makes a login unfit, and gives SQL for a right one.
type TooStrong struct {
	Grant, Fix string
	// Revoke is the part of Fix that undoes a grant to PUBLIC, if that is the cause.
	Revoke string
}

func (e *TooStrong) Error() string {
	return fmt.Sprintf("%s, and sluice needs a login that can only read. Run \"sluice init ADMIN_URL\", "+
		"or have an administrator run this and put the new login in the URL:\n\n%s", e.Grant, e.Fix)
}

// Pooler reports an upstream that hands one session's statements to several of
// the server's connections.
type Pooler struct{ URL string }

func (e *Pooler) Error() string {
	return e.URL + " is a transaction pooler, which would lose the read-only mode, timeouts and settings " +
		"that sluice gives each connection. Use the database's own port: sluice pools connections itself"
}

// Unfit reports whether an error is a *TooStrong or a *Pooler: one that waiting
// for the server does not cure.
func Unfit(err error) bool {
	_, strong := errors.AsType[*TooStrong](err)
	_, pooler := errors.AsType[*Pooler](err)
	return strong || pooler
}

// Rejected reports whether a server that is up refused a URL's user, password or database.
func Rejected(err error) bool {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return slices.Contains([]string{"28000", "28P01", "3D000"}, failure.Code)
	}
	failure, ok := errors.AsType[*driver.MySQLError](err)
	return ok && slices.Contains([]uint16{1044, 1045, 1049, 1698}, failure.Number)
}

// CheckLogin returns a *TooStrong for an unfit login, and a *Pooler for an unfit
// server. Where only being a physical standby excuses the login, it reports
// standbyOnly.
func (r *Reader) CheckLogin(ctx context.Context) (standbyOnly bool, err error) {
	return call(ctx, r, loadTimeout, func(ctx context.Context) (bool, error) { return r.engine.checkLogin(ctx, r.db) })
}

// refusePooler checks that two connections each keep a session of their own. A
// pooler hands out the last session or the next in turn; the order catches both.
func (r *Reader) refusePooler(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	db := sql.OpenDB(r.connector)
	defer db.Close()
	var conns [2]*sql.Conn
	for i := range conns {
		conn, err := db.Conn(ctx)
		if err != nil {
			return fmt.Errorf("cannot connect to %s: %w", r.url, err)
		}
		defer conn.Close()
		conns[i] = conn
	}
	var sessions [2]string
	for _, i := range []int{0, 0, 1, 1, 0, 1} {
		var session string
		if err := conns[i].QueryRowContext(ctx, r.engine.sessionQuery()).Scan(&session); err != nil {
			return fmt.Errorf("%s: %w", r.url, err)
		}
		if session == sessions[1-i] || sessions[i] != "" && session != sessions[i] {
			return &Pooler{URL: r.url.String()}
		}
		sessions[i] = session
	}
	return nil
}

// tooStrong builds the error for the login l. Revoke undoes a grant to PUBLIC,
// which a new login would have too.
func tooStrong(l Login, reason, revoke string) *TooStrong {
	grant := fmt.Sprintf("the login %s %s", l.Name, reason)
	if l.Name == "sluice_ro" {
		l.Name = "sluice_reader"
	} else {
		l.Name = "sluice_ro"
	}
	l.Password = "choose a password"
	statements := l.Statements()
	if revoke != "" {
		statements = append(statements, revoke)
	}
	return &TooStrong{Grant: grant, Revoke: revoke, Fix: "    " + strings.Join(statements, ";\n    ") + ";"}
}
