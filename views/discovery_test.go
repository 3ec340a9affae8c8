package views

import (
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
)

func TestDiscoveryFailureBannerWithStaleReplica(t *testing.T) {
	d := newDriver(t, keepDiagnosis, checkout,
		fakeService{name: "other:6060", durationSeconds: checkout.durationSeconds})
	listing := event.Listing{Source: "dns://checkout:6060", ReplicaCount: 2,
		Failure: &event.Failure{Message: "no such host"}}
	d.log.Add(history.Decode(event.Event{Time: d.log.Now().End, Listing: &listing}))
	d.resize(160, 45)
	d.failProbe(58, "gone", "")
	d.assertContains(d.pressKeys("9"), "no such host")
	d.Select(checkout.name)
	d.assertContains(d.pressKeys("1"), "no such host", "No response since")
}

func TestDiscoveryFailureBannerWithAndWithoutReplicas(t *testing.T) {
	for replicaCount, services := range [][]fakeService{nil, {checkout}} {
		d := newDriver(t, keepDiagnosis, services...)
		listing := event.Listing{Source: "dns://checkout:6060", ReplicaCount: replicaCount,
			Failure: &event.Failure{Message: "no such host"}}
		d.log.Add(history.Decode(event.Event{Time: d.log.Now().End.Add(time.Second), Listing: &listing}))
		d.sendUpdate()
		if screen := d.View().Content; !strings.Contains(screen, "dns://checkout:6060: no such host") {
			t.Errorf("with %d replicas:\n%s", replicaCount, screen)
		}
	}
}
