package mysql

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// redactions are what the redact mask gives, by class. It gives NULL for the others.
var redactions = map[schema.Class]string{
	schema.Text: "'***'", schema.Enum: "'***'", schema.Binary: "_binary'***'",
	schema.Integer: "0", schema.Float: "0", schema.Boolean: "0",
	schema.Date: "DATE '1970-01-01'", schema.Time: "TIME '00:00:00'", schema.Timestamp: "TIMESTAMP '1970-01-01 00:00:00'",
	schema.UUID: "CAST('00000000-0000-0000-0000-000000000000' AS UUID)",
}

// partials keep an address's first letter and domain, the last four characters of other long text, or a year.
var partials = map[schema.Class]string{
	schema.Text: "IF(%[1]s LIKE '_%%@%%', CONCAT(LEFT(%[1]s, 1), '***@', SUBSTRING_INDEX(%[1]s, '@', -1)), " +
		"CONCAT('***', RIGHT(%[1]s, IF(CHAR_LENGTH(%[1]s) > 8, 4, 0))))",
	schema.Date:      "MAKEDATE(YEAR(%s), 1)",
	schema.Timestamp: "TIMESTAMP(MAKEDATE(YEAR(%s), 1))",
}

// longestMessage is the size of the server's errors and warnings.
const longestMessage = 512

// Mask makes the column the branch of an IF that is never taken, which gives
// the mask the column's type and collation, as no CAST can.
func (g *grammar) Mask(column *schema.Column, mask policy.Mask, key string) (string, error) {
	name := quoteName(column.Name)
	var value string
	switch {
	case mask == policy.Null:
		value = "NULL"
	case mask == policy.Redact && column.Class == schema.Decimal:
		digits, _, _ := strings.Cut(column.Type, " ")
		value = "CAST(0 AS " + digits + ")"
	case mask == policy.Redact:
		value = cmp.Or(redactions[column.Class], "NULL")
	case mask == policy.Partial && partials[column.Class] != "":
		value = fmt.Sprintf(partials[column.Class], name)
	case mask == policy.Hash:
		value = g.hash(column, key)
	}
	switch {
	case value == "":
		return "", fmt.Errorf("the %s mask does not fit the type %s; use null, or hide the column", mask, column.Type)
	case column.Unreadable:
		return value, nil
	}
	return "IF(FALSE, " + name + ", " + value + ")", nil
}

// hash gives equal values for values that the server finds equal, or nothing for a class that has no hash.
func (g *grammar) hash(column *schema.Column, key string) string {
	value := quoteName(column.Name)
	if column.Class == schema.Text && strings.HasSuffix(column.Collation, "_ci") {
		value = "LOWER(" + value + ")"
	}
	if column.Class != schema.Binary {
		value = "CAST(CONVERT(" + value + " USING utf8mb4) AS BINARY)"
	}
	// An overflow's error prints the expression that caused it. The padding puts the key past the message's end.
	secret := fmt.Sprintf("LEFT(_binary'%s', 0), %s", strings.Repeat("-", longestMessage), quoteBytes(key))
	digest := fmt.Sprintf("LEFT(SHA2(CONCAT(%s, %s), 256), 16)", secret, value)
	switch column.Class {
	case schema.Text:
		// ASCII converts to any character set that the column may have.
		return "CONVERT(" + digest + " USING ascii)"
	case schema.Binary:
		return "UNHEX(" + digest + ")"
	case schema.Integer:
		// 52 bits stay exact in clients that hold numbers as doubles.
		return "CAST(CONV(LEFT(" + digest + ", 13), 16, 10) AS SIGNED)"
	default:
		return ""
	}
}
