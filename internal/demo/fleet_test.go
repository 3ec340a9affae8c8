package demo

import (
	"bufio"
	"context"
	"io"
	"slices"
	"testing"
)

func TestFleetHasOneFaultyReplicaAndSharedToken(t *testing.T) {
	t.Parallel()
	fleet, err := StartFleet(t.Context(), Options{Scenario: "timer-storm", Replicas: 3})
	if err != nil {
		t.Fatal(err)
	}
	defer fleet.Stop()
	if len(fleet.Replicas) != 3 || len(fleet.Faulty) != 1 {
		t.Fatalf("%d replicas, %d of them faulty", len(fleet.Replicas), len(fleet.Faulty))
	}
	waitUntil(t, "the faulty replica shows the fault", func() bool {
		return newGoroutineSymptom(400, "watchPrice").isPresentIn(fleet.Faulty[0])
	})
	for _, replica := range fleet.Replicas {
		if !slices.Contains(fleet.Faulty, replica) && newGoroutineSymptom(1, "watchPrice").isPresentIn(replica) {
			t.Errorf("%s has the fault too", replica.URL)
		}
		if replica.WriteToken != fleet.WriteToken {
			t.Errorf("%s has a token of its own", replica.URL)
		}
		applySettings(t, replica, []string{"gogc=200"})
	}
}

func TestServedFleetPrintsOnlyURLsAndStops(t *testing.T) {
	t.Parallel()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	output, stdout := io.Pipe()
	go func() { stdout.CloseWithError(Serve(ctx, Options{Scenario: healthyScenario, Replicas: 2}, stdout)) }()
	var urls []string
	lines := bufio.NewScanner(output)
	for lines.Scan() {
		urls = append(urls, lines.Text())
		if !isResponding(lines.Text()) {
			t.Errorf("%q does not respond", lines.Text())
		}
		if len(urls) == 2 {
			stop()
		}
	}
	if lines.Err() != nil || len(urls) != 2 {
		t.Fatalf("printed %q, then %v", urls, lines.Err())
	}
}
