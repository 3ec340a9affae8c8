package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
)

// ReplicaImbalance is one replica that carries far more load than the rest. FindImbalance raises it.
const ReplicaImbalance Kind = "replica-imbalance"

var replicaImbalanceRule = &Rule{
	Kind: ReplicaImbalance,
	Doc: "One replica serving three times the requests of the median one, or using three times its CPU with " +
		"twice its connections",
	Items: []string{"cpu-headroom"},
	Advice: []Suggestion{
		{Text: "Long-lived connections defeat round-robin. Give them a maximum age, so that clients reconnect.",
			Code: "grpc.NewServer(grpc.KeepaliveParams(keepalive.ServerParameters{\n\tMaxConnectionAge: 5 * time.Minute,\n}))"},
		{Text: "Or balance each request, not each connection: an L7 proxy, or round_robin in the gRPC client over " +
			"a headless service."},
		{Text: "Check for sticky sessions and for a hot key that hashes to this replica. More replicas will not help."},
	},
}

const (
	// imbalanceFactor is well beyond what round-robin or a slower node causes.
	imbalanceFactor = 3
	// minConnections is more than a few idle clients and probes keep open.
	minConnections = 10
	// minImbalanceSpan is how long a replica must have been observed.
	minImbalanceSpan = 4 * time.Second
)

// loadMetrics are tried in order. Below minValue, a ratio is chance.
var loadMetrics = []struct {
	metric   history.Metric
	minValue float64
}{{history.Throughput, 10}, {history.CPU, 0.05}}

type replicaLoad struct {
	snapshot *history.Snapshot
	history.Reading
}

// FindImbalance compares the load of replicas. It reports false if none stands out.
func FindImbalance(replicas []*history.Snapshot) (Finding, bool) {
	replicas = slices.DeleteFunc(slices.Clone(replicas), func(s *history.Snapshot) bool {
		return s.Status().State != history.Live
	})
	for _, candidate := range loadMetrics {
		var loads []replicaLoad
		for _, s := range replicas {
			if sample, isKnown := s.AggregateWindow(candidate.metric, rateWindow); isKnown &&
				s.At.Sub(s.StartTime()) >= minImbalanceSpan {
				loads = append(loads, replicaLoad{s, sample})
			}
		}
		if len(loads) < 2 || 2*len(loads) < len(replicas) {
			continue
		}
		slices.SortStableFunc(loads, func(a, b replicaLoad) int { return cmp.Compare(a.Value, b.Value) })
		busiestLoad, median := loads[len(loads)-1], loads[(len(loads)-1)/2]
		// CPU alone may be a fault in that replica. More connections show that it is load.
		isLoad := candidate.metric == history.Throughput ||
			countConnections(busiestLoad.snapshot) >= max(minConnections, 2*countConnections(median.snapshot))
		isImbalanced := isLoad && busiestLoad.Value >= max(candidate.minValue, imbalanceFactor*median.Value)
		return describeImbalance(busiestLoad, median, len(loads)), isImbalanced
	}
	return Finding{}, false
}

func countConnections(s *history.Snapshot) float64 {
	activeConnections, _ := s.Current(history.ActiveConns)
	idleConnections, _ := s.Current(history.IdleConns)
	return activeConnections.Value + idleConnections.Value
}

func describeImbalance(busiestLoad, median replicaLoad, replicaCount int) Finding {
	text := fmt.Sprintf("%s: %s on %s, %s on %s", busiestLoad.Metric.Label(), busiestLoad, busiestLoad.snapshot.Target,
		median,
		median.snapshot.Target)
	f := Finding{
		Severity: Warn, Subject: Subject{Type: resources.Process},
		Caveat:   "If the targets are not replicas of one service, their load need not be even.",
		Evidence: []Evidence{{Text: text, Source: busiestLoad.Source, Screen: OnFleet}},
	}
	verb := "uses"
	if busiestLoad.Metric == history.Throughput {
		verb = "serves"
	}
	f.appendSummary("A replica "+verb+" {load} where the median of {replicas} "+verb+" {median_load}",
		newMetricMeasurement("load", busiestLoad.Reading), newCount("replicas", replicaCount, "replica"),
		newMetricMeasurement("median_load", median.Reading))
	return replicaImbalanceRule.completeFinding(busiestLoad.snapshot, f)
}
