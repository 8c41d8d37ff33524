package password_test

import (
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/xdg-go/scram"

	"github.com/sluice/sluice/internal/password"
)

// logins tries a password in each protocol, with other libraries' clients.
func logins(t *testing.T, secret *password.Secret, plain string) [4]bool {
	t.Helper()
	client, err := scram.SHA256.NewClient("", plain, "")
	if err != nil {
		client, _ = scram.SHA256.NewClientUnprepped("", plain, "")
	}
	server, _ := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return secret.SCRAM(), nil })
	asking, answering := client.NewConversation(), server.NewConversation()
	message := ""
	for range 2 {
		message, _ = asking.Step(message)
		message, _ = answering.Step(message)
	}
	challenge := []byte("twenty bytes of salt")
	return [4]bool{
		answering.Valid(),
		secret.Check(plain),
		secret.CheckNative(challenge, mysql.CalcNativePassword(challenge, []byte(plain))),
		secret.CheckCachingSHA2(challenge, mysql.CalcCachingSha2Password(challenge, []byte(plain))),
	}
}

func TestEveryProtocol(t *testing.T) {
	for _, plain := range []string{"secret", "pä ß\u00ad", "bell\a", "*star"} {
		for stored, want := range map[string][4]bool{
			plain:                            {true, true, true, true},
			password.Verifiers(plain, true):  {true, true, true, true},
			password.Verifiers(plain, false): {true, true, false, false},
		} {
			secret, err := password.New("ana", stored)
			if err != nil {
				t.Fatal(err)
			}
			if got := logins(t, secret, plain); got != want || secret.ServesMySQL() != want[3] {
				t.Errorf("%q stored as %q: %v", plain, stored, got)
			}
			for _, wrong := range []string{"", plain + "x", stored} {
				if wrong != plain && logins(t, secret, wrong) != [4]bool{} {
					t.Errorf("%q stored as %q accepts %q", plain, stored, wrong)
				}
			}
		}
	}
}

func TestUnknownUsersLookReal(t *testing.T) {
	ana, _ := password.New("ana", "secret")
	if password.Unknown("ana").SCRAM().KeyFactors != ana.SCRAM().KeyFactors ||
		password.Unknown("bo").SCRAM().Salt == ana.SCRAM().Salt {
		t.Error("a salt tells whether its user exists")
	}
	if logins(t, password.Unknown("ana"), "") != [4]bool{} || password.Unknown("ana").Empty() {
		t.Error("an unknown user can log in")
	}
}

func TestACutVerifierIsNoPassword(t *testing.T) {
	whole := password.Verifiers("secret", true)
	for _, stored := range []string{whole[:30], whole[:len(whole)-1], strings.Replace(whole, "4096", "0", 1)} {
		if _, err := password.New("ana", stored); err == nil {
			t.Errorf("%q is accepted", stored)
		}
	}
}
