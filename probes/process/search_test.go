//go:build linux

package process

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/test/testenv"
)

func openProcess(t *testing.T, pid int) *Process {
	t.Helper()
	p, failure := Open(pid)
	if failure != nil {
		t.Fatal(failure)
	}
	return p
}

func startListener(t *testing.T, network, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// The test's own process has the listeners. The Unix socket is tried last.
func TestSearchSkipsOtherProtocolsAndProxiedPprof(t *testing.T) {
	raw, received := startListener(t, "tcp", "127.0.0.1:0"), make(chan string, 10)
	go func() {
		for conn, err := raw.Accept(); err == nil; conn, err = raw.Accept() {
			data, _ := io.ReadAll(conn)
			received <- string(data)
			conn.Close()
		}
	}()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "/usr/bin/backend\x00--port=80")
	}))
	defer proxy.Close()
	search := openProcess(t, os.Getpid()).NewSearch()
	_, failure := search.FindPprof(t.Context())
	if failure == nil || !strings.Contains(failure.Message, "serves no pprof on 127.0.0.1:") {
		t.Errorf("without pprof: %v", failure)
	}

	socketPath := filepath.Join(t.TempDir(), "s")
	socket := startListener(t, "unix", socketPath)
	go func() { _ = http.Serve(socket, http.HandlerFunc(pprof.Cmdline)) }()
	endpoint, failure := search.FindPprof(t.Context())
	if failure != nil || endpoint.SocketPath != socketPath {
		t.Errorf("found %v, %v, expected %s", endpoint, failure, socketPath)
	}
	if data := <-received; data != "\n" || len(received) > 0 {
		t.Errorf("the raw listener got %q and %d more connections, expected one line feed", data, len(received))
	}
}

func TestSearchFallsBackToProtectedListener(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	endpoint, failure := openProcess(t, os.Getpid()).NewSearch().FindPprof(t.Context())
	if failure != nil || "http://"+endpoint.String() != server.URL {
		t.Errorf("found %v, %v, expected %s", endpoint, failure, server.URL)
	}
}

func TestStoppedAndExitedProcessesAreNamed(t *testing.T) {
	service := testenv.StartService(t, testenv.Service{Scenario: "parked", Args: []string{"1"}})
	p := openProcess(t, service.PID)
	endpoint, failure := p.NewSearch().FindPprof(t.Context())
	if failure != nil || "http://"+endpoint.String() != service.URL {
		t.Fatalf("found %v, %v, expected %s", endpoint, failure, service.URL)
	}
	_ = syscall.Kill(service.PID, syscall.SIGSTOP)
	testenv.WaitUntil(t, "the process to stop", func() bool { return p.CheckRunning() != nil })
	if failure := p.CheckRunning(); !strings.HasSuffix(failure.Message, "is stopped by a signal") {
		t.Errorf("after SIGSTOP: %v", failure)
	}
	_ = syscall.Kill(service.PID, syscall.SIGKILL)
	service.Stop()

	startListener(t, "tcp", endpoint.String())
	if _, err := p.Dial(t.Context(), endpoint.Listener); err == nil || !strings.Contains(err.Error(), "has exited") {
		t.Errorf("Dial after another process bound the port: %v", err)
	}
}

func TestOpenRejectsOtherPrograms(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "sleep", "60")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	_, failure := Open(cmd.Process.Pid)
	if failure == nil || failure.Kind != event.Absent || !strings.HasSuffix(failure.Message, "is not a Go program") {
		t.Errorf("Open(sleep): %v", failure)
	}
}

func TestArgumentHints(t *testing.T) {
	hints := parseArgumentHints([]string{"server", "--verbose", "--debug-addr", "0.0.0.0:7070", "-pprof.port=7071",
		"--listen-client-urls=http://10.0.0.1:2379,https://10.0.0.1:2380", "--upstream=http://db:5432",
		"--web.external-url=https://example.com/prom/", "--web.route-prefix", "/prom"})
	if !slices.Equal(hints.debugPorts, []uint16{6060, 7070, 7071}) || !slices.Equal(hints.httpPorts, []uint16{2379}) ||
		!slices.Equal(hints.prefixes, []string{"", "/prom"}) {
		t.Errorf("hints: %+v", hints)
	}
}
