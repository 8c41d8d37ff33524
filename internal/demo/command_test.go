//go:build demo

package demo_test

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
)

// running is a demo, known only by what it prints.
type running struct {
	*testserver.Process
	client string
}

func launch(t *testing.T, cmd *exec.Cmd) running {
	d := running{Process: testserver.Launch(t, cmd)}
	d.WaitFor(t, "Ctrl-C")
	d.client = d.find(t, `(?m)^  ((?:psql|mariadb|mysql) .*)`)[0]
	return d
}

func (d running) find(t *testing.T, pattern string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(d.Output(), -1) {
		found = append(found, match[1])
	}
	if found == nil {
		t.Fatalf("the demo printed nothing like %s", pattern)
	}
	return found
}

// typed runs the printed command as a user, types into it, and returns all that it shows.
func (d running) typed(user, input string) string {
	line := strings.NewReplacer("//ana:", "//"+user+":", "-uana ", "-u"+user+" ").Replace(d.client)
	cmd := exec.Command("sh", "-c", line)
	cmd.Stdin = strings.NewReader(input + "\n")
	output, _ := cmd.CombinedOutput() // a refusal is an exit code of 1
	return string(output)
}

func TestAllThatTheDemoSuggestsWorks(t *testing.T) {
	for name, arguments := range map[string][]string{"postgres": {"demo"}, "mysql": {"demo", "--mysql"}} {
		t.Run(name, func(t *testing.T) {
			d := launch(t, testserver.Command(t, arguments...))
			d.find(t, `(No model is in use)`)

			questions := d.find(t, `(?m)^  (/\* nl: .*)`)
			if len(questions) != 12 || questions[0] != "/* nl: top 5 customers by revenue */;" {
				t.Errorf("questions: %q", questions)
			}
			for _, question := range questions {
				if got := d.typed("ana", question); strings.Contains(got, "ERROR") || !strings.Contains(got, "SELECT") {
					t.Errorf("%s\n%s", question, got)
				}
			}
			for label, want := range map[string]string{
				"a write": "only reads", "a huge scan": "limits.scan_rows", "a slow query": "limits.time",
				"an oversized result": "limits.rows", "a denied table": "salaries",
			} {
				got := d.typed("ana", d.find(t, `(?m)^  (.*;) +-- `+label)[0])
				if !strings.Contains(got, "sluice: ") || !strings.Contains(got, want) {
					t.Errorf("%s: %.500s", label, got)
				}
			}

			const customers = "SELECT * FROM customers LIMIT 5;"
			ana, ben, olivia := d.typed("ana", customers), d.typed("ben", customers), d.typed("olivia", customers)
			const first, email = "Amara Abbott", "amara.abbott@example.com"
			if !strings.Contains(ana, first) || strings.Contains(ana, email) || strings.Contains(ana, "card_number") ||
				!strings.Contains(ben, "signed_up_on") || strings.Contains(ben, first) || !strings.Contains(olivia, email) {
				t.Errorf("ana:\n%s\nben:\n%s\nolivia:\n%s", ana, ben, olivia)
			}
			if response, err := http.Get(d.find(t, `console: (http://[0-9.:]+/)`)[0] + "healthz"); err != nil || response.StatusCode != http.StatusOK {
				t.Errorf("healthz: %v, %v", response, err)
			}
			d.endsCleanly(t)
		})
	}
}

func (d running) endsCleanly(t *testing.T) {
	file := d.find(t, `The policy is in (.*\.yaml)`)[0]
	config, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	d.Signal(t, os.Interrupt)
	if code := d.Wait(t); code != 0 {
		t.Errorf("exit code %d", code)
	}
	if _, err := os.Stat(filepath.Dir(file)); !os.IsNotExist(err) {
		t.Errorf("the folder of %s is left", file)
	}
	upstream := regexp.MustCompile(`@([0-9.:]+)/shop`).FindSubmatch(config)[1]
	if listener, err := net.Listen("tcp", string(upstream)); err != nil || listener.Close() != nil {
		t.Errorf("the database's port is still taken: %v", err)
	}
}

func TestDemoUsesOllamaAndAvoidsTakenPorts(t *testing.T) {
	for _, usual := range []string{"127.0.0.1:6432", "127.0.0.1:8432"} {
		if listener, err := net.Listen("tcp", usual); err == nil {
			defer listener.Close()
		}
	}
	ollama := testmodel.Start(t, testmodel.Answer("SELECT max(price) AS dearest FROM products"))
	cmd := testserver.Command(t, "demo")
	cmd.Env = append(cmd.Env, "OLLAMA_HOST="+strings.TrimSuffix(ollama.URL, "/v1"))
	d := launch(t, cmd)
	if got := d.typed("ana", "/* nl: the highest price */;"); !strings.Contains(got, "349.00") {
		t.Fatalf("%s", got)
	}
	request := ollama.Requests()[0]
	if text := request.Text(); request.Model != testmodel.Name || !strings.Contains(text, "Kitchen") || strings.Contains(text, "salaries") {
		t.Errorf("the model %q was sent:\n%s", request.Model, text)
	}
	d.endsCleanly(t)
}

func TestInterruptWhileLoadingEndsQuietly(t *testing.T) {
	d := testserver.Launch(t, testserver.Command(t, "demo"))
	d.WaitFor(t, "Generating")
	d.Signal(t, os.Interrupt)
	if code := d.Wait(t); code != 0 {
		t.Errorf("exit code %d", code)
	}
}
