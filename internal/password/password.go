// Package password checks clients' passwords, from plain text or from stored
// verifiers, in the way that each protocol needs.
package password

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1" //nolint:gosec // mysql_native_password is defined by it.
	"crypto/sha256"
	"crypto/subtle"
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/xdg-go/scram"
)

// PostgreSQL's own defaults, so that a verifier copied from it looks like any other.
const iterations, saltLength = 4096, 16

// Secret is one user's password. It is safe for concurrent use.
type Secret struct {
	scram func() scram.StoredCredentials
	// native is SHA1(SHA1(password)), and sha2 the same with SHA-256. Either may be missing.
	native, sha2 []byte
	empty        bool
	// accepted is a keyed digest of the last right password, which spares Check the slow derivation.
	accepted atomic.Pointer[[]byte]
}

// New reads a configured password: plain text, or what Verifiers returned. It
// is cheap; keys are derived on first use.
func New(user, stored string) (*Secret, error) {
	if isVerifier(stored) {
		return parseVerifiers(user, stored)
	}
	return fromPlain(stored, saltOf(user)), nil
}

func fromPlain(plain, salt string) *Secret {
	return &Secret{
		scram: sync.OnceValue(func() scram.StoredCredentials {
			return derive(plain, scram.KeyFactors{Salt: salt, Iters: iterations})
		}),
		native: sum1(sum1([]byte(plain))),
		sha2:   sum256(sum256([]byte(plain))),
		empty:  plain == "",
	}
}

// strangers keeps the stand-ins, so that a second attempt is as quick as a real user's.
var strangers, _ = lru.New[string, *Secret](4096)

// Unknown stands in for a user who does not exist. It has the same salt each
// time, takes as long as a real one, and accepts nothing.
func Unknown(user string) *Secret {
	salt := saltOf(user)
	secret, ok := strangers.Get(salt)
	if !ok {
		secret = fromPlain(rand.Text(), salt)
		strangers.Add(salt, secret)
	}
	return secret
}

var processKey = []byte(rand.Text())

func keyed(purpose, text string) []byte {
	mac := hmac.New(sha256.New, processKey)
	mac.Write([]byte(purpose + ":" + text))
	return mac.Sum(nil)
}

func saltOf(user string) string { return string(keyed("salt", user)[:saltLength]) }

// derive takes a password that SASLprep rejects as it is, as PostgreSQL does.
func derive(plain string, factors scram.KeyFactors) scram.StoredCredentials {
	client, err := scram.SHA256.NewClient("", plain, "")
	if err != nil {
		client, _ = scram.SHA256.NewClientUnprepped("", plain, "")
	}
	credentials, err := client.GetStoredCredentialsWithError(factors)
	if err != nil { // Only FIPS mode refuses factors. No password matches these keys.
		return scram.StoredCredentials{KeyFactors: factors, StoredKey: sum256([]byte(rand.Text()))}
	}
	return credentials
}

// Empty reports whether the password is the empty text.
func (s *Secret) Empty() bool { return s.empty }

// SCRAM returns the keys of SCRAM-SHA-256.
func (s *Secret) SCRAM() scram.StoredCredentials { return s.scram() }

// Check reports whether a password that was sent as it is, is right.
func (s *Secret) Check(plain string) bool {
	digest := keyed("password", plain)
	if accepted := s.accepted.Load(); accepted != nil && hmac.Equal(*accepted, digest) {
		return true
	}
	want := s.SCRAM()
	right := hmac.Equal(derive(plain, want.KeyFactors).StoredKey, want.StoredKey) ||
		hmac.Equal(sum256(sum256([]byte(plain))), s.sha2) || hmac.Equal(sum1(sum1([]byte(plain))), s.native)
	if right {
		s.accepted.Store(&digest)
	}
	return right
}

// CheckNative checks a mysql_native_password reply to a 20-byte challenge.
func (s *Secret) CheckNative(challenge, reply []byte) bool {
	return s.checkReply(reply, sum1(challenge, s.native), s.native, sum1)
}

// CheckCachingSHA2 checks a caching_sha2_password reply to a 20-byte challenge.
// It needs no cache, and so no full authentication.
func (s *Secret) CheckCachingSHA2(challenge, reply []byte) bool {
	return s.checkReply(reply, sum256(s.sha2, challenge), s.sha2, sum256)
}

// checkReply uncovers the password's first hash, and compares its hash with the stored one.
func (s *Secret) checkReply(reply, cover, stored []byte, sum func(...[]byte) []byte) bool {
	if len(reply) != len(cover) {
		return s.empty && len(reply) == 0
	}
	subtle.XORBytes(cover, cover, reply)
	return hmac.Equal(sum(cover), stored)
}

func sum1(parts ...[]byte) []byte {
	sum := sha1.Sum(slices.Concat(parts...)) //nolint:gosec // See the import.
	return sum[:]
}

func sum256(parts ...[]byte) []byte {
	sum := sha256.Sum256(slices.Concat(parts...))
	return sum[:]
}
