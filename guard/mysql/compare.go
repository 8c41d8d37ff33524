package mysql

import (
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy/schema"
)

// Compare follows the server's implicit conversions. Where a text column meets
// a number, the column is converted: its index is no use, and each value that
// is no number is printed in a warning.
func (*grammar) Compare(column *schema.Column, operator string, operand guard.Operand) guard.Comparison {
	token, class := operand.Token, column.Class
	switch {
	case strings.HasPrefix(operator, "IS "):
		return guard.Comparison{Safe: true}
	case operand.Column != nil:
		return compareColumns(column, operand.Column)
	case operand.Cast != nil, operand.Stable:
		return guard.Comparison{Safe: isTemporal(class) || isNumeric(class)}
	case token.Kind == guard.Placeholder:
		// The client chooses its type, so the gate must check the bound value.
		return guard.Comparison{Safe: isNumeric(class) || isTemporal(class), Indexed: isKeyClass(class)}
	case class == schema.Binary && (token.Kind == guard.String || token.Class == bits):
		return guard.Comparison{Safe: true, Indexed: true}
	case token.Kind == guard.String:
		return compareString(class, token.Class)
	}
	exact := token.Kind == guard.Number && token.Class == integer
	return guard.Comparison{Safe: isNumeric(class), Indexed: exact && isNumeric(class) && isKeyClass(class)}
}

func compareString(class schema.Class, literal uint8) guard.Comparison {
	if class == schema.Text || class == schema.UUID {
		return guard.Comparison{Safe: true, Indexed: literal != national}
	}
	return guard.Comparison{
		Safe:    isNumeric(class) || isTemporal(class) || class == schema.Enum,
		Indexed: class == schema.Integer && literal == digits,
	}
}

func compareColumns(a, b *schema.Column) guard.Comparison {
	alike := a.Class == b.Class && a.Collation == b.Collation
	return guard.Comparison{
		Safe:    isNumeric(a.Class) && isNumeric(b.Class) || alike && (isKeyClass(a.Class) || isTemporal(a.Class)),
		Indexed: alike && isKeyClass(a.Class),
	}
}

func isNumeric(class schema.Class) bool {
	return class == schema.Integer || class == schema.Decimal || class == schema.Float || class == schema.Boolean
}

func isTemporal(class schema.Class) bool {
	return class == schema.Date || class == schema.Time || class == schema.Timestamp
}

// isKeyClass reports whether every value of the class compares exactly.
func isKeyClass(class schema.Class) bool {
	return class == schema.Integer || class == schema.Decimal || class == schema.Text || class == schema.Binary ||
		class == schema.UUID
}
