// Package setup does the work of the commands that an operator runs before
// serving: Init, Grants, Describe and Try (policy check), and Doctor.
package setup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/guard/mysql"
	"github.com/sluice/sluice/guard/postgres"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

var dialects = map[schema.Engine]guard.Dialect{schema.Postgres: postgres.Dialect{}, schema.MySQL: mysql.Dialect{}}

// Selection narrows a command to part of a configuration. An empty field is all.
type Selection struct{ Database, Role, User string }

// databases checks the selection's names, and returns the databases in it.
func (s *Selection) databases(file *config.File) ([]string, error) {
	err := errors.Join(known("database", s.Database, file.Databases), known("role", s.Role, file.Roles),
		known("user", s.User, file.Users))
	if err != nil {
		return nil, err
	}
	if s.User != "" {
		s.Role = file.Users[s.User].Role
	}
	names := slices.DeleteFunc(sortedKeys(file.Databases), func(name string) bool {
		_, used := file.Roles[s.Role].Databases[name]
		return s.Database != "" && name != s.Database || s.Role != "" && !used
	})
	if len(names) == 0 {
		return nil, fmt.Errorf("the role %s has no rules for that database", s.Role)
	}
	return names, nil
}

func known[V any](kind, name string, all map[string]V) error {
	if _, ok := all[name]; ok || name == "" {
		return nil
	}
	return fmt.Errorf("the configuration has no %s %q%s", kind, name, policy.DidYouMean(name, maps.Keys(all)))
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// readCatalog loads a catalog as the gate would see it.
func readCatalog(ctx context.Context, url string) (*schema.Catalog, error) {
	reader, err := catalog.Open(url)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	c, err := reader.Load(ctx)
	if err != nil {
		return nil, err
	}
	guard.ResolveViews(dialects[c.Server.Engine], c)
	return c, nil
}

// checkLogin returns why the gate would not use a URL, or nil.
func checkLogin(ctx context.Context, url string) error {
	reader, err := catalog.Open(url)
	if err != nil {
		return err
	}
	defer reader.Close()
	_, err = reader.CheckLogin(ctx)
	return err
}

// bindRoles applies to a database the rules of one role, or of all where role is empty.
func bindRoles(ctx context.Context, file *config.File, database, role string) (map[string]*policy.Access, error) {
	c, err := readCatalog(ctx, file.Databases[database].URL)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Locate("databases", database, "url"), err)
	}
	accesses := map[string]*policy.Access{}
	var misfits []error
	for _, name := range sortedKeys(file.Roles) {
		rules, ok := file.Roles[name].Databases[database]
		if !ok || role != "" && role != name {
			continue
		}
		access, problems := policy.Bind(rules, c, nil)
		for _, p := range append(problems, guard.Validate(dialects[c.Server.Engine], access)...) {
			where := file.Locate(append([]string{"roles", name, "databases", database}, p.Path...)...)
			misfits = append(misfits, fmt.Errorf("%s: %s", where, p.Message))
		}
		accesses[name] = access
	}
	return accesses, errors.Join(misfits...)
}

// list names the first few of many things.
func list[T any](items []T) string {
	const shown = 8
	var names []string
	for _, item := range items[:min(len(items), shown)] {
		names = append(names, fmt.Sprint(item))
	}
	if len(items) > shown {
		names = append(names, fmt.Sprintf("and %d more", len(items)-shown))
	}
	return strings.Join(names, ", ")
}
