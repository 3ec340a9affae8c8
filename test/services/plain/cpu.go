package main

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/rand"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"example.com/services/harness"
)

// An artifact store compresses every download at the highest level, with no bound on how many immediately.
var compressEverything = harness.Scenario{
	Start: func(string) {
		var artifact bytes.Buffer
		for artifact.Len() < 512<<10 {
			fmt.Fprintf(&artifact, "step %d took %d ms\n", rand.Intn(500), rand.Intn(9000))
		}
		harness.Handle("/artifact", func(int) error { return compressArtifact(io.Discard, artifact.Bytes()) })
	},
	Load:   []harness.Load{{Path: "/artifact", Rate: 200, Clients: 20}},
	WarmUp: 500 * time.Millisecond,
}

func compressArtifact(w io.Writer, artifact []byte) error {
	compressor, err := gzip.NewWriterLevel(w, gzip.BestCompression)
	if err != nil {
		return err
	}
	if _, err := compressor.Write(artifact); err != nil {
		return err
	}
	return compressor.Close()
}

// A sync daemon does not notice that its event channel has been closed.
var spinningSelect = harness.Scenario{
	Start: func(string) {
		events := make(chan string)
		go watchEvents(events, time.NewTicker(time.Minute).C)
		close(events)
	},
}

func watchEvents(events <-chan string, resync <-chan time.Time) {
	dirty := map[string]bool{}
	for {
		select {
		case name := <-events:
			if name != "" {
				dirty[name] = true
			}
		case <-resync:
			dirty = map[string]bool{}
		}
	}
}

// A message producer parses its CA bundle again for every message.
var tlsConfigPerCall = harness.Scenario{
	Start: func(string) {
		server := httptest.NewTLSServer(nil)
		server.Close()
		bundle := bytes.Repeat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			140)
		harness.Handle("/produce", func(int) error {
			_, err := brokerTLSConfig(bundle)
			return err
		})
	},
	Load: []harness.Load{{Path: "/produce", Rate: 100, Clients: 4}},
}

func brokerTLSConfig(bundle []byte) (*tls.Config, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(bundle) {
		return nil, errors.New("no certificate in the bundle")
	}
	return &tls.Config{RootCAs: roots}, nil
}

// A VM manager has never stopped a retry ticker. Before Go 1.23 they all go on firing, with no goroutine to show.
var droppedTickers = harness.Scenario{
	Start: func(string) {
		for vm := 0; vm < 20000; vm++ {
			waitForSocket(func() bool { return true })
			if vm%200 == 0 {
				time.Sleep(time.Millisecond) // so that they do not all fire together
			}
		}
		harness.Handle("/vm", func(int) error {
			waitForSocket(func() bool { return true })
			return nil
		})
	},
	Load: []harness.Load{{Path: "/vm", Rate: 10, Clients: 2}},
}

//go:noinline
func waitForSocket(isReady func() bool) {
	retry := time.NewTicker(50 * time.Millisecond)
	for !isReady() {
		<-retry.C
	}
}

// A job runner polls for each job's end every millisecond.
var statusPollers = harness.Scenario{
	Start: func(string) {
		for job := 0; job < 150; job++ {
			go pollStatus(new(atomic.Bool))
		}
	},
}

func pollStatus(isFinished *atomic.Bool) {
	for !isFinished.Load() {
		time.Sleep(time.Millisecond)
	}
}
