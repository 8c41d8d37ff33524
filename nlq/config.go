package nlq

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/nlq/model"
)

// DefaultModel is used where the environment names an endpoint and no model.
const DefaultModel = "gpt-5.4"

// What a model may see, each including the one before.
const (
	ShareSchema = "schema"
	ShareValues = "values"
	ShareRows   = "rows"
)

// Config is the model block of the configuration. Where Name is empty there is
// no model. A zero field means its default.
type Config struct {
	Name    string        `yaml:"name"`
	BaseURL string        `yaml:"base_url"`
	APIKey  string        `yaml:"api_key"`
	Price   model.Price   `yaml:"price"`
	Timeout time.Duration `yaml:"timeout"`
	// Share is "schema", "values" or "rows".
	Share string `yaml:"share"`

	// An endpoint below that has no base_url is at the main one, with its key.
	Fallback   model.Endpoint `yaml:"fallback"`
	Embeddings model.Endpoint `yaml:"embeddings"`
	Steps      Steps          `yaml:"steps"`

	// SchemaTokens is the most that a prompt spends on the schema.
	SchemaTokens int `yaml:"schema_tokens"`
	// MinConfidence is the least at which an answer runs.
	MinConfidence float64     `yaml:"min_confidence"`
	Budget        Budget      `yaml:"budget"`
	Traces        TraceConfig `yaml:"traces"`
}

// Steps gives a step a model other than the main one.
type Steps struct {
	Repair  model.Endpoint `yaml:"repair"`
	Summary model.Endpoint `yaml:"summary"`
	Learn   model.Endpoint `yaml:"learn"`
	Judge   model.Endpoint `yaml:"judge"`
}

// Budget bounds one question.
type Budget struct {
	Turns   int           `yaml:"turns"`
	Time    time.Duration `yaml:"time"`
	Tokens  int           `yaml:"tokens"`
	Dollars float64       `yaml:"dollars"`
	// Reply is the tokens of one reply, reasoning included.
	Reply int `yaml:"reply"`
}

// TraceConfig says which traces are kept.
type TraceConfig struct {
	Count int           `yaml:"count"`
	Age   time.Duration `yaml:"age"`
	// Prompts says when a trace holds the prompts and replies: "failures",
	// "always" or "never".
	Prompts string `yaml:"prompts"`
}

func (c Config) withDefaults() Config {
	c.Share = cmp.Or(c.Share, ShareSchema)
	c.SchemaTokens = cmp.Or(c.SchemaTokens, 12_000)
	c.MinConfidence = cmp.Or(c.MinConfidence, 0.75)
	c.Budget.Turns = cmp.Or(c.Budget.Turns, 8)
	c.Budget.Time = cmp.Or(c.Budget.Time, time.Minute)
	c.Budget.Tokens = cmp.Or(c.Budget.Tokens, 200_000)
	c.Budget.Dollars = cmp.Or(c.Budget.Dollars, 0.25)
	c.Budget.Reply = cmp.Or(c.Budget.Reply, 4096)
	c.Traces.Count = cmp.Or(c.Traces.Count, 10_000)
	c.Traces.Age = cmp.Or(c.Traces.Age, 30*24*time.Hour)
	c.Traces.Prompts = cmp.Or(c.Traces.Prompts, "failures")
	return c
}

// WithEnvironment fills a missing model block from OPENAI_API_KEY,
// OPENAI_BASE_URL and SLUICE_MODEL. A block that names a base_url gets no key
// from there, since that key is another server's.
func (c Config) WithEnvironment() Config {
	c.Name = cmp.Or(c.Name, os.Getenv("SLUICE_MODEL"))
	if c.BaseURL == "" {
		c.BaseURL = os.Getenv("OPENAI_BASE_URL")
		c.APIKey = cmp.Or(c.APIKey, os.Getenv("OPENAI_API_KEY"))
		if c.BaseURL+c.APIKey != "" {
			c.Name = cmp.Or(c.Name, DefaultModel)
		}
	}
	return c
}

// The uses of a model, by their keys under "model".
const (
	stepGenerate   = ""
	stepRepair     = ".steps.repair"
	stepSummary    = ".steps.summary"
	stepLearn      = ".steps.learn"
	stepJudge      = ".steps.judge"
	stepFallback   = ".fallback"
	stepEmbeddings = ".embeddings"
)

// Endpoint is the main model's.
func (c Config) Endpoint() model.Endpoint {
	return model.Endpoint{Name: c.Name, BaseURL: c.BaseURL, APIKey: c.APIKey, Price: c.Price, Timeout: c.Timeout}
}

// endpoints returns those that are set, by step.
func (c Config) endpoints() map[string]model.Endpoint {
	all := map[string]model.Endpoint{
		stepRepair: c.Steps.Repair, stepSummary: c.Steps.Summary, stepLearn: c.Steps.Learn, stepJudge: c.Steps.Judge,
		stepFallback: c.Fallback, stepEmbeddings: c.Embeddings,
	}
	for step, e := range all {
		if e == (model.Endpoint{}) {
			delete(all, step)
		} else if e.BaseURL == "" {
			e.BaseURL, e.APIKey = c.BaseURL, cmp.Or(e.APIKey, c.APIKey)
			all[step] = e
		}
	}
	if c.Name != "" || c.BaseURL != "" {
		all[stepGenerate] = c.Endpoint()
	}
	return all
}

// Validate reports a setting that cannot work.
func (c Config) Validate() error {
	endpoints := c.endpoints()
	for _, step := range slices.Sorted(maps.Keys(endpoints)) {
		if err := endpoints[step].Validate(); err != nil {
			return fmt.Errorf("model%s.%w", step, err)
		}
	}
	c = c.withDefaults()
	switch b := c.Budget; {
	case !slices.Contains([]string{ShareSchema, ShareValues, ShareRows}, c.Share):
		return fmt.Errorf("model.share is %q; use schema, values or rows", c.Share)
	case !slices.Contains([]string{"failures", "always", "never"}, c.Traces.Prompts):
		return fmt.Errorf("model.traces.prompts is %q; use failures, always or never", c.Traces.Prompts)
	case !(c.MinConfidence > 0 && c.MinConfidence <= 1):
		return errors.New("model.min_confidence must be between 0 and 1")
	case c.SchemaTokens < 0 || b.Turns < 0 || b.Time < 0 || b.Tokens < 0 || b.Reply < 0 || !(b.Dollars > 0):
		return errors.New("model.schema_tokens and the settings of model.budget must be above zero")
	case c.Traces.Count < 0 || c.Traces.Age < 0:
		return errors.New("model.traces.count and model.traces.age must be above zero")
	}
	return nil
}

// Disclosure says in one line where prompts go and what they hold.
func (c Config) Disclosure() string {
	var places []string
	endpoints := c.endpoints()
	for _, step := range slices.Sorted(maps.Keys(endpoints)) {
		if place := endpoints[step].Name + " at " + endpoints[step].Host(); !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	if c.Name == "" {
		return "no model is in use: plain SQL and verified questions work, and other questions need " + howToSetModel
	}
	share := c.withDefaults().Share
	data := map[string]string{
		ShareSchema: "no row data",
		ShareValues: "common values of category-like columns",
		ShareRows:   "rows that the asker may read",
	}[share]
	return fmt.Sprintf("prompts go to %s; they hold the question, the schema and knowledge that the asker's role "+
		"may see, and %s (model.share: %s)", strings.Join(places, " and "), data, share)
}

const howToSetModel = "OPENAI_API_KEY (with OPENAI_BASE_URL and SLUICE_MODEL for another provider or a local model), " +
	"or a model block in the configuration"

// Priced reports whether the main model has a price, so that dollars are counted.
func (c Config) Priced() bool { return c.Price != model.Price{} }

// QuestionDollars is the most that one question may spend.
func (c Config) QuestionDollars() float64 { return c.withDefaults().Budget.Dollars }
