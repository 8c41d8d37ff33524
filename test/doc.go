// Package test holds the suites that drive the built binary with real clients,
// against real servers, over both engines.
package test
