package testserver

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/sluice/sluice/internal/localdb"
	"github.com/sluice/sluice/policy/schema"
)

// imageVersion must change whenever localdb creates data folders differently.
const imageVersion = 1

// root is the checkout. It is found before any test can change directory.
var root = findRoot()

func findRoot() string {
	folder, _ := os.Getwd() // a failure shows when a file is read
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			break
		}
	}
	return folder
}

// Conformance returns the path of a file in testdata/conformance.
func Conformance(name string) string { return filepath.Join(root, "testdata", "conformance", name) }

// image returns a data folder to copy. Copying is many times cheaper than
// creating a server and loading a million rows, so images stay in the user's
// cache folder, named for all that went into them.
func image(programs localdb.Programs, shop bool) (string, error) {
	var script []byte
	cache, err := os.UserCacheDir()
	if err == nil && shop {
		script, err = os.ReadFile(Conformance("shop." + string(programs.Engine) + ".sql"))
	}
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(fmt.Append(script, imageVersion, programs))
	path := filepath.Join(cache, "sluice-dev", "images", fmt.Sprintf("%s-%x", programs.Engine, sum[:8]))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}

	// Test binaries run side by side; one builds while the others wait.
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	return path, buildImage(programs, script, path)
}

func buildImage(programs localdb.Programs, script []byte, path string) (err error) {
	options := localdb.Options{Programs: programs, Password: AdminPassword}
	if script != nil {
		if options.Image, err = image(programs, false); err != nil {
			return err
		}
	}
	if programs.Engine == schema.Postgres {
		// Without these the image would hold the whole load once more, as WAL.
		options.Settings = []string{"wal_level=minimal", "max_wal_senders=0", "max_wal_size=8MB"}
	}
	s, err := launch(options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.local.Close()) }()
	if script != nil {
		if err := s.load(script); err != nil {
			return err
		}
	}
	partial := path + ".partial"
	if err := errors.Join(s.local.Stop(), os.RemoveAll(partial)); err != nil {
		return err
	}
	if err := os.CopyFS(partial, os.DirFS(s.local.DataDir())); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

// load runs a script in the engine's own client, whose commands it may use.
func (s *Server) load(script []byte) error {
	clients := []string{"psql"}
	arguments := []string{"--no-psqlrc", s.AdminURL("postgres") + "?sslmode=disable"}
	if s.Engine == schema.MySQL {
		clients = []string{"mariadb", "mysql"}
		arguments = []string{"--no-defaults", "-h" + s.Host, "-P" + strconv.Itoa(s.Port), "-uroot", "-p" + AdminPassword}
	}
	client, err := s.local.Programs.Tool(clients...)
	if err != nil {
		return err
	}
	cmd := exec.Command(client, arguments...)
	cmd.Stdin = bytes.NewReader(script)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("load the fixture: %w\n%s", err, output)
	}
	return nil
}
