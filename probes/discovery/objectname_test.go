package discovery

import (
	"strings"
	"testing"
)

func TestObjectNameLengthIsLimited(t *testing.T) {
	for length, expected := range map[int]bool{0: false, 1: true, 253: true, 254: false} {
		actual := isObjectName(strings.Repeat("a", length))
		if actual != expected {
			t.Errorf("isObjectName of %d letters is %v, expected %v", length, actual, expected)
		}
	}
}
