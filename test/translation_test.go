package test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/testmodel"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

func TestIdenticalQuestionsShareOneCall(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d := shopDesk(t, engine, "")
		const question = "/* nl: how many customers */"
		d.always(testmodel.Answer("SELECT count(*) FROM customers"))
		var clients []*client
		for i := range 16 {
			clients = append(clients, d.as([]string{"ana", "ann"}[i%2]))
		}
		var asking sync.WaitGroup
		for _, c := range clients {
			asking.Go(func() {
				if r := c.query(question); len(r.Rows) != 1 || r.Rows[0] != "20" {
					t.Errorf("got %v", r)
				}
			})
		}
		asking.Wait()
		d.calls(1)
		d.as("bob").expect(question, "20")
		d.as("boss").expect(question, "60")
		clients[0].must("/* nl: how many customer */")
		d.calls(4)

		d.sluice = nil // another process
		c := d.as("ana")
		mustHold(t, c.notices(c.must(question)), "cache")
		d.calls(4)
		d.edit("name: "+testmodel.Name, "name: another")
		d.run("", "ask", "--user", "ana", "how many customers")
		d.calls(5)
	})
}

func TestTheCacheFollowsWhatATranslationRestsOn(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d, alter := scratchDesk(t, engine, "", "CREATE TABLE boats (id int PRIMARY KEY); CREATE TABLE docks (id int)")
		d.always(testmodel.Answer("SELECT count(*) FROM boats"))
		c := d.as("ana")
		// A verified question shows when the server has read the file.
		editions := 0
		know := func(text string) {
			editions++
			marker := fmt.Sprint("edition", strings.Repeat("x", editions))
			d.write("shop.md", text+"\n## Edition\n\nQ: "+marker+"\n```sql\nSELECT 1\n```\n")
			eventually(t, "the file is read", func() bool {
				return strings.Contains(c.notices(c.query("/* nl: "+marker+" */")), "verified")
			})
		}
		redone := func(want bool) {
			t.Helper()
			if said := c.notices(c.must("/* nl: size of the fleet */")); strings.Contains(said, "cache") == want {
				t.Fatalf("redone should be %v: %s", want, said)
			}
		}
		redone(true)
		alter("ALTER TABLE docks ADD depth int")
		eventually(t, "the column is known", func() bool { return c.query("SELECT depth FROM docks").err == nil })
		know("## Docks\n\nDepth is in metres.\n")
		redone(false)
		know("## Fleet\n\nThe fleet leaves out wrecks.\n")
		redone(true)
		redone(false)
		alter("ALTER TABLE boats ADD wrecked int")
		eventually(t, "it is redone", func() bool {
			return !strings.Contains(c.notices(c.must("/* nl: size of the fleet */")), "cache")
		})
		mustHold(t, d.calls(len(d.model.Requests())), "wrecked")
	})
}

func TestAQuestionSeesASchemaThatHasJustChanged(t *testing.T) {
	overEngines(t, func(t *testing.T, engine schema.Engine) {
		d, alter := scratchDesk(t, engine, "", "CREATE TABLE secrets (id int)")
		d.edit(`allow: ["*"]`, `allow: ["*"], deny: [secrets]`)
		c := d.as("ana")
		d.model.Queue(testmodel.Answer("SELECT count(hull) FROM boats"), testmodel.Answer("SELECT count(keel) FROM boats"))
		alter("CREATE TABLE boats (hull int)")
		c.must("/* nl: the fleet */", "/* nl: the fleet */")
		mustHold(t, d.calls(1), "hull")
		alter("ALTER TABLE boats RENAME COLUMN hull TO keel")
		c.expect("/* nl: the fleet */", "0")
		mustHold(t, d.calls(2), "keel")
	})
}

func TestCachedSQLStillMeetsTheGate(t *testing.T) {
	t.Parallel()
	d := shopDesk(t, schema.Postgres, "")
	d.model.Queue(testmodel.Answer("SELECT count(*) FROM events WHERE id < 50000"))
	d.run("", "ask", "--user", "ana", "early events")
	d.edit("scan_rows: 200000", "scan_rows: 1000")
	c := d.as("ana")
	c.refused(c.query("/* nl: early events */"), policy.OverBudget)
}

func TestKnowledgeWithoutSectionsIsReported(t *testing.T) {
	t.Parallel()
	d := shopDesk(t, schema.Postgres, "")
	d.write("shop.md", "# Shop\n\nAmounts are in yen.\n")
	_, log := d.feed("", "", "cache", "list")
	mustHold(t, log, "## Always", "shop.md")
}

func TestQuestionsOutliveTheirStore(t *testing.T) {
	t.Parallel()
	d := shopDesk(t, schema.Postgres, "")
	d.write("store.db", strings.Repeat("this is no database\n", 100))
	d.model.Queue(testmodel.Answer(cheapest))
	c := d.as("ana")
	c.must("/* nl: the two cheapest */", "/* nl: the two cheapest */")
	c.refused(c.query("SELECT nl_feedback('right')"), policy.Unavailable, "not saved")
	d.sluice.WaitFor(t, "the store is out of use")
}

func TestCacheCommandsOnAPostgresStore(t *testing.T) {
	t.Parallel()
	d := shopDesk(t, schema.Postgres, "")
	d.edit(d.path("store.db"), testserver.Shared(t, schema.Postgres).NewDatabase(t).AdminURL)
	d.always(testmodel.Answer(cheapest))
	c := d.as("ana")
	const question = "/* nl: the two cheapest */"
	c.must(question, question)
	mustHold(t, d.run("", "cache", "list"), "the two cheapest", cheapest)
	mustHold(t, d.run("", "cache", "clear"), "Cleared 1 translation")
	eventually(t, "the server forgets", func() bool { return strings.Contains(c.notices(c.must(question)), "from the model") })

	d.run("no cache entry", "cache", "pin", "nothing")
	d.run("", "cache", "pin", fromJSON[[]nlq.Translation](t, d.run("", "cache", "list", "--json"))[0].ID[:8])
	mustHold(t, d.read("shop.md"), "Q: the two cheapest", cheapest)
	eventually(t, "the pair answers", func() bool { return strings.Contains(c.notices(c.must(question)), "verified") })
	d.as("bob").expect(question, "1", "2")
	d.calls(2)
}
