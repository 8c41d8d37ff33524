package proxy

import (
	"errors"
	"net"
	"syscall"
)

func beneathTLS(conn net.Conn) net.Conn {
	if wrapper, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return beneathTLS(wrapper.NetConn())
	}
	return conn
}

// sever closes a connection at once, whatever its peer does.
func sever(conn net.Conn) {
	_ = beneathTLS(conn).Close() // it may be closed already
}

// quiet reports whether an idle connection is open and has nothing to read. A
// server that restarts or ends the session leaves an error or an EOF there.
func quiet(conn net.Conn) bool {
	socket, ok := beneathTLS(conn).(syscall.Conn)
	if !ok {
		return true
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	var peekErr error
	err = raw.Control(func(fd uintptr) {
		var b [1]byte
		_, _, peekErr = syscall.Recvfrom(int(fd), b[:], syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
	})
	return err == nil && errors.Is(peekErr, syscall.EAGAIN)
}
