//go:build integration

package monitor

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/test/testenv"
)

func TestUnevenLoadIsFoundWithAndWithoutTheAgent(t *testing.T) {
	for name, isStock := range map[string]bool{"agent": false, "stock": true} {
		t.Run(name, func(t *testing.T) {
			fleet := testenv.StartDemoFleet(t, demo.Options{Scenario: "replica-imbalance", Stock: isStock})
			s := startMonitor(t, probes.Options{}, nil, fleet.URLs()...)
			busiestName := strings.TrimPrefix(fleet.Faulty[0].URL, "http://")
			isFound := func(e incident.Entry) bool {
				return e.Finding != nil && e.Finding.Kind == diagnosis.ReplicaImbalance && e.Target == busiestName
			}
			for deadline := time.Now().Add(3 * time.Minute); !slices.ContainsFunc(s.Now().Timeline,
				isFound); time.Sleep(100 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("%s was never found to carry more: %+v", busiestName, s.Now().Timeline)
				}
			}
		})
	}
}
