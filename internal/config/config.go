// Package config reads sluice.yaml. Every mistake in it is an error with the
// file, the line and a way out, because a typo must never open access.
package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"path/filepath"
	"reflect"

	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/internal/textfile"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

// File is a whole, checked configuration. Its paths no longer depend on the working folder.
type File struct {
	proxy.Config `yaml:",inline"`
	Listen       Listen `yaml:"listen"`
	TLS          TLS    `yaml:"tls"`
	Audit        Audit  `yaml:"audit"`

	// Path is the file's own, absolute; empty from FromURL.
	Path string `yaml:"-"`

	secrets secrets
}

// Listen says where sluice serves. Each address is host:port, or empty for a
// listener that does not start.
type Listen struct {
	Postgres string `yaml:"postgres"`
	MySQL    string `yaml:"mysql"`
	HTTP     string `yaml:"http"`
	// HTTPOptional is set where nobody asked for HTTP, so a port in use is no reason to stop.
	HTTPOptional bool `yaml:"-"`
	// Plaintext allows connections without TLS beyond loopback.
	Plaintext bool `yaml:"plaintext"`
	// ProxyProtocol lists the peers whose PROXY header is believed.
	ProxyProtocol []netip.Prefix `yaml:"proxy_protocol"`
	SignOn        SignOn         `yaml:"sign_on"`
	// Hosts are the DNS names under which HTTP may be reached without TLS.
	Hosts []string `yaml:"hosts"`
}

// SignOn trusts a sign-on proxy at Peers to name the HTTP user in Header.
type SignOn struct {
	Header string         `yaml:"header"`
	Peers  []netip.Prefix `yaml:"peers"`
}

// TLS is what the listeners present.
type TLS struct {
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
	// Certificate is the pair as it was read; nil without TLS.
	Certificate *tls.Certificate `yaml:"-"`
}

// Audit configures the audit log. A zero size or count means its default.
type Audit struct {
	Path    string       `yaml:"path"`
	MaxSize policy.Bytes `yaml:"max_size"`
	Keep    int          `yaml:"keep"`
	Webhook string       `yaml:"webhook"`
}

// Load reads and checks a file. It reports all the mistakes that it can find, a line each.
func Load(path string) (*File, error) {
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf(`%s does not exist; "sluice init ADMIN_URL" writes one, and "sluice serve URL" needs none`,
			path)
	}
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	s := &source{name: path, folder: filepath.Dir(absolute), lines: map[string]int{}, secrets: secrets{}}
	file := &File{Path: absolute}
	if root := s.parse(text); root != nil {
		s.decode(root, reflect.ValueOf(file).Elem(), nil)
	}
	if len(s.mistakes) == 0 {
		s.check(file)
	}
	if err := s.err(); err != nil {
		return nil, err
	}
	file.secrets, file.Locate = s.secrets, s.locate
	return file, nil
}

// FromURL is the configuration of one database with no file: one user, with the
// URL's own name and password, who may read everything. Listen may be empty.
func FromURL(url, listen string) (*File, error) {
	u, err := dburl.Parse(url)
	if err != nil {
		return nil, err
	}
	const role = "reader"
	file := &File{Config: proxy.Config{
		Databases: map[string]proxy.Database{u.Database: {URL: url}},
		Users:     map[string]policy.User{u.User: {Password: u.Password, Role: role, Operator: true}},
		Roles:     map[string]policy.Role{role: {Databases: map[string]policy.Rules{u.Database: {Allow: []string{"*"}}}}},
	}}
	address := &file.Listen.Postgres
	if u.Engine == schema.MySQL {
		address = &file.Listen.MySQL
	}
	if *address, err = listenAddress(cmp.Or(listen, DefaultAddresses[string(u.Engine)])); err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	// A login that proves itself by its socket or its certificate must not be lent to any passer-by.
	if u.Password == "" && (u.Network != "tcp" || u.TLS != nil && len(u.TLS.Certificates) > 0) {
		return nil, fmt.Errorf("%s has no password for clients to log in with; put one in the URL", u)
	}
	if !Loopback(*address) {
		return nil, fmt.Errorf("--listen %s is beyond loopback, which needs TLS; "+
			"use a configuration file with tls, or with listen.plaintext: true", *address)
	}
	if listen == "" && u.Password != "" {
		file.Listen.HTTP, file.Listen.HTTPOptional = DefaultAddresses["http"], true
	}
	file.Trusting = u.Password == ""
	file.Model = file.Model.WithEnvironment()
	return file, file.Model.Validate()
}
