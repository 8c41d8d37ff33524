package mysql

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	my "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/guard"
	grammar "github.com/sluice/sluice/guard/mysql"
	"github.com/sluice/sluice/internal/sqltext"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

// In a session's settings, a system variable has its value as the server prints
// it, and a user variable has an SQL literal of its value and type.
const (
	databaseSetting = "database"
	null            = "NULL"
)

func isUserVariable(name string) bool { return strings.HasPrefix(name, "@") }
func isAttribute(name string) bool    { return strings.HasPrefix(name, "sluice.") }

// setUp learns what the server is, and makes the session read-only.
func (c *conn) setUp() error {
	c.own("SET SESSION TRANSACTION READ ONLY")
	t, err := c.fetchRow("SELECT VERSION(), @@sql_mode, CONNECTION_ID() & 4294967295", 3)
	if err != nil {
		return err
	}
	c.mariaDB = strings.Contains(string(t.rows[0][0]), "MariaDB")
	c.mode = grammar.PlainMode(string(t.rows[0][1]))
	if string(t.rows[0][2]) != fmt.Sprint(c.id) {
		return errPooler
	}
	return nil
}

// errPooler is for an upstream whose greeting is not the server's own.
var errPooler = errors.New("the URL leads to a pooler, behind which a session might not stay read-only " +
	"and a statement could not be stopped; give the address of the server, or of a plain TCP relay")

// Apply implements proxy.Conn.
func (c *conn) Apply(settings *proxy.Settings) error {
	if c.settings != nil && c.settings.Key() == settings.Key() {
		return nil
	}
	if !c.fresh {
		c.send(my.COM_RESET_CONNECTION, "")
		c.unread++
		c.prepared.Purge()
	}
	c.fresh = false
	c.own("SET SESSION TRANSACTION READ ONLY")
	c.own("SET NAMES utf8mb4")
	// MySQL's reset keeps the database, but forgets its collation.
	c.use(cmp.Or(settings.Values[databaseSetting], c.url.Database))
	c.own("SET " + assignments(c.wanted(settings)))
	if err := c.settle(); err != nil {
		return c.lose(err)
	}
	c.settings = settings
	return nil
}

// use queues a change of the default database.
func (c *conn) use(database string) {
	c.forgetPrepared()
	c.send(my.COM_INIT_DB, database)
	c.unread++
	c.settings = nil
}

// wanted returns the variables that a connection must have for settings.
func (c *conn) wanted(settings *proxy.Settings) map[string]string {
	const leastPatience = 60
	seconds := settings.Time.Seconds()
	values := map[string]string{
		"autocommit": "1", "completion_type": "0", "sql_mode": c.mode,
		// The time limit, and not the server, cuts off a client that reads slowly.
		"net_write_timeout": strconv.Itoa(leastPatience + int(seconds)),
	}
	if settings.Shared {
		values["lock_wait_timeout"] = "0" // MySQL makes it a second
	}
	maps.Copy(values, settings.Values)
	maps.DeleteFunc(values, func(name, _ string) bool { return name == databaseSetting || isAttribute(name) })
	timeout, limit := "max_execution_time", math.Ceil(1000*seconds)
	if c.mariaDB {
		timeout, limit = "max_statement_time", seconds
	}
	if own, err := strconv.ParseFloat(values[timeout], 64); err != nil || own <= 0 || own > limit {
		values[timeout] = strconv.FormatFloat(limit, 'f', -1, 64)
	}
	return values
}

// assignments is the list of a SET. Its order puts a collation after its
// character set, and sql_big_selects after max_join_size, which would reset them.
func assignments(values map[string]string) string {
	var list []string
	// A bound string has the client's collation, and a result the results'. Only
	// NAMES sets those, and no variable shows them.
	charset, collation := values["character_set_client"], values["collation_connection"]
	named := strings.HasPrefix(collation, charset+"_") && values["character_set_results"] != ""
	if named {
		list = append(list, "NAMES "+sqltext.Name(schema.MySQL, charset)+" COLLATE "+sqltext.Name(schema.MySQL, collation))
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		if named && value == charset && (name == "character_set_client" || name == "character_set_results") {
			continue
		}
		if !isUserVariable(name) && value != null && !isNumber(value) {
			value = textLiteral("utf8mb4", []byte(value))
		}
		list = append(list, variable(name)+" = "+value)
	}
	return strings.Join(list, ", ")
}

// variable is the SQL for a name that the guard has admitted.
func variable(name string) string {
	if isUserVariable(name) {
		return name
	}
	return "@@session." + name
}

func isNumber(value string) bool {
	digits := strings.Replace(strings.TrimPrefix(value, "-"), ".", "", 1)
	return digits != "" && strings.Trim(digits, "0123456789") == ""
}

// textLiteral is read alike under every sql_mode and character set.
func textLiteral(charset string, text []byte) string { return fmt.Sprintf("_%s X'%x'", charset, text) }

// literalText is the text of a user variable's literal.
func literalText(literal string) string {
	parts := strings.Split(literal, "'")
	if len(parts) != 3 {
		return cmp.Or(literal, null)
	}
	text, _ := hex.DecodeString(parts[1]) // textLiteral wrote it
	return string(text)
}

// readBack puts in values what the server now has for some settings.
func (c *conn) readBack(changed []guard.Setting, values map[string]string) error {
	var list []string
	for _, setting := range changed {
		if name := setting.Name; isUserVariable(name) {
			// First its type; then its bytes as they are, whatever character_set_results is.
			list = append(list, fmt.Sprintf(
				"IF(FALSE, %[1]s, NULL), LEFT(CAST(%[1]s AS BINARY), %[2]d), CHARSET(%[1]s), COLLATION(%[1]s)", name, maxSettings))
		} else {
			list = append(list, variable(name)+", 0, 0, 0")
		}
	}
	const width = 4
	t, err := c.fetchRow("SELECT "+strings.Join(list, ", "), width*len(changed))
	if err != nil {
		return err
	}
	for i, setting := range changed {
		switch name, found := setting.Name, t.rows[0][width*i:]; {
		case isUserVariable(name) && found[1] == nil, name == "autocommit" && string(found[0]) == "1":
			delete(values, name)
		case isUserVariable(name):
			values[name] = userLiteral(t.columns[width*i], found[1], string(found[2]), string(found[3]))
		case found[0] == nil:
			values[name] = null
		default:
			values[name] = string(found[0])
		}
	}
	return nil
}

// userLiteral writes a user variable's value so that it keeps its type.
func userLiteral(column *my.Field, value []byte, charset, collation string) string {
	text := string(value)
	switch column.Type {
	case my.MYSQL_TYPE_LONG, my.MYSQL_TYPE_LONGLONG:
		if column.Flag&my.UNSIGNED_FLAG != 0 {
			return "CAST(" + text + " AS UNSIGNED)"
		}
		return text
	case my.MYSQL_TYPE_NEWDECIMAL:
		if !strings.Contains(text, ".") {
			return "CAST(" + text + " AS DECIMAL(65))"
		}
		return text
	case my.MYSQL_TYPE_DOUBLE:
		if !strings.Contains(text, "e") {
			return text + "e0"
		}
		return text
	}
	return textLiteral(charset, value) + " COLLATE `" + collation + "`"
}

// restore gives some settings their values from before a statement that failed.
// It works inside a transaction, which Apply would end.
func (c *conn) restore(changed []guard.Setting, settings *proxy.Settings) error {
	wanted := c.wanted(settings)
	var list []string
	for _, setting := range changed {
		name := setting.Name
		switch _, known := wanted[name]; {
		case known:
		case isUserVariable(name):
			wanted[name] = null
		default:
			list = append(list, variable(name)+" = DEFAULT")
		}
	}
	// A default character set is not the one that a session starts with.
	list = append(list, "NAMES utf8mb4", assignments(wanted))
	if err := c.exec("SET " + strings.Join(list, ", ")); err != nil {
		return c.lose(err)
	}
	return nil
}
