package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"time"

	"example.com/services/harness"
)

// An API allows itself three connections to a backend that takes 60 ms to answer.
var httpConnsPerHost = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		client := &http.Client{Transport: &http.Transport{MaxConnsPerHost: 3, MaxIdleConnsPerHost: 3}}
		harness.Handle("/quote", func(int) error { return fetchQuote(client, "http://"+peer+"/?wait=60ms") })
	},
	Load:   []harness.Load{{Path: "/quote", Rate: 100, Clients: 40}},
	WarmUp: time.Second,
}

func fetchQuote(client *http.Client, url string) error { return harness.DrainResponse(client.Get(url)) }

// A signing proxy closes its TLS connection after every request.
var proxyCloses = harness.Scenario{
	Peer: func() string {
		return httptest.NewTLSServer(http.HandlerFunc(harness.ServeUpstream)).Listener.Addr().String()
	},
	Start: func(peer string) {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
		harness.Handle("/object", func(int) error { return forwardSigned(client, "https://"+peer+"/?wait=40ms") })
	},
	Load:   []harness.Load{{Path: "/object", Rate: 60, Clients: 16}},
	WarmUp: 500 * time.Millisecond,
}

func forwardSigned(client *http.Client, url string) error {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Close = true
	return harness.DrainResponse(client.Do(request))
}

// A speed tester makes a new transport for each probe, and each keeps its idle connection for ever.
var transportPerRequest = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		harness.Handle("/probe", func(int) error { return measureLatency("http://" + peer + "/?wait=80ms") })
	},
	Load:   []harness.Load{{Path: "/probe", Rate: 5, Clients: 4}},
	WarmUp: time.Second,
}

func measureLatency(url string) error {
	client := &http.Client{Transport: &http.Transport{}}
	return harness.DrainResponse(client.Get(url))
}

// An object store asks a peer for a lock over its own TCP protocol. The peer accepts, and never answers.
var silentPeer = harness.Scenario{
	Peer: func() string {
		listener := harness.Listen()
		go func() {
			for {
				conn, err := listener.Accept()
				harness.ExitOnError(err)
				go func() { _, _ = io.Copy(io.Discard, conn) }()
			}
		}()
		return listener.Addr().String()
	},
	Start:  func(peer string) { harness.Handle("/put", func(id int) error { return requestLock(peer, id) }) },
	Load:   []harness.Load{{Path: "/put", Rate: 12, Clients: 2000}},
	WarmUp: 2 * time.Second,
}

func requestLock(peer string, object int) error {
	conn, err := net.Dial("tcp", peer)
	if err != nil {
		return err
	}
	defer conn.Close()
	fmt.Fprintln(conn, "LOCK", object)
	_, err = bufio.NewReader(conn).ReadString('\n')
	return err
}

// A crawler's HTTP client waits for a slow name server, so the callers are not the goroutines in the resolver.
var slowResolver = harness.Scenario{
	Peer: serveSlowDNS,
	Start: func(peer string) {
		dialer := &net.Dialer{Resolver: &net.Resolver{PreferGo: true,
			Dial: func(context.Context, string, string) (net.Conn, error) {
				return net.Dial("udp", peer)
			}}}
		client := &http.Client{Transport: &http.Transport{DialContext: dialer.DialContext}}
		harness.Handle("/crawl", func(id int) error {
			crawlSite(client, id)
			return nil
		})
	},
	Load:   []harness.Load{{Path: "/crawl", Rate: 15, Clients: 100}},
	WarmUp: 2 * time.Second,
}

func crawlSite(client *http.Client, site int) {
	_ = harness.DrainResponse(client.Get(fmt.Sprintf("http://site-%d.test./", site))) // Dead sites are routine.
}

// serveSlowDNS takes three seconds to say that a name does not exist, so nothing is ever dialled.
func serveSlowDNS() string {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	harness.ExitOnError(err)
	go func() {
		for {
			message := make([]byte, 512)
			_, client, err := socket.ReadFrom(message)
			harness.ExitOnError(err)
			const headerSize, typeAndClass = 12, 4
			end := headerSize + bytes.IndexByte(message[headerSize:], 0) + 1 + typeAndClass
			copy(message[2:], []byte{0x81, 0x83, 0, 1, 0, 0, 0, 0, 0, 0}) // NXDOMAIN, with only the question
			time.AfterFunc(3*time.Second, func() { _, _ = socket.WriteTo(message[:end], client) })
		}
	}()
	return socket.LocalAddr().String()
}
