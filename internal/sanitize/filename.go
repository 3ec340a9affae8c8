package sanitize

import (
	"regexp"
	"strings"
)

var unsafeNameCharacters = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// FileName turns s into a short name that is safe in any directory, shell and file system. It may be empty.
func FileName(s string) string {
	const maxLength = 60
	name := unsafeNameCharacters.ReplaceAllString(s, "-")
	return strings.Trim(name[:min(len(name), maxLength)], "-")
}
