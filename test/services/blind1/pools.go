package main

import (
	"context"
	"database/sql"
	"time"

	"example.com/services/blind1/platform"
	"example.com/services/harness"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
)

type repository struct{ database *sql.DB }

// newRepository opens a pool of maxConnections and registers the healthy route that shares it.
func newRepository(maxConnections int) *repository {
	store := &repository{platform.OpenDatabase(peerAddress, maxConnections)}
	platform.Route("/user", store.findUser)
	return store
}

func (r *repository) findUser(ctx context.Context, _ int) error {
	_, err := platform.QueryValue(ctx, r.database, "SELECT id FROM users", 4*time.Millisecond)
	return err
}

// startOrderHistory queries the pool while it iterates over open rows (jackc/pgx 1126).
func startOrderHistory() { platform.Route("/orders", newRepository(6).listOrders) }

func (r *repository) listOrders(ctx context.Context, _ int) error {
	rows, err := r.database.QueryContext(ctx, "SELECT user_id FROM orders", 200*time.Millisecond)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := r.findUser(ctx, 0); err != nil {
			return err
		}
	}
	return rows.Err()
}

// startSQLExporter leaks one connection per health check through unclosed rows (prometheus/mysqld_exporter 104).
func startSQLExporter() { platform.RunPeriodically(time.Second, newRepository(7).checkDatabase) }

func (r *repository) checkDatabase(ctx context.Context, _ int) error {
	rows, err := r.database.QueryContext(ctx, "SELECT 1", time.Millisecond)
	if err != nil {
		return err
	}
	return rows.Err()
}

// startCheckout holds a transaction across a slow HTTP call.
func startCheckout() { platform.Route("/checkout", newRepository(8).placeOrder) }

func (r *repository) placeOrder(ctx context.Context, _ int) error {
	transaction, err := r.database.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = transaction.Rollback() }()
	if err := authorizePayment(ctx); err != nil {
		return err
	}
	return transaction.Commit()
}

func authorizePayment(ctx context.Context) error { return upstream.Call(ctx, "/?wait=1600ms") }

// shardRouter uses every HTTP/2 stream of its connection for watches, so unary calls block (after golang/go 27044).
type shardRouter struct{ client grpc_health_v1.HealthClient }

func startShardRouter() {
	response, err := upstream.Open(context.Background(), "/rpc-address")
	harness.ExitOnError(err)
	defer response.Body.Close()
	connection, err := grpc.NewClient("passthrough:///"+response.Header.Get("Address"),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	harness.ExitOnError(err)
	router := &shardRouter{grpc_health_v1.NewHealthClient(connection)}
	for range 16 {
		go router.watchShard()
	}
	platform.Route("/shard", router.locateShard)
}

func (r *shardRouter) watchShard() {
	stream, err := r.client.Watch(context.Background(), &grpc_health_v1.HealthCheckRequest{})
	for err == nil {
		_, err = stream.Recv()
	}
}

func (r *shardRouter) locateShard(ctx context.Context, _ int) error {
	_, err := r.client.Check(ctx, &grpc_health_v1.HealthCheckRequest{})
	return err
}

// searchClient shares four connections between queries and a periodic export that occupies all of them.
type searchClient struct{ client *platform.Client }

func startSearchFront() {
	search := &searchClient{platform.NewClient(peerAddress, 4)}
	platform.Route("/search", search.queryIndex)
	for range 4 {
		platform.RunPeriodically(8*time.Second, search.exportSnapshot)
	}
}

func (s *searchClient) queryIndex(ctx context.Context, _ int) error {
	return s.client.Call(ctx, "/?wait=8ms")
}

func (s *searchClient) exportSnapshot(ctx context.Context, _ int) error {
	return s.client.Call(ctx, "/?wait=5s")
}
