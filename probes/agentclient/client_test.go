package agentclient_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/probes/agentclient"
)

const token = "s3cret"

var eightWorkers = agentclient.Request{Values: []agentclient.Value{{Name: "workers", Value: "8"}}}

// service is an agent with one knob, reached without a network so that any URL can stand for it.
type service struct {
	*agent.Agent
	workerCount, setCount, postCount atomic.Int64
	// modifyResponse, if set, may modify or fail the response to each POST, counted from 1.
	modifyResponse func(post int64, reply *http.Response) error
}

func newService() *service {
	s := &service{Agent: agent.New(agent.Options{WriteToken: token, Logger: slog.New(slog.DiscardHandler)})}
	s.workerCount.Store(4)
	agent.AddKnob(s.Agent, agent.Setting[int64]{Name: "workers", Min: 1, Max: 9, Get: s.workerCount.Load,
		Set: func(n int64) error {
			s.setCount.Add(1)
			s.workerCount.Store(n)
			return nil
		}})
	return s
}

func (s *service) RoundTrip(r *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, r)
	response := recorder.Result()
	if r.Method != http.MethodPost {
		return response, nil
	}
	if post := s.postCount.Add(1); s.modifyResponse != nil {
		if err := s.modifyResponse(post, response); err != nil {
			return nil, err
		}
	}
	return response, nil
}

func newTestClient(t *testing.T, config agentclient.Config) *agentclient.Client {
	t.Helper()
	config.Operator = "alice"
	client, err := agentclient.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func (s *service) newClient(t *testing.T) *agentclient.Client {
	return newTestClient(t, agentclient.Config{URL: "http://localhost" + agent.Path, Transport: s, Token: token})
}

func TestSetKeepAndUndoBehindAProxy(t *testing.T) {
	s := newService()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "read" ||
			(r.Header.Get(agent.TokenHeader) != "") != (r.Method == http.MethodPost) {
			t.Errorf("%s came with %v", r.Method, r.Header)
		}
		http.StripPrefix("/admin"+agent.Path, s).ServeHTTP(w, r)
	}))
	defer proxy.Close()
	url := strings.Replace(proxy.URL, "//", "//alice:read@", 1) + "/admin/debug/workbench"
	client := newTestClient(t, agentclient.Config{URL: url, Token: "\ufeff" + token + "\r\n"})

	for _, c := range []struct {
		decide   func(context.Context, string) (agent.Change, error)
		state    agent.State
		expected int64
	}{{client.Undo, agent.Undone, 4}, {client.ForceUndo, agent.Undone, 4}, {client.Keep, agent.Kept, 8}} {
		report, err := client.Report(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		change, err := client.Set(t.Context(), report, eightWorkers)
		if err != nil || s.workerCount.Load() != 8 || change.SecondsLeft > agentclient.DefaultTTL.Seconds() {
			t.Fatalf("set: %+v, %v", change, err)
		}
		change, err = c.decide(t.Context(), change.ID)
		if err != nil || change.State != c.state || s.workerCount.Load() != c.expected {
			t.Fatalf("expected %s: %+v, %v", c.state, change, err)
		}
		_, err = client.Set(t.Context(), report, eightWorkers)
		if refusal, ok := errors.AsType[*agent.Refusal](err); !ok || refusal.Code != agent.Stale {
			t.Fatalf("a set against an old report: %v", err)
		}
	}
}

func TestLostRepliesAreRetriedSixTimes(t *testing.T) {
	for name, dropResponse := range map[string]func(*http.Response) error{
		"reset": func(*http.Response) error { return io.ErrUnexpectedEOF },
		"bad gateway": func(r *http.Response) error {
			r.StatusCode, r.Body = http.StatusBadGateway, http.NoBody
			return nil
		},
		"cut short": func(r *http.Response) error { r.Body = io.NopCloser(io.LimitReader(r.Body, 20)); return nil },
	} {
		for _, dropCount := range []int64{6, 7} {
			synctest.Test(t, func(t *testing.T) {
				s := newService()
				s.modifyResponse = func(post int64, r *http.Response) error {
					if post <= dropCount {
						return dropResponse(r)
					}
					return nil
				}
				change, err := s.newClient(t).Set(t.Context(), s.Report(), eightWorkers)
				if s.postCount.Load() != 7 || s.setCount.Load() != 1 || (err == nil) != (dropCount == 6) {
					t.Fatalf("%d times %s: %d requests applied it %d times: %v", dropCount, name, s.postCount.Load(),
						s.setCount.Load(), err)
				}
				if noReply, ok := errors.AsType[*agentclient.NoReplyError](err); ok {
					change.ID = noReply.ID
				}
				if _, err := s.newClient(t).Undo(t.Context(), change.ID); err != nil || s.workerCount.Load() != 4 {
					t.Fatalf("undo: %v", err)
				}
			})
		}
	}
}

func TestCancelledSetStillExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newService()
		ctx, cancel := context.WithCancel(t.Context())
		s.modifyResponse = func(int64, *http.Response) error {
			cancel()
			return ctx.Err()
		}
		_, err := s.newClient(t).Set(ctx, s.Report(), eightWorkers)
		if _, ok := errors.AsType[*agentclient.NoReplyError](err); !ok || s.workerCount.Load() != 8 {
			t.Fatalf("workers %d: %v", s.workerCount.Load(), err)
		}
		time.Sleep(agentclient.DefaultTTL + time.Second)
		if s.workerCount.Load() != 4 {
			t.Error("the trial did not expire")
		}
	})
}

func TestTokenIsSentOnlyOverPrivateConnections(t *testing.T) {
	for _, c := range []struct {
		config   agentclient.Config
		expected error
	}{
		{agentclient.Config{URL: "http://127.0.0.2:6060", Token: token}, nil},
		{agentclient.Config{URL: "http://[::1]:6060", Token: token}, nil},
		{agentclient.Config{URL: "https://shop.test", Token: token}, nil},
		{agentclient.Config{URL: "http://socket.test", Token: token, Socket: true}, nil},
		{agentclient.Config{URL: "http://shop.test", Token: token, AllowPlaintext: true}, nil},
		{agentclient.Config{URL: "http://shop.test", Token: token}, agentclient.ErrPlaintext},
		{agentclient.Config{URL: "http://localhost.shop.test", Token: token}, agentclient.ErrPlaintext},
		{agentclient.Config{URL: "http://192.0.2.1", Token: token}, agentclient.ErrPlaintext},
		{agentclient.Config{URL: "http://localhost"}, agentclient.ErrNoToken},
	} {
		s := newService()
		c.config.Transport = s
		client := newTestClient(t, c.config)
		report, err := client.Report(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		change, err := client.Set(t.Context(), report, eightWorkers)
		if !errors.Is(err, c.expected) || (s.postCount.Load() == 0) != (c.expected != nil) {
			t.Errorf("%s: %d requests, %v; expected %v", c.config.URL, s.postCount.Load(), err, c.expected)
		}
		_, _ = client.Undo(t.Context(), change.ID)
	}
}

func TestNonAgentResponsesFailWithoutRetry(t *testing.T) {
	for status, expected := range map[int]string{
		http.StatusTemporaryRedirect: "never follow a redirect",
		http.StatusNotFound:          "no agent",
		http.StatusUnauthorized:      "WORKBENCH_TOKEN",
		http.StatusMethodNotAllowed:  "GET and POST",
		http.StatusOK:                "exceeds 4 MiB",
	} {
		var requestCount atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requestCount.Add(1)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			if status == http.StatusOK {
				_, _ = w.Write(make([]byte, 5<<20))
			}
		}))
		_, err := newTestClient(t, agentclient.Config{URL: server.URL, Token: token}).Keep(t.Context(), "id")
		if err == nil || !strings.Contains(err.Error(), expected) || requestCount.Load() != 1 {
			t.Errorf("%d: %d requests, %v", status, requestCount.Load(), err)
		}
		server.Close()
	}
}

func TestErrorsHoldNoCredential(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newService()
		s.modifyResponse = func(int64, *http.Response) error { return io.EOF }
		_, noReply := newTestClient(t, agentclient.Config{URL: "http://alice:s3cret@localhost/?key=s3cret",
			Transport: s, Token: token}).Keep(t.Context(), "id")
		_, twoLines := newTestClient(t,
			agentclient.Config{URL: "http://localhost", Transport: s, Token: "s3cret\nmore"}).Keep(t.Context(), "id")
		_, unparsed := agentclient.New(agentclient.Config{URL: "http://alice:s3cret@host:port"})
		for _, err := range []error{noReply, twoLines, unparsed} {
			if err == nil || strings.Contains(err.Error(), token) {
				t.Errorf("got %v", err)
			}
		}
	})
}
