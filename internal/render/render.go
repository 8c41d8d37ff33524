// Package render writes results for people and their tools. Data stays text:
// nothing in it can drive a terminal or run in a spreadsheet. A nil value is NULL.
package render

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"
)

// maxWidth is the widest that a table's column is padded. Longer values are shown whole.
const maxWidth = 80

var number = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

// drivesTerminal reports the characters that move a cursor or reorder text.
func drivesTerminal(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

// Text makes text safe for a terminal, and keeps its line breaks and tabs.
func Text(text string) string { return escape(text, "\n\t") }

// Line makes text safe for one line of a terminal.
func Line(text string) string { return escape(text, "") }

func escape(text, keep string) string {
	var out strings.Builder
	for _, r := range text { // invalid bytes become U+FFFD
		if drivesTerminal(r) && !strings.ContainsRune(keep, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Clip is Line for prose in a list: spaces are collapsed, and it ends at a width.
func Clip(text string, width int) string {
	return runewidth.Truncate(Line(strings.Join(strings.Fields(text), " ")), width, "…")
}

// Row makes a row that holds no NULL.
func Row(values ...string) []*string {
	row := make([]*string, len(values))
	for i := range values {
		row[i] = &values[i]
	}
	return row
}

// Table writes aligned columns under a header. Columns of numbers align right.
func Table(w io.Writer, columns []string, rows [][]*string) error {
	widths := make([]int, len(columns))
	holdsText := make([]bool, len(columns))
	lines := make([][]string, 0, len(rows)+1)
	for n, row := range append([][]*string{Row(columns...)}, rows...) {
		cells := make([]string, len(columns))
		for i, value := range row {
			cells[i] = "NULL"
			if value != nil {
				cells[i] = Line(*value)
				holdsText[i] = holdsText[i] || (n > 0 && !number.MatchString(*value))
			}
			widths[i] = max(widths[i], min(runewidth.StringWidth(cells[i]), maxWidth))
		}
		lines = append(lines, cells)
	}
	out := bufio.NewWriter(w)
	for n, cells := range lines {
		rule := make([]string, len(cells))
		for i, cell := range cells {
			if !holdsText[i] {
				cells[i] = runewidth.FillLeft(cell, widths[i])
			} else if i < len(cells)-1 {
				cells[i] = runewidth.FillRight(cell, widths[i])
			}
			if n == 0 {
				rule[i] = strings.Repeat("-", widths[i])
			}
		}
		fmt.Fprintln(out, strings.Join(cells, "  "))
		if n == 0 {
			fmt.Fprintln(out, strings.Join(rule, "  "))
		}
	}
	return out.Flush()
}

// CSV writes a header and rows. NULL is an empty field, and each value passes through Cell.
func CSV(w io.Writer, columns []string, rows [][]*string) error {
	buffered := bufio.NewWriter(w)
	out := csv.NewWriter(buffered)
	record := make([]string, len(columns))
	for _, row := range append([][]*string{Row(columns...)}, rows...) {
		for i, value := range row {
			record[i] = ""
			if value != nil {
				record[i] = Cell(*value)
			}
		}
		if len(record) == 1 && record[0] == "" {
			// Readers skip a blank line, and the row would be lost.
			out.Flush()
			fmt.Fprintln(buffered, `""`)
		} else if err := out.Write(record); err != nil {
			return err
		}
	}
	out.Flush()
	return buffered.Flush()
}

// Cell puts an apostrophe before text that a spreadsheet would run as a
// formula. Numbers keep their sign.
func Cell(value string) string {
	start := strings.TrimLeft(value, " \n")
	if strings.IndexAny(start, "=+-@\t\r＝＋－＠") == 0 && !number.MatchString(value) {
		return "'" + value
	}
	return value
}

// JSON writes one indented value, with whatever could drive a terminal escaped.
func JSON[T any](w io.Writer, value T) error {
	var plain strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	for _, r := range plain.String() {
		if r != '\n' && drivesTerminal(r) {
			fmt.Fprintf(out, `\u%04x`, r)
		} else {
			_, _ = out.WriteRune(r) // Flush reports it
		}
	}
	return out.Flush()
}

// Bare returns a message without the "sluice: " that marks it on the wire.
func Bare(message string) string { return strings.TrimPrefix(message, "sluice: ") }
