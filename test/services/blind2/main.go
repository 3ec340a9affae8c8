//go:build linux

// Command blind2 runs 30 faulty and 10 healthy services that were written without access to the diagnosis rules.
// The expected findings, in expected.tsv, are model-labelled from this source. A cited report supplies the mechanism
// of a fault; its workload is specific to this program.
package main

import (
	"context"
	"database/sql"
	"time"

	"example.com/services/blind1/platform"
	"example.com/services/harness"
)

func main() {
	harness.Main(map[string]harness.Scenario{
		"metrics-registry":   newScenario(startMetricsRegistry, newLoad("/record", 15, 200, 2)),
		"hash-ring":          newScenario(startHashRing, newLoad("/locate", 20, 12, 0)),
		"network-controller": newScenario(startNetworkController, newLoad("/join", 5, 100, 3)),
		"runner-scaler":      newScenario(startRunnerScaler, newLoad("/acquire", 20, 16, 0), newLoad("/report", 20, 50, 2)),
		"file-sync":          newScenario(startFileSync, newLoad("/status", 20, 200, 0)),
		"audit-log":          newScenario(startAuditLog, newLoad("/audit", 25, 100, 0)),
		"photo-worker":       newScenario(startPhotoWorker, newLoad("/photo", 8, 150, 0)),
		"report-store":       newScenario(startReportStore, newLoad("/report", 4, 100, 2), newLoad("/user", 10, 100, 2)),
		"coupon-service":     newScenario(startCouponService, newLoad("/redeem", 12, 150, 3)),
		"stock-service":      newScenario(startStockService, newLoad("/reserve", 40, 14, 0)),
		"certificate-store":  newScenario(startCertificateStore, newLoad("/count", 6, 100, 5), newLoad("/user", 10, 100, 3)),
		"log-shipper":        newScenario(startLogShipper, newLoad("/log", 10, 120, 0)),
		"tls-scanner":        newScenario(startTLSScanner, newLoad("/scan", 4, 200, 1)),
		"mail-receiver":      newScenario(startMailReceiver, newLoad("/mail", 8, 200, 0)),
		"repository-updater": newScenario(startRepositoryUpdater, newLoad("/update", 10, 80, 0)),
		"block-device":       newScenario(startBlockDevice, newLoad("/read", 4, 40, 0)),
		"report-converter":   newScenario(startReportConverter, newLoad("/convert", 15, 60, 0)),
		"cart-locker":        newScenario(startCartLocker, newLoad("/cart", 8, 50, 2), newLoad("/export", 0.2, 1, 0)),
		"broker-monitor":     newScenario(startBrokerMonitor, newLoad("/stats", 4, 50, 2)),
		"workflow-engine":    newScenario(startWorkflowEngine, newLoad("/execute", 25, 50, 2)),
		"rebuild-api":        newScenario(startRebuildAPI, newLoad("/rebuild", 6, 50, 2)),
		"edge-listener":      newScenario(startEdgeListener, newLoad("/connect", 5, 50, 2)),
		"task-runner":        newScenario(startTaskRunner, newLoad("/task", 12, 50, 2)),
		"account-migrator":   newScenario(startAccountMigrator, newLoad("/migrate", 0.2, 2, 0)),
		"topic-consumer":     newScenario(startTopicConsumer, newLoad("/consume", 20, 20, 2), newLoad("/symbols", 8, 8, 2)),
		"series-api":         newScenario(startSeriesAPI, newLoad("/write", 40, 16, 0)),
		"content-gateway":    newScenario(startContentGateway, newLoad("/content", 150, 20, 2)),
		"gossip-node":        newScenario(startGossipNode, newLoad("/gossip", 40, 20, 2)),
		"log-rotator":        newScenario(startLogRotator),
		"object-client":      newScenario(startObjectClient, newLoad("/objects", 6, 10, 2)),
		"config-watch":       newScenario(startConfigWatch, newLoad("/watch", 25, 250, 0)),
		"usage-batcher":      newScenario(startUsageBatcher, newLoad("/usage", 40, 100, 2)),
		"geo-index":          newScenario(startGeoIndex, newLoad("/lookup", 30, 50, 2)),
		"quote-aggregator":   newScenario(startQuoteAggregator, newLoad("/quote", 6, 50, 3)),
		"profile-reader":     newScenario(startProfileReader, newLoad("/user", 40, 50, 2)),
		"backup-uploader":    newScenario(startBackupUploader),
		"tenant-scheduler":   newScenario(startTenantScheduler),
		"token-broker":       newScenario(startTokenBroker, newLoad("/token", 30, 100, 2)),
		"trace-buffer":       newScenario(startTraceBuffer, newLoad("/span", 30, 50, 2)),
		"stream-subscriber":  newScenario(startStreamSubscriber),
	})
}

func newLoad(path string, perSecond float64, clientCount, timeoutSeconds int) harness.Load {
	timeout := time.Duration(timeoutSeconds) * time.Second
	return harness.Load{Path: path, Rate: perSecond, Clients: clientCount, Timeout: timeout}
}

var (
	startTime   = time.Now()
	peerAddress string
	upstream    *platform.Client
	database    *sql.DB
)

// newScenario adds the healthy route, traffic and background loop that every service has.
func newScenario(start func(), loads ...harness.Load) harness.Scenario {
	return harness.Scenario{
		Peer:   platform.StartPeer,
		WarmUp: 2 * time.Second,
		Load:   append(loads, newLoad("/settings", 8, 50, 2)),
		Start: func(peer string) {
			peerAddress = peer
			upstream = platform.NewClient(peer, 0)
			platform.Route("/settings", fetchSettings)
			platform.RunPeriodically(3*time.Second, fetchSettings)
			start()
		},
	}
}

func isPastOnset() bool { return time.Since(startTime) > 6*time.Second }

func callPeer(ctx context.Context, latency time.Duration) error {
	return upstream.Call(ctx, "/?wait="+latency.String())
}

func fetchSettings(ctx context.Context, _ int) error { return callPeer(ctx, 90*time.Millisecond) }
