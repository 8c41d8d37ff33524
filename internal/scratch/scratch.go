// Package scratch hands out temporary folders and loopback ports.
//
// A Folder, and the program that works in it, go away when this process ends,
// even by a panic or SIGKILL.
package scratch

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
)

// janitor outlives this process. Its input names the program to end, and closes
// when the folder should go. The wait is bounded because an orphan that nobody
// reaps still takes signals.
const janitor = `
while read -r s p; do signal=$s pid=$p; done
if [ -n "$pid" ]; then
	kill "-$signal" "$pid"
	kill -CONT "$pid"
	tries=0
	while kill -0 "$pid" && [ $((tries += 1)) -le 30 ]; do sleep 0.1; done
fi
rm -rf -- "$1"
`

// Folder is a private temporary folder. It lasts until Close, or until it is
// no longer referenced.
type Folder struct {
	Path string

	janitor *exec.Cmd
	orders  io.WriteCloser
}

// NewFolder makes a folder as os.MkdirTemp does.
func NewFolder(parent, pattern string) (*Folder, error) {
	path, err := os.MkdirTemp(parent, pattern)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command("/bin/sh", "-c", janitor, "sluice-janitor", path)
	// Its own process group keeps a terminal's Ctrl-C from it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	orders, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(path))
	}
	return &Folder{Path: path, janitor: cmd, orders: orders}, nil
}

// Tie has the process ended by that signal before the folder is removed. It
// replaces any process tied earlier.
func (f *Folder) Tie(process *os.Process, signal syscall.Signal) error {
	_, err := fmt.Fprintln(f.orders, int(signal), process.Pid)
	return err
}

// Untie must follow the end of a tied process, whose id may be used again.
func (f *Folder) Untie() error {
	_, err := fmt.Fprintln(f.orders)
	return err
}

// Close removes the folder.
func (f *Folder) Close() error {
	if err := errors.Join(f.orders.Close(), f.janitor.Wait()); err != nil {
		return fmt.Errorf("remove %s: %w", f.Path, err)
	}
	return nil
}

// Ports come from below the range that kernels give to outgoing connections, so
// that a port stays free until it is bound, and while its server restarts.
const (
	firstPort = 12000
	portCount = 20000
)

var given sync.Map

// Port returns a free loopback port, never the same one twice.
func Port() (int, error) {
	for range 200 {
		port := firstPort + rand.IntN(portCount)
		if _, taken := given.LoadOrStore(port, true); !taken && IsFree(port) {
			return port, nil
		}
	}
	return 0, errors.New("found no free port on 127.0.0.1")
}

// IsFree reports whether the loopback port can be bound.
func IsFree(port int) bool {
	listener, err := net.Listen("tcp", Addr(port))
	return err == nil && listener.Close() == nil
}

// Addr is the loopback address with that port.
func Addr(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
