//go:build !linux

package proxy

import "net"

// Quick returns conn. Only Linux has a stable interface for raw system calls.
func Quick(conn net.Conn) net.Conn { return conn }
