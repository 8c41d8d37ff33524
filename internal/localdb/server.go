// Package localdb runs throwaway PostgreSQL, MariaDB and MySQL servers on
// loopback, for the demo and the tests. They trade durability for speed.
//
// Find locates an installation, New prepares a server, Start and Stop run it,
// and Close removes it. A server ends with the process that made it.
package localdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/scratch"
	"github.com/sluice/sluice/policy/schema"
)

const (
	startTimeout = 3 * time.Minute
	pollInterval = 20 * time.Millisecond
)

// Options describe a server.
type Options struct {
	Programs Programs
	// Password is the administrator's: letters and digits.
	Password string
	// Settings are the server's own, each as name=value. Later ones win.
	Settings []string
	// Image is a stopped server's DataDir to copy. Without one the server starts empty.
	Image string
	// Primary makes a streaming replica of a running PostgreSQL server.
	Primary *Server
	// Certificate and Key, in PEM, turn TLS on.
	Certificate, Key []byte
}

// engine is what differs between the servers.
type engine interface {
	// create fills the data folder of an empty server.
	create(ctx context.Context, s *Server) error
	arguments(s *Server) []string
	// signals returns the signals for a clean stop and for an immediate one.
	signals() (stop, kill syscall.Signal)
	admin() string
	open(addr, user, password, database string) (*sql.DB, error)
}

// Server is one database server. Only one goroutine may start and stop it.
type Server struct {
	// Options may be changed while the server is stopped.
	Options
	Port int

	engine  engine
	folder  *scratch.Folder
	account *syscall.Credential
	process *os.Process
}

// New prepares a server without starting it.
func New(ctx context.Context, options Options) (s *Server, err error) {
	s = &Server{Options: options, engine: postgres{}}
	if options.Programs.Engine == schema.MySQL {
		s.engine = mysqld{}
	}
	if s.account, err = account(); err != nil {
		return nil, err
	}
	if s.Port, err = scratch.Port(); err != nil {
		return nil, err
	}
	if s.folder, err = NewFolder("sluice-db-"); err != nil {
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) prepare(ctx context.Context) error {
	files := map[string][]byte{
		passwordFile: []byte(s.Password), initFile: initSQL(s.Password), certificateFile: s.Certificate, keyFile: s.Key,
		logFile: nil,
	}
	for name, content := range files {
		if err := os.WriteFile(s.path(name), content, 0o600); err != nil {
			return err
		}
	}
	if err := os.Mkdir(s.DataDir(), 0o700); err != nil {
		return err
	}
	if s.Image != "" {
		if err := os.CopyFS(s.DataDir(), os.DirFS(s.Image)); err != nil {
			return err
		}
		// MySQL keeps its UUID here, and will not replicate from a server with the same one.
		if err := os.RemoveAll(filepath.Join(s.DataDir(), "auto.cnf")); err != nil {
			return err
		}
	}
	if err := s.handOver(s.folder.Path); err != nil || s.Image != "" {
		return err
	}
	return s.engine.create(ctx, s)
}

// The files beside the data folder.
const (
	passwordFile    = "password"
	initFile        = "init.sql"
	certificateFile = "server.crt"
	keyFile         = "server.key"
	logFile         = "server.log"
)

func (s *Server) path(name string) string { return filepath.Join(s.folder.Path, name) }

// DataDir is the folder of the server's data.
func (s *Server) DataDir() string { return s.path("data") }

// Addr is the server's host and port.
func (s *Server) Addr() string { return scratch.Addr(s.Port) }

// Admin is the name of the administrator's login.
func (s *Server) Admin() string { return s.engine.admin() }

// URL is a postgres:// or mysql:// URL, without options.
func (s *Server) URL(user, password, database string) string {
	u := url.URL{
		Scheme: string(s.Programs.Engine), User: url.UserPassword(user, password), Host: s.Addr(), Path: "/" + database,
	}
	return u.String()
}

// Open connects as the administrator; Exec then takes several statements at
// once. The database may be empty.
func (s *Server) Open(database string) (*sql.DB, error) {
	return s.OpenAs(s.Admin(), s.Password, database)
}

// OpenAs is Open for any login.
func (s *Server) OpenAs(user, password, database string) (*sql.DB, error) {
	return s.engine.open(s.Addr(), user, password, database)
}

// Log returns what the server has printed.
func (s *Server) Log() string {
	text, err := os.ReadFile(s.path(logFile))
	if err != nil {
		return err.Error()
	}
	return string(text)
}

// command prepares a program to run as the server's account, out of reach of a
// terminal's Ctrl-C and of the user's own client settings.
func (s *Server) command(ctx context.Context, program string, arguments ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, arguments...)
	cmd.Dir = s.folder.Path
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: s.account}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "PG") || strings.HasPrefix(entry, "MYSQL_")
	})
	cmd.Env = append(cmd.Env, "HOME="+cmd.Dir, "TMPDIR="+cmd.Dir, "LC_ALL=C", "TZ=UTC")
	return cmd
}

// run runs a set-up program to its end.
func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Path, err, output)
	}
	return nil
}

// Start starts a stopped server, and waits until it takes logins.
func (s *Server) Start(ctx context.Context) error {
	if s.process != nil {
		return errors.New("the server is already running")
	}
	log, err := os.OpenFile(s.path(logFile), os.O_WRONLY|os.O_APPEND|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.command(context.Background(), s.Programs.Server, s.engine.arguments(s)...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	s.process = cmd.Process
	_, kill := s.engine.signals()
	if err = s.folder.Tie(s.process, kill); err == nil {
		err = s.awaitLogin(ctx)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("start %s: %w\n%s", s.Programs.Server, err, s.Log()), s.Kill())
	}
	return nil
}

func (s *Server) awaitLogin(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	db, err := s.Open("")
	if err != nil {
		return err
	}
	defer db.Close()
	for {
		if err = db.PingContext(ctx); err == nil {
			return nil
		}
		// Polling, unlike a goroutine in Wait, leaves nothing for a leak check to find.
		if pid, _ := syscall.Wait4(s.process.Pid, nil, syscall.WNOHANG, nil); pid == s.process.Pid {
			s.process = nil
			return errors.Join(errors.New("the server ended"), s.folder.Untie())
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(pollInterval):
		}
	}
}

// Stop shuts the server down cleanly, ending its sessions. It keeps the data and the port.
func (s *Server) Stop() error {
	stop, _ := s.engine.signals()
	return s.end(stop)
}

// Kill ends the server as a crash would. Start then recovers it.
func (s *Server) Kill() error {
	_, kill := s.engine.signals()
	return s.end(kill)
}

func (s *Server) end(signal syscall.Signal) error {
	if s.process == nil {
		return nil
	}
	if err := s.process.Signal(signal); err != nil {
		return err
	}
	_, err := s.process.Wait()
	s.process = nil
	return errors.Join(err, s.folder.Untie())
}

// Close ends the server and removes its data.
func (s *Server) Close() error { return errors.Join(s.Kill(), s.folder.Close()) }
