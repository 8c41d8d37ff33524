package test

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/audit"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
	"github.com/sluice/sluice/proxy"
)

func TestReplicas(t *testing.T) {
	t.Parallel()
	primary := testserver.Start(t, schema.Postgres, testserver.Options{})
	d := primary.NewDatabase(t, "CREATE TABLE t (id int PRIMARY KEY, v int)", "INSERT INTO t VALUES (1, 1)")
	one, two := primary.Replica(t), primary.Replica(t)
	url := func(s *testserver.Server) string { return s.URL(d.Name, d.Name, d.Name) }
	sluice := testserver.Serve(t, openConfig("d", url(one), fmt.Sprintf("replicas: [%q], max_lag: 1s", url(two)), "")+audited)
	address := sluice.URL(schema.Postgres, "ana", "ana", "d")
	c := dial(t, address)
	const lookup, scan = "SELECT v FROM t WHERE id = 1", "SELECT sum(v) FROM t"
	inUse := func(servers ...*testserver.Server) {
		t.Helper()
		eventually(t, fmt.Sprint(len(servers), " servers are in use"), func() bool {
			return !slices.ContainsFunc(statusOf(t, sluice).Pools, func(p proxy.PoolStatus) bool {
				return p.Healthy != slices.ContainsFunc(servers, func(s *testserver.Server) bool { return s.Addr == p.Address })
			})
		})
	}
	read := func(want string) {
		t.Helper()
		for range 6 {
			c.expect(lookup, want)
		}
		for range 6 {
			c.expect(scan, want)
		}
	}
	// spread runs statements and says how many each server took.
	spread := func(want string) []int {
		t.Helper()
		took := map[int]int{}
		count := func(sign int) {
			for _, s := range []*testserver.Server{one, two} {
				took[s.Port] += sign * int(metric(t, sluice, "db_client_operation_duration_seconds_count", fmt.Sprintf(`"%d"`, s.Port)))
			}
		}
		count(-1)
		read(want)
		count(1)
		return slices.Sorted(maps.Values(took))
	}

	inUse(one, two)
	if took := spread("1"); took[0] < 4 {
		t.Errorf("idle replicas took %v statements", took)
	}
	holder := dial(t, address)
	holder.must("BEGIN", scan)
	if took := spread("1"); took[0] != 0 {
		t.Errorf("with one replica busy, they took %v statements", took)
	}
	holder.must("COMMIT")

	one.Exec(t, "", "SELECT pg_wal_replay_pause()")
	primary.Exec(t, d.Name, "UPDATE t SET v = 2")
	eventually(t, "the other replica has the change", func() bool { return valueOn(two.DB(t, d.Name)) == 2 })
	inUse(two)
	read("2")
	mustHold(t, mustBeside(t, sluice, "status"), "max_lag")
	one.Exec(t, "", "SELECT pg_wal_replay_resume()")
	inUse(one, two)
	read("2")

	// No client may notice a crash between its statements, even before the next health check.
	one.Kill(t)
	read("2")
	inUse(two)
	one.Restart(t)
	inUse(one, two)
	two.Stop(t)
	read("2")
	if failed := records(t, sluice, func(l audit.Line) bool { return l.SQLState != "" }); failed != nil {
		t.Errorf("failover cost %v", failed)
	}

	// Cut off from a primary that is not listed, a replica may be behind by any time.
	primary.Stop(t)
	inUse()
	c.refused(c.query(scan), policy.Unavailable)
}

func TestAReplicaStandsInForItsPrimary(t *testing.T) {
	t.Parallel()
	primary := testserver.Start(t, schema.Postgres, testserver.Options{})
	d := primary.NewDatabase(t, "CREATE TABLE t (v int)", "INSERT INTO t VALUES (1)")
	replica, far := primary.Replica(t), layCable(t, d.URL)
	sluice := testserver.Serve(t, openConfig("d", far.URL,
		fmt.Sprintf("replicas: [%q], max_lag: 1s", replica.URL(d.Name, d.Name, d.Name)), ""))
	c := dial(t, sluice.URL(schema.Postgres, "ana", "ana", "d"))
	up := func(want float64) {
		t.Helper()
		eventually(t, fmt.Sprint(want, " servers are up"), func() bool { return metric(t, sluice, "sluice_server_up") == want })
	}
	up(2)

	far.change(func() { far.frozen = true })
	sluice.WaitFor(t, "server is not used")
	up(1)
	c.expect("SELECT sum(v) FROM t", "1")
	mustBeside(t, sluice, "status", "--ready")
	far.change(func() { far.frozen = false })
	sluice.WaitFor(t, "server is used again")
	up(2)

	primary.Kill(t)
	for end := time.Now().Add(2500 * time.Millisecond); time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		c.expect("SELECT sum(v) FROM t", "1")
	}
}

func TestMySQLReplica(t *testing.T) {
	t.Parallel()
	primary := testserver.Start(t, schema.MySQL, testserver.Options{Settings: []string{"server_id=1", "log_bin=binlog"}})
	replica := testserver.Start(t, schema.MySQL, testserver.Options{Settings: []string{"server_id=2"}})
	follow := "CHANGE REPLICATION SOURCE TO GET_SOURCE_PUBLIC_KEY = 1, SOURCE_HOST = '%s', SOURCE_PORT = %d, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s'"
	restart, grant := "RESET BINARY LOGS AND GTIDS", "REPLICATION CLIENT"
	if primary.MariaDB {
		follow = "CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %d, MASTER_USER = '%s', MASTER_PASSWORD = '%s'"
		restart, grant = "RESET MASTER", "REPLICA MONITOR"
	}
	primary.Exec(t, "", restart, "CREATE DATABASE d", "CREATE TABLE d.t (v int)", "INSERT INTO d.t VALUES (1)",
		"CREATE USER ro IDENTIFIED BY 'ro'", "GRANT SELECT ON d.* TO ro", "GRANT "+grant+" ON *.* TO ro")
	replica.Exec(t, "", fmt.Sprintf(follow, primary.Host, primary.Port, primary.Admin, testserver.AdminPassword), "START REPLICA")
	eventually(t, "the replica has the login", func() bool {
		var grants int
		db := replica.DB(t, "")
		defer db.Close()
		db.QueryRow("SELECT count(*) FROM information_schema.user_privileges WHERE grantee LIKE '''ro''%' AND privilege_type <> 'USAGE'").Scan(&grants)
		return grants > 0
	})
	sluice := testserver.Serve(t, openConfig("d", primary.URL("ro", "ro", "d"),
		fmt.Sprintf("replicas: [%q], max_lag: 2s", replica.URL("ro", "ro", "d")), ""))
	c := dial(t, sluice.URL(schema.MySQL, "ana", "ana", "d"))
	read := func(servers float64, want string) {
		t.Helper()
		eventually(t, fmt.Sprint(servers, " servers are up"), func() bool { return metric(t, sluice, "sluice_server_up") == servers })
		for range 4 {
			c.expect("SELECT sum(v) FROM t", want)
		}
	}
	read(2, "1")
	replica.Exec(t, "", "STOP REPLICA SQL_THREAD")
	primary.Exec(t, "d", "UPDATE t SET v = 2")
	read(1, "2")
	replica.Exec(t, "", "START REPLICA")
	eventually(t, "the replica has the change", func() bool { return valueOn(replica.DB(t, "d")) == 2 })
	read(2, "2")
	primary.Kill(t)
	read(1, "2")
}

func valueOn(db *sql.DB) (v int) {
	defer db.Close()
	db.QueryRow("SELECT v FROM t").Scan(&v)
	return v
}
