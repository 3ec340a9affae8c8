// Command assorted holds test services that use several libraries, and faults that are easy to misattribute.
package main

import (
	"crypto/sha256"
	"net/http"
	"sync"
	"time"

	"example.com/services/harness"
)

func main() {
	scenarios := map[string]harness.Scenario{
		"name-screening":    nameScreening,
		"reminders":         reminders,
		"statements":        statements,
		"floor-plans":       floorPlans,
		"idempotency":       idempotency,
		"road-graph":        roadGraph,
		"attachments":       attachments,
		"device-sweep":      deviceSweep,
		"game-rooms":        gameRooms,
		"entitlements":      entitlements,
		"presence":          presence,
		"mail-relay":        mailRelay,
		"payouts":           payouts,
		"search-indexer":    searchIndexer,
		"crm-sync":          crmSync,
		"card-switch":       cardSwitch,
		"spool":             spool,
		"tick-feed":         tickFeed,
		"dashboard":         dashboard,
		"avatars":           avatars,
		"log-shipper":       logShipper,
		"quota-rollover":    quotaRollover,
		"long-polls":        longPolls,
		"group-commit":      groupCommit,
		"generation-cache":  generationCache,
		"quiet-topics":      quietTopics,
		"compaction":        compaction,
		"backfill":          backfill,
		"lock-across-query": lockAcrossQuery,
		"transaction-leak":  transactionLeak,
		"lock-order":        lockOrder,
		"periodic-stall":    periodicStall,
		"shared-helper":     sharedHelper,
		"query-gate":        queryGate,
		"stuck-leader":      stuckLeader,
		"http2-bodies":      http2Bodies,
		"fasthttp-stall":    fasthttpStall,
		"stuck-flusher":     stuckFlusher,
		"lost-reply":        lostReply,
		"many-paths":        manyPaths,
		"unclosed-handles":  unclosedHandles,
		"blocked-finalizer": blockedFinalizer,
		"hot-loop":          hotLoop,
		"large-json":        largeJSON,
		"known-dial-rate":   knownDialRate,
		"light-locks":       lightLocks,
	}
	for name, scenario := range scenarios {
		scenarios[name] = harness.CombineScenarios(scenario, runBackgroundWork)
	}
	harness.Main(scenarios)
}

// runBackgroundWork is the healthy background work of every scenario.
var runBackgroundWork = harness.Scenario{
	Start:  func(string) { startBackgroundWork() },
	Load:   get("/healthz", 5, 2),
	WarmUp: time.Second,
}

// startBackgroundWork runs once, although both scenarios of a pair call it.
var startBackgroundWork = sync.OnceFunc(func() {
	http.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	settings := make([]byte, 256<<10)
	go runPeriodically(250*time.Millisecond, func() { sha256.Sum256(settings) })
})

func runPeriodically(period time.Duration, action func()) {
	for range time.Tick(period) {
		action()
	}
}

func get(path string, rate float64, clientCount int) []harness.Load {
	return []harness.Load{{Path: path, Rate: rate, Clients: clientCount}}
}
