package password

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/xdg-go/scram"
)

// Stored verifiers are separated by spaces. The first two forms are the servers' own.
var (
	scramForm  = regexp.MustCompile(`^SCRAM-SHA-256\$([1-9]\d{0,6}):([^$:]+)\$([^$:]+):([^$:]+)$`)
	nativeForm = regexp.MustCompile(`^\*([[:xdigit:]]{40})$`)
	sha2Form   = regexp.MustCompile(`^CACHING-SHA2\$([[:xdigit:]]{64})$`)
)

var errVerifier = errors.New(`the password starts like a verifier but is not one; copy all that "sluice passwd" prints`)

// Verifiers returns text that can be stored in place of a password. MySQL's
// protocol needs unsalted hashes, so those are added only with mysql.
func Verifiers(plain string, mysql bool) string {
	salt := make([]byte, saltLength)
	rand.Read(salt)
	secret := fromPlain(plain, string(salt))
	keys, encode := secret.SCRAM(), base64.StdEncoding.EncodeToString
	text := fmt.Sprintf("SCRAM-SHA-256$%d:%s$%s:%s",
		keys.Iters, encode(salt), encode(keys.StoredKey), encode(keys.ServerKey))
	if mysql {
		text += fmt.Sprintf(" *%X CACHING-SHA2$%X", secret.native, secret.sha2)
	}
	return text
}

// ServesMySQL reports whether a MySQL client can prove this password.
func (s *Secret) ServesMySQL() bool { return s.native != nil && s.sha2 != nil }

func isVerifier(stored string) bool {
	first, _, _ := strings.Cut(strings.TrimSpace(stored), " ")
	return strings.HasPrefix(first, "SCRAM-SHA-256$") || strings.HasPrefix(first, "CACHING-SHA2$") ||
		nativeForm.MatchString(first)
}

func parseVerifiers(user, stored string) (*Secret, error) {
	secret := &Secret{scram: fromPlain(rand.Text(), saltOf(user)).scram}
	for verifier := range strings.FieldsSeq(stored) {
		var err error
		if match := scramForm.FindStringSubmatch(verifier); match != nil {
			var keys scram.StoredCredentials
			keys, err = parseSCRAM(match[1:])
			secret.scram = func() scram.StoredCredentials { return keys }
		} else if match := nativeForm.FindStringSubmatch(verifier); match != nil {
			secret.native, err = hex.DecodeString(match[1])
		} else if match := sha2Form.FindStringSubmatch(verifier); match != nil {
			secret.sha2, err = hex.DecodeString(match[1])
		} else {
			err = errVerifier
		}
		if err != nil {
			return nil, errVerifier
		}
	}
	return secret, nil
}

func parseSCRAM(fields []string) (scram.StoredCredentials, error) {
	iters, itersErr := strconv.Atoi(fields[0])
	salt, saltErr := base64.StdEncoding.DecodeString(fields[1])
	stored, storedErr := base64.StdEncoding.DecodeString(fields[2])
	server, serverErr := base64.StdEncoding.DecodeString(fields[3])
	keys := scram.StoredCredentials{StoredKey: stored, ServerKey: server}
	keys.Salt, keys.Iters = string(salt), iters
	if len(stored) != sha256.Size || len(server) != sha256.Size {
		return keys, errVerifier
	}
	return keys, errors.Join(itersErr, saltErr, storedErr, serverErr)
}
