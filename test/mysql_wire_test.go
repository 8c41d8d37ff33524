package test

import (
	"encoding/binary"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	goclient "github.com/go-mysql-org/go-mysql/client"
	my "github.com/go-mysql-org/go-mysql/mysql"
)

// myWire is a MySQL connection that sends commands as bytes, and writes down each reply's packets.
type myWire struct {
	*goclient.Conn
	t *testing.T
	// eofs is set for a client without DEPRECATE_EOF.
	eofs bool
	// prepared is the id of the statement prepared last.
	prepared uint32
}

func dialMyWire(t *testing.T, address string, eofs bool, capabilities ...uint32) *myWire {
	t.Helper()
	u, _ := url.Parse(address)
	password, _ := u.User.Password()
	conn, err := goclient.Connect(u.Host, u.User.Username(), password, strings.TrimPrefix(u.Path, "/"),
		func(c *goclient.Conn) error {
			if c.UnsetCapability(my.CLIENT_QUERY_ATTRIBUTES); eofs {
				c.UnsetCapability(my.CLIENT_DEPRECATE_EOF)
			}
			for _, capability := range append(capabilities, my.CLIENT_MULTI_RESULTS) {
				if err := c.SetCapability(capability); err != nil {
					return err
				}
			}
			return c.SetCollation("utf8mb4_general_ci")
		})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return &myWire{Conn: conn, t: t, eofs: eofs}
}

func (w *myWire) post(command byte, parts ...[]byte) {
	w.t.Helper()
	w.ResetSequence()
	w.write(slices.Concat([]byte{command}, slices.Concat(parts...)))
}

func (w *myWire) write(payload []byte) {
	w.t.Helper()
	w.SetDeadline(time.Now().Add(patience))
	if err := w.WritePacket(append(make([]byte, 4), payload...)); err != nil {
		w.t.Fatal(err)
	}
}

func (w *myWire) read() []byte {
	w.t.Helper()
	payload, err := w.ReadPacket()
	if err != nil {
		w.t.Fatal(err)
	}
	return payload
}

// ending describes an OK, an EOF or an error, with the flags that drivers act on.
func (w *myWire) ending(payload []byte) (text string, status uint16) {
	const telling = my.SERVER_STATUS_IN_TRANS | my.SERVER_STATUS_AUTOCOMMIT | my.SERVER_MORE_RESULTS_EXISTS |
		my.SERVER_STATUS_CURSOR_EXISTS | my.SERVER_STATUS_LAST_ROW_SEND | my.SERVER_STATUS_NO_BACKSLASH_ESCAPED
	var warnings uint16
	switch {
	case payload[0] == my.ERR_HEADER:
		return fmt.Sprintf("error %d %s", binary.LittleEndian.Uint16(payload[1:]), payload[4:9]), 0
	case len(payload) == 5:
		warnings, status = binary.LittleEndian.Uint16(payload[1:]), binary.LittleEndian.Uint16(payload[3:])
	default:
		status, warnings = binary.LittleEndian.Uint16(payload[3:]), binary.LittleEndian.Uint16(payload[5:])
	}
	return fmt.Sprintf("end %#x size %d status %#x warnings %d", payload[0], min(len(payload), 7), status&telling, warnings), status
}

// rows reads packets up to an ending.
func (w *myWire) rows() (heard []string, status uint16) {
	for {
		payload := w.read()
		if payload[0] == my.ERR_HEADER || payload[0] == my.EOF_HEADER && len(payload) < 9 {
			text, status := w.ending(payload)
			return append(heard, text), status
		}
		heard = append(heard, string(payload))
	}
}

// definitions reads the names of so many columns, and any EOF after them.
func (w *myWire) definitions(count int) (heard []string, status uint16) {
	for range count {
		column, err := my.FieldData(w.read()).Parse()
		if err != nil {
			w.t.Fatal(err)
		}
		heard = append(heard, fmt.Sprintf("column %s", column.Name))
	}
	if w.eofs && count > 0 {
		_, status = w.rows()
	}
	return heard, status
}

// ask sends a command whose reply is results or endings.
func (w *myWire) ask(command byte, parts ...[]byte) (heard []string) {
	w.t.Helper()
	w.post(command, parts...)
	for status := my.SERVER_MORE_RESULTS_EXISTS; status&my.SERVER_MORE_RESULTS_EXISTS != 0; {
		var more []string
		if first := w.read(); first[0] == my.OK_HEADER || first[0] >= my.EOF_HEADER {
			var text string
			text, status = w.ending(first)
			more = []string{text}
		} else if more, status = w.definitions(int(first[0])); status&my.SERVER_STATUS_CURSOR_EXISTS == 0 {
			heard = append(heard, more...)
			more, status = w.rows()
		}
		heard = append(heard, more...)
	}
	return heard
}

func (w *myWire) query(text string) []string { return w.ask(my.COM_QUERY, []byte(text)) }

func (w *myWire) prepare(text string) []string {
	w.post(my.COM_STMT_PREPARE, []byte(text))
	first := w.read()
	if first[0] == my.ERR_HEADER {
		text, _ := w.ending(first)
		return []string{text}
	}
	w.prepared = binary.LittleEndian.Uint32(first[1:])
	parameters, _ := w.definitions(int(binary.LittleEndian.Uint16(first[7:])))
	columns, _ := w.definitions(int(binary.LittleEndian.Uint16(first[5:])))
	return append(parameters, columns...)
}

func le32(n uint32) []byte { return binary.LittleEndian.AppendUint32(nil, n) }

// execute runs the statement prepared last. Bound is its NULL bits, types and values.
func (w *myWire) execute(cursor byte, bound ...byte) []string {
	return w.ask(my.COM_STMT_EXECUTE, le32(w.prepared), []byte{cursor}, le32(1), bound)
}

func (w *myWire) fetch(count uint32) []string {
	w.post(my.COM_STMT_FETCH, le32(w.prepared), le32(count))
	heard, _ := w.rows()
	return heard
}

func (w *myWire) longData(parameter byte, data string) []string {
	w.post(my.COM_STMT_SEND_LONG_DATA, le32(w.prepared), []byte{parameter, 0}, []byte(data))
	return nil
}

// changeUser answers the challenge that comes of naming no plugin that the server has.
func (w *myWire) changeUser(user, password, database string) string {
	w.post(my.COM_CHANGE_USER, []byte(user+"\x00\x00"+database+"\x00\x2d\x00none\x00"))
	plugin, challenge, _ := strings.Cut(string(w.read()[1:]), "\x00")
	prove := my.CalcNativePassword
	if plugin == my.AUTH_CACHING_SHA2_PASSWORD {
		prove = my.CalcCachingSha2Password
	}
	w.write(prove([]byte(challenge[:20]), []byte(password)))
	reply := w.read()
	if reply[0] == my.MORE_DATE_HEADER {
		reply = w.read()
	}
	text, _ := w.ending(reply)
	return text
}

// hears checks that some packet of a reply holds the text.
func (w *myWire) hears(heard []string, text string) {
	w.t.Helper()
	if !slices.ContainsFunc(heard, func(packet string) bool { return strings.Contains(packet, text) }) {
		w.t.Fatalf("want %q, got %.300q", text, heard)
	}
}
