//go:build !go1.23

package agent

import "net/http"

// getPattern returns "": before Go 1.23, a request does not record the pattern that it matched.
func getPattern(*http.Request) string { return "" }
