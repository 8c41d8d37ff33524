package test

import (
	"io"
	"net"
	"net/url"
	"sync"
	"testing"
)

// cable is a TCP relay that can misbehave.
type cable struct {
	// URL is the one that it was laid to, through the cable.
	URL string

	mu    sync.Mutex
	moved *sync.Cond
	// frozen stops all traffic, and deaf only what the near end would receive.
	frozen, deaf bool
	// trickle passes on the near end's bytes one at a time.
	trickle bool
	// cutAfter, if above zero, breaks the first connection to carry that many more bytes to its near end.
	cutAfter int
	// header is sent to the far end first, on each new connection.
	header  string
	carried map[net.Conn]int
}

func layCable(t *testing.T, address string) *cable {
	far, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	near := *far
	near.Host = listener.Addr().String()
	c := &cable{URL: near.String(), carried: map[net.Conn]int{}}
	c.moved = sync.NewCond(&c.mu)
	t.Cleanup(func() {
		listener.Close()
		c.cutAll()
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go c.join(conn, far.Host)
		}
	}()
	return c
}

func (c *cable) join(near net.Conn, address string) {
	far, err := net.Dial("tcp", address)
	if err != nil {
		near.Close()
		return
	}
	c.change(func() {
		c.carried[near], c.carried[far] = 0, 0
		io.WriteString(far, c.header)
	})
	go c.carry(near, far, false)
	c.carry(far, near, true)
}

func (c *cable) carry(from, to net.Conn, inward bool) {
	defer c.change(func() {
		from.Close()
		to.Close()
		delete(c.carried, from)
	})
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		c.mu.Lock()
		for c.frozen || c.deaf && inward {
			c.moved.Wait()
		}
		step := len(buffer)
		if c.trickle && !inward {
			step = 1
		}
		if inward && c.cutAfter > 0 {
			if c.carried[from] += n; c.carried[from] >= c.cutAfter {
				n, err, c.cutAfter = n-(c.carried[from]-c.cutAfter), net.ErrClosed, 0
			}
		}
		c.mu.Unlock()
		for at := 0; at < n; at += step {
			if _, err := to.Write(buffer[at:min(n, at+step)]); err != nil {
				return
			}
		}
		if err != nil {
			return
		}
	}
}

// change runs edit under the cable's lock.
func (c *cable) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
	c.moved.Broadcast()
}

// cutAll breaks every connection, and mends the cable for new ones.
func (c *cable) cutAll() {
	c.change(func() {
		for conn := range c.carried {
			conn.Close()
		}
		c.frozen, c.deaf = false, false
	})
}
