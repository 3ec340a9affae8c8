//go:build integration

package testenv

import (
	"net/http"
	"strings"
	"testing"
)

func TestRealServersServeProfilesUnderLoad(t *testing.T) {
	for name, start := range map[string]func(TB) *Server{"etcd": StartEtcd, "prometheus": StartPrometheus,
		"caddy": StartCaddy} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t).StartLoad(t)
			body, err := request{http.MethodGet, server.URL + "/debug/pprof/goroutine?debug=1", ""}.fetch(t.Context())
			if !strings.HasPrefix(string(body), "goroutine profile:") {
				t.Errorf("goroutine profile = %.60q, %v", body, err)
			}
		})
	}
}

func TestDatabasesStartAndStop(t *testing.T) {
	for name, start := range map[string]func(TB) *Process{"postgresql": StartPostgreSQL, "redis": StartRedis} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			if !server.Running() {
				t.Fatalf("the server exited:\n%s", server.Log())
			}
			server.Stop()
			if log := server.Log(); !strings.Contains(log, "is shut down") && !strings.Contains(log, "ready to exit") {
				t.Errorf("the server did not shut down cleanly:\n%s", log)
			}
		})
	}
}

func TestServicesAreBuiltWithRequestedRelease(t *testing.T) {
	for _, release := range []Release{Go119, Go122, Go127} {
		service := StartService(t, Service{Scenario: "parked", Go: release})
		if actual := service.FetchRuntimeStats(t).GoVersion; !strings.HasPrefix(actual, "go"+string(release)+".") {
			t.Errorf("asked for Go %s, got %s", release, actual)
		}
	}
}
