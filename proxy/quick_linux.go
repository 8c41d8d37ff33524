package proxy

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// Quick returns a TCP connection whose reads and writes bypass the scheduler,
// and any other as it is. The socket never blocks, yet each ordinary system
// call wakes the runtime's monitor thread in case it does, which doubles the
// CPU that a lone client's statement costs. One Read and one Write may run at a time.
func Quick(conn net.Conn) net.Conn {
	socket, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return conn // it is closed, as its next use will say
	}
	q := &quickConn{Conn: conn, raw: raw}
	q.in.try, q.out.try = q.in.read, q.out.write
	return q
}

type quickConn struct {
	net.Conn
	raw     syscall.RawConn
	in, out transfer
}

// transfer is one Read or Write. Try reports whether it is over.
type transfer struct {
	try   func(fd uintptr) bool
	data  []byte
	done  int
	errno syscall.Errno
}

func (q *quickConn) SyscallConn() (syscall.RawConn, error) { return q.raw, nil }

func (q *quickConn) Read(p []byte) (int, error) {
	n, err := q.in.run(q.raw.Read, "read", p)
	if n == 0 && err == nil && len(p) > 0 {
		err = io.EOF
	}
	return n, err
}

func (q *quickConn) Write(p []byte) (int, error) { return q.out.run(q.raw.Write, "write", p) }

func (t *transfer) run(await func(func(uintptr) bool) error, name string, p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	t.data, t.done, t.errno = p, 0, 0
	err := await(t.try)
	if t.data = nil; err == nil && t.errno != 0 {
		err = &net.OpError{Op: name, Net: "tcp", Err: os.NewSyscallError(name, t.errno)}
	}
	return t.done, err
}

func (t *transfer) read(fd uintptr) bool {
	t.call(syscall.SYS_READ, fd)
	return t.errno != syscall.EAGAIN
}

func (t *transfer) write(fd uintptr) bool {
	for t.call(syscall.SYS_WRITE, fd); t.errno == 0 && t.done < len(t.data); {
		t.call(syscall.SYS_WRITE, fd)
	}
	return t.errno != syscall.EAGAIN
}

func (t *transfer) call(trap, fd uintptr) {
	var n uintptr
	for t.errno = syscall.EINTR; t.errno == syscall.EINTR; {
		n, _, t.errno = syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&t.data[t.done])), uintptr(len(t.data)-t.done))
	}
	if t.errno == 0 {
		t.done += int(n)
	}
}
