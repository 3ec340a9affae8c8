package agent

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// These tests import nothing but the standard library and fgprof's pprof, so that they pass in a copy of the directory.

const testToken = "s3cret"

var lastID atomic.Int64

// operator writes to an agent through its handler.
type operator struct {
	t     testing.TB
	agent *Agent
	name  string
}

func newAgent(t testing.TB) (*Agent, operator) {
	a := New(Options{WriteToken: testToken, Logger: slog.New(slog.NewTextHandler(io.Discard, nil))})
	return a, operator{t, a, "alice"}
}

func postMessage[T Proposal | Decision](t testing.TB, a *Agent, action, token string, message T) Reply {
	t.Helper()
	body, err := json.Marshal(message)
	if err != nil {
		t.Fatal(err)
	}
	return postBody(t, a, action, token, body)
}

func postBody(t testing.TB, a *Agent, action, token string, body []byte) (reply Reply) {
	t.Helper()
	request := httptest.NewRequest(http.MethodPost, Path+action, bytes.NewReader(body))
	request.Header.Set(TokenHeader, token)
	response := httptest.NewRecorder()
	a.ServeHTTP(response, request)
	if err := json.Unmarshal(response.Body.Bytes(), &reply); err != nil ||
		(reply.Refusal == nil) != (response.Code == http.StatusOK) {
		t.Errorf("%s responded %d %s", action, response.Code, response.Body)
	}
	return reply
}

// newProposal turns "name=value" pairs into a proposal against the present versions.
func (o operator) newProposal(pairs ...string) Proposal {
	report := o.agent.Report()
	p := Proposal{
		Protocol: Protocol, ID: fmt.Sprint("c", lastID.Add(1)), Instance: report.Instance, Operator: o.name,
		TTLSeconds: 300, AcceptRisk: true,
	}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		knob, _ := report.Knob(name)
		p.Knobs = append(p.Knobs, Assignment{name, value, knob.Version})
	}
	return p
}

func (o operator) sendProposal(p Proposal) Reply {
	return postMessage(o.t, o.agent, "set", testToken, p)
}

func (o operator) proposeValues(pairs ...string) Reply {
	return o.sendProposal(o.newProposal(pairs...))
}

func (o operator) sendDecision(action, id string) Reply {
	return postMessage(o.t, o.agent, action, testToken, Decision{Protocol: Protocol, ID: id, Operator: o.name})
}

// startTrial returns the change's id, and undoes it when the test ends.
func (o operator) startTrial(pairs ...string) string {
	o.t.Helper()
	id := o.expectAccepted(o.proposeValues(pairs...), OnTrial).ID
	o.t.Cleanup(func() { o.sendDecision("undo", id) })
	return id
}

func (o operator) undoTrial(id string) {
	o.t.Helper()
	o.expectAccepted(o.sendDecision("undo", id), Undone)
}

func (o operator) expectAccepted(reply Reply, expected State) Change {
	o.t.Helper()
	if reply.Change == nil || reply.Change.State != expected {
		o.t.Fatalf("got change %+v and refusal %v, expected a change that is %s", reply.Change, reply.Refusal, expected)
	}
	return *reply.Change
}

func (o operator) expectRefused(reply Reply, code RefusalCode, substring string) {
	o.t.Helper()
	if r := reply.Refusal; r == nil || r.Code != code || !strings.Contains(r.Reason, substring) {
		o.t.Fatalf("got change %+v and refusal %#v, expected %s mentioning %q", reply.Change, r, code, substring)
	}
}

func (o operator) getKnob(name string) Knob {
	o.t.Helper()
	report := o.agent.Report()
	knob, found := report.Knob(name)
	if !found {
		o.t.Fatalf("no knob %s; problems: %q", name, report.Problems)
	}
	return knob
}

func (o operator) getPoolStats() Stats { return o.agent.Report().Pools[0].Stats }

// addIntKnob registers an integer knob from 1 to 100 that starts at 4.
func addIntKnob(a *Agent, name string) *atomic.Int64 {
	knobValue := new(atomic.Int64)
	knobValue.Store(4)
	AddKnob(a, Setting[int64]{Name: name, Min: 1, Max: 100, Get: knobValue.Load, Set: func(v int64) error {
		knobValue.Store(v)
		return nil
	}})
	return knobValue
}

func expectEqual[T comparable](t testing.TB, description string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Fatalf("%s: got %v, expected %v", description, actual, expected)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func waitUntil(t testing.TB, description string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", description)
		}
	}
}
