package mysql

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	my "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/pingcap/tidb/pkg/parser/charset"

	"github.com/sluice/sluice/guard"
	grammar "github.com/sluice/sluice/guard/mysql"
	"github.com/sluice/sluice/internal/sqltext"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

// maxSettings bounds the values of a client's settings and user variables together.
const maxSettings = 1 << 20

// state is what a server would keep for the client, beside its settings.
type state struct {
	// flags are the status flags that follow from the settings.
	flags         uint16
	inTransaction bool
	// nextTransaction is a SET TRANSACTION that waits for its transaction.
	nextTransaction string
	conditions      []condition

	statements map[uint32]*statement
	lastID     uint32
	// named holds those that PREPARE made.
	named map[string]*statement
	// kept is the size of the statements' texts and long data.
	kept int
}

func (c *client) autocommit() bool { return c.flags&my.SERVER_STATUS_AUTOCOMMIT != 0 }

func (c *client) values() map[string]string { return c.session.Settings().Values }

// edit returns a copy of the settings.
func (c *client) edit() map[string]string {
	values := map[string]string{}
	maps.Copy(values, c.values())
	return values
}

// adopt makes values the client's settings, unless the guard cannot work under them.
func (c *client) adopt(values map[string]string) error {
	size := 0
	for name, value := range values {
		size += len(name) + len(value)
	}
	if size > 2*maxSettings { // text is kept in hexadecimal
		return policy.Refuse(policy.OverLimit, "limits.variables",
			"a connection's variables may hold %d MiB at most; set some to NULL", maxSettings>>20)
	}
	if err := c.session.SetSettings(values); err != nil {
		return err
	}
	c.flags = 0
	if values["autocommit"] == "" {
		c.flags |= my.SERVER_STATUS_AUTOCOMMIT
	}
	// Drivers quote values by this flag.
	if slices.Contains(strings.Split(values["sql_mode"], ","), "NO_BACKSLASH_ESCAPES") {
		c.flags |= my.SERVER_STATUS_NO_BACKSLASH_ESCAPED
	}
	return nil
}

// initial returns the settings of a client that has just logged in.
func (c *client) initial() map[string]string {
	values, server := map[string]string{}, c.session.Server()
	mode := server.SQLMode
	if c.has(my.CLIENT_IGNORE_SPACE) && !strings.Contains(mode, "IGNORE_SPACE") {
		mode = strings.TrimPrefix(mode+",IGNORE_SPACE", ",")
	}
	if mode != grammar.PlainMode(mode) && grammar.CheckMode(mode) == nil {
		values["sql_mode"] = mode
	}
	// As on a server, a collation that it lacks means the default.
	const mysqlOnly = 255
	collation, err := charset.GetCollationByID(int(c.collation))
	if err == nil && !(server.MariaDB && (c.collation == utf8mb4 || c.collation >= mysqlOnly)) {
		values["character_set_client"], values["character_set_results"] = collation.CharsetName, collation.CharsetName
		values["collation_connection"] = collation.Name
	}
	return values
}

// open starts a session.
func (c *client) open(login proxy.Login) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), proxy.LoginTime)
	defer cancel()
	if c.session, err = c.gate.Open(ctx, login, c.accepted); err != nil {
		return err
	}
	return c.adopt(c.initial())
}

// leave ends the session, if there is one.
func (c *client) leave() {
	if c.session == nil {
		return
	}
	if !c.session.Busy() {
		c.forget()
	}
	c.session.Close()
	c.session, c.state = nil, state{}
}

// forget drops the client's transaction, statements and diagnostics.
func (c *client) forget() {
	for _, s := range c.statements {
		c.closeCursor(s)
	}
	c.state = state{flags: c.flags}
	c.letGo()
}

func (c *client) reset() error {
	c.forget()
	values := c.initial()
	if database := c.values()[databaseSetting]; database != "" {
		values[databaseSetting] = database
	}
	c.session.Facts, c.session.History = guard.Facts{SessionID: c.session.ID()}, nil
	if err := c.adopt(values); err != nil {
		return err
	}
	c.ok(outcome{})
	return nil
}

// held returns the upstream connection that the client has, or nil.
func (c *client) held() *conn {
	up, _ := c.session.Held().(*conn)
	return up
}

func upstream(call *proxy.Call) (*conn, error) {
	leased, err := call.Conn()
	up, _ := leased.(*conn)
	return up, err
}

// tidy runs sluice's own statements on the held connection, between the client's.
func (c *client) tidy(do func(*conn) error) {
	up, call := c.held(), c.session.BeginTidying()
	_, err := call.Conn()
	if err == nil {
		err = do(up)
	}
	if call.Finish(err) != nil {
		up.broken = true
	}
}

// pinned reports whether the client must keep its connection.
func (c *client) pinned(up *conn) bool { return c.inTransaction || up.cursors > 0 }

// letGo gives the connection back, unless a transaction or a cursor needs it.
// If one of those is lost, the client's connection ends, as it would have.
func (c *client) letGo() {
	up := c.held()
	switch {
	case up == nil, c.pinned(up) && up.sound():
		return
	case c.pinned(up):
		c.last = true
	case up.open && up.sound():
		c.tidy((*conn).rollBack)
	}
	c.session.Release()
}

// enter makes ready for a statement that belongs in a transaction, if one is due.
func (c *client) enter(call *proxy.Call, checked *proxy.Checked) error {
	begins := checked.Kind == guard.Begin
	reads := len(checked.Tables) > 0 && !checked.CatalogOnly && checked.Kind != guard.Show ||
		checked.Kind == guard.Savepoint
	if c.nextTransaction != "" && (begins || reads) {
		up, err := upstream(call)
		if err != nil {
			return err
		}
		// Until its transaction has ended, the connection is fit for no other client.
		up.own(c.nextTransaction)
		if c.nextTransaction, up.open = "", true; !begins {
			up.own("BEGIN")
		}
		if err := up.settle(); err != nil {
			return err
		}
	}
	c.inTransaction = c.inTransaction || reads && !c.autocommit()
	return nil
}

// follow notes what a statement that succeeded did to the transaction.
func (c *client) follow(up *conn, kind guard.Kind) error {
	inside := up.status&my.SERVER_STATUS_IN_TRANS != 0
	switch {
	case kind == guard.Begin:
		c.inTransaction = true
		return nil
	case kind == guard.End:
		c.inTransaction, up.open = inside, inside
	case c.inTransaction && !inside && up.status&my.SERVER_STATUS_AUTOCOMMIT != 0:
		c.inTransaction = false
	default:
		return nil
	}
	return c.dropAttributes()
}

func (c *client) dropAttributes() error {
	values := c.edit()
	maps.DeleteFunc(values, func(name, _ string) bool { return isAttribute(name) })
	return c.adopt(values)
}

func (c *client) setAttributes(sets []guard.Setting) error {
	if !c.inTransaction && c.autocommit() {
		return policy.Refuse(policy.Denied, "guard.attribute", "an attribute lasts for one transaction; BEGIN first")
	}
	values := c.edit()
	for _, set := range sets {
		if values[set.Name] = set.Value; set.Reset {
			delete(values, set.Name)
		}
	}
	c.inTransaction = true
	return c.adopt(values)
}

// takeOver makes what a statement has set on the connection the client's own.
func (c *client) takeOver(up *conn, sets []guard.Setting) error {
	values, before := c.edit(), c.session.Settings()
	if err := up.readBack(sets, values); err != nil {
		return err
	}
	if err := c.adopt(values); err != nil {
		return err
	}
	if up.settings != nil && up.settings.Key() == before.Key() {
		up.settings = c.session.Settings()
	} else {
		up.settings = nil
	}
	return nil
}

func (c *client) database() string {
	return cmp.Or(c.values()[databaseSetting], c.session.Access().Catalog.DefaultSchema())
}

func (c *client) initDatabase(name string) error {
	return c.query("USE " + sqltext.Name(schema.MySQL, name))
}

// use changes the default database to one that the guard has admitted.
func (c *client) use(call *proxy.Call, name string) error {
	if name == c.database() {
		return nil
	}
	if c.held() != nil {
		up, err := upstream(call)
		if err != nil {
			return err
		}
		c.session.Dirty()
		if up.use(name); up.settle() != nil {
			return up.lose(errOutOfStep)
		}
	}
	values := c.edit()
	if values[databaseSetting] = name; name == c.session.Access().Catalog.DefaultSchema() {
		delete(values, databaseSetting)
	}
	return c.adopt(values)
}

// destination returns the database of the configuration that a USE names, if
// that is not the session's own.
func (c *client) destination(text string) (string, bool) {
	name, ok := grammar.Used(text)
	login := c.session.Login()
	return name, ok && name != login.Database && slices.Contains(c.gate.Databases(login.User, schema.MySQL), name)
}

// move goes to another database of the configuration, which has its own
// servers and rules. The transaction and the prepared statements stay behind.
func (c *client) move(name string) error {
	from, server, values, lastID := c.session.Login(), c.session.Server(), c.edit(), c.lastID
	maps.DeleteFunc(values, func(name, _ string) bool { return isAttribute(name) })
	c.leave()
	err := c.open(c.login(from.User, name))
	if err == nil {
		delete(values, databaseSetting)
	} else if c.leave(); c.open(from) != nil {
		c.closing = err
		return nil
	}
	// An old statement's id must not come to mean a new one.
	c.lastID = lastID
	if c.session.Server().MariaDB != server.MariaDB {
		return err // the other flavour has other variables
	}
	return cmp.Or(err, c.adopt(values))
}
