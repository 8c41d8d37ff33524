package nlq

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/nlq/knowledge"
	"github.com/sluice/sluice/policy"
	"github.com/sluice/sluice/policy/schema"
)

// Translation is a cached answer, as the store holds it.
type Translation struct {
	ID       string    `json:"id"`
	Created  time.Time `json:"created"`
	Database string    `json:"database"`
	Role     string    `json:"role"`
	Model    string    `json:"model"`
	Question string    `json:"question"`
	// FollowUp is set where the question means something only after others.
	FollowUp    bool     `json:"follow_up,omitempty"`
	SQL         string   `json:"sql"`
	Assumptions []string `json:"assumptions,omitempty"`
	Confidence  float64  `json:"confidence"`
	// Expires is set where the SQL has the present date baked into it.
	Expires time.Time `json:"expires,omitzero"`
	// Basis is a digest of Tables, which the SQL reads, and of the knowledge that
	// bears on the question. The translation holds while that stays the same.
	Tables []schema.Name `json:"tables"`
	Basis  string        `json:"basis"`
}

// memoryKey is the whole of what was asked, and by whom. It is cheaper to build
// than a translation's id, which users of one role share.
type memoryKey struct{ user, role, database, attributes, history, question string }

func newMemoryKey(q Question, history []Turn) memoryKey {
	key := memoryKey{q.User, q.Role, q.Database, attributeKey(q.Attributes), "", q.Text}
	if len(history) > 0 || q.Hint != "" {
		key.history = digest(fmt.Sprintf("%q", history), q.Hint)
	}
	return key
}

func attributeKey(attributes policy.Attributes) string {
	names := make([]string, 0, 8)
	for name := range attributes {
		names = append(names, name)
	}
	slices.Sort(names)
	key := make([]byte, 0, 128)
	for _, name := range names {
		key = append(appendField(key, name), '0'+byte(attributes[name].Kind))
		key = appendField(key, attributes[name].Text)
	}
	return string(key)
}

// appendField adds a text with its length, so that no two lists look alike.
func appendField(to []byte, text string) []byte {
	return append(append(strconv.AppendInt(to, int64(len(text)), 10), ':'), text...)
}

func digest(fields ...string) string {
	var all []byte
	for _, field := range fields {
		all = appendField(all, field)
	}
	sum := sha256.Sum256(all)
	return hex.EncodeToString(sum[:])
}

// withoutSecrets reduces a database's URL to where it points.
func withoutSecrets(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return digest(address)
	}
	query := u.Query()
	return fmt.Sprint([]string{u.Host, u.Path, query.Get("host"), query.Get("port"), query.Get("socket")})
}

// subject is the id of the translation that all who ask alike share.
func (t *Translator) subject(key memoryKey, catalog *schema.Catalog) string {
	question := key.question
	if !strings.ContainsAny(question, "'\"`‘“") {
		question = strings.Join(strings.Fields(question), " ")
	}
	return digest(question, key.history, key.role, key.attributes,
		key.database, t.upstreams[key.database], string(catalog.Server.Engine), catalog.Database,
		t.config.Name, t.config.Endpoint().URL(), t.config.Share)
}

// remembered is an answer in memory, with the state under which it was found
// to hold. Under any other, the store is asked again.
type remembered struct {
	*Translation
	source, notice string
	access         *policy.Access
	file           *knowledge.File
	epoch          int64
}

func (t *Translator) stillHolds(r *remembered, access *policy.Access, database string) bool {
	return r.access == access && r.file == t.file(database) && r.epoch == t.storage.epoch.Load() &&
		!t.expired(r.Translation)
}

func (t *Translator) expired(tr *Translation) bool {
	return !tr.Expires.IsZero() && !t.now().Before(tr.Expires)
}

func (r *remembered) fill(answer *Answer) {
	answer.SQL, answer.Assumptions, answer.Confidence, answer.Source = r.SQL, r.Assumptions, r.Confidence, r.source
	answer.notice = r.notice
}

func (t *Translator) remember(key memoryKey, r *remembered) {
	var answer Answer
	r.fill(&answer)
	r.notice = answer.Notice()
	t.remembered.Add(key, r)
}

// resolve answers a question that is not in memory, and remembers the answer.
func (j *job) resolve(ctx context.Context, key memoryKey) error {
	r := &remembered{source: FromCache, access: j.g.access, file: j.g.file, epoch: j.t.storage.epoch.Load()}
	if pair, ok := j.verified(); ok {
		if err := j.usePair(ctx, pair); err != nil {
			return err
		}
		r.source, r.Translation = FromVerified, &Translation{SQL: j.answer.SQL, Confidence: 1}
		j.t.remember(key, r)
		return nil
	}
	if _, err := j.t.chain(stepGenerate); err != nil {
		return err
	}
	j.identify(ctx, key)
	var err error
	if r.Translation, err = j.once(ctx); r.Translation == nil {
		return err
	}
	j.t.remember(key, r)
	if j.answer.SQL == "" {
		r.fill(j.answer)
	}
	return nil
}

// identify finds the id of the asker's translation. After a wrong rating that
// is one of the asker's own, so that a rating never changes another's answer.
func (j *job) identify(ctx context.Context, key memoryKey) {
	j.subject = j.t.subject(key, j.g.access.Catalog)
	j.id = j.subject
	j.t.storage.do(ctx, func(ctx context.Context, s *store.Store) error {
		filter := store.Filter{Subject: j.subject, User: j.q.User, Flagged: true, Limit: 1}
		ratings, err := decode[Feedback](s.Read(ctx, store.Feedback, filter))
		if len(ratings) > 0 {
			j.objection = &ratings[0]
			j.id = digest(j.subject, j.objection.ID)
		}
		return err
	})
}

// load returns the stored translation, if there is one and it still holds.
func (j *job) load(ctx context.Context) *Translation {
	var body string
	j.t.storage.do(ctx, func(ctx context.Context, s *store.Store) (err error) {
		body, err = s.Translation(ctx, j.id)
		return err
	})
	var tr Translation
	if json.Unmarshal([]byte(body), &tr) != nil || !j.holds(&tr) {
		return nil
	}
	return &tr
}

func (j *job) holds(tr *Translation) bool { return !j.t.expired(tr) && tr.Basis == j.basis(tr.Tables) }

// basis digests what the role sees of some tables, and the question's knowledge.
// Sizes and indexes are left out, since they do not change what SQL means.
func (j *job) basis(tables []schema.Name) string {
	fields := []string{j.knowledgeText(), j.g.file.Zone().String()}
	for _, name := range tables {
		fields = append(fields, name.String())
		whole := j.g.access.Catalog.Table(name)
		if whole == nil {
			continue
		}
		rules := j.g.access.Table(whole)
		fields = append(fields, whole.Comment, whole.Definition,
			fmt.Sprint(whole.Kind, j.g.access.NoRows(whole), rules.Denied, rules.Masks, rules.Filters))
		for _, c := range whole.Columns {
			if !rules.Hidden[c.Name] {
				fields = append(fields, c.Name, c.Type, c.Comment)
			}
		}
	}
	return digest(fields...)
}

func encode[T Translation | Trace | Feedback](value T) string {
	body, _ := json.Marshal(value) // these hold nothing that fails to encode
	return string(body)
}

func decode[T Translation | Trace | Feedback](bodies []string, err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	values := make([]T, len(bodies))
	for i, body := range bodies {
		if err := json.Unmarshal([]byte(body), &values[i]); err != nil {
			return nil, fmt.Errorf("the store holds a damaged record: %w", err)
		}
	}
	return values, nil
}
