package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/services/harness"
)

// cardSwitch shakes hands, without a deadline, with a balancer that accepts and has nothing behind it.
var cardSwitch = harness.Scenario{
	Peer:   sinkPeer,
	Start:  func(peer string) { harness.Handle("/authorize", acquirer(peer).authorize) },
	Load:   get("/authorize", 20, 100),
	WarmUp: 6 * time.Second,
}

type acquirer string

func (a acquirer) authorize(payment int) error {
	conn, err := tls.Dial("tcp", string(a), nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = fmt.Fprintln(conn, payment)
	return err
}

// tickFeed writes each field of each quote straight to the socket, and falls behind its ten books a second.
var tickFeed = harness.Scenario{
	Peer: sinkPeer,
	Start: func(peer string) {
		conn, err := net.Dial("tcp", peer)
		harness.ExitOnError(err)
		book := make([]quote, 25_000)
		go runPeriodically(100*time.Millisecond, func() { harness.ExitOnError(publish(conn, book)) })
	},
}

type quote struct{ symbol, bid, ask, size uint32 }

func publish(w io.Writer, book []quote) error {
	for _, q := range book {
		if err := q.marshal(w); err != nil {
			return err
		}
	}
	return nil
}

func (q quote) marshal(w io.Writer) error {
	for _, field := range [...]uint32{q.symbol, q.bid, q.ask, q.size} {
		if err := binary.Write(w, binary.BigEndian, field); err != nil {
			return err
		}
	}
	return nil
}

// dashboard asks for 30 panels at once through the default transport, which keeps two idle connections.
var dashboard = harness.Scenario{
	Peer:  harness.HTTPPeer,
	Start: func(peer string) { harness.Handle("/board", board("http://"+peer+"/?wait=15ms").assemble) },
	Load:  get("/board", 12, 4),
}

type board string

func (b board) assemble(int) error {
	var group errgroup.Group
	for range 30 {
		group.Go(b.panel)
	}
	return group.Wait()
}

func (b board) panel() error { return harness.DrainResponse(http.Get(string(b))) }

// avatars returns on a 404 before it has arranged to close the body.
var avatars = harness.Scenario{
	Peer: func() string {
		store, listener := http.NewServeMux(), harness.Listen()
		store.HandleFunc("/0", harness.ServeUpstream)
		go func() { log.Fatal(http.Serve(listener, store)) }()
		return listener.Addr().String()
	},
	Start: func(peer string) {
		harness.Handle("/avatar", bucket{&http.Client{Transport: keepAliveTransport()}, peer}.picture)
	},
	Load: get("/avatar", 16, 4),
}

type bucket struct {
	client *http.Client
	host   string
}

func (b bucket) picture(user int) error {
	response, err := b.client.Get(fmt.Sprintf("http://%s/%d", b.host, user%2)) //nolint:bodyclose // the fault
	if err != nil || response.StatusCode == http.StatusNotFound {
		return err
	}
	return harness.DrainResponse(response, nil)
}

// logShipper finds its collector before each batch, through a name server that takes two seconds.
var logShipper = harness.Scenario{
	Peer: func() string { return startNameServer(2*time.Second) + "," + harness.HTTPPeer() },
	Start: func(peer string) {
		dns, collector, _ := strings.Cut(peer, ",")
		_, port, _ := strings.Cut(collector, ":")
		s := shipper{keepAliveClient(), port, &net.Resolver{
			PreferGo: true,
			Dial:     func(context.Context, string, string) (net.Conn, error) { return net.Dial("udp", dns) },
		}}
		harness.Handle("/logs", s.forward)
	},
	Load:   get("/logs", 20, 60),
	WarmUp: 3 * time.Second,
}

type shipper struct {
	client   *http.Client
	port     string
	resolver *net.Resolver
}

func (s shipper) forward(batch int) error {
	address, err := s.locate(batch % 8)
	if err != nil {
		return err
	}
	return harness.DrainResponse(s.client.Get("http://" + address))
}

func (s shipper) locate(shard int) (string, error) {
	found, err := s.resolver.LookupIP(context.Background(), "ip4", fmt.Sprintf("shard-%d.logs.test.", shard))
	if err != nil {
		return "", err
	}
	return net.JoinHostPort(found[0].String(), s.port), nil
}

// startNameServer answers every question with 127.0.0.1.
func startNameServer(delay time.Duration) string {
	const header, typeAndClass = 12, 4
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	harness.ExitOnError(err)
	go func() {
		for {
			packet := make([]byte, 1500)
			_, from, err := socket.ReadFrom(packet)
			harness.ExitOnError(err)
			reply := packet[:header+bytes.IndexByte(packet[header:], 0)+1+typeAndClass]
			copy(reply[2:], []byte{0x81, 0x80, 0, 1, 0, 1, 0, 0, 0, 0})
			reply = append(reply, 0xc0, header, 0, 1, 0, 1, 0, 0, 0, 5, 0, 4, 127, 0, 0, 1)
			time.AfterFunc(delay, func() { _, _ = socket.WriteTo(reply, from) })
		}
	}()
	return socket.LocalAddr().String()
}
