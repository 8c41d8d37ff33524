package catalog_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/testserver"
	"github.com/sluice/sluice/policy/schema"
)

func eachEngine(t *testing.T, test func(*testing.T, *testserver.Server)) {
	for _, engine := range testserver.Engines {
		t.Run(string(engine), func(t *testing.T) { test(t, testserver.Shared(t, engine)) })
	}
}

func open(t *testing.T, url string) *catalog.Reader {
	t.Helper()
	r, err := catalog.Open(url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	return r
}

func load(t *testing.T, r *catalog.Reader) (*schema.Catalog, func(string) *schema.Table) {
	t.Helper()
	c, err := r.Load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return c, func(name string) *schema.Table {
		t.Helper()
		table := c.Table(schema.Name{Schema: c.DefaultSchema(), Name: name})
		if table == nil {
			t.Fatalf("no table %s", name)
		}
		return table
	}
}

func stamp(t *testing.T, r *catalog.Reader) string {
	t.Helper()
	s, err := r.Stamp(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestLoadShop(t *testing.T) {
	eachEngine(t, func(t *testing.T, s *testserver.Server) {
		c, table := load(t, open(t, s.ShopURL()))
		same(t, "login", []string{c.Database, c.Login}, []string{"shop", "shop_ro"})
		if c.Server.Engine != s.Engine || c.Server.MariaDB != s.MariaDB || c.Server.Number < 80000 {
			t.Errorf("server %+v", c.Server)
		}
		orders := table("orders")
		var classes []schema.Class
		for _, column := range orders.Columns {
			classes = append(classes, column.Class)
		}
		same(t, "classes", classes, []schema.Class{
			schema.Integer, schema.Integer, schema.Integer, schema.Text, schema.Decimal, schema.Date, schema.Text,
		})
		same(t, "comments", []string{orders.Comment, orders.Column("total").Comment},
			[]string{"One row per checkout", "Gross amount in euros"})
		same(t, "foreign keys", orders.ForeignKeys, []schema.ForeignKey{
			{Columns: []string{"customer_id"}, Table: table("customers").Name, References: []string{"id"}},
		})
		key := table("order_items").Indexes[0]
		same(t, "primary key", key, schema.Index{
			Name: key.Name, Columns: []string{"order_id", "line_no"}, Primary: true, Unique: true,
		})
		if rows := table("events").Rows; rows < 8e5 || rows > 12e5 {
			t.Errorf("events has %v rows", rows)
		}
		definition := strings.ReplaceAll(table("payroll").Definition, "`", "")
		if !strings.Contains(definition, c.DefaultSchema()+".staff_salaries") {
			t.Errorf("payroll is not qualified: %s", definition)
		}
		system := c.Table(schema.Name{Schema: "information_schema", Name: "columns"})
		if system == nil || !system.System || len(system.Columns) == 0 || orders.System || orders.Unanalyzed {
			t.Errorf("information_schema.columns is %+v, and orders %+v", system, orders)
		}
		if !slices.ContainsFunc(c.Routines, func(r schema.Routine) bool { return r.Name.Name == "top_earner" && !r.Pure }) {
			t.Errorf("routines: %v", c.Routines)
		}
	})
}

func TestLoadPostgres(t *testing.T) {
	s := testserver.Shared(t, schema.Postgres)
	db := s.NewDatabase(t, `
		CREATE EXTENSION citext;
		CREATE DOMAIN positive AS int CHECK (VALUE > 0);
		CREATE FUNCTION odd(int) RETURNS bool LANGUAGE sql AS 'SELECT $1 % 2 = 1';
		CREATE DOMAIN oddity AS positive CHECK (odd(VALUE));
		CREATE AGGREGATE any_odd(bool) (SFUNC = boolor_statefunc, STYPE = bool);
		CREATE TABLE t (gone int, a oddity, b text COLLATE "POSIX", c int UNIQUE DEFERRABLE,
			twice int GENERATED ALWAYS AS (c * 2) STORED);
		ALTER TABLE t DROP gone;
		CREATE UNIQUE INDEX covering ON t (a) INCLUDE (b);
		CREATE UNIQUE INDEX collated ON t (b COLLATE "C");
		CREATE UNIQUE INDEX partial ON t (b) WHERE a > 1;
		CREATE TABLE whole (id int PRIMARY KEY) PARTITION BY RANGE (id);
		CREATE TABLE part PARTITION OF whole DEFAULT;
		INSERT INTO whole SELECT generate_series(1, 20000);
		CREATE TABLE parent (id int PRIMARY KEY REFERENCES whole); CREATE TABLE child () INHERITS (parent);
		CREATE TABLE shut (id int); ALTER TABLE shut ENABLE ROW LEVEL SECURITY;
		CREATE TABLE secured (id int); ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
		CREATE POLICY p ON secured USING (id > 0); INSERT INTO secured VALUES (0);
		CREATE SCHEMA closed; CREATE TABLE closed.t (id int)`)
	r := open(t, db.URL)
	c, table := load(t, r)

	same(t, "column", *table("t").Column("a"), schema.Column{
		Name: "a", Number: 2, Type: "public.oddity", BaseType: "integer", TypeID: 23, Class: schema.Integer,
	})
	same(t, "collation", table("t").Column("b").Collation, `"POSIX"`)
	same(t, "generated", table("t").Column("twice").Generated, "(c * 2)")
	same(t, "indexes", table("t").Indexes, []schema.Index{
		{Name: "collated", Columns: []string{"b"}},
		{Name: "covering", Columns: []string{"a"}, Unique: true},
		{Name: "t_c_key", Columns: []string{"c"}},
	})
	same(t, "parents", table("part").Parents, []schema.Name{table("whole").Name})
	same(t, "keys to a partitioned table", len(table("parent").ForeignKeys), 1)
	same(t, "uniqueness with children", []bool{table("whole").Indexes[0].Unique, table("parent").Indexes[0].Unique},
		[]bool{true, false})
	if rows := table("whole").Rows; rows < 10000 || rows > 40000 {
		t.Errorf("a table that was never analysed has %v rows", rows)
	}
	same(t, "unanalyzed", table("parent").Unanalyzed, true)
	same(t, "row security", []bool{table("shut").NoRows, table("secured").RowSecurity, table("secured").NoRows},
		[]bool{true, true, false})
	same(t, "a policy that matches nothing", table("secured").NoRowsUnset, true)
	before := stamp(t, r)
	s.Exec(t, db.Name, "INSERT INTO secured VALUES (1)")
	testserver.Eventually(t, 30*time.Second, "a visible row changes the stamp", func() bool { return stamp(t, r) != before })
	same(t, "unreadable", c.Table(schema.Name{Schema: "closed", Name: "t"}).Unreadable, true)
	pure := map[string]bool{}
	for _, r := range c.Routines {
		if r.Extension == "" || r.Name.Name == "citext_eq" {
			was, seen := pure[r.Name.Name]
			pure[r.Name.Name] = r.Pure && (was || !seen)
		}
	}
	same(t, "pure code", pure,
		map[string]bool{"odd": false, "oddity": false, "_oddity": false, "t": false, "_t": false, "any_odd": true, "citext_eq": true})
}

func TestLoadMySQL(t *testing.T) {
	db := testserver.Shared(t, schema.MySQL).NewDatabase(t, `
		CREATE TABLE t (a varchar(20), b int, c int INVISIBLE, twice int AS (b * 2), UNIQUE (a(3)), UNIQUE k (c, b));
		CREATE TABLE T (other int);
		CREATE TABLE piece (id int) ENGINE = MyISAM;
		CREATE TABLE merged (id int) ENGINE = MERGE UNION (piece)`)
	r := open(t, db.URL)
	_, table := load(t, r)
	same(t, "indexes", table("t").Indexes, []schema.Index{{Name: "k", Columns: []string{"c", "b"}, Unique: true}})
	same(t, "columns", []int{len(table("t").Columns), len(table("T").Columns)}, []int{4, 1})
	same(t, "invisible, generated and opaque", []bool{
		table("t").Column("c").Invisible, strings.Contains(table("t").Column("twice").Generated, "`b`"),
		table("merged").Opaque,
	}, []bool{true, true, true})
}

func TestChangesShow(t *testing.T) {
	eachEngine(t, func(t *testing.T, s *testserver.Server) {
		db := s.NewDatabase(t, `CREATE TABLE t (a int, b int); CREATE TABLE still (id int PRIMARY KEY);
			CREATE VIEW v AS SELECT id FROM still`)
		r := open(t, db.URL)
		for _, c := range []struct{ table, change string }{
			{"t", "ALTER TABLE t RENAME COLUMN b TO c"},
			{"t", "ALTER TABLE t ADD d int"},
			{"t", "CREATE UNIQUE INDEX i ON t (a)"},
			{"v", "CREATE OR REPLACE VIEW v AS SELECT a AS id FROM t"},
			{"v", "DROP VIEW v"},
			{"t", "ALTER TABLE t RENAME TO u"},
		} {
			before := stamp(t, r)
			_, table := load(t, r)
			unchanged := func(name string) bool {
				ok, err := r.Unchanged(t.Context(), []*schema.Table{table(name)})
				if err != nil {
					t.Fatal(err)
				}
				return ok
			}
			s.Exec(t, db.Name, "CREATE TEMPORARY TABLE scratch (id int PRIMARY KEY)")
			if stamp(t, r) != before || !unchanged(c.table) {
				t.Fatalf("a change shows before %s", c.change)
			}
			s.Exec(t, db.Name, c.change)
			if stamp(t, r) == before || unchanged(c.table) || !unchanged("still") {
				t.Errorf("%s does not show, or shows on another table", c.change)
			}
		}
	})
}

func TestGrowthShows(t *testing.T) {
	eachEngine(t, func(t *testing.T, s *testserver.Server) {
		db := s.NewDatabase(t, "CREATE TABLE t (a int); INSERT INTO t VALUES (1), (2)")
		r := open(t, db.URL)
		before := stamp(t, r)
		load(t, r)
		s.Exec(t, db.Name, strings.Repeat("INSERT INTO t SELECT a FROM t;", 13))
		testserver.Eventually(t, 30*time.Second, "the stamp changes", func() bool { return stamp(t, r) != before })
		if _, table := load(t, r); table("t").Rows < 8000 {
			t.Errorf("16,384 rows are estimated as %v", table("t").Rows)
		}
	})
}

func TestALockedTableHoldsNothingUp(t *testing.T) {
	eachEngine(t, func(t *testing.T, s *testserver.Server) {
		db := s.NewDatabase(t, `CREATE TABLE t (a int, b int GENERATED ALWAYS AS (a) STORED);
			CREATE VIEW v AS SELECT a FROM t`)
		locker, err := s.DB(t, db.Name).Conn(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer locker.Close()
		run := func(postgres, mysql string) {
			statement := map[schema.Engine]string{schema.Postgres: postgres, schema.MySQL: mysql}[s.Engine]
			if _, err := locker.ExecContext(t.Context(), statement); err != nil {
				t.Fatal(err)
			}
		}
		run("BEGIN; LOCK t", "LOCK TABLES t WRITE")
		r := open(t, db.URL)
		before := stamp(t, r)
		_, table := load(t, r)
		stamp(t, r)
		if ok, err := r.Unchanged(t.Context(), []*schema.Table{table("t"), table("v")}); !ok || err != nil {
			t.Errorf("unchanged: %v, %v", ok, err)
		}
		run("ROLLBACK", "UNLOCK TABLES")
		if table("v").Definition == "" {
			testserver.Eventually(t, 30*time.Second, "the stamp asks for another load", func() bool { return stamp(t, r) != before })
		}
		if _, table = load(t, r); table("v").Definition == "" {
			t.Error("the view has no definition")
		}
	})
}

func TestLag(t *testing.T) {
	eachEngine(t, func(t *testing.T, s *testserver.Server) {
		for _, url := range []string{s.ShopURL(), s.AdminURL("shop")} {
			if lag, err := open(t, url).Lag(t.Context()); lag.Seconds != 0 || lag.Replica || err != nil {
				t.Errorf("a primary lags by %v, %v", lag, err)
			}
		}
	})
}

func TestStandby(t *testing.T) {
	primary := testserver.Start(t, schema.Postgres, testserver.Options{})
	primary.Exec(t, "postgres", "CREATE ROLE w LOGIN PASSWORD 'w'; CREATE TABLE t (a int); GRANT ALL ON t TO w")
	standby := primary.Replica(t)
	r := open(t, standby.URL("w", "w", "postgres"))
	if standbyOnly, err := r.CheckLogin(t.Context()); !standbyOnly || err != nil {
		t.Errorf("a writer on a standby: %v, %v", standbyOnly, err)
	}
	if _, err := open(t, standby.AdminURL("postgres")).CheckLogin(t.Context()); !catalog.Unfit(err) {
		t.Errorf("a superuser on a standby: %v", err)
	}
	load(t, r)
	stamp(t, r)
	lags := func() bool {
		lag, err := r.Lag(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return lag.Seconds > 0
	}
	testserver.Eventually(t, 30*time.Second, "the standby catches up", func() bool { return !lags() })
	standby.Exec(t, "postgres", "SELECT pg_wal_replay_pause()")
	testserver.Eventually(t, 30*time.Second, "the standby falls behind", func() bool {
		primary.Exec(t, "postgres", "INSERT INTO t VALUES (1)")
		return lags()
	})
}
