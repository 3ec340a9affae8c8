//go:build linux

package main

import (
	"context"
	"log"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"example.com/services/harness"
)

// slowServer borrows the health service, which saves generating one.
type slowServer struct {
	health.UnimplementedHealthServer
	delay time.Duration
}

func (s slowServer) Check(context.Context, *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	time.Sleep(s.delay)
	return &health.HealthCheckResponse{}, nil
}

func serveGRPCPeer(delay time.Duration, options ...grpc.ServerOption) func() string {
	return func() string {
		listener, server := harness.Listen(), grpc.NewServer(options...)
		health.RegisterHealthServer(server, slowServer{delay: delay})
		go func() { log.Fatal(server.Serve(listener)) }()
		return listener.Addr().String()
	}
}

func dialGRPC(peer string) health.HealthClient {
	conn, err := grpc.NewClient("passthrough:///"+peer, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy())
	harness.ExitOnError(err)
	return health.NewHealthClient(conn)
}

// A pricing backend allows four streams on the one connection that its client has.
var grpcStreamQuota = harness.Scenario{
	Peer: serveGRPCPeer(100*time.Millisecond, grpc.MaxConcurrentStreams(4)),
	Start: func(peer string) {
		pricingClient := dialGRPC(peer)
		harness.Handle("/price", func(int) error { return priceBasket(pricingClient) })
	},
	Load:   []harness.Load{{Path: "/price", Rate: 80, Clients: 40}},
	WarmUp: time.Second,
}

func priceBasket(pricingClient health.HealthClient) error {
	_, err := pricingClient.Check(background, &health.HealthCheckRequest{})
	return err
}

// A storage node calls a peer whose disk has hung. Its own callers give up; the calls do not.
var grpcNoDeadline = harness.Scenario{
	Peer: serveGRPCPeer(time.Hour),
	Start: func(peer string) {
		node := dialGRPC(peer)
		harness.Handle("/stat", func(int) error { return statRemoteDisk(node) })
	},
	Load:   []harness.Load{{Path: "/stat", Rate: 10, Clients: 40, Timeout: 2 * time.Second}},
	WarmUp: 2 * time.Second,
}

func statRemoteDisk(node health.HealthClient) error {
	_, err := node.Check(background, &health.HealthCheckRequest{Service: "disk"})
	return err
}

// A blockchain node starts a goroutine for every peer, for every block that it relays.
var grpcBroadcast = harness.Scenario{
	Peer: serveGRPCPeer(3 * time.Second),
	Start: func(peer string) {
		network := dialGRPC(peer)
		harness.Handle("/block", func(int) error {
			broadcastBlock(network, 500)
			return nil
		})
	},
	Load:   []harness.Load{{Path: "/block", Rate: 2, Clients: 2}},
	WarmUp: 3 * time.Second,
}

func broadcastBlock(network health.HealthClient, peers int) {
	for range peers {
		go sendToPeer(network)
	}
}

func sendToPeer(network health.HealthClient) {
	if _, err := network.Check(background, &health.HealthCheckRequest{Service: "gossip"}); err != nil {
		log.Print(err)
	}
}

// An ordinary service uses PostgreSQL, Redis and gRPC for each request, with room in every pool.
var healthyClients = harness.Scenario{
	Peer: serveGRPCPeer(15 * time.Millisecond),
	Start: func(peer string) {
		users, cache, pricingClient := openPgx(8), openRedis(8), dialGRPC(peer)
		harness.Handle("/home", func(id int) error {
			if err := findUser(users, id); err != nil {
				return err
			}
			if err := loadFeed(cache, 1); err != nil {
				return err
			}
			return priceBasket(pricingClient)
		})
	},
	Load: []harness.Load{{Path: "/home", Rate: 25, Clients: 6}},
}
