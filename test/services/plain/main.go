// Command plain holds the test services that need only the standard library. It compiles with Go 1.19.
package main

import "example.com/services/harness"

func main() {
	harness.Main(map[string]harness.Scenario{
		"compress-everything":   compressEverything,
		"spinning-select":       spinningSelect,
		"tls-config-per-call":   tlsConfigPerCall,
		"dropped-tickers":       droppedTickers,
		"status-pollers":        statusPollers,
		"copy-on-merge":         copyOnMerge,
		"index-over-limit":      indexOverLimit,
		"uncancelled-contexts":  uncancelledContexts,
		"buffered-download":     bufferedDownload,
		"abandoned-results":     abandonedResults,
		"endless-heartbeats":    endlessHeartbeats,
		"slow-log-pipe":         slowLogPipe,
		"reload-under-lock":     reloadUnderLock,
		"recursive-read-lock":   recursiveReadLock,
		"http-conns-per-host":   httpConnsPerHost,
		"proxy-closes":          proxyCloses,
		"transport-per-request": transportPerRequest,
		"silent-peer":           silentPeer,
		"slow-resolver":         slowResolver,
		"fatal-on-refresh":      fatalOnRefresh,

		"triggered-deadlock": newTriggeredScenario(reserveStock),
		"triggered-stall":    newTriggeredScenario(readCatalog),
		"triggered-pool":     newTriggeredScenario(newOrderQuery()),
		"triggered-leak":     newTriggeredScenario(notifySubscriber),

		"idle-workers": idleWorkers,
		"warm-up":      warmUp,
		"full-cache":   fullCache,
		"busy-cpu":     busyCPU,
		"slow-link":    slowLink,

		"parked":     {Start: startParked},
		"spinners":   {Start: startSpinners},
		"saturated":  {Start: startSaturated},
		"near-limit": {Start: startNearLimit},
	})
}
