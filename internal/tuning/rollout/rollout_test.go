package rollout

import (
	"strings"
	"testing"
)

func TestAmong(t *testing.T) {
	for subset, expected := range map[string]string{"a b c d e": "all", "a b d e": "all but c", "a b c": "a, b, c",
		"e": "e"} {
		if actual := FormatSubset(strings.Fields(subset), strings.Fields("a b c d e")); actual != expected {
			t.Errorf("%s: got %q, expected %q", subset, actual, expected)
		}
	}
}
