package postgres

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// redacted holds what the redact mask gives for each class of type; any other gets NULL.
var redacted = map[schema.Class]string{
	schema.Text: "***", schema.Integer: "0", schema.Decimal: "0", schema.Float: "0", schema.Boolean: "false",
	schema.Date: "1970-01-01", schema.Time: "00:00:00", schema.Timestamp: "1970-01-01 00:00:00+00",
	schema.UUID: "00000000-0000-0000-0000-000000000000", schema.Binary: "", schema.JSON: "{}", schema.Array: "{}",
}

// Mask never fails as it runs, since a failure would tell of the value.
func (g *grammar) Mask(column *schema.Column, mask policy.Mask, key string) (string, error) {
	name, typ := g.QuoteName(column.Name), maskType(column)
	var value string
	switch constant, hasConstant := redacted[column.Class]; {
	case mask == policy.Redact && hasConstant:
		value = g.Quote(constant)
	case mask == policy.Redact || mask == policy.Null:
		value = "NULL"
	case mask == policy.Partial && column.Class == schema.Text:
		value = fmt.Sprintf(partialText, name+"::pg_catalog.text")
	case mask == policy.Partial && column.Class == schema.Date:
		value = "pg_catalog.date_trunc('year', " + name + "::timestamp)"
	case mask == policy.Hash && key == "":
		return "", fmt.Errorf("the hash mask needs a key")
	case mask == policy.Hash:
		value = hashOf(column, name, key)
	}
	if value == "" {
		return "", fmt.Errorf("the %s mask does not fit the type %s; use redact or null", mask, column.Type)
	}
	masked := "CAST(" + value + " AS " + typ + ")"
	if column.Collation != "" {
		masked += " COLLATE " + column.Collation
	}
	return masked, nil
}

// maskType is the type that a client is told of: for a domain its base type,
// whose constraints a mask need not meet.
func maskType(column *schema.Column) string {
	if column.BaseType != "" {
		return column.BaseType
	}
	return column.Type
}

// partialText keeps an address's first letter and domain, and the last four characters of other long text.
const partialText = `CASE WHEN %[1]s COLLATE pg_catalog."C" LIKE '_%%@%%.%%' ` +
	`AND %[1]s COLLATE pg_catalog."C" NOT LIKE '%% %%' ` +
	`THEN pg_catalog.left(%[1]s, 1) || '***' || pg_catalog.substring(%[1]s COLLATE pg_catalog."C", '@[^@]*$') ` +
	`COLLATE pg_catalog."default" WHEN pg_catalog.length(%[1]s) > 8 THEN '***' || pg_catalog.right(%[1]s, 4) ` +
	`WHEN %[1]s IS NOT NULL THEN '***' END`

// hashOf returns an HMAC-SHA256 of a column's text, cut to fit its type, or nothing if none fits.
func hashOf(column *schema.Column, name, key string) string {
	text := name + "::pg_catalog.text"
	if strings.HasSuffix(maskType(column), ".citext") {
		text = "pg_catalog.lower(" + text + ")"
	}
	data := "pg_catalog.convert_to(" + text + ", 'UTF8')"
	if column.Class == schema.Binary {
		data = name
	}
	mac := "pg_catalog.sha256(" + padded(key, 0x5c) + " || pg_catalog.sha256(" + padded(key, 0x36) + " || " + data + "))"
	digits := func(count int) string {
		return fmt.Sprintf("pg_catalog.left(pg_catalog.encode(%s, 'hex'), %d)", mac, count)
	}
	switch column.Class {
	case schema.Text:
		return digits(16)
	case schema.UUID:
		return digits(32)
	case schema.Binary:
		return mac
	case schema.Integer:
		bits := map[string]int{"smallint": 15, "bigint": 63}[maskType(column)]
		if bits == 0 {
			bits = 31
		}
		return fmt.Sprintf("('x' || %s)::bit(%d)::bigint", digits(16), bits)
	}
	return ""
}

// padded returns one of HMAC's two padded keys, as a bytea.
func padded(key string, pad byte) string {
	block := make([]byte, sha256.BlockSize)
	if len(key) > len(block) {
		sum := sha256.Sum256([]byte(key))
		key = string(sum[:])
	}
	copy(block, key)
	for i := range block {
		block[i] ^= pad
	}
	return `E'\\x` + hex.EncodeToString(block) + "'::pg_catalog.bytea"
}
