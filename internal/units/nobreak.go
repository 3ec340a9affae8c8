package units

import (
	"regexp"
	"strings"
)

const noBreakSpace = "\u00a0"

var quantityPattern = regexp.MustCompile(`(\d) ((?:[nµm]?s|[KMGT]iB|B|cores?)\b)`)

// BindUnits replaces the space between a number and its unit with a no-break space, so that wrapping keeps them
// together.
func BindUnits(text string) string {
	return quantityPattern.ReplaceAllString(text, "${1}"+noBreakSpace+"${2}")
}

// UnbindUnits replaces no-break spaces with regular spaces.
func UnbindUnits(text string) string { return strings.ReplaceAll(text, noBreakSpace, " ") }
