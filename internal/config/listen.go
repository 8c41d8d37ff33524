package config

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/dburl"
)

// DefaultAddresses are the listeners' own, by their keys.
var DefaultAddresses = map[string]string{
	"postgres": "127.0.0.1:6432",
	"mysql":    "127.0.0.1:6306",
	"http":     "127.0.0.1:8432",
}

// listenAddress puts a port with no host on loopback.
func listenAddress(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		port = text
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", fmt.Errorf("expected a port or host:port, such as 127.0.0.1:6432, not %q", text)
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}

// Loopback reports whether only this computer can reach a host:port.
func Loopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

func (s *source) checkListen(f *File, urls map[string]*dburl.URL) {
	l := &f.Listen
	needed := map[string]bool{"http": l.HTTP != "" || l.SignOn.Header != ""}
	for _, u := range urls {
		if u != nil {
			needed[string(u.Engine)] = true
		}
	}
	for _, user := range f.Users {
		needed["http"] = needed["http"] || user.Token != ""
	}
	if !needed["http"] && l.Postgres == "" && l.MySQL == "" {
		needed["http"], l.HTTPOptional = true, true
	}
	taken := map[string]string{}
	for _, listener := range []struct {
		key     string
		address *string
	}{{"postgres", &l.Postgres}, {"mysql", &l.MySQL}, {"http", &l.HTTP}} {
		path, text := []string{"listen", listener.key}, cmp.Or(*listener.address, DefaultAddresses[listener.key])
		*listener.address = ""
		if on, isTruth := truths[strings.ToLower(text)]; isTruth && !on {
			continue
		}
		switch address, err := listenAddress(text); {
		case err != nil:
			s.fail(path, "%v", err)
		case !needed[listener.key]:
		case taken[address] != "" && !strings.HasSuffix(address, ":0"):
			s.fail(path, "listen.%s has the same address; give each its own port", taken[address])
		case !Loopback(address) && f.TLS.Cert == "" && !l.Plaintext:
			s.fail(path, "%s is beyond loopback, where anyone on the way could read the traffic; "+
				"set tls: {cert: ..., key: ...}, or listen.plaintext: true on a network that you trust", address)
		default:
			*listener.address, taken[address] = address, listener.key
		}
	}
	if (l.SignOn.Header == "") != (len(l.SignOn.Peers) == 0) {
		s.fail([]string{"listen", "sign_on"}, "sign_on needs both the header that names the user and the peers to believe")
	}
}

func (s *source) checkTLS(t *TLS) {
	if !s.has("tls") {
		return
	}
	if t.Cert == "" || t.Key == "" {
		s.fail([]string{"tls"}, "tls needs both cert and key, each the path of a PEM file")
		return
	}
	t.Cert, t.Key = s.secret(t.Cert), s.secret(t.Key)
	pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
	if err != nil {
		s.fail([]string{"tls"}, "%s", strings.TrimPrefix(err.Error(), "tls: "))
	}
	t.Certificate = &pair
}
