package main

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/rpc"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"example.com/services/assorted/kit"
	"example.com/services/harness"
)

// attachments sniffs the head of a pipe and walks away from those it rejects, stranding the writer.
var attachments = harness.Scenario{
	Start: func(string) {
		harness.Handle("/attach", func(id int) error {
			return admit(id, document{strings.Repeat("page ", 400)}.open())
		})
	},
	Load: get("/attach", 40, 4),
}

type document struct{ Text string }

func (d document) open() io.Reader {
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(json.NewEncoder(writer).Encode(d)) }()
	return reader
}

func admit(id int, content io.Reader) error {
	if _, err := io.ReadFull(content, make([]byte, 512)); err != nil || id%2 == 0 {
		return err
	}
	_, err := io.Copy(io.Discard, content)
	return err
}

// deviceSweep starts a goroutine for each device immediately, against a registry that serves a few at a time.
var deviceSweep = harness.Scenario{
	Peer: func() string {
		harness.ExitOnError(rpc.RegisterName("Registry", make(registry, 25)))
		return newTCPPeer(func(conn net.Conn) { rpc.ServeConn(conn) })()
	},
	Start: func(peer string) {
		client, err := rpc.Dial("tcp", peer)
		harness.ExitOnError(err)
		go func() {
			for {
				harness.ExitOnError(fleet{client}.reconcile(15_000))
				time.Sleep(2 * time.Second)
			}
		}()
	},
}

type registry chan struct{}

func (r registry) Firmware(device int, version *int) error { //nolint:unparam // net/rpc sets the signature
	r <- struct{}{}
	time.Sleep(10 * time.Millisecond)
	<-r
	*version = device % 7
	return nil
}

type fleet struct{ registry *rpc.Client }

func (f fleet) reconcile(devices int) error {
	var group errgroup.Group
	for device := range devices {
		group.Go(func() error { return f.inspect(device) })
	}
	return group.Wait()
}

func (f fleet) inspect(device int) error {
	return f.registry.Call("Registry.Firmware", device, new(int))
}

// searchIndexer takes 60 edits a second and can index 20.
var searchIndexer = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		site := wiki{client: keepAliveClient(), search: "http://" + peer + "/?wait=150ms"}
		site.edits = kit.NewLane(3, 64, site.index)
		harness.Handle("/edit", site.save)
	},
	Load:   get("/edit", 60, 200),
	WarmUp: 6 * time.Second,
}

type wiki struct {
	client *http.Client
	search string
	edits  *kit.Lane[int]
}

func (w *wiki) save(page int) error {
	w.edits.Offer(page)
	return nil
}

func (w *wiki) index(int) { _ = harness.DrainResponse(w.client.Get(w.search)) }

// crmSync makes 40 calls a second through a transport that allows 8.
var crmSync = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		client := &http.Client{Transport: polite{rate.NewLimiter(8, 8), keepAliveTransport()}}
		harness.Handle("/contact", func(int) error { return pushContact(client, peer) })
	},
	Load:   get("/contact", 40, 80),
	WarmUp: 4 * time.Second,
}

type polite struct {
	budget *rate.Limiter
	next   http.RoundTripper
}

func (p polite) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := p.budget.Wait(r.Context()); err != nil {
		return nil, err
	}
	return p.next.RoundTrip(r)
}

func pushContact(client *http.Client, peer string) error {
	return harness.DrainResponse(client.Get("http://" + peer + "/?wait=10ms"))
}
