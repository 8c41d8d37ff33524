package postgres

import (
	"bytes"
	"maps"
	"strconv"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sluice/sluice/cost"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

// ownPortal carries sluice's own statements, so that the client's unnamed portal survives them.
const ownPortal = "\x01sluice"

// own queues one of sluice's fixed statements. Each row goes to row, if that is not nil.
func (c *conn) own(sql string, row func(values [][]byte), arguments ...string) {
	params := make([]proxy.Param, len(arguments))
	for i, argument := range arguments {
		params[i].Value = []byte(argument)
	}
	c.aside(sql, params, nil, eachRow(row))
}

func eachRow(row func(values [][]byte)) func(message) error {
	return func(m message) error {
		if m.kind() != msgRow || row == nil {
			return nil
		}
		values, err := rowValues(m)
		if err == nil {
			row(values)
		}
		return err
	}
}

// aside queues a statement whose reply the client does not see as such.
func (c *conn) aside(sql string, params []proxy.Param, place func(int) int, to func(message) error) {
	// An error can leave the portal behind, in a transaction that a savepoint revives.
	c.about(msgClose, aPortal, ownPortal, nil)
	c.parse(sql, paramTypes(params), expected{place: place})
	c.bind(ownPortal, params, nil, expected{place: place})
	c.about(msgDescribe, aPortal, ownPortal, to)
	c.execute(ownPortal, 0, expected{to: to, place: place})
	c.about(msgClose, aPortal, ownPortal, nil)
}

func paramTypes(params []proxy.Param) []uint32 {
	types := make([]uint32, len(params))
	for i, p := range params {
		types[i] = p.Type
	}
	return types
}

// set queues a change of one setting.
func (c *conn) set(name, value string, local bool) {
	c.own("SELECT pg_catalog.set_config($1, $2, $3)", nil, name, value, strconv.FormatBool(local))
}

// serverSettings is all that a connection must have set beyond its start-up.
func serverSettings(settings *proxy.Settings) map[string]string {
	values := map[string]string{"statement_timeout": strconv.FormatInt(max(1, settings.Time.Milliseconds()), 10)}
	maps.Copy(values, settings.Values)
	if settings.Shared {
		maps.Copy(values, sharedSettings)
	}
	return values
}

// setAll queues changes of settings. The encoding goes first, as the other values are in it.
func (c *conn) setAll(values map[string]string, local bool) {
	if encoding, ok := values["client_encoding"]; ok {
		c.set("client_encoding", encoding, local)
	}
	for name, value := range values {
		if name != "client_encoding" {
			c.set(name, value, local)
		}
	}
}

func (c *conn) Apply(settings *proxy.Settings) error {
	c.own("RESET ALL", nil)
	c.setAll(serverSettings(settings), false)
	c.sync()
	return c.drain()
}

func (c *conn) Explain(checked *proxy.Checked, params []proxy.Param) (*cost.Plan, error) {
	statement := checked.Statement()
	sql := cost.PostgresExplain + statement.Costed()
	place := c.placeIn(checked, sql, func(offset int) int {
		return statement.CostedOrigin(max(0, offset-len(cost.PostgresExplain)))
	})
	var output []byte
	c.aside(sql, params, place, eachRow(func(values [][]byte) { output = bytes.Clone(values[0]) }))
	if err := c.drain(); err != nil {
		return nil, err
	}
	return cost.ReadPostgres(output, checked.Catalog())
}

func (c *conn) Rows(statement *proxy.Admitted, sink proxy.Sink) error {
	described := false
	c.aside(statement.SQL(), statement.Params(), nil, func(m message) error {
		switch m.kind() {
		case msgRowDescription:
			described = true
			return sink.Columns(columns(m))
		case msgRow:
			values, err := rowValues(m)
			if err != nil {
				return err
			}
			return sink.Row(values)
		case msgCopyData:
			if !described {
				return errCopyHere
			}
		}
		return nil
	})
	c.sync()
	return c.drain()
}

var errCopyHere = policy.Refuse(policy.Unsupported, "guard.session", "COPY needs a PostgreSQL client; send its SELECT")

// typeNames is only read, which is safe concurrently.
var typeNames = pgtype.NewMap()

var classes = map[uint32]schema.Class{
	pgtype.Int2OID: schema.Integer, pgtype.Int4OID: schema.Integer, pgtype.Int8OID: schema.Integer,
	pgtype.NumericOID: schema.Decimal, pgtype.Float4OID: schema.Float, pgtype.Float8OID: schema.Float,
	pgtype.TextOID: schema.Text, pgtype.VarcharOID: schema.Text,
	pgtype.BPCharOID: schema.Text, pgtype.NameOID: schema.Text,
	pgtype.DateOID: schema.Date, pgtype.TimeOID: schema.Time,
	pgtype.TimestampOID: schema.Timestamp, pgtype.TimestamptzOID: schema.Timestamp,
	pgtype.BoolOID: schema.Boolean, pgtype.UUIDOID: schema.UUID, pgtype.ByteaOID: schema.Binary,
	pgtype.JSONOID: schema.JSON, pgtype.JSONBOID: schema.JSON,
}

func columns(description message) []proxy.Column {
	var list []proxy.Column
	eachField(description, func(name, details []byte) {
		column := proxy.Column{Name: string(name), Class: classes[fieldType(details)]}
		if known, ok := typeNames.TypeForOID(fieldType(details)); ok {
			column.Type = known.Name
		}
		list = append(list, column)
	})
	return list
}

// abandon ends what a client has left open.
func (c *conn) abandon() error {
	if c.unsynced {
		c.sync()
	}
	if err := c.drain(); c.broken {
		return err
	}
	if c.status != idle {
		c.own("ROLLBACK", nil)
	}
	if c.cursors {
		c.own("CLOSE ALL", nil)
		c.cursors = false
	}
	c.sync()
	return c.drain()
}
