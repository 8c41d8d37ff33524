package nlq

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/nlq/retrieve"
	"github.com/sluice/sluice/policy/schema"
)

const (
	// sampleRows is how many rows a sample reads, and maxValues how many distinct
	// ones a category has at most.
	sampleRows = 20_000
	maxValues  = 40
	maxValue   = 60
	// sampleTime is how long one question spends on samples. Later ones go on.
	sampleTime = 2 * time.Second
	// A prompt takes older samples than a finding, which blames the SQL.
	sampleLife, findingLife = 15 * time.Minute, 10 * time.Second
)

// Words that mark a column, compared as stems. A personal one is never sampled.
var (
	personalWords = retrieve.Words(`email mail phone mobile tel telephone fax address street zip postal postcode ssn sin
		nino passport license licence tax vat iban bic swift card password passwd pwd pass secret token key salt hash
		pin otp credential birth dob birthday birthdate gender sex race ethnicity religion nationality marital
		diagnosis disease medical health disability allergy medication salary wage income ip username login nickname
		surname firstname lastname fullname fname lname forename given first last middle maiden contact author owner
		manager assignee recipient sender holder signature note comment remark message body bio description
		latitude longitude`)
	// A name is personal unless it is that of one of these. Their lookup tables
	// count as categories though no value repeats.
	categoryWords = retrieve.Words(`category status state type kind genre country region currency channel department
		segment tier plan brand language level priority stage method class role format unit colour color size`)

	personalValue = regexp.MustCompile(`@|://|\d[\d ().-]{5,}\d|[A-Za-z0-9+/_=-]*\d[A-Za-z0-9+/_=-]{15,}`)
	enumLabel     = regexp.MustCompile(`'((?:[^']|'')*)'`)
)

func hasWord(name string, words []string) bool {
	return slices.ContainsFunc(retrieve.Words(name), func(stem string) bool { return slices.Contains(words, stem) })
}

// personalPart finds the marks that splitting a name into words misses.
var personalPart = regexp.MustCompile(
	`(?i)mail|phone|addr|passw|secret|token|birth|ssn|(^|_)(by|who|user|person)$|[a-z](?-i:By)$`)

// labelsCategory reports a column whose name says that it holds a category.
func labelsCategory(t *schema.Table, c schema.Column) bool {
	lookup := slices.Contains([]string{"name", "label", "title", "code"}, strings.ToLower(c.Name))
	stems := retrieve.Words(t.Name.Name)
	return hasWord(c.Name, categoryWords) ||
		(lookup && len(stems) > 0 && slices.Contains(categoryWords, stems[len(stems)-1]))
}

func looksPersonal(t *schema.Table, c schema.Column) bool {
	if hasWord(c.Name, personalWords) || personalPart.MatchString(c.Name) {
		return true
	}
	people := retrieve.Words(`name customer client employee staff patient student member buyer seller agent rep`)
	return (hasWord(c.Name, people) || strings.Contains(strings.ToLower(c.Name), "name")) && !labelsCategory(t, c)
}

// samples holds the common values of columns, as one role with one set of
// attributes sees them.
type samples struct {
	mu      sync.Mutex
	columns map[schema.ColumnName]sample
}

type sample struct {
	// values is nil for a column that is no category.
	values []string
	// complete is set where the column has no other value.
	complete bool
	taken    time.Time
}

// read returns the values of the columns of some tables, sampling the first
// tables first, for as long as a question may wait.
func (s *samples) read(ctx context.Context, j *job, tables []retrieve.Match) retrieve.Values {
	ctx, cancel := context.WithTimeout(ctx, sampleTime)
	defer cancel()
	values := retrieve.Values{}
	for _, m := range tables {
		for _, c := range m.Columns {
			if known := s.get(ctx, j, m.Table, c, sampleLife).values; known != nil {
				values[schema.ColumnName{Table: m.Table.Name, Column: c.Name}] = known
			}
		}
	}
	return values
}

// survey reads what it can of the whole schema, small tables first, since
// lookup tables have the values that questions name.
func (s *samples) survey(ctx context.Context, j *job) retrieve.Values {
	var all []retrieve.Match
	for _, table := range j.g.tables {
		all = append(all, retrieve.Match{Table: table, Columns: table.Columns})
	}
	slices.SortStableFunc(all, func(a, b retrieve.Match) int { return cmp.Compare(a.Table.Rows, b.Table.Rows) })
	return s.read(ctx, j, all)
}

// all returns every value that a column has, or nil if that is not known.
func (s *samples) all(ctx context.Context, j *job, name schema.ColumnName) []string {
	t := j.g.access.Visible().Table(name.Table)
	if t == nil {
		return nil
	}
	i := slices.IndexFunc(t.Columns, func(c schema.Column) bool { return c.Name == name.Column })
	if i < 0 {
		return nil
	}
	var values []string
	if labels, ok := strings.CutPrefix(t.Columns[i].Type, "enum("); ok {
		for _, label := range enumLabel.FindAllStringSubmatch(labels, -1) {
			values = append(values, strings.ReplaceAll(label[1], "''", "'"))
		}
	} else if j.t.config.Share != ShareSchema {
		ctx, cancel := context.WithTimeout(ctx, sampleTime)
		defer cancel()
		if found := s.get(ctx, j, t, t.Columns[i], findingLife); found.complete && time.Since(found.taken) < findingLife {
			values = found.values
		}
	}
	return values
}

func (s *samples) get(ctx context.Context, j *job, t *schema.Table, c schema.Column, life time.Duration) sample {
	if c.Class != schema.Text && c.Class != schema.Enum {
		return sample{}
	}
	name := schema.ColumnName{Table: t.Name, Column: c.Name}
	s.mu.Lock()
	found := s.columns[name]
	s.mu.Unlock()
	if time.Since(found.taken) < life || ctx.Err() != nil {
		return found
	}
	// A column that fails or is too slow counts as no category, so that it is not tried for each question.
	found = sample{}
	if j.maySample(t, c) {
		found = j.takeSample(ctx, t, c)
	}
	found.taken = time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.columns == nil {
		s.columns = map[schema.ColumnName]sample{}
	}
	s.columns[name] = found
	return found
}

// maySample leaves out views, which can rename a personal column and be slow,
// and the server's row security, which can differ between sessions of one role.
func (j *job) maySample(t *schema.Table, c schema.Column) bool {
	whole := j.g.access.Catalog.Table(t.Name)
	return (t.Kind == schema.BaseTable || t.Kind == schema.PartitionedTable) && !whole.RowSecurity &&
		j.g.access.Table(whole).Masks[c.Name] == "" && !looksPersonal(t, c)
}

func (j *job) takeSample(ctx context.Context, t *schema.Table, c schema.Column) sample {
	limit := min(sampleRows, max(j.q.Limits.WithDefaults().ScanRows/4, 1))
	rows, err := j.db.Query(ctx, fmt.Sprintf(
		"SELECT v, count(*) FROM (SELECT %s AS v FROM %s.%s LIMIT %d) AS sample GROUP BY v ORDER BY 2 DESC, 1 LIMIT %d",
		j.g.quote(c.Name), j.g.quote(t.Name.Schema), j.g.quote(t.Name.Name), limit, maxValues+1), maxValues+1)
	if err != nil || rows.Cut || len(rows.Values) > maxValues {
		return sample{}
	}
	var found sample
	var total, filled int64
	for _, row := range rows.Values {
		count, _ := strconv.ParseInt(*row[1], 10, 64) // count(*) is a number
		if total += count; row[0] == nil {
			continue
		}
		if len(*row[0]) > maxValue || personalValue.MatchString(*row[0]) {
			return sample{}
		}
		found.values, filled = append(found.values, *row[0]), filled+count
	}
	if filled < 2*int64(len(found.values)) && !labelsCategory(t, c) {
		return sample{}
	}
	found.complete = total < limit
	return found
}
