package main

import (
	"log"
	"time"

	"example.com/services/harness"
)

// A vector database stops reading a shard's results when a query is truncated. That is rare: ten goroutines have
// leaked, and one more does every ten seconds.
var abandonedResults = harness.Scenario{
	Start: func(string) {
		for i := 0; i < 10; i++ {
			searchShard(1)
		}
		harness.Handle("/search", func(id int) error {
			if id%100 == 99 {
				searchShard(1)
			} else {
				searchShard(resultsPerShard)
			}
			return nil
		})
	},
	Load: []harness.Load{{Path: "/search", Rate: 10, Clients: 4}},
}

const resultsPerShard = 5

func searchShard(requiredCount int) {
	results := make(chan int)
	go streamResults(results)
	for ; requiredCount > 0; requiredCount-- {
		<-results
	}
}

func streamResults(results chan<- int) {
	for i := 0; i < resultsPerShard; i++ {
		results <- i
	}
}

// A lease service starts a heartbeat for each lease, and never tells it that the lease has ended.
var endlessHeartbeats = harness.Scenario{
	Start: func(string) {
		harness.Handle("/lease", func(int) error {
			go keepLeaseAlive(make(chan struct{}))
			return nil
		})
	},
	Load:   []harness.Load{{Path: "/lease", Rate: 6, Clients: 4}},
	WarmUp: time.Second,
}

func keepLeaseAlive(released <-chan struct{}) {
	heartbeat := time.NewTicker(30 * time.Second)
	defer heartbeat.Stop()
	for {
		select {
		case <-heartbeat.C:
		case <-released:
			return
		}
	}
}

// A gateway treats a failed refresh of its keys as fatal, and its supervisor keeps bringing it back.
var fatalOnRefresh = harness.Scenario{
	Restart: true,
	Start: func(string) {
		harness.Handle("/token", func(int) error { return nil })
		time.AfterFunc(4*time.Second, func() { log.Fatal("refresh signing keys: permission denied") })
	},
	Load: []harness.Load{{Path: "/token", Rate: 30, Clients: 4}},
}
