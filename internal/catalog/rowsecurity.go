package catalog

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/sqltext"
	"github.com/sluice/sluice/policy/schema"
)

// RowSecurity names the tables in which the server's own row security leaves a
// catalog's login no rows, with the fix. It is empty where there are none.
func RowSecurity(c *schema.Catalog) string {
	var empty []string
	var fix strings.Builder
	hint := ""
	for _, t := range c.Tables {
		if t.Unreadable || !t.NoRows && !t.NoRowsUnset {
			continue
		}
		empty = append(empty, t.Name.String())
		fmt.Fprintf(&fix, "\n    CREATE POLICY %s ON %s FOR SELECT TO %s USING (true);",
			sqltext.Name(schema.Postgres, c.Login+"_reads"), sqltext.Name(schema.Postgres, t.Name.Schema, t.Name.Name),
			sqltext.Name(schema.Postgres, c.Login))
		if t.NoRowsUnset {
			hint = "If a policy there reads a setting that clients send, list it under the role's settings. "
		}
	}
	if len(empty) == 0 {
		return ""
	}
	return fmt.Sprintf("row security leaves the login %s no rows in %s, so queries there look empty. %s"+
		"To let it read all rows, and restrict them with sluice's own filters, have the owner run:%s",
		c.Login, strings.Join(empty, ", "), hint, fix.String())
}
