//go:build unix

package discovery

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// installFakeKubectl simulates failures that are hard to cause in a real cluster. Its port-forwards print
// $FORWARD_SAYS and hang, and each appends a line to the file "forwards" in the returned directory.
func installFakeKubectl(t *testing.T, server string, podCount int) (dir string) {
	dir = t.TempDir()
	var items []string
	for i := range podCount {
		items = append(items, fmt.Sprintf(`{"metadata": {"name": "p%d"}, "spec": {"containers": [{"name": "a"}]}, "status": {"phase": "Running"}}`, i))
	}
	script := fmt.Sprintf(`#!/bin/sh
case $1 in
config) echo '{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "k"}}], "clusters": [{"name": "k", "cluster": {"server": %q}}]}';;
get) echo '{"items": [%s]}';;
*) echo "token $WORKBENCH_WRITE_TOKEN" >>%q; echo "$FORWARD_SAYS" >&2; sleep 600;;
esac`, server, strings.Join(items, ","), filepath.Join(dir, "forwards"))
	if err := os.WriteFile(filepath.Join(dir, "kubectl"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return dir
}

func TestPodIsLoopbackOnlyWithPrivateAPIServer(t *testing.T) {
	for server, expected := range map[string]string{"https://api.test": "localhost:1/",
		"http://127.0.0.1:8001": "localhost:1/", "http://api.test": "p0.pod:1/"} {
		installFakeKubectl(t, server, 1)
		if listing, failure := mustParse(t, "k8s://shop/a=b:1").List(t.Context()); failure != nil ||
			listing.Replicas[0].Address != expected {
			t.Errorf("%s: %+v, %v", server, listing, failure)
		}
	}
}

func TestFailedPortForwardIsRestarted(t *testing.T) {
	dir := installFakeKubectl(t, "https://api.test", 1)
	t.Setenv("FORWARD_SAYS", "error creating error stream for port 40000 -> 1: Timeout occurred")
	listing, _ := mustParse(t, "k8s://shop/a=b:1").List(t.Context())
	// By this deadline, timeouts alone would have started it only twice.
	for deadline := time.Now().Add(2 * startTimeout); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		_, _ = listing.Replicas[0].Route.Dial(t.Context(), "1")
		if log, _ := os.ReadFile(filepath.Join(dir, "forwards")); strings.Count(string(log), "\n") > 2 {
			return
		}
	}
	t.Error("the port-forward was not restarted")
}

func TestPodsAndStartingPortForwardsAreBounded(t *testing.T) {
	dir := installFakeKubectl(t, "https://api.test", maxPods+1)
	t.Setenv("WORKBENCH_WRITE_TOKEN", "secret")
	source := mustParse(t, "k8s://shop/a=b:1")
	listing, _ := source.List(t.Context())
	if len(listing.Replicas) != maxPods || listing.Warning == nil {
		t.Fatalf("%d replicas, %v", len(listing.Replicas), listing.Warning)
	}
	cancelledCtx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, replica := range listing.Replicas {
		_, _ = replica.Route.Dial(cancelledCtx, "1")
	}
	var log []byte
	for deadline := time.Now().Add(2 * time.Minute); strings.Count(string(log), "\n") < maxConcurrentStarts &&
		time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		log, _ = os.ReadFile(filepath.Join(dir, "forwards"))
	}
	source.Close()
	log, _ = os.ReadFile(filepath.Join(dir, "forwards"))
	if string(log) != strings.Repeat("token \n", maxConcurrentStarts) {
		t.Errorf("started: %q", log)
	}
}
