// Package web tests the HTTP API, MCP and the console through the built binary.
package web
