//go:build linux

package main

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strconv"
	"time"

	"example.com/services/blind1/platform"
	"example.com/services/harness"
	"golang.org/x/sync/errgroup"
)

func dialUnresponsiveTLS() (*tls.Conn, error) {
	socket, err := platform.DialProtocol(peerAddress, "/discard")
	if err != nil {
		return nil, err
	}
	return tls.Client(socket, &tls.Config{ServerName: "intake.test"}), nil
}

// A handshake without a timeout stops the pipeline: DataDog/datadog-agent 3851.
func startLogShipper() {
	platform.Route("/log", enqueueJob)
	go shipLogs()
}

func shipLogs() {
	for range jobs {
		if isPastOnset() {
			_ = connectIntake()
		}
		_ = callPeer(context.Background(), 10*time.Millisecond)
	}
}

func connectIntake() error {
	connection, err := dialUnresponsiveTLS()
	if err != nil {
		return err
	}
	defer connection.Close()
	return connection.Handshake()
}

// The handshake is evaluated before the select statement: projectdiscovery/tlsx 958.
func startTLSScanner() { platform.Route("/scan", scanHost) }

func scanHost(ctx context.Context, _ int) error {
	connection, err := dialUnresponsiveTLS()
	if err != nil {
		return err
	}
	defer connection.Close()
	results := make(chan error, 1)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case results <- connection.Handshake():
		return <-results
	}
}

// A reverse lookup per session times out: mhale/smtpd 40.
func startMailReceiver() {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	harness.ExitOnError(err)
	resolver := &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", server.LocalAddr().String())
	}}
	platform.Route("/mail", func(ctx context.Context, id int) error { return identifySender(ctx, resolver, id) })
}

func identifySender(ctx context.Context, resolver *net.Resolver, id int) error {
	ctx, cancel := context.WithTimeout(ctx, 4*time.Second)
	defer cancel()
	_, err := resolver.LookupAddr(ctx, "192.0.2."+strconv.Itoa(id%250))
	return err
}

// Concurrency exceeds the default of two idle connections: golang/go 13801.
func startObjectClient() {
	client := &platform.Client{BaseURL: upstream.BaseURL, HTTP: &http.Client{Transport: &http.Transport{}}}
	platform.Route("/objects", func(ctx context.Context, _ int) error { return statObjects(ctx, client) })
}

func statObjects(ctx context.Context, client *platform.Client) error {
	var group errgroup.Group
	for range 24 {
		group.Go(func() error { return client.Call(ctx, "/?wait=20ms") })
	}
	return group.Wait()
}
