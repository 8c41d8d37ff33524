package mysql

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	my "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/guard"
	grammar "github.com/sluice/sluice/guard/mysql"
	"github.com/sluice/sluice/proxy"
)

// answer performs a statement that concerns only what sluice keeps, if it is one.
func (c *client) answer(call *proxy.Call, r *request) (answered bool, err error) {
	checked := r.checked
	setting := ""
	if checked.Kind == guard.Set && len(checked.Sets) > 0 {
		setting = checked.Sets[0].Name
	}
	var do func() error
	switch kind := checked.Kind; {
	case kind == guard.Query:
		return false, nil
	case kind == guard.Execute:
		return true, c.executeNamed(call, r)
	case kind == guard.Empty, kind == guard.Harmless:
		do = func() error { return nil }
	case kind == guard.End && c.held() == nil && !checked.Chain:
		do = func() error {
			c.inTransaction, c.nextTransaction = false, ""
			return c.dropAttributes()
		}
	case isAttribute(setting):
		do = func() error { return c.setAttributes(checked.Sets) }
	case setting == grammar.NextTransaction:
		do = func() error { return c.setNextTransaction(checked) }
	case kind == guard.Use:
		do = func() error { return c.use(call, checked.Name) }
	case kind == guard.Signal:
		do = func() error { return c.kill(call, r) }
	case kind == guard.Diagnostics:
		do = func() error { return c.showDiagnostics(r) }
	case kind == guard.Prepare:
		do = func() error { return c.prepareNamed(call, checked) }
	case kind == guard.Deallocate:
		do = func() error { return c.deallocate(checked.Name) }
	default:
		return false, nil
	}
	if err := call.Note(checked); err != nil {
		return true, err
	}
	return true, do()
}

func (c *client) setNextTransaction(checked *proxy.Checked) error {
	if c.inTransaction {
		return asServer(my.ER_CANT_CHANGE_TX_CHARACTERISTICS,
			"Transaction characteristics can't be changed while a transaction is in progress")
	}
	// Every transaction is read-only, so only a level is worth keeping.
	if strings.Contains(strings.ToLower(checked.Shape), "isolation") {
		c.nextTransaction = checked.SQL()
	}
	return nil
}

func (c *client) kill(call *proxy.Call, r *request) error {
	target := r.checked.Target
	if len(r.params) > 0 {
		p := r.params[0]
		text := string(p.Value)
		if p.Type == expressionType && isUserVariable(text) {
			text = literalText(c.values()[strings.ToLower(text)])
		}
		target, _ = strconv.ParseInt(text, 10, 64) // no session has the id zero
		if size, _ := valueSize(byte(p.Type)); p.Binary && size > 0 {
			target = int64(my.FixedLengthInt(p.Value))
		}
	}
	if !c.session.Signal(target, r.checked.Terminate) {
		return asServer(my.ER_NO_SUCH_THREAD, fmt.Sprint("Unknown thread id: ", target))
	}
	return call.Err()
}

const (
	levelNote    = "Note"
	levelWarning = "Warning"
	levelError   = "Error"
	// maxConditions bounds those that a client keeps.
	maxConditions = 1024
)

// condition is one row of SHOW WARNINGS.
type condition struct {
	level, message string
	number         uint16
}

// diagnose replaces the client's diagnostics. Count includes those not kept.
func (c *client) diagnose(conditions []condition, count int) {
	c.conditions = conditions
	c.session.Facts.Warnings, c.session.Facts.Errors = count, len(errorsOf(conditions))
}

func errorsOf(conditions []condition) []condition {
	return slices.DeleteFunc(slices.Clone(conditions), func(c condition) bool { return c.level != levelError })
}

// warnings returns those of the statement that has just run.
func (c *conn) warnings(checked *proxy.Checked) ([]condition, error) {
	t, err := c.fetch(fmt.Sprint("SHOW WARNINGS LIMIT ", maxConditions))
	var conditions []condition
	for _, row := range t.rows {
		if len(row) != 3 {
			return nil, errOutOfStep
		}
		number, _ := strconv.ParseUint(string(row[1]), 10, 16)
		conditions = append(conditions, condition{
			level: string(row[0]), number: uint16(number), message: withoutPolicy(checked, uint16(number), string(row[2])),
		})
	}
	return conditions, err
}

func (c *conn) foundRows() (int64, error) {
	t, err := c.fetchRow("SELECT FOUND_ROWS()", 1)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(string(t.rows[0][0]), 10, 64)
}

func textColumn(name string, length uint32) *my.Field {
	return &my.Field{
		Name: []byte(name), Type: my.MYSQL_TYPE_VAR_STRING, Charset: utf8mb4, ColumnLength: 4 * length,
		Flag: my.NOT_NULL_FLAG,
	}
}

func numberColumn(name string) *my.Field {
	return &my.Field{
		Name: []byte(name), Type: my.MYSQL_TYPE_LONG, Charset: binaryCollation, ColumnLength: 5,
		Flag: my.NOT_NULL_FLAG | my.UNSIGNED_FLAG | my.BINARY_FLAG,
	}
}

func diagnosticColumns(verdict *guard.Verdict) []*my.Field {
	if strings.HasSuffix(verdict.Name, "_count") {
		return []*my.Field{numberColumn("@@session." + verdict.Name)}
	}
	return []*my.Field{textColumn("Level", 7), numberColumn("Code"), textColumn("Message", 1<<14)}
}

func (c *client) showDiagnostics(r *request) error {
	columns := diagnosticColumns(r.checked.Verdict)
	c.out.packet([]byte{byte(len(columns))})
	for _, column := range columns {
		c.define(column.Dump())
	}
	c.endDefinitions()
	r.rows = true
	row := func(before string, number int, after string) {
		at := c.out.begin()
		if r.binary {
			c.out.bytes(0, 0)
		}
		if len(columns) > 1 {
			c.out.counted(before)
		}
		if r.binary {
			c.out.uint32(uint32(number))
		} else {
			c.out.counted(strconv.Itoa(number))
		}
		if len(columns) > 1 {
			c.out.counted(after)
		}
		c.out.finish(at)
	}
	conditions := c.conditions
	switch r.checked.Name {
	case "warning_count":
		row("", c.session.Facts.Warnings, "")
		return nil
	case "error_count":
		row("", c.session.Facts.Errors, "")
		return nil
	case "errors":
		conditions = errorsOf(conditions)
	}
	for i, condition := range conditions {
		if int64(i) == r.checked.Count {
			break
		}
		row(condition.level, int(condition.number), condition.message)
	}
	return nil
}
