package eval

import (
	"math/big"
	"regexp"
	"strconv"

	"github.com/sluice/sluice/nlq"
)

const (
	// A column with fewer than leastDecimals is taken as exact, and not as rounded: 3 is not 3.4.
	leastDecimals = 2
	// Digits past mostDecimals are the noise of floating point. Under 0.1, leading zeros do not count.
	mostDecimals = 6
	// null cannot be a value, since those start with another mark.
	null = "NULL"
)

var (
	// A leading zero marks a code, such as 007, and no number.
	number   = regexp.MustCompile(`^-?(0|[1-9]\d{0,199})(?:\.(\d{1,200}))?(?:[eE]([-+]?\d{1,3}))?$`)
	midnight = regexp.MustCompile(`^(\d{4}-\d\d-\d\d) 00:00:00(?:\.0+)?(?:[-+]\d\d(?::\d\d)?)?$`)
)

// column is one column of a result.
type column struct {
	name   string
	values []*string
	// decimals is the most that any of its numbers has.
	decimals int
	spelt    map[int][]string
}

func columnsOf(rows *nlq.Rows) []*column {
	columns := make([]*column, len(rows.Columns))
	for i, name := range rows.Columns {
		c := &column{name: name, spelt: map[int][]string{}}
		for _, row := range rows.Values {
			c.values = append(c.values, row[i])
			if row[i] == nil {
				continue
			}
			if parts := number.FindStringSubmatch(*row[i]); parts != nil {
				exponent, _ := strconv.Atoi(parts[3])
				c.decimals = max(c.decimals, len(parts[2])-exponent)
			}
		}
		columns[i] = c
	}
	return columns
}

// against spells the column's values so that those which equal the other column's are the same text. Where one
// column was rounded, both are.
func (c *column) against(other *column) []string {
	decimals := min(c.decimals, other.decimals)
	if decimals < leastDecimals {
		decimals = unrounded
	}
	return c.spell(decimals)
}

// unrounded is more decimals than any number has.
const unrounded = 2000

func (c *column) spell(decimals int) []string {
	if c.spelt[decimals] == nil {
		spelt := make([]string, len(c.values))
		for i, value := range c.values {
			spelt[i] = spell(value, decimals)
		}
		c.spelt[decimals] = spelt
	}
	return c.spelt[decimals]
}

func spell(value *string, decimals int) string {
	if value == nil {
		return null
	}
	if !number.MatchString(*value) {
		return "'" + midnight.ReplaceAllString(*value, "$1")
	}
	exact, _ := new(big.Rat).SetString(*value)
	if !exact.IsInt() {
		zeros := max(0, len(exact.Denom().String())-len(new(big.Int).Abs(exact.Num()).String())-1)
		decimals = min(decimals, mostDecimals+zeros)
		// Rounding twice lets a float just under a half, 2.67499999999, go the way of the decimal 2.675.
		exact.SetString(exact.FloatString(decimals + mostDecimals))
		exact.SetString(exact.FloatString(decimals))
	}
	return exact.RatString()
}
