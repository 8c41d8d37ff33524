package operate

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// folder holds this account's sockets. It is not in the home folder or under
// TMPDIR, which a service and its operator's shell seldom share.
func folder() string {
	return cmp.Or(os.Getenv("SLUICE_RUN_DIR"), fmt.Sprintf("/tmp/sluice-%d", os.Geteuid()))
}

// checkPrivate fails for a folder that another account could put a socket in, or reach one through.
func checkPrivate(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() || info.Mode().Perm()&0o077 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return fmt.Errorf("%s is not a folder of this account alone; name one that is in SLUICE_RUN_DIR", path)
	}
	return nil
}

// prefixOf starts the name of each socket that serves a configuration file.
func prefixOf(configFile string) string {
	// The file itself may be a link that is moved with each new version.
	absolute, _ := filepath.Abs(configFile)
	parent, _ := filepath.EvalSymlinks(filepath.Dir(absolute))
	sum := sha256.Sum256([]byte(filepath.Join(parent, filepath.Base(configFile))))
	return fmt.Sprintf("%x-", sum[:6])
}

// Listen offers the desk to Find, until stop is called. ConfigFile may be empty.
func (d *Desk) Listen(configFile string) (stop func(), err error) {
	if err := os.MkdirAll(folder(), 0o700); err != nil {
		return nil, err
	}
	if err := checkPrivate(folder()); err != nil {
		return nil, err
	}
	path := filepath.Join(folder(), prefixOf(configFile)+strconv.Itoa(os.Getpid()))
	if configFile != "" {
		_, _ = Find(configFile) // only to clear away what crashes left
	}
	_ = os.Remove(path) // a crashed process may have had this id
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/status", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(d.Status()) // the caller has gone
	})
	mux.HandleFunc("POST /v1/order", d.takeOrder)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go server.Serve(listener) //nolint:errcheck // it returns when the server closes
	return func() { _, _ = server.Close(), listener.Close() }, nil
}

func (d *Desk) takeOrder(w http.ResponseWriter, r *http.Request) {
	var order Order
	var said string
	err := json.NewDecoder(r.Body).Decode(&order)
	if err == nil {
		said, err = d.Carry("", order)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	fmt.Fprint(w, said)
}

// Instance is a running sluice of this account, on this machine.
type Instance struct {
	PID    int
	socket string
}

func (i Instance) String() string { return strconv.Itoa(i.PID) }

// Find returns the instances that serve a configuration file, or all of them if it is empty.
func Find(configFile string) ([]Instance, error) {
	if err := checkPrivate(folder()); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(folder())
	var found []Instance
	for _, entry := range entries {
		prefix, number, _ := strings.Cut(entry.Name(), "-")
		pid, err := strconv.Atoi(number)
		if err != nil || entry.Type() != fs.ModeSocket || configFile != "" && prefix+"-" != prefixOf(configFile) {
			continue
		}
		path := filepath.Join(folder(), entry.Name())
		conn, err := net.Dial("unix", path)
		if errors.Is(err, syscall.ECONNREFUSED) {
			_ = os.Remove(path) // a crash left it
		} else if err == nil {
			found = append(found, Instance{pid, path})
			_ = conn.Close() // nothing was sent
		}
	}
	return found, err
}

// Status asks the instance for its Status.
func (i Instance) Status(ctx context.Context) (status Status, err error) {
	body, err := i.call(ctx, http.MethodGet, "status", nil)
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	return status, err
}

// Carry has the instance carry out an order.
func (i Instance) Carry(ctx context.Context, order Order) (said string, err error) {
	body, err := json.Marshal(order)
	if err == nil {
		body, err = i.call(ctx, http.MethodPost, "order", body)
	}
	return string(body), err
}

// callTime allows for a reload that reads a large catalog.
const callTime = 2 * time.Minute

func (i Instance) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	client := http.Client{Timeout: callTime, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", i.socket)
		},
	}}
	request, err := http.NewRequestWithContext(ctx, method, "http://sluice/v1/"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	reply, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err = io.ReadAll(reply.Body)
	if err == nil && reply.StatusCode != http.StatusOK {
		return nil, errors.New(strings.TrimSpace(string(body)))
	}
	return body, err
}
