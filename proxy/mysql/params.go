package mysql

import (
	"regexp"

	my "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// A binary Param's Type is the protocol's two bytes, with binaryType added,
// since zero stands for plain text. Its Value lacks the length before it.
const (
	binaryType = 1 << 16
	// expressionType marks a Value that is a constant or a user variable, as SQL.
	expressionType = 1 << 17
)

// valueSize returns the size of a type's binary values, or -1 where each has its own.
func valueSize(paramType byte) (size int, known bool) {
	switch paramType {
	case my.MYSQL_TYPE_NULL:
		return 0, true
	case my.MYSQL_TYPE_TINY:
		return 1, true
	case my.MYSQL_TYPE_SHORT, my.MYSQL_TYPE_YEAR:
		return 2, true
	case my.MYSQL_TYPE_LONG, my.MYSQL_TYPE_FLOAT:
		return 4, true
	case my.MYSQL_TYPE_LONGLONG, my.MYSQL_TYPE_DOUBLE:
		return 8, true
	case my.MYSQL_TYPE_DATE, my.MYSQL_TYPE_TIME, my.MYSQL_TYPE_DATETIME, my.MYSQL_TYPE_TIMESTAMP,
		my.MYSQL_TYPE_DECIMAL, my.MYSQL_TYPE_NEWDECIMAL:
		return -1, true
	}
	return -1, isString(paramType)
}

func isString(paramType byte) bool {
	return paramType >= my.MYSQL_TYPE_ENUM || paramType == my.MYSQL_TYPE_VARCHAR ||
		paramType == my.MYSQL_TYPE_JSON || paramType == my.MYSQL_TYPE_BIT
}

// readParams appends the values in what follows the head of a COM_STMT_EXECUTE.
// It keeps their types, which a client need not send again.
func (s *statement) readParams(params []proxy.Param, f *fields) ([]proxy.Param, error) {
	if s.parameters == 0 {
		return params, nil
	}
	nulls := f.take(uint64(s.parameters+7) / 8)
	if f.byte() == 1 {
		s.types = append(s.types[:0], f.take(2*uint64(s.parameters))...)
	}
	if f.short || len(s.types) == 0 {
		return nil, errMalformed()
	}
	for i := range s.parameters {
		kind := s.types[2*i]
		p := proxy.Param{Type: binaryType | uint32(s.types[2*i+1]&my.PARAM_UNSIGNED)<<8 | uint32(kind), Binary: true}
		long, sent := s.long[i]
		size, known := valueSize(kind)
		switch {
		case sent && isString(kind):
			p.Value = long
		case sent:
			return nil, asServer(my.ER_WRONG_ARGUMENTS, "Incorrect arguments to mysqld_stmt_execute")
		case nulls[i/8]&(1<<(i%8)) != 0 || size == 0:
			if !known {
				p.Type = binaryType | uint32(my.MYSQL_TYPE_NULL)
			}
		case !known:
			return nil, errMalformed()
		case size > 0:
			p.Value = f.take(uint64(size))
		default:
			p.Value = f.value()
		}
		params = append(params, p)
	}
	if f.short {
		return nil, errMalformed()
	}
	return params, nil
}

// execute writes a COM_STMT_EXECUTE. It is built anew from the values that were
// read, so that the server cannot find others in it.
func (w *writer) execute(id uint32, flags byte, params []proxy.Param) {
	at := w.command(my.COM_STMT_EXECUTE)
	w.uint32(id)
	w.bytes(flags)
	w.uint32(1)
	if len(params) > 0 {
		nulls := len(w.data)
		w.data = append(w.data, make([]byte, (len(params)+7)/8)...)
		w.bytes(1)
		for _, p := range params {
			w.uint16(uint16(p.Type))
		}
		for i, p := range params {
			switch size, _ := valueSize(byte(p.Type)); {
			case p.Value == nil:
				w.data[nulls+i/8] |= 1 << (i % 8)
			case size < 0:
				w.value(p.Value)
			default:
				w.bytes(p.Value...)
			}
		}
	}
	w.finish(at)
}

// typesOf is equal for values of equal types.
func typesOf(params []proxy.Param) string {
	types := make([]byte, 0, 32)
	for _, p := range params {
		types = append(types, byte(p.Type), byte(p.Type>>8))
	}
	return string(types)
}

var numberOrTruth = regexp.MustCompile(`^(-?\d+(\.\d+)?([eE][-+]?\d+)?|true|false)$`)

// Param implements proxy.Engine. The server infers no type, and takes no string for a LIMIT.
func (Engine) Param(value policy.Value) proxy.Param {
	p := proxy.Param{Value: append([]byte{}, value.Text...)}
	if value.Kind != policy.String && numberOrTruth.MatchString(value.Text) {
		p.Type = expressionType
	}
	return p
}
