//go:build clients

package clients

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// asked is the answer as the command-line tools print it bare.
const asked = "1\n2\n"

// script runs a command-line tool on some input.
func script(t *testing.T, input, tool string, arguments ...string) string {
	t.Helper()
	cmd := command(t, tool, arguments...)
	cmd.Stdin = strings.NewReader(input)
	return output(t, cmd)
}

func readScript(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// atTerminal types at a tool as terminal.py's dialogue of that name does.
func atTerminal(t *testing.T, dialogue string, commandLine ...string) string {
	arguments := append([]string{"python/terminal.py", dialogue}, commandLine...)
	return output(t, command(t, installed(t, "python/bin/python"), arguments...))
}

func (g *gateway) postgresTools(t *testing.T) {
	psql := filepath.Join(setting(t, "SLUICE_POSTGRES_CLIENT_BIN"), "psql")
	t.Run("psql", func(t *testing.T) {
		g.compare(t, func(t *testing.T, to login) string {
			cmd := command(t, psql, "--no-psqlrc", to.String())
			cmd.Stdin = strings.NewReader(readScript(t, "commands.psql"))
			printed, err := cmd.CombinedOutput()
			if errors := regexp.MustCompile(`ERROR: +sluice.*`).FindAll(printed, -1); err != nil || errors != nil {
				t.Errorf("psql: %v\n%q", err, errors)
			}
			return string(printed)
		})
		t.Run("terminal", func(t *testing.T) {
			g.same(t, func(t *testing.T, to login) string { return atTerminal(t, "psql", psql, to.String()) })
		})
		t.Run("ask", func(t *testing.T) {
			questions := "/* nl: " + awkwardQuestion + " */;\nSELECT * FROM nl('" + plainQuestion + "');\n" +
				`\copy (SELECT * FROM nl('` + plainQuestion + "')) TO STDOUT\n"
			expect(t, script(t, questions, psql, "-At", g.open.String()), asked+asked+asked)
		})
	})
	t.Run("pgcli", func(t *testing.T) {
		pgcli := installed(t, "python/bin/pgcli")
		g.compare(t, func(t *testing.T, to login) string {
			return output(t, command(t, installed(t, "python/bin/python"), "python/pgcli_catalog.py", to.String()))
		})
		t.Run("terminal", func(t *testing.T) {
			g.same(t, func(t *testing.T, to login) string { return atTerminal(t, "pgcli", pgcli, to.String()) })
		})
		t.Run("ask", func(t *testing.T) { atTerminal(t, "question", pgcli, g.open.String()) })
	})
	t.Run("pg_dump", func(t *testing.T) {
		dump := filepath.Join(filepath.Dir(psql), "pg_dump")
		g.compare(t, func(t *testing.T, to login) string {
			// The key is random otherwise. events has more rows than the default cap.
			arguments := []string{"--restrict-key=fixed", "--exclude-table-data=events", to.String()}
			dumped := script(t, "", dump, arguments...) + script(t, "", dump, append(arguments, "--inserts")...)
			if to == g.restricted {
				// Every role may read the source of functions, and two of the shop's name the denied table.
				return regexp.MustCompile(`(?m)^ +AS \$.*`).ReplaceAllString(dumped, "")
			}
			return dumped
		})
		t.Run("over the cap", func(t *testing.T) { failsAtTheLimit(t, dump, "--table=events", g.open.String()) })
	})
}

// failsAtTheLimit wants a dump or download that is too large to fail, and to name the setting.
func failsAtTheLimit(t *testing.T, tool string, arguments ...string) {
	printed, err := command(t, tool, arguments...).CombinedOutput()
	if err == nil || !strings.Contains(string(printed), "limits.") {
		t.Errorf("it ended with %v: %s", err, printed[max(0, len(printed)-500):])
	}
}

func mysqlArguments(to login, more ...string) []string {
	return append([]string{
		"--no-defaults", "--host=" + to.Hostname(), "--port=" + to.Port(), "--user=" + to.User.Username(),
		"--password=" + to.password(), "--default-character-set=utf8mb4", "shop",
	}, more...)
}

func (g *gateway) mysqlTools(t *testing.T) {
	folder := setting(t, "SLUICE_MYSQL_CLIENT_BIN")
	for _, tool := range []string{"mariadb", filepath.Join(folder, "mysql")} {
		t.Run(filepath.Base(tool), func(t *testing.T) {
			g.compare(t, func(t *testing.T, to login) string {
				printed := script(t, readScript(t, "commands.mysql"), tool, mysqlArguments(to, "--table", "--show-warnings")...)
				// sluice answers FOUND_ROWS() itself, and so without MySQL's word that it is deprecated.
				return regexp.MustCompile(`Warning .* FOUND_ROWS.*\n`).ReplaceAllString(printed, "")
			})
			t.Run("terminal", func(t *testing.T) {
				g.same(t, func(t *testing.T, to login) string {
					return atTerminal(t, "mysql", append([]string{tool}, mysqlArguments(to, "--prompt=shop> ")...)...)
				})
			})
			t.Run("ask", func(t *testing.T) {
				function := "SELECT * FROM nl('" + plainQuestion + "');\n"
				expect(t, script(t, function, tool, mysqlArguments(g.open, "-N")...), asked)
				comment := "/* nl: " + plainQuestion + " */;\n"
				expect(t, script(t, comment, tool, mysqlArguments(g.open, "-N", "--comments")...), asked)
			})
		})
	}
	// Each dump tool reads only its own maker's server.
	dump := []string{"mariadb-dump"}
	if !g.MariaDB {
		dump = []string{g.Tool(t, "mysqldump"), "--set-gtid-purged=OFF", "--column-statistics=0"}
	}
	t.Run(filepath.Base(dump[0]), func(t *testing.T) {
		options := append([]string{"--single-transaction", "--no-tablespaces", "--skip-dump-date"}, dump[1:]...)
		g.compare(t, func(t *testing.T, to login) string {
			return script(t, "", dump[0], append(mysqlArguments(to, options...), "--ignore-table=shop.events")...)
		})
		t.Run("over the cap", func(t *testing.T) {
			failsAtTheLimit(t, dump[0], append(mysqlArguments(g.open, options...), "events")...)
		})
	})
}
