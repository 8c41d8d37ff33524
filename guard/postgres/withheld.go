package postgres

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

const (
	classOID = 1259
	toastOID = "99"
	// columnsPerTable is above any column's number, so that one number can name both.
	columnsPerTable = 2048
)

// withheld writes the conditions that pick some of a role's tables out of the catalogs.
type withheld struct {
	// bounds is an array of the OIDs at which a run of such tables starts or
	// ends. Tables that were made together tend to share their rules, so it stays
	// short. The last run is open: it covers tables that the policy has not seen.
	bounds string
	// columns is an array of the hidden columns; empty where there are none.
	columns string
}

func isDenied(t *policy.TableAccess) bool      { return t.Denied }
func hasHiddenRows(t *policy.TableAccess) bool { return t.Denied || len(t.Filters) > 0 }
func isProtected(t *policy.TableAccess) bool   { return t.Denied || t.Protected() }

func (g *grammar) withheld(picks func(*policy.TableAccess) bool) withheld {
	tables := slices.SortedFunc(slices.Values(g.env.Catalog.Tables), func(a, b *schema.Table) int {
		return cmp.Compare(a.ID, b.ID)
	})
	var bounds, columns []string
	next := int64(1)
	for _, t := range tables {
		access := g.env.Access.Table(t)
		if inRun := len(bounds)%2 == 1; picks(access) != inRun {
			bounds = append(bounds, strconv.FormatInt(int64(t.ID), 10))
		}
		next = int64(t.ID) + 1
		for name := range access.Hidden {
			if column := t.Column(name); column != nil && !access.Denied {
				columns = append(columns, strconv.FormatInt(int64(t.ID)*columnsPerTable+int64(column.Number), 10))
			}
		}
	}
	if len(bounds)%2 == 0 {
		bounds = append(bounds, strconv.FormatInt(next, 10))
	}
	slices.Sort(columns)
	return withheld{bounds: bigints(bounds), columns: bigints(columns)}
}

func bigints(numbers []string) string {
	if len(numbers) == 0 {
		return ""
	}
	return "'{" + strings.Join(numbers, ",") + "}'::bigint[]"
}

// table tests the OID of a table. That of an index or a type may fall in a run by chance.
func (w withheld) table(oid string) string {
	return "(pg_catalog.width_bucket(" + oid + "::bigint, " + w.bounds + ") % 2 = 1)"
}

func (w withheld) column(table, number string) string {
	if w.columns == "" {
		return "false"
	}
	return fmt.Sprintf("(%s::bigint * %d + %s = ANY (%s))", table, columnsPerTable, number, w.columns)
}

func (w withheld) anyColumn(table, numbers string) string {
	if w.columns == "" {
		return "false"
	}
	return "EXISTS (SELECT FROM pg_catalog.unnest(" + numbers + ") AS u(n) WHERE " + w.column(table, "u.n") + ")"
}

// constraint tests a row of pg_constraint.
func (w withheld) constraint(row string) string {
	return "(" + strings.Join([]string{
		w.table(row + ".conrelid"), w.table(row + ".confrelid"),
		w.anyColumn(row+".conrelid", row+".conkey"), w.anyColumn(row+".confrelid", row+".confkey"),
	}, " OR ") + ")"
}

// relations selects the OIDs of the tables, and of the indexes, sequences and
// TOAST tables that belong to them or to hidden columns. It names each array once.
func (w withheld) relations() string {
	named := withheld{bounds: "k.bounds"}
	if w.columns != "" {
		named.columns = "k.columns"
	}
	return fmt.Sprintf("WITH k(bounds, columns) AS NOT MATERIALIZED (SELECT %s, %s) "+
		"SELECT c.oid FROM k, pg_catalog.pg_class c WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND %s "+
		"UNION ALL SELECT d.objid FROM k, pg_catalog.pg_depend d "+
		"WHERE d.classid = %[4]d AND d.refclassid = %[4]d AND d.deptype IN ('a', 'i') AND (%s OR %s) "+
		"UNION ALL SELECT x.conindid FROM k, pg_catalog.pg_constraint x "+
		"WHERE x.contype IN ('p', 'u', 'x') AND (%s OR %s)",
		w.bounds, cmp.Or(w.columns, "NULL"), named.table("c.oid"),
		classOID, named.table("d.refobjid"), named.column("d.refobjid", "d.refobjsubid"),
		named.table("x.conrelid"), named.anyColumn("x.conrelid", "x.conkey"))
}

// lacks tests that an OID is none of the relations.
func (w withheld) lacks(oid string) string { return oid + " NOT IN (" + w.relations() + ")" }

// rowTypes selects the OIDs of the tables' row types, and of arrays of those.
func (w withheld) rowTypes() string {
	return "SELECT pg_catalog.unnest(ARRAY[t.oid, t.typarray]) FROM pg_catalog.pg_type t " +
		"JOIN pg_catalog.pg_class c ON c.oid = t.typrelid WHERE c.relkind <> 'c' AND " + w.table("c.oid")
}

const namedClasses = "pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"

func (w withheld) lacksName(home, name string) string {
	return fmt.Sprintf("((%s, %s) IN (SELECT n.nspname, c.relname FROM %s WHERE NOT %s)) IS NOT TRUE",
		home, name, namedClasses, w.lacks("c.oid"))
}

func (w withheld) lacksColumnName(names [3]string) string {
	return fmt.Sprintf("((%s) IN (SELECT n.nspname, c.relname, a.attname FROM %s "+
		"JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid JOIN pg_catalog.unnest(%s) AS u(n) "+
		"ON a.attrelid = (u.n / %[4]d)::pg_catalog.oid AND a.attnum = u.n %% %[4]d)) IS NOT TRUE",
		strings.Join(names[:], ", "), namedClasses, w.columns, columnsPerTable)
}

// lacksConstraintName also knows the names that information_schema makes up for NOT NULL.
func (w withheld) lacksConstraintName() string {
	return fmt.Sprintf("((constraint_schema, constraint_name) IN ("+
		"SELECT n.nspname, k.conname FROM pg_catalog.pg_constraint k "+
		"JOIN pg_catalog.pg_namespace n ON n.oid = k.connamespace WHERE %s "+
		"UNION ALL SELECT n.nspname, (n.oid || '_' || c.oid || '_' || a.attnum || '_not_null')::pg_catalog.name "+
		"FROM %s JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND a.attnotnull "+
		"WHERE %s OR %s)) IS NOT TRUE",
		w.constraint("k"), namedClasses, w.table("c.oid"), w.column("c.oid", "a.attnum"))
}
