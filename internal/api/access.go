package api

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/proxy"
)

// admit sets the headers of every response, and turns away what another site made a browser send.
func (s *Server) admit(w http.ResponseWriter, r *http.Request) bool {
	h := w.Header()
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	if r.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTime)) // a closed connection needs none
	}
	switch {
	case !s.ownHost(r):
		fail(w, r, policy.Refuse(policy.Denied, "request.host",
			"sluice does not answer under the name %q; if it is yours, add it to listen.hosts", r.Host))
	case s.origins.Check(r) != nil:
		fail(w, r, policy.Refuse(policy.Denied, "request.origin",
			"pages of other sites cannot call sluice; call it from your server"))
	default:
		return true
	}
	return false
}

// ownHost stops DNS rebinding, which needs a name in the public DNS. Over TLS the certificate does that.
func (s *Server) ownHost(r *http.Request) bool {
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if _, err := netip.ParseAddr(host); err == nil || r.TLS != nil {
		return true
	}
	return !strings.Contains(host, ".") || strings.HasSuffix(host, ".localhost") ||
		slices.ContainsFunc(s.Listen().Hosts, func(own string) bool { return strings.EqualFold(own, host) })
}

// identify returns the user who sent a request.
func (s *Server) identify(r *http.Request, login proxy.Login) (user string, err error) {
	if names := s.signedOn(r); len(names) > 0 {
		login.User = strings.Join(names, ", ")
		if _, known := s.Gate.Config().Users[login.User]; !known || len(names) > 1 {
			return "", s.Gate.Refused(login, policy.Refuse(policy.BadLogin, "login.sign_on",
				"the sign-on proxy names %q, who is no user of sluice; ask an operator to add them", login.User))
		}
		return login.User, nil
	}
	if user, password, ok := r.BasicAuth(); ok {
		login.User = user
		return user, s.Gate.Authenticate(login, func(secret proxy.Secret) (bool, error) {
			return secret.Check(password), nil
		})
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return s.Gate.AuthenticateToken(login, strings.TrimSpace(token))
	}
	return "", policy.Refuse(policy.BadLogin, "login.missing",
		"log in with a user's name and password (Basic) or with a token (Bearer)")
}

// signedOn returns the values of the sign-on header, if a trusted peer sent them.
func (s *Server) signedOn(r *http.Request) []string {
	signOn := s.Listen().SignOn
	names := r.Header.Values(signOn.Header)
	if len(names) == 0 {
		return nil
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // no range holds the zero address
	address := peer.Addr().Unmap().WithZone("")
	if !slices.ContainsFunc(signOn.Peers, func(p netip.Prefix) bool { return p.Contains(address) }) {
		return nil
	}
	return names
}
