package test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// operands are the columns that an expression may use. On visible rows, codes
// hold digits and divisors are never zero; on hidden rows, neither is so.
type operands struct{ numbers, texts, codes, divisors []string }

func (o operands) qualified(alias string) operands {
	qualify := func(names []string) (all []string) {
		for _, name := range names {
			all = append(all, alias+"."+name)
		}
		return all
	}
	return operands{qualify(o.numbers), qualify(o.texts), qualify(o.codes), qualify(o.divisors)}
}

func (o operands) with(other operands) operands {
	return operands{
		slices.Concat(o.numbers, other.numbers), slices.Concat(o.texts, other.texts),
		slices.Concat(o.codes, other.codes), slices.Concat(o.divisors, other.divisors),
	}
}

var (
	generatedTables = []string{"customers", "orders", "notes", "products"}
	tableOperands   = map[string]operands{
		"customers": {[]string{"id", "score", "tenant_id"}, []string{"name", "email"}, []string{"code"}, []string{"qty"}},
		"orders":    {[]string{"id", "customer_id", "tenant_id"}, []string{"name"}, []string{"code"}, []string{"qty"}},
		"notes":     {[]string{"id", "order_id"}, []string{"name"}, []string{"code"}, []string{"qty"}},
		"products":  {[]string{"id"}, []string{"name"}, []string{"code"}, []string{"qty"}},
	}
	// subqueryOperands are the columns of every generated subquery.
	subqueryOperands = operands{[]string{"id"}, []string{"name"}, []string{"code"}, []string{"qty"}}
)

// generator writes queries whose rows do not depend on the plan, and which
// cannot fail or warn unless they touch a hidden row.
type generator struct {
	*rand.Rand
	engine  schema.Engine
	aliases int
}

func (g *generator) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

// either calls one of the functions; at depth zero, one of the first few.
func (g *generator) either(depth, leaves int, choices ...func() string) string {
	if depth <= 0 {
		choices = choices[:leaves]
	}
	return choices[g.IntN(len(choices))]()
}

func (g *generator) constant() string { return fmt.Sprint(g.IntN(14)) }

func (g *generator) number(o operands, depth int) string {
	column := func() string { return g.oneOf(o.numbers...) }
	return g.either(depth, 4, column, column,
		func() string {
			return "CAST(" + g.oneOf(o.codes...) + pick(g.engine, " AS int)", " AS SIGNED)")
		},
		func() string { return "(7 % " + g.oneOf(o.divisors...) + ")" },
		func() string { return "COALESCE(" + g.number(o, depth-1) + ", " + g.constant() + ")" },
		func() string { return "length(" + g.oneOf(o.texts...) + ")" },
		func() string { return "CASE WHEN " + g.condition(o, depth-1) + " THEN " + column() + " ELSE 0 END" },
		func() string {
			from, inner := g.table()
			return "(SELECT max(" + g.number(inner, 0) + ") FROM " + from + " WHERE " + g.link(inner, o, depth-1) + ")"
		})
}

// link is a condition that relates two sets of columns.
func (g *generator) link(left, right operands, depth int) string {
	link := g.number(left, 0) + " = " + g.oneOf(right.numbers...)
	if g.IntN(2) == 0 {
		link += " AND " + g.condition(left.with(right), depth)
	}
	return link
}

func (g *generator) condition(o operands, depth int) string {
	and := func() string { return g.condition(o, depth-1) + " AND " + g.condition(o, depth-1) }
	return g.either(depth, 7,
		func() string { return g.number(o, depth-1) + g.oneOf(" = ", " < ", " >= ", " <> ") + g.constant() },
		func() string { return g.constant() + g.oneOf(" = ", " > ", " <= ") + g.number(o, 0) },
		func() string {
			return g.number(o, 0) + g.oneOf(" IN (1, 2, 3, 4)", " NOT IN (2, 7)", " BETWEEN 2 AND 9")
		},
		func() string { return g.number(o, 0) + g.oneOf(" IS NULL", " IS NOT NULL") },
		func() string { return g.number(o, 0) + g.oneOf(" = ", " <= ") + g.number(o, 0) },
		func() string {
			return g.oneOf(o.texts...) + g.oneOf(" LIKE 'CAN%'", " NOT LIKE '%1%'", " = '***'", " > 'n3'")
		},
		func() string { return "lower(" + g.oneOf(o.texts...) + ") <> 'n4'" },
		and, and,
		func() string { return "(" + g.condition(o, depth-1) + " OR " + g.condition(o, depth-1) + ")" },
		func() string { return "NOT (" + g.condition(o, depth-1) + ")" },
		func() string {
			from, inner := g.table()
			return g.oneOf("", "NOT ") + "EXISTS (SELECT 1 FROM " + from + " WHERE " + g.link(inner, o, depth-1) + ")"
		},
		func() string {
			from, inner := g.source(depth - 1)
			return g.number(o, 0) + g.oneOf(" IN", " NOT IN", " > ANY") + " (SELECT " + g.number(inner, 0) + " FROM " + from + ")"
		})
}

func (g *generator) alias() string {
	g.aliases++
	return fmt.Sprint("t", g.aliases)
}

func (g *generator) table() (string, operands) {
	name, alias := g.oneOf(generatedTables...), g.alias()
	return name + g.oneOf(" ", " AS ") + alias, tableOperands[name].qualified(alias)
}

func (g *generator) source(depth int) (string, operands) {
	if depth <= 0 || g.IntN(3) > 0 {
		return g.table()
	}
	alias := g.alias()
	return "(" + g.subquery(depth-1) + ") " + alias, subqueryOperands.qualified(alias)
}

func (g *generator) from(depth int) (string, operands) {
	text, o := g.source(depth)
	for range g.IntN(3) {
		join := g.oneOf("JOIN", "LEFT JOIN", "RIGHT JOIN")
		next, more := g.source(depth)
		text, o = text+" "+join+" "+next+" ON "+g.link(more, o, 0), o.with(more)
	}
	if g.IntN(5) > 0 {
		text += " WHERE " + g.condition(o, depth)
	}
	return text, o
}

// subquery has the columns of subqueryOperands.
func (g *generator) subquery(depth int) string {
	plain := func(modifier string) string {
		from, o := g.from(depth)
		return fmt.Sprintf("SELECT %s%s AS id, %s AS name, %s AS code, %s AS qty FROM %s", modifier,
			g.number(o, depth), g.oneOf(o.texts...), g.oneOf(o.codes...), g.oneOf(o.divisors...), from)
	}
	return g.either(depth, 5,
		func() string { return plain("") },
		func() string { return plain("DISTINCT ") },
		func() string { return plain("") + " ORDER BY 1, 2, 3, 4 LIMIT 6" },
		func() string { return plain("") + g.oneOf(" UNION ", " UNION ALL ", " EXCEPT ") + plain("") },
		func() string {
			from, o := g.from(depth)
			key := g.oneOf(o.codes...)
			return fmt.Sprintf("SELECT count(*) AS id, max(%s) AS name, %s AS code, min(%s) AS qty FROM %s GROUP BY %[2]s "+
				"HAVING %[5]s", g.oneOf(o.texts...), key, g.oneOf(o.divisors...), from,
				g.oneOf("count(*) > 1", "CAST("+key+" AS decimal) > 2"))
		})
}

func (g *generator) query() string {
	g.aliases = 0
	return g.either(1, 0,
		func() string { return g.subquery(1) },
		func() string {
			from, _ := g.from(2)
			return "SELECT * FROM " + from
		},
		func() string {
			name := g.oneOf(generatedTables...)
			return "SELECT * FROM " + name + " WHERE " + name + ".id = " + g.constant()
		},
		func() string {
			from, o := g.from(1)
			return fmt.Sprintf("SELECT %s AS n, rank() OVER (ORDER BY %s) AS r FROM %s", g.number(o, 1), g.oneOf(o.texts...), from)
		},
		func() string {
			// The CTE takes a table's name, and reads the table.
			name := g.oneOf("w", "products")
			return fmt.Sprintf("WITH %s AS (%s) SELECT * FROM %[1]s WHERE %[3]s", name, g.subquery(0),
				g.condition(subqueryOperands.qualified(name), 1))
		},
		func() string {
			where := g.condition(tableOperands["orders"].qualified("o").with(tableOperands["customers"].qualified("c")), 1)
			return "SELECT c.id, c.name, c.email, count(o.id) AS n FROM customers c LEFT JOIN orders o ON o.customer_id = c.id " +
				"WHERE " + where + " GROUP BY c.id" + strings.Repeat(", c.name, c.email", pick(g.engine, 0, 1))
		})
}
