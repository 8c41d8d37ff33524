package proxy

import (
	"crypto/sha256"
	"net"
	"time"

	"github.com/sluice/sluice/policy"
)

// AuthenticateToken returns the user whose bearer token that is. A token names
// no user until it is right, so failures slow all attempts from their host,
// except with a token that has come from there before.
func (g *Gate) AuthenticateToken(login Login, token string) (user string, err error) {
	host, _, _ := net.SplitHostPort(login.Address)
	user, known := g.world.Load().bearers[sha256.Sum256([]byte(token))]
	if _, seen := g.failures.bearers.Get(attempt{host, user}); known && seen {
		return user, nil
	}
	wait, allowed := g.failures.delay(attempt{host: host})
	if !allowed {
		return "", g.Refused(login,
			policy.Refuse(policy.Busy, "login.rate", "too many wrong tokens from this address; wait a minute"))
	}
	time.Sleep(wait)
	if !known {
		g.failures.record(attempt{host: host}, false)
		return "", g.Refused(login, policy.Refuse(policy.BadLogin, "login.token", "no user has this token; check it"))
	}
	g.failures.bearers.Add(attempt{host, user}, struct{}{})
	return user, nil
}
