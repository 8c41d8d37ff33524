package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/internal/password"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
)

const sample = `databases:
  shop:
    url: postgres://shop_ro:${SHOP_PASSWORD}@localhost:5432/shop
    knowledge: shop.md
users:
  ana:
    password: ${file:ana.secret}
    role: analyst
    attributes: {tenant: 1, zip: 007, code: "1", vip: true, note: "$${HOME}", region: "${REGION:-eu}"}
roles:
  analyst:
    limits: &limits {rows: 5_000, bytes: 256MiB, time: 20s, scan_rows: 5e6}
    databases:
      shop:
        allow: ["*"]
        deny: staff_salaries
        tables:
          customers:
            hide:
              - ssn
              - dob
            mask: {email: redact, phone: null}
            filter: tenant_id = :tenant
  bi:
    limits: {<<: *limits, rows: 9}
audit: {path: audit.jsonl}
`

const shopPassword = "p@ss/w#rd? %41: ${HOME}\n"

func write(t testing.TB, text string) string {
	t.Helper()
	t.Setenv("SHOP_PASSWORD", shopPassword)
	folder := t.TempDir()
	for name, content := range map[string]string{"sluice.yaml": text, "shop.md": "", "ana.secret": "\ufeffsecret\r\n"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(folder, "sluice.yaml")
}

func load(t *testing.T, text string) *config.File {
	t.Helper()
	file, err := config.Load(write(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestLoad(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"), wide, sample + "---\n"} {
		f := load(t, text)
		folder := filepath.Dir(f.Audit.Path)
		same(t, f.Rotated(), false)
		same(t, f.Users["ana"], policy.User{Password: "secret", Role: "analyst", Attributes: policy.Attributes{
			"tenant": {Kind: policy.Number, Text: "1"}, "vip": {Kind: policy.Bool, Text: "true"},
			"zip": {Text: "007"}, "code": {Text: "1"}, "note": {Text: "${HOME}"}, "region": {Text: "eu"},
		}})
		same(t, f.Roles["bi"].Limits, policy.Limits{Rows: 9, Bytes: 256 << 20, Time: 20 * time.Second, ScanRows: 5e6})
		same(t, f.Roles["analyst"].Databases["shop"], policy.Rules{
			Allow: []string{"*"}, Deny: []string{"staff_salaries"},
			Tables: map[string]policy.TableRules{"customers": {
				Hide: []string{"ssn", "dob"}, Mask: map[string]policy.Mask{"email": policy.Redact, "phone": policy.Null},
				Filter: "tenant_id = :tenant",
			}},
		})
		u, err := dburl.Parse(f.Databases["shop"].URL)
		if err != nil || u.Password != shopPassword {
			t.Errorf("the URL's password: %v", err)
		}
		same(t, f.Locate("roles", "analyst", "databases", "shop", "tables", "customers", "hide", "dob"),
			folder+"/sluice.yaml:21")
	}
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct{ old, mistake, want string }{
		{"deny:", "denny:", `:16: roles.analyst.databases.shop: unknown key "denny"; did you mean "deny"?`},
		{"deny:", "Deny:", `did you mean "deny"?`},
		{"audit:", "instance:", `:26: unknown key "instance"; expected one of audit, databases`},
		{"{SHOP_PASSWORD}", "{SHOP_PASWORD}", `:3: databases.shop.url: the variable SHOP_PASWORD is not set; did you mean`},
		{"ana.secret", "gone", ":7: users.ana.password: open"},
		{"${file:ana.secret}", `""`, ":7: users.ana.password: the password is empty"},
		{"${file:ana.secret}", "SCRAM-SHA-256$4096:x", "is not one"},
		{"${file:ana.secret}", "!abc def", "needs quotes"},
		{"role: analyst", "role: analist", `:8: users.ana.role: no role is called "analist"; did you mean "analyst"?`},
		{"      shop:", "      shops:", `:14: roles.analyst.databases.shops: no such database; did you mean "shop"?`},
		{"redact", "redakt", `:22: roles.analyst.databases.shop.tables.customers.mask.email: unknown mask "redakt"`},
		{"redact", "hash", "set mask_key"},
		{"phone: null", "phone", "the value is missing"},
		{"tenant_id = :tenant", "", ":23: roles.analyst.databases.shop.tables.customers.filter: the value is missing"},
		{"tenant_id = :tenant", "${NO_SUCH_VARIABLE:-}", "the filter is empty"},
		{"deny:", "shared:", "there is none"},
		{"deny: staff_salaries", "deny: [a]\n        deny: [b]", `:17: roles.analyst.databases.shop: "deny" is also on line 16`},
		{"deny: staff_salaries", "deny: {a: b}", "expected one value"},
		{"rows: 9", "rows: -9", ":25: roles.bi.limits.rows: expected a number from 0"},
		{"rows: 9", "rows: 0", "cannot be zero"},
		{"rows: 9", "rows: many", "expected a number"},
		{"rows: 9", "on_limit: cut", "expected error or truncate"},
		{"20s", "20", "expected a time with its unit"},
		{"256MiB", "-1MB", "expected a size"},
		{`["*"]`, "[*]", `:15: this is not YAML`},
		{"rows: 9", "rows: ${ROWS}", "put a variable in quotes"},
		{"    role:", "\trole:", "not tabs"},
		{"audit:", "---\naudit:", "a second document"},
		{"audit: {path: audit.jsonl}", "audit: &a {<<: *a}", ":26: audit: expected entries"},
		{"postgres://", "oracle://", ":3: databases.shop.url: a database URL looks like"},
		{"postgres://shop_ro:${SHOP_PASSWORD}@localhost:5432/shop", "mysql://u:p@h/store", `call this one "store"`},
		{"shop.md", "gone.md", ":4: databases.shop.knowledge"},
		{"audit:", "listen: {postgres: '0.0.0.0:6432'}\naudit:", ":26: listen.postgres: 0.0.0.0:6432 is beyond loopback"},
		{"audit:", "listen: {postgres: 1, http: 1}\naudit:", "the same address"},
		{"audit:", "listen: {postgres: localhost}\naudit:", "expected a port"},
		{"audit:", "listen: {sign_on: {header: X-User}}\naudit:", "needs both"},
		{"audit:", "listen: {proxy_protocol: [balancer]}\naudit:", "expected an IP address"},
		{"audit:", "tls: {cert: a.crt}\naudit:", "both cert and key"},
		{"audit:", "model:\n  share: all\naudit:", `:27: model.share is "all"`},
		{sample, "", ":1: databases: there is no database"},
	} {
		_, err := config.Load(write(t, strings.Replace(sample, c.old, c.mistake, 1)))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "p@ss") {
			t.Errorf("%q: got %v, want %s", c.mistake, err, c.want)
		}
	}
}

func TestMySQLNeedsItsVerifiers(t *testing.T) {
	text := strings.NewReplacer("postgres:", "mysql:", "${file:ana.secret}", password.Verifiers("x", false)).Replace(sample)
	if _, err := config.Load(write(t, text)); err == nil || !strings.Contains(err.Error(), "MySQL's verifiers") {
		t.Error(err)
	}
}

func TestOnlyWhatIsNeededListens(t *testing.T) {
	certificate := testserver.NewCertificate(t)
	for extra, want := range map[string]config.Listen{
		"":                                      {Postgres: "127.0.0.1:6432", HTTP: "127.0.0.1:8432", HTTPOptional: true},
		"listen: {postgres: 7000, mysql: 7001}": {Postgres: "127.0.0.1:7000"},
		"listen: {postgres: off, http: ':80'}":  {HTTP: "127.0.0.1:80"},
		"listen: {postgres: '[::]:1', plaintext: yes}": {Postgres: "[::]:1", Plaintext: true},
		fmt.Sprintf("listen: {postgres: '0.0.0.0:1'}\ntls: {cert: %s, key: %s}", certificate.CertFile,
			certificate.KeyFile): {Postgres: "0.0.0.0:1"},
	} {
		same(t, load(t, sample+extra).Listen, want)
	}
}

func TestFromURL(t *testing.T) {
	f, err := config.FromURL("mysql://ro:p%40ss@db/shop", "7000")
	if err != nil {
		t.Fatal(err)
	}
	same(t, f.Listen, config.Listen{MySQL: "127.0.0.1:7000"})
	same(t, f.Users["ro"].Password, "p@ss")
	same(t, f.Roles[f.Users["ro"].Role].Databases["shop"].Allow, []string{"*"})
	for url, listen := range map[string]string{
		"mysql://ro:p@db/shop": "0.0.0.0:1", "mysql://ro@/shop?socket=/run/my.sock": "", "shop": "",
	} {
		if _, err := config.FromURL(url, listen); err == nil {
			t.Errorf("%s on %q is accepted", url, listen)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(sample)
	path := write(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(strings.ReplaceAll(text, "${file:ana.secret}", ""), "file:") {
			return // It would read files outside the test's folder.
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := config.Load(path); err != nil && !strings.HasPrefix(err.Error(), path+":") {
			t.Errorf("an error with no place: %v", err)
		}
	})
}
