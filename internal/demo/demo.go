// Package demo sets up what `sluice demo` serves: a throwaway database with a
// generated shop, and a configuration and knowledge file for it.
package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/sluice/sluice/internal/localdb"
	"github.com/sluice/sluice/internal/scratch"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/nlq/knowledge"
	"github.com/sluice/sluice/policy/schema"
)

//go:embed *.tmpl
var templateFiles embed.FS

//go:embed shop.md
var shopKnowledge string

var templates = template.Must(template.ParseFS(templateFiles, "*.tmpl"))

// Database is the name that clients connect to.
const Database = "shop"

// The gateway's usual ports.
const (
	postgresPort = 6432
	mysqlPort    = 6306
	httpPort     = 8432
)

// User is one of the demo's logins.
type User struct{ Name, Sees string }

// Users lists the logins of sluice.yaml.tmpl, the one to start with first.
var Users = []User{
	{"ana", "analyst at Alder & Ash: that tenant's rows, masked e-mail addresses, no salaries"},
	{"ben", "analyst at Brightwater Supply: the same rules, another tenant"},
	{"olivia", "owner and operator: every tenant, nothing masked"},
}

// Demo is a running database, and the files with which to serve it.
type Demo struct {
	Engine schema.Engine
	// ConfigFile is the path of sluice.yaml.
	ConfigFile string
	// Port and HTTPPort are the gateway's, on 127.0.0.1.
	Port, HTTPPort int
	// Password is every user's.
	Password string
	// Questions are those that need no model.
	Questions []string
	Model     nlq.Config

	folders []*scratch.Folder
	server  *localdb.Server
}

// Start starts and fills the database, and reports its steps to progress.
func Start(ctx context.Context, engine schema.Engine, progress io.Writer) (*Demo, error) {
	d := &Demo{Engine: engine, Password: secret()[:10]}
	if err := d.start(ctx, progress); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Demo) start(ctx context.Context, progress io.Writer) error {
	programs, err := d.findServer(ctx, progress)
	if err != nil {
		return err
	}
	fmt.Fprintf(progress, "Starting a throwaway database with %s ...\n", programs.Server)
	if d.server, err = localdb.New(ctx, localdb.Options{Programs: programs, Password: secret()}); err != nil {
		return err
	}
	if err := d.server.Start(ctx); err != nil {
		return err
	}
	fmt.Fprintln(progress, "Generating a shop with a million events ...")
	upstream, err := load(ctx, d.server, time.Now())
	if err != nil {
		return fmt.Errorf("load the sample data: %w", err)
	}
	return d.configure(ctx, upstream)
}

func (d *Demo) findServer(ctx context.Context, progress io.Writer) (localdb.Programs, error) {
	programs, err := localdb.Find(d.Engine, os.Getenv(localdb.BinVariable(d.Engine)))
	if !errors.Is(err, localdb.ErrNotInstalled) {
		return programs, err
	}
	if d.Engine == schema.MySQL {
		return programs, errors.New("the MySQL demo needs MariaDB or MySQL on this computer. Install one " +
			"(apt install mariadb-server, dnf install mariadb-server, brew install mariadb), or name the folder of " +
			"its programs in SLUICE_MYSQL_BIN. Without --mysql the demo needs nothing installed")
	}
	folder, err := d.newFolder()
	if err != nil {
		return programs, err
	}
	return fetchPostgres(ctx, folder, progress)
}

func (d *Demo) newFolder() (string, error) {
	folder, err := localdb.NewFolder("sluice-demo-")
	if err != nil {
		return "", err
	}
	d.folders = append(d.folders, folder)
	return folder.Path, nil
}

// configure writes the files that the gateway reads.
func (d *Demo) configure(ctx context.Context, upstream string) error {
	file, err := knowledge.Parse(shopKnowledge)
	if err != nil {
		return err
	}
	for _, pair := range file.Pairs() {
		d.Questions = append(d.Questions, pair.Questions[0])
	}
	local := findOllama(ctx)
	local.Share = "values"
	d.Model = local.WithEnvironment()

	usual := postgresPort
	if d.Engine == schema.MySQL {
		usual = mysqlPort
	}
	if d.Port, err = freePort(usual); err != nil {
		return err
	}
	if d.HTTPPort, err = freePort(httpPort); err != nil {
		return err
	}
	folder, err := d.newFolder()
	if err != nil {
		return err
	}
	d.ConfigFile = filepath.Join(folder, "sluice.yaml")
	var config bytes.Buffer
	err = templates.ExecuteTemplate(&config, "sluice.yaml.tmpl", struct {
		*Demo
		Upstream, Store string
		Local           nlq.Config
	}{d, upstream, filepath.Join(folder, "store.db"), local})
	return errors.Join(err,
		os.WriteFile(d.ConfigFile, config.Bytes(), 0o600),
		os.WriteFile(filepath.Join(folder, "shop.md"), []byte(shopKnowledge), 0o600))
}

func freePort(usual int) (int, error) {
	if scratch.IsFree(usual) {
		return usual, nil
	}
	return scratch.Port()
}

func secret() string { return strings.ToLower(rand.Text()) }

// Client is the command that connects as a user.
func (d *Demo) Client(user string) string {
	if d.Engine == schema.Postgres {
		return "psql postgres://" + user + ":" + d.Password + "@" + scratch.Addr(d.Port) + "/" + Database
	}
	program := "mysql"
	if _, err := exec.LookPath("mariadb"); err == nil {
		program = "mariadb"
	}
	// Without --comments the client would strip each question.
	return strings.Join([]string{
		program, "-h127.0.0.1", "-P" + strconv.Itoa(d.Port), "-u" + user, "-p" + d.Password,
		"--comments", "--show-warnings", Database,
	}, " ")
}

// Greet says how to connect and what to try.
func (d *Demo) Greet(out io.Writer) error {
	return templates.ExecuteTemplate(out, "greeting.tmpl", struct {
		*Demo
		Users []User
	}{d, Users})
}

// Close ends the database and removes every file.
func (d *Demo) Close() (err error) {
	if d.server != nil {
		err = d.server.Close()
	}
	for _, folder := range d.folders {
		err = errors.Join(err, folder.Close())
	}
	return err
}
