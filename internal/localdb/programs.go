package localdb

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/policy/schema"
)

// ErrNotInstalled says that Find found no server program.
var ErrNotInstalled = errors.New("no server is installed")

// Programs is one installation of a database server.
type Programs struct {
	Engine  schema.Engine
	MariaDB bool
	// Server is the path of the server program.
	Server string
	// Version is what that program says of itself.
	Version string
}

var serverNames = map[schema.Engine][]string{
	schema.Postgres: {"postgres"},
	schema.MySQL:    {"mariadbd", "mysqld"},
}

// offPath lists where packages put servers without adding them to PATH.
var offPath = map[schema.Engine][]string{
	schema.Postgres: {
		"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*", "/usr/local/pgsql/bin",
		"/opt/homebrew/opt/postgresql*/bin", "/usr/local/opt/postgresql*/bin",
		"/Applications/Postgres.app/Contents/Versions/latest/bin",
	},
	schema.MySQL: {"/usr/sbin", "/usr/libexec", "/usr/local/mysql/bin", "/opt/homebrew/opt/mysql*/bin"},
}

// BinVariable names the environment variable that chooses an engine's folder of programs.
func BinVariable(engine schema.Engine) string {
	return "SLUICE_" + strings.ToUpper(string(engine)) + "_BIN"
}

// Find returns the installation in the folder bin. Where bin is empty it looks
// on PATH, then in the usual places.
func Find(engine schema.Engine, bin string) (Programs, error) {
	folders := []string{bin}
	if bin == "" {
		for _, pattern := range offPath[engine] {
			matches, _ := filepath.Glob(pattern) // the patterns are well-formed
			slices.Reverse(matches)              // the newest version first
			folders = append(folders, matches...)
		}
	}
	server, found := lookIn(folders, serverNames[engine])
	if !found && bin != "" {
		return Programs{}, fmt.Errorf("%s holds no %s program; check %s",
			bin, strings.Join(serverNames[engine], " or "), BinVariable(engine))
	}
	if !found {
		return Programs{}, fmt.Errorf("%s: %w", engine, ErrNotInstalled)
	}
	output, err := exec.Command(server, "--version").CombinedOutput()
	version := strings.TrimSpace(string(output))
	if err != nil {
		return Programs{}, fmt.Errorf("%s does not run: %w: %s", server, err, version)
	}
	return Programs{Engine: engine, MariaDB: strings.Contains(version, "MariaDB"), Server: server, Version: version}, nil
}

// Tool returns the path of the first of these programs that the installation has.
func (p Programs) Tool(names ...string) (string, error) {
	bin := filepath.Dir(p.Server)
	folders := []string{bin, filepath.Join(bin, "../bin"), filepath.Join(bin, "../scripts"), ""}
	if path, found := lookIn(folders, names); found {
		return path, nil
	}
	return "", fmt.Errorf("%s is neither beside %s nor on PATH", names[0], p.Server)
}

// lookIn finds a program. The folder "" stands for PATH.
func lookIn(folders, names []string) (path string, found bool) {
	for _, folder := range folders {
		if folder != "" {
			folder, _ = filepath.Abs(folder) // on failure, PATH is searched
		}
		for _, name := range names {
			if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
				return path, true
			}
		}
	}
	return "", false
}
