//go:build unix

package agentclient

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/workbench/workbench/probes/agent"
)

func connectForHeap(t *testing.T, handler http.Handler, token string) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := New(Config{URL: server.URL + agent.Path, Token: token, Operator: "tester"})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestHeapCaptureRefusals(t *testing.T) {
	handler := agent.New(agent.Options{WriteToken: "correct", Logger: slog.New(slog.DiscardHandler)})
	client := connectForHeap(t, handler, "correct")
	estimate, err := client.EstimateHeapCapture(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	checkRefusal := func(err error, expected agent.RefusalCode) {
		t.Helper()
		if refusal, ok := errors.AsType[*agent.Refusal](err); !ok || refusal.Code != expected {
			t.Errorf("error is %v, expected the refusal %s", err, expected)
		}
	}
	_, err = connectForHeap(t, handler, "incorrect").CaptureHeap(t.Context(), estimate)
	checkRefusal(err, agent.BadToken)
	_, err = client.CaptureHeap(t.Context(), agent.HeapEstimate{Instance: "another replica"})
	checkRefusal(err, agent.Stale)
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	_, err = client.EstimateHeapCapture(t.Context())
	checkRefusal(err, agent.Unsafe)
	_, err = client.CaptureHeap(t.Context(), estimate)
	checkRefusal(err, agent.Unsafe)
}

func TestHeapCaptureWithOlderAgent(t *testing.T) {
	current := agent.New(agent.Options{WriteToken: "token"})
	older := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/heap") {
			http.NotFound(w, r)
			return
		}
		current.ServeHTTP(w, r)
	})
	_, err := connectForHeap(t, older, "token").EstimateHeapCapture(t.Context())
	if !errors.Is(err, ErrHeapUnsupported) {
		t.Errorf("error is %v, expected %v", err, ErrHeapUnsupported)
	}
}
