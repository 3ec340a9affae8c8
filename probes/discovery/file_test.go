package discovery

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestReadTargetsAcceptsAnyEncoding(t *testing.T) {
	const text = "# checkout\n:6060\n\n  http://a:1/x\u00a0# the canary\n\"dns://b:2\"\u200b\nk8s://shop/tier in (web):pprof"
	expected := []string{":6060", "http://a:1/x", "dns://b:2", "k8s://shop/tier in (web):pprof"}
	utf16, _ := unicode.UTF16(unicode.LittleEndian,
		unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	for _, saved := range []string{text, "\ufeff" + text + "\n", strings.ReplaceAll(text, "\n", "\r"), utf16} {
		if actual, err := ReadTargets("f", strings.NewReader(saved)); err != nil || !slices.Equal(actual, expected) {
			t.Errorf("%q: %q, %v", saved, actual, err)
		}
	}
}

func TestReadTargetsErrorsHaveLineNumbers(t *testing.T) {
	for text, expected := range map[string]string{
		":1\r\n\r\ncheckout\r\n":             `f:3: "checkout" is not a target: missing port`,
		":1 :2":                              "f:1: expected one target per line",
		"#\nhttp://u:sec#ret@a:1":            "f:2: ",
		":\x001\x00":                         "f:1: line contains a NUL byte",
		"# nothing\n":                        "f lists no targets",
		strings.Repeat(":1\n", MaxTargets+1): "f:1001: target count exceeds the limit of 1000",
		strings.Repeat("\n", 1<<20+1):        "exceeds the limit of 1 MiB",
	} {
		if _, err := ReadTargets("f", strings.NewReader(text)); err == nil ||
			!strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "sec") {
			t.Errorf("%.30q: %v, expected %q", text, err, expected)
		}
	}
}
