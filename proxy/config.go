package proxy

import (
	"time"

	"github.com/sluice/sluice/nlq"
	"github.com/sluice/sluice/policy"
)

// Config is what a Gate serves, and to whom.
type Config struct {
	Databases map[string]Database    `yaml:"databases"`
	Users     map[string]policy.User `yaml:"users"`
	Roles     map[string]policy.Role `yaml:"roles"`
	Model     nlq.Config             `yaml:"model"`
	// Store is a SQLite path or a PostgreSQL URL; empty for the user's state folder.
	Store string `yaml:"store"`
	// MaskKey keys the hash mask.
	MaskKey string `yaml:"mask_key"`

	// Trusting lets a user with no password in. It is for a gateway that only
	// stands in for an upstream login that has none.
	Trusting bool `yaml:"-"`
	// Locate names the file and line of a setting from its path of keys, for
	// errors. It may be nil.
	Locate func(path ...string) string `yaml:"-"`
}

// Database is one upstream database.
type Database struct {
	URL string `yaml:"url"`
	// Replicas are the URLs of further servers that hold the same data.
	Replicas []string `yaml:"replicas"`
	// MaxLag is how far behind a server may be and still be used; 30 s if zero.
	MaxLag time.Duration `yaml:"max_lag"`
	// Pool bounds the connections to each server, for each login; 20 if zero.
	Pool int `yaml:"pool"`
	// QueueTime bounds the wait for a free connection; 30 s if zero.
	QueueTime time.Duration `yaml:"queue_time"`
	// Knowledge is the path of the knowledge file.
	Knowledge string `yaml:"knowledge"`
}
