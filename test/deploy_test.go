package test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

type composeService struct {
	Image                   string
	Command, Ports, Volumes []string
	Environment             map[string]string
	Healthcheck             struct{ Test []string }
}

func (s composeService) env() (env []string) {
	for name, value := range s.Environment {
		if value != "" && !strings.HasPrefix(name, "OTEL_") {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// TestCompose does what docker-compose.yml does, with local servers in place of containers.
func TestCompose(t *testing.T) {
	t.Parallel()
	var compose struct{ Services map[string]composeService }
	if err := yaml.Unmarshal([]byte(textOf(t, "../docker-compose.yml")), &compose); err != nil {
		t.Fatal(err)
	}
	for name, service := range compose.Services {
		if service.Image != "" && (!regexp.MustCompile(`:v?\d+\.\d+`).MatchString(service.Image) || service.Healthcheck.Test == nil) ||
			slices.ContainsFunc(service.Ports, func(port string) bool { return !strings.HasPrefix(port, "127.0.0.1:") }) {
			t.Errorf("%s needs a pinned image, a health check and ports on loopback", name)
		}
	}

	gateway, folder := compose.Services["sluice"], t.TempDir()
	source := func(volume int) string {
		path, _ := filepath.Abs("../" + strings.Split(gateway.Volumes[volume], ":")[0])
		return path
	}
	local := []string{
		"0.0.0.0:6432", "${POSTGRES_ADDR}", "0.0.0.0:6306", "${MYSQL_ADDR}", "0.0.0.0:8432", "${HTTP_ADDR}",
		"/var/lib/sluice", folder, "shop.md", source(1),
	}
	databases := map[schema.Engine]string{}
	for _, engine := range testserver.Engines {
		name := string(engine)
		sample, script := compose.Services[name+"-sample"], filepath.Join(folder, name+".sql")
		sample.Command[len(sample.Command)-1] = script
		cmd := testserver.Command(t, sample.Command...)
		cmd.Env = append(cmd.Env, sample.env()...)
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		server := testserver.Start(t, engine, testserver.Options{})
		databases[engine] = compose.Services[name].Environment[pick(engine, "POSTGRES_DB", "MYSQL_DATABASE")]
		server.Exec(t, "", "CREATE DATABASE "+databases[engine])
		// The million events are most of the time, and the demo's tests load them all.
		server.Exec(t, databases[engine], strings.Replace(textOf(t, script), "WHERE n < 999", "WHERE n < 9", 1))
		local = append(local, "@"+name+pick(engine, ":5432", ":3306"), "@"+server.Addr)
	}

	sluice := testserver.Serve(t, strings.NewReplacer(local...).Replace(textOf(t, source(0))), gateway.env()...)
	mustBeside(t, sluice, gateway.Healthcheck.Test[2:]...)
	for engine, database := range databases {
		c := dial(t, sluice.URL(engine, "metabase", gateway.Environment["USER_PASSWORD"], database))
		if r := c.must("/* nl: top 5 customers by revenue */"); len(r.Rows) != 5 {
			t.Errorf("%s: %v", engine, r)
		}
		c.expect("SELECT DISTINCT tenant_id FROM orders", "1")
		c.refused(c.query("SELECT * FROM salaries"), policy.Denied)
	}
	if _, err := os.Stat(filepath.Join(folder, "audit.jsonl")); err != nil {
		t.Error(err)
	}
}

func TestTheDashboardAndTheManualMatchTheMetrics(t *testing.T) {
	t.Parallel()
	model := testmodel.Start(t, testmodel.Answer("SELECT count(*) FROM products"))
	sluice, address := shop(t, schema.Postgres, "", "", model.Env()...)
	dial(t, address).must("/* nl: how many products */")
	_, scraped := page(t, sluice, "/metrics")

	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	if err := json.Unmarshal([]byte(textOf(t, "../deploy/grafana.json")), &dashboard); err != nil || dashboard.Panels == nil {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			name := regexp.MustCompile(`(\w+)\{`).FindStringSubmatch(target.Expr)[1]
			series := regexp.MustCompile(`(?m)^` + name + `[{ ].*`).FindString(scraped)
			mustHold(t, series, regexp.MustCompile(`\b(?:sluice|db|gen_ai|process)_\w+`).FindAllString(target.Expr, -1)...)
		}
	}
	manual := textOf(t, "../docs/operations.md")
	for _, family := range regexp.MustCompile(`# TYPE ((?:sluice|db|gen_ai)_\w+)`).FindAllStringSubmatch(scraped, -1) {
		if !strings.Contains(manual, "`"+family[1]+"`") {
			t.Errorf("docs/operations.md leaves out %s", family[1])
		}
	}
}
