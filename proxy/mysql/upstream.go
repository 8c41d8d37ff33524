package mysql

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"strings"

	my "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/cost"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

const (
	// maxPrepared bounds a connection's statements, of which a server allows 16,382 in all.
	maxPrepared = 64
	// maxKeptText bounds the text of a statement that stays prepared.
	maxKeptText = 32 << 10
)

// preparedKey names a statement that is prepared upstream. MySQL converts values
// to the types of earlier runs, so each set of types has a statement of its own.
type preparedKey struct {
	sql string
	// Either types or proof stands for the types. Both are zero before the first run.
	types string
	proof uint64
}

// description is the server's reply to a COM_STMT_PREPARE.
type description struct {
	id                  uint32
	parameters, columns uint16
	// definitions are packets, the parameters' first.
	definitions writer
}

func (c *conn) describe(sql string) (d description, err error) {
	c.send(my.COM_STMT_PREPARE, sql)
	if err := c.settle(); err != nil {
		return d, c.lose(err)
	}
	payload, err := c.read(maxPayload)
	if err != nil {
		return d, err
	}
	f := fields{rest: payload[1:]}
	d.id, d.columns, d.parameters = f.uint32(), f.uint16(), f.uint16()
	c.busy = false
	for _, count := range []uint16{d.parameters, d.columns} {
		if count > 0 && err == nil {
			_, err = c.section(maxOwnRow, d.definitions.packet)
		}
	}
	return d, err
}

// claim takes a statement out of the connection's keeping, or prepares it.
func (c *conn) claim(key preparedKey) (uint32, error) {
	for _, key := range []preparedKey{key, {sql: key.sql}} {
		if id, ok := c.prepared.Peek(key); ok {
			c.prepared.Remove(key)
			return id, nil
		}
	}
	d, err := c.describe(key.sql)
	return d.id, err
}

// keep leaves a statement prepared for later. Queue any use of it first.
func (c *conn) keep(key preparedKey, id uint32) {
	if len(key.sql) > maxKeptText {
		c.about(my.COM_STMT_CLOSE, id)
		return
	}
	if old, ok := c.prepared.Peek(key); ok {
		c.about(my.COM_STMT_CLOSE, old)
	} else if c.prepared.Len() == maxPrepared {
		_, oldest, _ := c.prepared.RemoveOldest()
		c.about(my.COM_STMT_CLOSE, oldest)
	}
	c.prepared.Add(key, id)
}

// forgetPrepared closes statements that were read under other settings.
func (c *conn) forgetPrepared() {
	for _, id := range c.prepared.Values() {
		c.about(my.COM_STMT_CLOSE, id)
	}
	c.prepared.Purge()
}

// sendBinary queues sql as a prepared statement, whose rows are binary.
func (c *conn) sendBinary(sql string, params []proxy.Param) error {
	key := preparedKey{sql: sql, types: typesOf(params)}
	id, err := c.claim(key)
	if err == nil {
		c.out.execute(id, my.CURSOR_TYPE_NO_CURSOR, params)
		c.keep(key, id)
	}
	return err
}

// sendText queues sql so that its rows are text. Values go through variables
// whose names the guard lets no client spell.
func (c *conn) sendText(sql string, params []proxy.Param) error {
	if len(params) == 0 {
		c.send(my.COM_QUERY, sql)
		return nil
	}
	names := make([]string, len(params))
	set := "SET @`sluice sql` = " + textLiteral("binary", []byte(sql))
	values := make([]string, len(params))
	for i, p := range params {
		names[i] = fmt.Sprintf("@`sluice %d`", i)
		switch {
		case p.Value == nil:
			values[i] = names[i] + " = " + null
		case p.Type == expressionType:
			values[i] = names[i] + " = " + string(p.Value)
		default:
			values[i] = names[i] + " = " + textLiteral("utf8mb4", p.Value)
		}
	}
	c.own(set + ", " + strings.Join(values, ", "))
	c.own("PREPARE sluice FROM @`sluice sql`")
	if err := c.settle(); err != nil {
		return err
	}
	c.send(my.COM_QUERY, "EXECUTE sluice USING "+strings.Join(names, ", "))
	return nil
}

// Explain implements proxy.Conn.
func (c *conn) Explain(statement *proxy.Checked, params []proxy.Param) (*cost.Plan, error) {
	// EXPLAIN runs some subqueries, and their assignments would then happen twice.
	var save, restore []string
	for i, setting := range statement.Sets {
		if isUserVariable(setting.Name) {
			kept := fmt.Sprintf("@`sluice kept %d`", i)
			save, restore = append(save, kept+" = "+setting.Name), append(restore, setting.Name+" = "+kept)
		}
	}
	if len(save) == 0 {
		return c.explain(statement, params)
	}
	if err := c.exec("SET " + strings.Join(save, ", ")); err != nil {
		return nil, err
	}
	plan, err := c.explain(statement, params)
	if lost := c.exec("SET " + strings.Join(restore, ", ")); lost != nil {
		lost = c.lose(lost)
		return nil, cmp.Or(err, lost)
	}
	return plan, err
}

func (c *conn) explain(statement *proxy.Checked, params []proxy.Param) (*cost.Plan, error) {
	sql := cost.MySQLExplain + statement.Statement().Costed()
	params = statement.Unasked(params)
	send, start := c.sendText, 0
	if len(params) > 0 && params[0].Binary {
		send, start = c.sendBinary, 2 // a binary row's header and its NULL bits
	}
	if err := send(sql, params); err != nil {
		return nil, err
	}
	t, err := c.table(func(row []byte) [][]byte { return textRow(nil, row[min(start, len(row)):]) })
	if err != nil {
		return nil, err
	}
	if len(t.rows) != 1 || len(t.rows[0]) != 1 {
		return nil, errOutOfStep
	}
	return cost.ReadMySQL(t.rows[0][0], statement.Catalog(), statement.Statement().Usage())
}

// Rows implements proxy.Conn.
func (c *conn) Rows(statement *proxy.Admitted, sink proxy.Sink) error {
	if err := c.sendText(statement.SQL(), statement.Unasked(statement.Params())); err != nil {
		return censor(statement.Checked, err)
	}
	count, _, err := c.reply()
	if err != nil {
		return censor(statement.Checked, err)
	}
	if count == 0 {
		return sink.Columns(nil)
	}
	definitions, err := c.columns()
	if err != nil {
		return censor(statement.Checked, err)
	}
	columns := make([]proxy.Column, len(definitions))
	for i, definition := range definitions {
		columns[i] = columnOf(definition)
	}
	refused := sink.Columns(columns)
	var values [][]byte
	_, err = c.section(maxPayload, func(row []byte) {
		if refused == nil {
			values = textRow(values[:0], row)
			for i, value := range values {
				if value != nil && i < len(columns) && columns[i].Class == schema.Binary {
					values[i] = hex.AppendEncode([]byte(`\x`), value) // as PostgreSQL prints bytes
				}
			}
			refused = sink.Row(values)
		}
	})
	if refused != nil {
		return refused
	}
	return censor(statement.Checked, err)
}

const binaryCollation = 63

var columnTypes = map[byte]proxy.Column{
	my.MYSQL_TYPE_TINY:       {Type: "tinyint", Class: schema.Integer},
	my.MYSQL_TYPE_SHORT:      {Type: "smallint", Class: schema.Integer},
	my.MYSQL_TYPE_INT24:      {Type: "mediumint", Class: schema.Integer},
	my.MYSQL_TYPE_LONG:       {Type: "int", Class: schema.Integer},
	my.MYSQL_TYPE_LONGLONG:   {Type: "bigint", Class: schema.Integer},
	my.MYSQL_TYPE_YEAR:       {Type: "year", Class: schema.Integer},
	my.MYSQL_TYPE_NEWDECIMAL: {Type: "decimal", Class: schema.Decimal},
	my.MYSQL_TYPE_FLOAT:      {Type: "float", Class: schema.Float},
	my.MYSQL_TYPE_DOUBLE:     {Type: "double", Class: schema.Float},
	my.MYSQL_TYPE_DATE:       {Type: "date", Class: schema.Date},
	my.MYSQL_TYPE_TIME:       {Type: "time", Class: schema.Time},
	my.MYSQL_TYPE_DATETIME:   {Type: "datetime", Class: schema.Timestamp},
	my.MYSQL_TYPE_TIMESTAMP:  {Type: "timestamp", Class: schema.Timestamp},
	my.MYSQL_TYPE_JSON:       {Type: "json", Class: schema.JSON},
	my.MYSQL_TYPE_BIT:        {Type: "bit", Class: schema.Binary},
	my.MYSQL_TYPE_GEOMETRY:   {Type: "geometry", Class: schema.Binary},
	my.MYSQL_TYPE_NULL:       {},
}

func columnOf(definition *my.Field) proxy.Column {
	column, known := columnTypes[definition.Type]
	switch {
	case known:
	case definition.Charset == binaryCollation:
		column = proxy.Column{Type: "varbinary", Class: schema.Binary}
	default:
		column = proxy.Column{Type: "varchar", Class: schema.Text}
	}
	column.Name = string(definition.Name)
	return column
}
