// Command blind1 runs 30 faulty and 10 healthy services that were written without access to the diagnosis rules.
// The expected findings, in expected.tsv, are model-labelled from this source. It needs Linux.
package main

import (
	"context"
	"sync"
	"time"

	"example.com/services/blind1/platform"
	"example.com/services/harness"
)

func main() {
	harness.Main(map[string]harness.Scenario{
		"quota-gateway":    newScenario(startQuotaGateway, openLoop("/quota", 15, 2*time.Second)),
		"gateway-operator": newScenario(startGatewayOperator),
		"avatar-cache":     newScenario(startAvatarCache, openLoop("/avatar", 20, 3*time.Second)),
		"peer-updates":     newScenario(startPeerUpdates, openLoop("/update", 25, 0), openLoop("/connect", 1, 0)),
		"transaction-feed": newScenario(startTransactionFeed, closedLoop("/transaction", 12), openLoop("/feed", 2, 0)),
		"event-bus":        newScenario(startEventBus, openLoop("/event", 12, time.Second)),
		"index-compactor":  newScenario(startIndexCompactor),
		"drive-proxy":      newScenario(startDriveProxy, closedLoop("/file", 24), openLoop("/usage", 3, 0)),
		"ledger-node":      newScenario(startLedgerNode, closedLoop("/block", 2)),

		"order-history": newScenario(startOrderHistory, closedLoop("/orders", 10), openLoop("/user", 6, 2*time.Second)),
		"sql-exporter":  newScenario(startSQLExporter, openLoop("/user", 12, 2*time.Second)),
		"checkout":      newScenario(startCheckout, openLoop("/checkout", 8, 4*time.Second), openLoop("/user", 15, 0)),
		"shard-router":  newScenario(startShardRouter, openLoop("/shard", 12, 3*time.Second)),
		"search-front":  newScenario(startSearchFront, openLoop("/search", 20, 0)),

		"alert-ingest":     newScenario(startAlertIngest, openLoop("/alert", 8, 2*time.Second)),
		"webhook-sender":   newScenario(startWebhookSender, openLoop("/notify", 8, time.Second)),
		"device-forwarder": newScenario(startDeviceForwarder, closedLoop("/telemetry", 30)),
		"cluster-console":  newScenario(startClusterConsole, openLoop("/pods", 6, 0), openLoop("/version", 1, 0)),
		"disk-agent":       newScenario(startDiskAgent),
		"tenant-callbacks": newScenario(startTenantCallbacks, openLoop("/callback", 6, 0)),

		"config-watchdog": newScenario(startConfigWatchdog),
		"image-resolver":  newScenario(startImageResolver, openLoop("/image", 15, 2*time.Second)),
		"task-stopper":    newScenario(startTaskStopper, openLoop("/batch", 10, 0)),
		"campaign-sender": newScenario(startCampaignSender, openLoop("/campaign", 0.5, 0)),

		"log-follower": newScenario(startLogFollower),
		"graph-render": newScenario(startGraphRender, openLoop("/render", 25, 2*time.Second)),
		"price-index":  newScenario(startPriceIndex, openLoop("/prices", 25, 2*time.Second)),

		"build-server":  newScenario(startBuildServer, openLoop("/logs", 4, time.Second), openLoop("/artifact", 1, 0)),
		"feature-flags": newScenario(startFeatureFlags, openLoop("/evaluate", 20, 0), closedLoop("/override", 4)),
		"invoice-sync":  newScenario(startInvoiceSync, openLoop("/sign", 60, 0), closedLoop("/invoices", 6)),

		"inbox-poll":       newScenario(startInboxPoll, harness.Load{Path: "/poll", Rate: 30, Clients: 200}),
		"thumbnail-pool":   newScenario(startThumbnailPool, openLoop("/thumbnail", 10, time.Second)),
		"document-cache":   newScenario(startDocumentCache, openLoop("/document", 25, time.Second)),
		"sitemap-crawler":  newScenario(startSitemapCrawler),
		"standby-replica":  newScenario(startStandbyReplica),
		"model-gateway":    newScenario(startModelGateway, openLoop("/predict", 35, 3*time.Second)),
		"fleet-prober":     newScenario(startFleetProber),
		"account-store":    newScenario(startAccountStore, openLoop("/account", 30, time.Second)),
		"commit-log":       newScenario(startCommitLog, closedLoop("/append", 12)),
		"presence-tracker": newScenario(startPresenceTracker, openLoop("/presence", 10, time.Second)),
	})
}

// openLoop sends requests at rate per second, until 400 are in flight. A timeout of 0 is none.
func openLoop(path string, rate float64, timeout time.Duration) harness.Load {
	return harness.Load{Path: path, Rate: rate, Clients: 400, Timeout: timeout}
}

// closedLoop keeps at most clientCount requests in flight, with no timeout.
func closedLoop(path string, clientCount int) harness.Load {
	return harness.Load{Path: path, Rate: 40, Clients: clientCount}
}

var (
	startTime   = time.Now()
	peerAddress string
	upstream    *platform.Client
	sessions    = sessionStore{lastSeen: map[int]time.Time{}}
)

// newScenario adds the healthy routes, background loops and traffic that every service has.
func newScenario(start func(), loads ...harness.Load) harness.Scenario {
	return harness.Scenario{
		Peer:   platform.StartPeer,
		WarmUp: 2 * time.Second,
		Load:   append(loads, openLoop("/catalog", 6, 2*time.Second), openLoop("/session", 6, 0)),
		Start: func(peer string) {
			peerAddress = peer
			upstream = platform.NewClient(peer, 0)
			platform.Route("/catalog", fetchCatalog)
			platform.Route("/session", sessions.touchSession)
			platform.RunPeriodically(2*time.Second, sendHeartbeat)
			platform.RunPeriodically(5*time.Second, sessions.expireSessions)
			start()
		},
	}
}

func hasElapsed(duration time.Duration) bool { return time.Since(startTime) > duration }

func fetchCatalog(ctx context.Context, _ int) error { return upstream.Call(ctx, "/?wait=120ms") }

func sendHeartbeat(ctx context.Context, _ int) error { return upstream.Call(ctx, "/?wait=10ms") }

type sessionStore struct {
	mutex    sync.Mutex
	lastSeen map[int]time.Time
}

func (s *sessionStore) touchSession(_ context.Context, id int) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.lastSeen[id] = time.Now()
	return nil
}

func (s *sessionStore) expireSessions(context.Context, int) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for id, lastSeen := range s.lastSeen {
		if time.Since(lastSeen) > 10*time.Second {
			delete(s.lastSeen, id)
		}
	}
	return nil
}
