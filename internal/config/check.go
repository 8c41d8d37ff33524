package config

import (
	"maps"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/dburl"
	"github.com/sluice/sluice/internal/password"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// at extends a path without touching it.
func at(path []string, keys ...string) []string { return slices.Concat(path, keys) }

func (s *source) has(path ...string) bool { return s.lines[pathKey(path)] != 0 }

// check finds what is wrong between settings, and fills in defaults and paths.
func (s *source) check(f *File) {
	if len(f.Databases) == 0 {
		s.fail([]string{"databases"}, "there is no database to serve; add one, as in databases: {shop: {url: ...}}")
	}
	urls := map[string]*dburl.URL{}
	for name := range f.Databases {
		urls[name] = s.checkDatabase(f, name)
	}
	for name, role := range f.Roles {
		s.checkLimits(role.Limits, []string{"roles", name, "limits"})
		for database, rules := range role.Databases {
			path := []string{"roles", name, "databases", database}
			main, ok := urls[database]
			if !ok {
				s.fail(path, "no such database%s", oneOf(database, urls))
			}
			if s.has(at(path, "url")...) {
				s.checkTwin(&rules.URL, main, at(path, "url"))
			}
			s.checkRules(f, rules, path)
			role.Databases[database] = rules
		}
	}
	s.checkUsers(f, urls)
	s.checkTLS(&f.TLS)
	s.checkListen(f, urls)
	s.checkAudit(&f.Audit)
	if !strings.Contains(f.Store, "://") {
		f.Store = s.resolve(f.Store)
	}
	f.Model = f.Model.WithEnvironment()
	if err := f.Model.Validate(); err != nil {
		setting, _, _ := strings.Cut(err.Error(), " ") // Each such error starts with the setting's path.
		s.failAt(s.line(strings.Split(strings.TrimSuffix(setting, ":"), ".")), nil, "%v", err)
	}
}

func (s *source) checkURL(text *string, path []string) *dburl.URL {
	*text = dburl.MapFiles(strings.TrimSpace(*text), s.resolve)
	u, err := dburl.Parse(*text)
	if err != nil {
		s.fail(path, "%v", err)
	}
	return u
}

// checkTwin checks another URL for the same data as main, which may be nil.
func (s *source) checkTwin(text *string, main *dburl.URL, path []string) {
	if u := s.checkURL(text, path); u != nil && main != nil && (u.Engine != main.Engine || u.Database != main.Database) {
		s.fail(path, "%s must have the same engine and database name as %s", u, main)
	}
}

func (s *source) checkDatabase(f *File, name string) *dburl.URL {
	database, path := f.Databases[name], []string{"databases", name}
	u := s.checkURL(&database.URL, at(path, "url"))
	if u != nil && u.Engine == schema.MySQL && u.Database != name {
		s.fail(path, "MySQL clients use a database's own name in their SQL, so call this one %q", u.Database)
	}
	for i := range database.Replicas {
		s.checkTwin(&database.Replicas[i], u, at(path, "replicas"))
	}
	if database.Knowledge != "" {
		database.Knowledge = s.resolve(database.Knowledge)
		if _, err := os.Stat(database.Knowledge); err != nil {
			s.fail(at(path, "knowledge"), "%v; create the file, or remove the setting", err)
		}
	}
	f.Databases[name] = database
	return u
}

func (s *source) checkLimits(limits policy.Limits, path []string) {
	for field, value := range reflect.ValueOf(limits).Fields() {
		if limit := at(path, field.Tag.Get("yaml")); s.has(limit...) && value.IsZero() {
			s.fail(limit, "a limit cannot be zero or empty; give a value, or remove it to get the default")
		}
	}
	if !slices.Contains([]string{"", "error", "truncate"}, limits.OnLimit) {
		s.fail(at(path, "on_limit"), "expected error or truncate, not %q", limits.OnLimit)
	}
	if !slices.Contains([]string{"", "error", "warn"}, limits.OnCost) {
		s.fail(at(path, "on_cost"), "expected error or warn, not %q", limits.OnCost)
	}
}

func (s *source) checkRules(f *File, rules policy.Rules, path []string) {
	checkFilter := func(filter string, path []string) {
		if s.has(path...) && strings.TrimSpace(filter) == "" {
			s.fail(path, "the filter is empty; give a condition, or remove it")
		}
	}
	checkFilter(rules.Filter, at(path, "filter"))
	for table, protection := range rules.Tables {
		checkFilter(protection.Filter, at(path, "tables", table, "filter"))
		for column, mask := range protection.Mask {
			if mask == policy.Hash && f.MaskKey == "" {
				s.fail(at(path, "tables", table, "mask", column),
					"the hash mask needs a key; set mask_key, at the top level, to a long random secret")
			}
		}
	}
	if len(rules.Shared) > 0 && rules.Filter == "" {
		s.fail(at(path, "shared"), "shared lists the exceptions to a filter beside it, and there is none")
	}
	for _, setting := range rules.Settings {
		if !strings.Contains(setting, ".") || strings.HasPrefix(strings.ToLower(setting), "sluice.") {
			s.fail(at(path, "settings", setting), "expected a custom setting of the server's, such as app.tenant")
		}
	}
}

var attributeName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (s *source) checkUsers(f *File, urls map[string]*dburl.URL) {
	tokens := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(f.Users)) {
		user, path := f.Users[name], []string{"users", name}
		role, ok := f.Roles[user.Role]
		if !ok {
			s.fail(at(path, "role"), "no role is called %q%s", user.Role, oneOf(user.Role, f.Roles))
		}
		if user.Password == "" && (s.has(at(path, "password")...) || user.Token == "" && f.Listen.SignOn.Header == "") {
			s.fail(at(path, "password"), `the password is empty; give one, or the verifiers from "sluice passwd"`)
		}
		secret, err := password.New(name, user.Password)
		if err != nil {
			s.fail(at(path, "password"), "%v", err)
		}
		for database := range role.Databases {
			if u := urls[database]; u != nil && u.Engine == schema.MySQL && secret != nil && !secret.ServesMySQL() {
				s.fail(at(path, "password"), `%s needs MySQL's verifiers too; make them with "sluice passwd"`, database)
			}
		}
		if other, taken := tokens[user.Token]; taken && user.Token != "" {
			s.fail(at(path, "token"), "%s has the same token; give each user their own", other)
		}
		if tokens[user.Token] = name; user.Token == "" && s.has(at(path, "token")...) {
			s.fail(at(path, "token"), "the token is empty; give one, or remove it")
		}
		for key, names := range map[string][]string{
			"sets": user.Sets, "attributes": slices.Collect(maps.Keys(user.Attributes)),
		} {
			for _, attribute := range names {
				if !attributeName.MatchString(attribute) {
					s.fail(at(path, key, attribute), "an attribute's name has only letters, digits and _")
				}
			}
		}
	}
}

func (s *source) checkAudit(audit *Audit) {
	if audit.Path == "" && (s.has("audit", "path") || audit.MaxSize != 0 || audit.Keep != 0) {
		s.fail([]string{"audit", "path"}, "the audit log needs a path, such as audit.jsonl")
	}
	audit.Path = s.resolve(audit.Path)
	if u, err := url.Parse(audit.Webhook); audit.Webhook != "" &&
		(err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http") {
		s.fail([]string{"audit", "webhook"}, "expected an https:// or http:// URL")
	}
}
