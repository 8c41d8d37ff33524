package proxy

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Settings is the session state that follows a client across pooled
// connections. It is immutable.
type Settings struct {
	// Values holds what differs from a new connection, by lower-case name, in
	// whatever form the engine needs to apply it again.
	Values map[string]string
	// Time is the server's own statement timeout, unless Values has a shorter one.
	Time time.Duration
	// Shared marks a connection that runs batches of key lookups. It gives up
	// on a lock at once, and may reuse a generic plan.
	Shared bool

	key string
}

func newSettings(values map[string]string, limit time.Duration, shared bool) *Settings {
	key := strconv.AppendBool(strconv.AppendInt(nil, int64(limit), 10), shared)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		key = strconv.AppendQuote(strconv.AppendQuote(key, name), values[name])
	}
	return &Settings{Values: values, Time: limit, Shared: shared, key: string(key)}
}

// Key is equal for equal settings.
func (s *Settings) Key() string { return s.key }

// forLookups returns the settings of the shared connections that can stand in for s.
func (s *Settings) forLookups(engine Engine) *Settings {
	values := maps.Clone(s.Values)
	maps.DeleteFunc(values, func(name, _ string) bool { return engine.Inert(name) })
	return newSettings(values, sharedTime, true)
}

// utf8 reports whether the client's text is UTF-8, as a model's is.
func (s *Settings) utf8() bool {
	for _, name := range []string{"client_encoding", "character_set_client"} {
		value := strings.ToLower(s.Values[name])
		if value != "" && value != "sql_ascii" && !strings.HasPrefix(value, "utf8") {
			return false
		}
	}
	return true
}
