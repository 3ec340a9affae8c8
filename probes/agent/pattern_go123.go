//go:build go1.23

package agent

import "net/http"

// getPattern returns the pattern that a ServeMux has matched the request with, or "".
func getPattern(r *http.Request) string { return r.Pattern }
