package goversion

import "testing"

func TestParseDropsSuffixes(t *testing.T) {
	for reportedVersion, expected := range map[string]string{
		"go1.23.1 X:boringcrypto":           "go1.23.1",
		"go1.26.8-X:nodwarf5":               "go1.26.8",
		"go1.21.4 (Red Hat 1.21.4-1.el9_3)": "go1.21.4",
		"go1.23.2+fips":                     "go1.23.2",
		"go1.26rc2":                         "go1.26rc2",
		"devel go1.28-8f3c1a2 Mon Jan 4":    "go1.28",
		"devel +abc":                        "",
	} {
		if actual := Parse(reportedVersion); actual != expected {
			t.Errorf("Parse(%q) = %q, expected %q", reportedVersion, actual, expected)
		}
	}
}
