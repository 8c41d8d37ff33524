package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/internal/render"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/nlq/knowledge"
	"github.com/sluice/sluice/nlq/model"
	"github.com/sluice/sluice/policy"
)

const (
	certificateNotice = 21 * 24 * time.Hour
	modelPatience     = time.Minute
	usualMaxLag       = 30 * time.Second
)

// Doctor checks all that serving a configuration depends on, and writes each
// finding with its fix. It fails if sluice would not work; a warning is no failure.
func Doctor(ctx context.Context, out io.Writer, path string) error {
	d := &doctor{out: out}
	file, err := config.Load(path)
	if d.check("configuration", err, path+" is valid") {
		d.file = file
		for _, name := range sortedKeys(file.Databases) {
			d.database(ctx, name)
		}
		d.certificate()
		d.audit()
		d.questions(ctx)
	}
	if d.failures > 0 {
		return fmt.Errorf("%d of %d checks failed", d.failures, d.checks)
	}
	return nil
}

type doctor struct {
	out              io.Writer
	file             *config.File
	checks, failures int
}

func (d *doctor) report(mark, subject, text string) {
	d.checks++
	lines := strings.ReplaceAll(render.Text(subject+": "+text), "\n", "\n      ")
	fmt.Fprintf(d.out, "%-5s %s\n", mark, lines)
}

func (d *doctor) warn(subject, format string, args ...any) {
	d.report("warn", subject, fmt.Sprintf(format, args...))
}

func (d *doctor) check(subject string, err error, healthy string) bool {
	if err != nil {
		d.failures++
		d.report("FAIL", subject, err.Error())
		return false
	}
	d.report("ok", subject, healthy)
	return true
}

func (d *doctor) database(ctx context.Context, name string) {
	database := d.file.Databases[name]
	up := d.login(ctx, "database "+name, database.URL, "databases", name, "url")
	for _, url := range database.Replicas {
		if d.login(ctx, "replica of "+name, url, "databases", name, "replicas") {
			d.lag(ctx, "replica of "+name, url, cmp.Or(database.MaxLag, usualMaxLag))
		}
	}
	for _, role := range sortedKeys(d.file.Roles) {
		subject, url := "role "+role+" on "+name, d.file.Roles[role].Databases[name].URL
		if url != "" && d.login(ctx, subject, url, "roles", role, "databases", name, "url") {
			d.rowSecurity(ctx, subject, url)
		}
	}
	if !up {
		return
	}
	d.rowSecurity(ctx, "database "+name, database.URL)
	accesses, err := bindRoles(ctx, d.file, name, "")
	if !d.check("rules for "+name, err, "each fits the schema") {
		return
	}
	for _, role := range sortedKeys(accesses) {
		d.role(ctx, role, name, accesses[role])
	}
}

// login reports whether the server can be reached at all.
func (d *doctor) login(ctx context.Context, subject, url string, path ...string) bool {
	u, err := dburl.Parse(url)
	if err == nil {
		err = checkLogin(ctx, url)
	}
	_, strong := errors.AsType[*catalog.TooStrong](err)
	if err != nil && !catalog.Unfit(err) {
		err = fmt.Errorf("%w\nCheck that the server runs, and the URL at %s.", err, d.file.Locate(path...))
	}
	if !d.check(subject, err, fmt.Sprintf("%s connects, and can only read", u)) {
		return strong
	}
	verified := u.TLS != nil && !u.TLSOptional && (!u.TLS.InsecureSkipVerify ||
		u.TLS.VerifyPeerCertificate != nil || u.TLS.VerifyConnection != nil)
	if u.Network == "tcp" && !config.Loopback(u.Address) && !verified {
		d.warn(subject, "the server is on another computer, and its certificate is not checked; add "+
			"sslmode=verify-full to the URL, with sslrootcert=FILE for a private authority")
	}
	return true
}

func (d *doctor) lag(ctx context.Context, subject, url string, limit time.Duration) {
	var lag catalog.Lag
	reader, err := catalog.Open(url)
	if err == nil {
		defer reader.Close()
		lag, err = reader.Lag(ctx)
	}
	if err == nil && lag.Seconds > limit.Seconds() {
		d.warn(subject, "it is %.0f s behind, so it is not used; mend its replication, or raise max_lag", lag.Seconds)
		return
	}
	d.check(subject, err, fmt.Sprintf("it is %.0f s behind", lag.Seconds))
}

func (d *doctor) rowSecurity(ctx context.Context, subject, url string) {
	c, err := readCatalog(ctx, url)
	if err != nil {
		d.check(subject, err, "")
	} else if warning := catalog.RowSecurity(c); warning != "" {
		d.warn(subject, "%s", warning)
	}
}

func (d *doctor) role(ctx context.Context, role, database string, access *policy.Access) {
	subject := "role " + role + " on " + database
	if len(access.Visible().Tables) == 0 {
		d.warn(subject, `it can read no table; "sluice policy check" says why`)
	}
	filters := access.Rules.Filter
	for _, rules := range access.Rules.Tables {
		filters += "\n" + rules.Filter
	}
	attributes := policy.AttributeNames(filters)
	for _, name := range usersOf(d.file, role) {
		user := d.file.Users[name]
		for _, attribute := range attributes {
			if _, ok := user.Attributes[attribute]; !ok && !slices.Contains(user.Sets, attribute) {
				d.warn("user "+name, "a filter on %s needs the attribute %s, so its tables are denied; add it at %s",
					database, attribute, d.file.Locate("users", name, "attributes"))
			}
		}
	}
	if access.Rules.URL == "" {
		return
	}
	own, err := readCatalog(ctx, access.Rules.URL)
	if err != nil {
		return // It has been reported with the login.
	}
	if stale := staleGrants(access, own); len(stale) > 0 {
		d.warn(subject, `its login's grants differ from the rules on %s; run the output of "sluice grants"`, list(stale))
	}
}

func (d *doctor) certificate() {
	certificate := d.file.TLS.Certificate
	if certificate == nil {
		if d.file.Listen.Plaintext {
			d.warn("TLS", "listen.plaintext lets rows cross the network in the clear; set tls: {cert: ..., key: ...}")
		} else {
			d.check("TLS", nil, "there is none, and sluice listens on loopback only")
		}
		return
	}
	leaf, now := certificate.Leaf, time.Now()
	until := leaf.NotAfter.Format(time.DateOnly)
	switch {
	case now.Before(leaf.NotBefore) || now.After(leaf.NotAfter):
		d.check("TLS", fmt.Errorf("%s is valid only from %s to %s; renew it",
			d.file.TLS.Cert, leaf.NotBefore.Format(time.DateOnly), until), "")
	case now.Add(certificateNotice).After(leaf.NotAfter):
		d.warn("TLS", "%s expires on %s; renew it", d.file.TLS.Cert, until)
	default:
		d.check("TLS", nil, "the certificate is valid until "+until)
	}
}

// audit tries the folder, where rotation writes too, and leaves the log itself as it is.
func (d *doctor) audit() {
	path := d.file.Audit.Path
	if path == "" {
		return
	}
	probe, err := os.CreateTemp(filepath.Dir(path), ".sluice-doctor-*")
	if err == nil {
		err = errors.Join(probe.Close(), os.Remove(probe.Name()))
	} else {
		err = fmt.Errorf("%s cannot be written (%w); create its folder, or change audit.path", path, errors.Unwrap(err))
	}
	d.check("audit log", err, path+" can be written")
}

func (d *doctor) questions(ctx context.Context) {
	for _, name := range sortedKeys(d.file.Databases) {
		if path := d.file.Databases[name].Knowledge; path != "" {
			_, err := knowledge.Load(path)
			d.check("knowledge of "+name, err, path+" is valid")
		}
	}
	if d.file.Model.Name == "" {
		d.warn("model", "%s", d.file.Model.Disclosure())
		return
	}
	ctx, cancel := context.WithTimeout(ctx, modelPatience)
	defer cancel()
	opened, err := store.Open(ctx, d.file.Store)
	if err == nil {
		err = opened.Close()
	}
	d.check("store", err, "it can keep translations")
	client := model.New(d.file.Model.Endpoint())
	defer client.Close()
	_, err = client.Chat(ctx, model.Request{
		Messages: []model.Message{{Role: model.User, Content: `Reply with the JSON object {"ok": true}.`}},
	})
	d.check("model", err, "it answers; "+d.file.Model.Disclosure())
}
