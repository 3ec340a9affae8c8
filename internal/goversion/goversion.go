// Package goversion parses the Go version that a process reports.
package goversion

import "regexp"

var releasePattern = regexp.MustCompile(`go1\.\d+(\.\d+|(rc|beta)\d+)?`)

// Parse returns the release in a runtime.Version string, in the form that go/version compares. It drops experiment
// and vendor suffixes, as in "go1.23.1 X:boringcrypto" or "go1.21.4-microsoft". It returns "" if there is no release.
func Parse(reportedVersion string) string { return releasePattern.FindString(reportedVersion) }
