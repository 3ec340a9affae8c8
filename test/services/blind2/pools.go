//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"example.com/services/blind1/platform"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
)

func openDatabase(maxConnections int) {
	database = platform.OpenDatabase(peerAddress, maxConnections)
	platform.Route("/user", loadUser)
}

func runQuery(ctx context.Context, latency time.Duration) error {
	_, err := platform.QueryValue(ctx, database, "SELECT value", latency)
	return err
}

func loadUser(ctx context.Context, _ int) error { return runQuery(ctx, 25*time.Millisecond) }

// Rows are never closed: upper/db 340.
func startReportStore() {
	openDatabase(20)
	platform.Route("/report", hasReport)
}

func hasReport(context.Context, int) error {
	rows, err := database.QueryContext(context.Background(), "SELECT report", 5*time.Millisecond)
	if err != nil {
		return err
	}
	if rows.Next() {
		return nil
	}
	return rows.Err()
}

// A transaction is neither committed nor rolled back: cockroachdb/cockroach 2007.
func startCouponService() {
	openDatabase(8)
	platform.Route("/redeem", redeemCoupon)
}

func redeemCoupon(_ context.Context, id int) error {
	transaction, err := database.BeginTx(context.Background(), nil)
	if err != nil {
		return err
	}
	if isPastOnset() && id%3 == 0 {
		return fmt.Errorf("coupon %d has expired", id)
	}
	return transaction.Commit()
}

// Transactions hang once their count equals the pool size: jackc/pgx 2499.
func startStockService() {
	openDatabase(5)
	platform.Route("/reserve", reserveStock)
}

func reserveStock(ctx context.Context, id int) error {
	transaction, err := database.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	_ = callPeer(ctx, 200*time.Millisecond)
	_ = loadUser(ctx, id)
	return transaction.Commit()
}

// Slow queries occupy every connection: letsencrypt/boulder 1774.
func startCertificateStore() {
	openDatabase(4)
	platform.Route("/count", countCertificates)
}

func countCertificates(ctx context.Context, _ int) error { return runQuery(ctx, 1500*time.Millisecond) }

// One goroutine per row: lib/pq 561.
func startAccountMigrator() {
	openDatabase(10)
	platform.Route("/migrate", migrateAccounts)
}

func migrateAccounts(context.Context, int) error {
	var group errgroup.Group
	for range 4000 {
		group.Go(func() error { return runQuery(context.Background(), 100*time.Millisecond) })
	}
	return group.Wait()
}

// Work stops at the concurrency limit: mikespook/gearman-go 90.
func startPhotoWorker() { platform.Route("/photo", submitPhoto) }

var photoSlots = make(chan struct{}, 10)

func submitPhoto(_ context.Context, id int) error {
	photoSlots <- struct{}{}
	go processPhoto(id)
	return nil
}

func processPhoto(id int) {
	err := callPeer(context.Background(), 50*time.Millisecond)
	if err != nil || id%4 == 0 {
		return
	}
	<-photoSlots
}

// Updates wait on a very low rate limit: sourcegraph/sourcegraph-public-snapshot 19740.
func startRepositoryUpdater() {
	limiter := rate.NewLimiter(2, 1)
	platform.Route("/update", func(ctx context.Context, _ int) error { return updateRepository(ctx, limiter) })
}

func updateRepository(ctx context.Context, limiter *rate.Limiter) error {
	err := limiter.Wait(ctx)
	if err != nil {
		return err
	}
	return callPeer(ctx, 30*time.Millisecond)
}

var jobs = make(chan int, 16)

func enqueueJob(_ context.Context, id int) error {
	jobs <- id
	return nil
}

// One worker makes a lookup per address: tierpod/dmarc-report-converter 10.
func startReportConverter() {
	platform.Route("/convert", enqueueJob)
	go convertReports()
}

func convertReports() {
	for range jobs {
		enrichReport()
	}
}

func enrichReport() {
	for range 6 {
		_ = callPeer(context.Background(), 40*time.Millisecond)
	}
}
