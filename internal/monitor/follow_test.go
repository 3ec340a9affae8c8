package monitor

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/probes/discovery"
)

// fakeSource is a source whose listings the test supplies. A nil listing is a failure.
type fakeSource struct {
	name     string
	listings chan []discovery.Replica
	polled   chan struct{}
}

func newFakeSource(name string) fakeSource {
	return fakeSource{name, make(chan []discovery.Replica), make(chan struct{})}
}

func (s fakeSource) String() string              { return s.name }
func (s fakeSource) PollInterval() time.Duration { return 0 }
func (s fakeSource) Close()                      {}

func (s fakeSource) List(ctx context.Context) (discovery.Listing, *event.Failure) {
	for {
		select {
		case s.polled <- struct{}{}:
		case <-ctx.Done():
			return discovery.Listing{}, &event.Failure{}
		case replicas := <-s.listings:
			if replicas == nil {
				return discovery.Listing{}, &event.Failure{Message: "it is down"}
			}
			return discovery.Listing{Replicas: replicas}, nil
		}
	}
}

// setListing returns once the response has been acted on.
func (s fakeSource) setListing(replicas ...discovery.Replica) {
	s.listings <- replicas
	<-s.polled
}

func newListedReplica(name string, settings ...event.Setting) discovery.Replica {
	findUnreachableAddress := func(context.Context, string) (net.Conn, error) { return nil, errors.ErrUnsupported }
	return discovery.Replica{Address: "localhost:1", Route: probes.Route{Name: name, Dial: findUnreachableAddress},
		Settings: settings}
}

func TestReplicaStaysWhileAnySourceListsIt(t *testing.T) {
	m, firstSource, secondSource := New(Options{}), newFakeSource("one"), newFakeSource("two")
	explicitTarget, _ := m.AddTarget("localhost:1")
	defer m.FollowSources([]discovery.Source{firstSource, secondSource}).Close()
	expectState := func(notice string, names ...string) {
		t.Helper()
		if actual := m.Targets(); !slices.Equal(actual, names) || strings.Join(m.Now().Notices, "") != notice {
			t.Fatalf("%v with %q, expected %v with %q", actual, m.Now().Notices, names, notice)
		}
	}
	firstSource.setListing(newListedReplica(explicitTarget), newListedReplica("a"), newListedReplica("b"))
	secondSource.setListing(newListedReplica("b"))
	firstSource.setListing()
	expectState("Discovery is failing; still following 3 known replicas of one: it is down.", explicitTarget, "a", "b")
	firstSource.setListing(newListedReplica("c"))
	expectState("", explicitTarget, "b", "c")
	secondSource.setListing(newListedReplica("a"))
	expectState("", explicitTarget, "a", "c")
}

func TestRecreatedPodHasOnlyItsOwnSettings(t *testing.T) {
	m, pods := New(Options{}), newFakeSource("pods")
	defer m.FollowSources([]discovery.Source{pods}).Close()
	pods.setListing(newListedReplica("a", event.Setting{Name: event.CPUs, Value: "2", Origin: "pod"},
		event.Setting{Name: event.LastExit, Value: "OOMKilled", Origin: "pod"}))
	pods.setListing(newListedReplica("b"))
	pods.setListing(newListedReplica("a"))
	m.SubmitEvent(event.Event{Note: &event.Note{}})
	a, _ := m.Now().Target("a")
	if quota, ok := a.Last(history.CPUQuota); ok || a.Setting(event.LastExit) != "" {
		t.Errorf("the recreated pod still has %v and %q", quota, a.Setting(event.LastExit))
	}
}
