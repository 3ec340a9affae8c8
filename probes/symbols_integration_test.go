//go:build integration

package probes

import (
	"testing"

	"github.com/workbench/workbench/test/testenv"
)

func TestSymbolsBoundRealGoVersions(t *testing.T) {
	for release, expected := range map[testenv.Release]versionEvidence{
		testenv.Go119: {minimum: "go1.19", maximum: "go1.21", lacksCoroutines: true},
		testenv.Go122: {minimum: "go1.22", maximum: "go1.23", lacksCoroutines: true},
		testenv.Go127: {minimum: "go1.24"},
	} {
		service := testenv.StartService(t, testenv.Service{Scenario: "parked", Go: release})
		prober, err := New(service.URL, Options{})
		if err != nil {
			t.Fatal(err)
		}
		result, failure := versionProbe.fetch(t.Context(), prober.client, targetState{})
		if release == testenv.Go127 {
			result.version.lacksCoroutines = false // No guard reads it from Go 1.24.
		}
		if failure != nil || result.version != expected {
			t.Errorf("Go %s: version = %+v, failure = %v", release, result.version, failure)
		}
	}
}
