package dburl

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
)

var separators = strings.NewReplacer("-", "", "_", "")

// readMySQL takes the options of MySQL's own URLs, in any of their usual
// spellings. An unknown one is an error, because a typo could drop TLS.
func (u *URL) readMySQL() error {
	query, err := url.ParseQuery(u.parts.RawQuery)
	if err != nil {
		return errors.New("the options after ? are malformed")
	}
	u.User = u.parts.User.Username()
	u.Password, _ = u.parts.User.Password()
	u.Database = strings.TrimPrefix(u.parts.Path, "/")
	u.Network = "tcp"
	u.Address = net.JoinHostPort(cmp.Or(u.parts.Hostname(), "localhost"), cmp.Or(u.parts.Port(), "3306"))
	var mode, ca, cert, key string
	for name := range query {
		switch value := query.Get(name); separators.Replace(strings.ToLower(name)) {
		case "sslmode", "tls":
			if mode != "" || len(query[name]) > 1 {
				return errors.New("the TLS mode is given twice; keep one")
			}
			mode = value
		case "sslca", "sslrootcert":
			ca = value
		case "sslcert":
			cert = value
		case "sslkey":
			key = value
		case "socket":
			u.Network, u.Address = "unix", value
		case "user":
			u.User = value
		case "password":
			u.Password = value
		case "charset", "parsetime": // These concern an application's driver. Each client sets its own.
		default:
			return fmt.Errorf("unknown option %q; the options are ssl-mode, ssl-ca, ssl-cert, ssl-key and socket", name)
		}
	}
	if u.User == "" || u.Database == "" {
		return errors.New("a MySQL URL names a user and a database: mysql://user:password@host:3306/database")
	}
	return u.setMySQLTLS(mode, ca, cert, key)
}

func (u *URL) setMySQLTLS(mode, ca, cert, key string) error {
	config := &tls.Config{ServerName: cmp.Or(u.parts.Hostname(), "localhost"), MinVersion: tls.VersionTLS12}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return fmt.Errorf("ssl-ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ssl-ca: %s holds no PEM certificate", ca)
		}
		mode = cmp.Or(mode, "verify_ca")
	}
	if cert != "" || key != "" {
		pair, err := tls.LoadX509KeyPair(cert, key)
		if err != nil {
			return fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if u.Network == "unix" {
		mode = cmp.Or(mode, "disabled")
	}
	switch separators.Replace(strings.ToLower(mode)) {
	case "disabled", "disable", "false":
		u.TLSOptional = true
		return nil
	case "", "preferred", "prefer":
		config.InsecureSkipVerify, u.TLSOptional = true, true
	case "required", "require", "skipverify":
		config.InsecureSkipVerify = true
		if ca != "" {
			config.VerifyConnection = verifyChain(config.RootCAs)
		}
	case "verifyca":
		config.InsecureSkipVerify, config.VerifyConnection = true, verifyChain(config.RootCAs)
	case "verifyidentity", "verifyfull", "true":
	default:
		return fmt.Errorf("unknown ssl-mode %q; use disabled, preferred, required, verify_ca or verify_identity", mode)
	}
	u.TLS = config
	return nil
}

// verifyChain checks who signed the server's certificate, but not its name.
func verifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}
