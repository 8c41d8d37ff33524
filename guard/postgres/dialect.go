// Package postgres is the guard's dialect for PostgreSQL 13 and later: a lexer of
// its own, the server's parser through pg_query, and the allow-lists of
// statements, functions, settings and system relations.
package postgres

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

const builtinSchema = "pg_catalog"

// Dialect is PostgreSQL's guard.Dialect.
type Dialect struct{}

type grammar struct {
	env     guard.Environment
	path    []string
	charset *charmap.Charmap
	// overloads holds the types and groups that users' operators compare; see overloaded.
	overloads map[string]bool
}

// Grammar reads search_path, client_encoding and standard_conforming_strings.
func (Dialect) Grammar(env guard.Environment) (guard.Grammar, error) {
	g := &grammar{env: env, path: searchPath(env)}
	if value, set := env.Settings["standard_conforming_strings"]; set {
		if _, err := checkConformingStrings(value); err != nil {
			return nil, err
		}
	}
	if name, set := env.Settings["client_encoding"]; set {
		var err error
		if g.charset, err = findCharset(name); err != nil {
			return nil, err
		}
	}
	return g, nil
}

func (g *grammar) Traits() guard.Traits {
	return guard.Traits{
		BehindAlias:        `invalid reference to FROM-clause entry for table "%s"`,
		Path:               g.path,
		Charset:            g.charset,
		Fence:              "OFFSET 0",
		Unestimated:        "COALESCE(%s)",
		Volatile:           volatile,
		BuiltinSchema:      builtinSchema,
		BuiltinOperator:    isBuiltinOperator,
		HarmlessRoutine:    isHarmlessRoutine,
		NumberedParameters: true,
		RowReferences:      true,
		OuterReferences:    true,
		ForwardCTEs:        true,
		SystemColumns:      systemColumns,
		Groupable:          isGroupable,
		// The subquery names the column, and the aggregate still belongs to the query around it.
		AnyValue: "(SELECT (pg_catalog.array_agg(%s))[1] AS %s)",
	}
}

var systemColumns = []string{"tableoid", "ctid", "xmin", "xmax", "cmin", "cmax"}

// Fold has nothing to do: the parser has folded and cut every name.
func (*grammar) Fold(_ guard.NameKind, name string) string { return name }

func (g *grammar) NoTable(name []string) *policy.Refusal {
	if len(name) > 2 && name[0] != g.env.Catalog.Database {
		return guard.Mistake(policy.Unsupported, "guard.table",
			`cross-database references are not implemented: "`+strings.Join(name, ".")+`"`, 0)
	}
	return guard.Mistake(policy.NoTable, "guard.table",
		`relation "`+strings.Join(name[max(0, len(name)-2):], ".")+`" does not exist`, 0)
}

func (g *grammar) restricted() bool { return g.env.Access != nil && g.env.Access.Restricted() }

// searchPath returns the schemas that the server searches, in order.
func searchPath(env guard.Environment) []string {
	if env.Access == nil {
		// The catalog's views are printed with every other name qualified.
		return []string{builtinSchema}
	}
	path := env.Catalog.DefaultPath
	if setting, set := env.Settings["search_path"]; set {
		path = nil
		for _, name := range splitNames(setting) {
			if name == "$user" {
				name = env.Catalog.Login
			}
			if name == builtinSchema || slices.Contains(env.Catalog.Schemas, name) {
				path = append(path, name)
			}
		}
	}
	if slices.Contains(path, builtinSchema) {
		return path
	}
	return append([]string{builtinSchema}, path...)
}

// splitNames reads a list of names as the server's SplitIdentifierString does.
func splitNames(list string) []string {
	var names []string
	for {
		if list = strings.TrimLeft(list, ", \t\n\r\f\v"); list == "" {
			return names
		}
		var name string
		if list[0] == '"' {
			end, _, _ := (&lexer{text: list}).quotedName(0)
			name, list = strings.ReplaceAll(list[1:max(1, end-1)], `""`, `"`), list[end:]
		} else {
			end := strings.IndexAny(list+",", ", \t\n\r\f\v")
			name, list = lowerASCII(list[:end]), list[end:]
		}
		names = append(names, truncateName(name))
	}
}

func lowerASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

func truncateName(name string) string {
	const longest = 63
	if len(name) <= longest {
		return name
	}
	end := longest
	for end > 0 && !utf8.RuneStart(name[end]) {
		end--
	}
	return name[:end]
}

// isHarmlessRoutine admits user code that can read nothing but its arguments.
func isHarmlessRoutine(routine *schema.Routine) bool {
	name := routine.Name.Name
	switch {
	case routine.Pure && routine.Kind != schema.Function:
		return true
	case extensionExceptions[name]:
		return false
	case harmlessExtensions[routine.Extension]:
		return true
	case routine.Extension == "postgis":
		// Many of these are wrappers in SQL, and so not Pure.
		return routine.Pure || routine.Kind != schema.Function || strings.HasPrefix(name, "st_")
	case routine.Extension == "timescaledb":
		return name == "time_bucket" || name == "time_bucket_gapfill" || name == "first" || name == "last"
	}
	return routine.Pure && partlyHarmlessExtensions[routine.Extension]
}

var (
	// harmlessExtensions only compute, but for extensionExceptions.
	harmlessExtensions = set(`btree_gin btree_gist citext cube earthdistance fuzzystrmatch hstore intagg intarray isn
		ltree pg_trgm pgcrypto seg tsm_system_rows tsm_system_time unaccent uuid-ossp vector`)
	// partlyHarmlessExtensions are trusted for their Pure routines.
	partlyHarmlessExtensions = set(`h3 h3_postgis hll ip4r orafce pg_bigm pg_hashids postgis_raster postgis_sfcgal
		prefix roaringbitmap semver tdigest topn`)
	// extensionExceptions change the session, or take a table's name.
	extensionExceptions = set(`set_limit isn_weak st_estimatedextent st_estimated_extent st_findextent st_find_extent
		st_fromflatgeobuftotable st_estimatedspatialextent`)
)

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}
