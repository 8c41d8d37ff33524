//go:build clients

package clients

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

// library is a program that drives one client library. Its last arguments are a task and a URL:
//
//	read URL         prints a line for each thing that it reads
//	sync URL         lists and previews the tables (BI tools only)
//	ask URL          prints the answer once for each way to ask
//	route URL ADMIN  follows the ORM recipe: it moves customer 1 to NZ through ADMIN,
//	                 then prints the country and the address as URL gives them
type library struct {
	name string
	// only is the one engine that it speaks, if any.
	only    schema.Engine
	command []string
	// ways is the number of ways in which it asks.
	ways          int
	routes, syncs bool
}

func librariesOf(t *testing.T, engine schema.Engine) []library {
	golang := func(name string) []string { return []string{installed(t, "golang"), name} }
	python := func(file string) []string { return []string{installed(t, "python/bin/python"), "python/" + file} }
	node := func(file string) []string { return []string{"node", installed(t, "node/"+file)} }
	superset := []string{installed(t, "superset/bin/python"), "python/with_superset.py"}
	all := []library{
		{name: "pgx", only: schema.Postgres, command: golang("pgx"), ways: 2},
		{name: "go-sql-driver", only: schema.MySQL, command: golang("mysql"), ways: 2},
		{name: "GORM", command: golang("gorm"), ways: 1, routes: true},
		{name: "psycopg", only: schema.Postgres, command: python("with_psycopg.py"), ways: 2},
		{name: "asyncpg", only: schema.Postgres, command: python("with_asyncpg.py"), ways: 1},
		{name: "PyMySQL", only: schema.MySQL, command: python("with_pymysql.py"), ways: 2},
		{name: "SQLAlchemy", command: python("with_sqlalchemy.py"), ways: 1, routes: true},
		{name: "Django", command: python("with_django.py"), ways: 1, routes: true},
		{name: "node-postgres", only: schema.Postgres, command: node("pg.js"), ways: 2},
		{name: "mysql2", only: schema.MySQL, command: node("mysql2.js"), ways: 2},
		{name: "Prisma", command: node("prisma.js"), ways: 1},
		{name: "pgjdbc", only: schema.Postgres, command: java(t, pgjdbc, "Jdbc"), ways: 2},
		{name: "MySQL Connector-J", only: schema.MySQL, command: java(t, mysqlJDBC, "Jdbc"), ways: 2},
		{name: "MariaDB Connector-J", only: schema.MySQL, command: java(t, mariaJDBC, "Jdbc"), ways: 2},
		metabase(t, engine),
		{name: "Superset", command: superset, ways: 2, syncs: true},
	}
	return slices.DeleteFunc(all, func(l library) bool { return l.only != "" && l.only != engine })
}

func metabase(t *testing.T, engine schema.Engine) library {
	return library{name: "Metabase", command: java(t, testserver.Pick(engine, pgjdbc, metabaseJDBC), "Metabase"), ways: 2, syncs: true}
}

// jdbcDriver is a jar that make/clients.mk names, and the scheme of its URLs.
type jdbcDriver struct{ jar, scheme string }

var (
	pgjdbc       = jdbcDriver{"postgresql.jar", "postgresql"}
	mysqlJDBC    = jdbcDriver{"mysql.jar", "mysql"}
	mariaJDBC    = jdbcDriver{"mariadb.jar", "mariadb"}
	metabaseJDBC = jdbcDriver{"mariadb-2.jar", "mariadb"}
)

func java(t *testing.T, driver jdbcDriver, class string) []string {
	path := installed(t, "java/classes") + string(os.PathListSeparator) + installed(t, "java/"+driver.jar)
	return []string{"java", "-XX:TieredStopAtLevel=1", "-cp", path, class, driver.scheme}
}

func (l library) run(t *testing.T, arguments ...string) string {
	t.Helper()
	return output(t, command(t, l.command[0], slices.Concat(l.command[1:], arguments)...))
}

func (g *gateway) libraries(t *testing.T) {
	for _, l := range librariesOf(t, g.Engine) {
		t.Run(l.name, func(t *testing.T) {
			g.compare(t, func(t *testing.T, to login) string { return l.run(t, "read", to.String()) })
			t.Run("ask", func(t *testing.T) {
				expect(t, l.run(t, "ask", g.restricted.String()), strings.Repeat(asked, l.ways))
			})
			if l.routes {
				t.Run("recipe", func(t *testing.T) { g.followRecipe(t, l) })
			}
		})
	}
}

// followRecipe tells the two routes apart by the mask, which only sluice applies.
func (g *gateway) followRecipe(t *testing.T, l library) {
	t.Cleanup(func() { g.Exec(t, "shop", "UPDATE customers SET country = 'FR' WHERE id = 1") })
	expect(t, l.run(t, "route", g.restricted.String(), g.AdminURL("shop")), "NZ ***\n")
}

// followBIRecipe serves the manual's own configuration. A download that the defaults refuse then works.
func (g *gateway) followBIRecipe(t *testing.T) {
	manual, err := os.ReadFile("../../docs/clients.md")
	if err != nil {
		t.Fatal(err)
	}
	_, config, _ := strings.Cut(string(manual), "```yaml\n")
	config, _, _ = strings.Cut(config, "```")
	bi := testserver.Serve(t, config, "SHOP_URL="+g.ShopURL(), "BI_PASSWORD=bi").URL(g.Engine, "bi", "bi", "shop")
	tool := metabase(t, g.Engine)
	if synced := tool.run(t, "read", bi); !strings.Contains(synced, "customers") || withheldNames.MatchString(synced) {
		t.Errorf("the sync gives %.2000s", synced)
	}
	expect(t, tool.run(t, "download", bi), "download: [1000000]\n")
	failsAtTheLimit(t, tool.command[0], slices.Concat(tool.command[1:], []string{"download", g.open.String()})...)
}
