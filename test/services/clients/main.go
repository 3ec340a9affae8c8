//go:build linux

// Command clients holds the test services that use real client libraries, real databases or Linux itself.
package main

import "example.com/services/harness"

func main() {
	harness.Main(map[string]harness.Scenario{
		"sql-small-pool":      sqlSmallPool,
		"sql-forgotten-tx":    sqlForgottenTx,
		"sql-row-by-row":      sqlRowByRow,
		"pgx-slow-holders":    pgxSlowHolders,
		"pgx-nested-query":    pgxNestedQuery,
		"redis-blocking-pops": redisBlockingPops,
		"redis-pipelines":     redisPipelines,
		"redis-get-in-a-loop": redisGetInALoop,
		"grpc-stream-quota":   grpcStreamQuota,
		"grpc-no-deadline":    grpcNoDeadline,
		"grpc-broadcast":      grpcBroadcast,
		"transcode-semaphore": transcodeSemaphore,
		"throttled-client":    throttledClient,
		"hung-mount":          hungMount,

		"busy-pool":          busyPool,
		"healthy-clients":    healthyClients,
		"parked-connections": parkedConnections,
	})
}
