//go:build bench

package bench

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

func TestMySQL(t *testing.T) {
	server := testserver.Start(t, schema.MySQL, testserver.Options{
		Settings: []string{"innodb_buffer_pool_size=512M", "max_connections=300"},
	})
	database := server.NewDatabase(t)
	name := database.Name
	output(t, "sysbench", append(sysbenchArguments(server.Addr, server.Admin, testserver.AdminPassword, name), "prepare")...)
	server.Exec(t, name, "ANALYZE TABLE sbtest1")
	relay := startHAProxy(t, server)
	sluice := testserver.Serve(t, fmt.Sprintf(`
listen: {mysql: "${MYSQL_ADDR}"}
databases: {%[1]s: {url: %[2]q}}
users: {ana: {password: secret, role: reader}}
roles: {reader: {databases: {%[1]s: {allow: ["*"]}}}}`, name, database.URL))
	for _, work := range []struct {
		name, mode string
		threads    int
		goal       float64
	}{
		{"64 threads, text", "disable", 64, 1.3},
		{"64 threads, prepared", "auto", 64, 1.3},
		{"1 thread, text", "disable", 1, 0},
	} {
		comparison{
			work: "sysbench point selects, " + work.name, against: "HAProxy", goal: work.goal,
			direct:   sysbench(sysbenchArguments(server.Addr, name, name, name), work.threads, work.mode),
			baseline: sysbench(sysbenchArguments(relay, name, name, name), work.threads, work.mode),
			sluice:   sysbench(sysbenchArguments(sluice.MySQL, "ana", "secret", name), work.threads, work.mode),
		}.run(t)
	}
}
