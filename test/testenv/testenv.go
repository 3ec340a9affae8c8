// Package testenv builds and starts what tests attach to: the workbench binary, the demo, the test services under
// test/services, and real servers. Everything listens on loopback and stops when the test ends.
//
// The binary, the demo and the "plain" test services need only Go. The servers, the browser and the other Go
// releases come from .ci/install, so tests that use them carry the build tag "integration".
package testenv

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// TB is the part of testing.TB that this package needs, so that programs can use it too.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Main runs a package's tests without the defaults that the user's environment and config file give to flags.
func Main(m interface{ Run() int }) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "WORKBENCH_") && name != "WORKBENCH_TOOLS" {
			os.Unsetenv(name)
		}
	}
	os.Setenv("WORKBENCH_CONFIG", os.DevNull)
	m.Run()
}

// WaitUntil waits for a condition. Its deadline is long, for a busy machine.
func WaitUntil(t TB, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !condition(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting: %s", description)
		}
	}
}

// FindTool returns the path of a program that .ci/install provides, such as "chromium" or "go1.22".
func FindTool(t TB, name string) string {
	t.Helper()
	tools := cmp.Or(os.Getenv("WORKBENCH_TOOLS"), "/var/cache/workbench-tools")
	path := filepath.Join(tools, "bin", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%s is not installed; run .ci/install: %v", name, err)
	}
	return path
}

// FindFreeAddress returns a loopback host:port that nothing listens on now.
func FindFreeAddress(t TB) string {
	t.Helper()
	return findFreeAddresses(t, 1)[0]
}

// findFreeAddresses holds every port until it has them all, so that they differ. It keeps below the range from which
// systems hand out ports, where another process could be given one before its server has started.
func findFreeAddresses(t TB, count int) []string {
	t.Helper()
	const minPort, maxPort, attemptCount = 12000, 32000, 100
	var addresses []string
	for attempt := 0; len(addresses) < count; attempt++ {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", minPort+rand.N(maxPort-minPort)))
		if err == nil {
			defer listener.Close()
			addresses = append(addresses, listener.Addr().String())
		} else if attempt > attemptCount {
			t.Fatalf("find a free port: %v", err)
		}
	}
	return addresses
}

// createTempDir is not testing's TempDir, whose parent no other user can enter.
func createTempDir(t TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "workbench-test-")
	failOnError(t, "make a temporary directory", err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func failOnError(t TB, step string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", step, err)
	}
}
