package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"example.com/services/harness"
)

// A node logs every call to a pipe whose reader is slow, so handlers queue on the file's own lock.
var slowLogPipe = harness.Scenario{
	Start: func(string) {
		collector, output, err := os.Pipe()
		harness.ExitOnError(err)
		go collectLogs(collector)
		harness.Handle("/rpc", func(id int) error { return logCall(output, id) })
	},
	Load:   []harness.Load{{Path: "/rpc", Rate: 100, Clients: 60}},
	WarmUp: 2 * time.Second,
}

func logCall(output io.Writer, id int) error {
	_, err := fmt.Fprintf(output, "served call %d params=%s\n", id, strings.Repeat("0xdeadbeef", 400))
	return err
}

func collectLogs(input io.Reader) {
	for chunk := make([]byte, 4096); ; time.Sleep(25 * time.Millisecond) {
		_, err := input.Read(chunk)
		harness.ExitOnError(err)
	}
}

type routeTable struct {
	mu     sync.RWMutex
	routes map[int]string
}

// A router downloads its table again and again while holding the write lock. The many readers are blocked.
var reloadUnderLock = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		table := &routeTable{}
		go func() {
			for ; ; time.Sleep(20 * time.Millisecond) {
				harness.ExitOnError(table.reload("http://" + peer + "/?wait=700ms"))
			}
		}()
		harness.Handle("/route", table.lookup)
	},
	Load:   []harness.Load{{Path: "/route", Rate: 80, Clients: 80}},
	WarmUp: 500 * time.Millisecond,
}

func (t *routeTable) reload(url string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.routes = map[int]string{0: url}
	return harness.DrainResponse(http.Get(url))
}

func (t *routeTable) lookup(id int) error {
	t.mu.RLock()
	defer t.mu.RUnlock()
	_, err := io.WriteString(io.Discard, t.routes[id])
	return err
}

type transportManager struct {
	mu         sync.RWMutex
	transports int
}

// A mesh node takes a read lock twice, and a writer has come between. Six goroutines are stuck; the rest of the
// service goes on.
var recursiveReadLock = harness.Scenario{
	Start: func(string) {
		manager := &transportManager{}
		go manager.walk(func() {
			go manager.add()
			time.Sleep(200 * time.Millisecond)
			for i := 0; i < 4; i++ {
				go manager.count()
			}
		})
		harness.Handle("/health", func(int) error { return nil })
	},
	Load:   []harness.Load{{Path: "/health", Rate: 10, Clients: 2}},
	WarmUp: 500 * time.Millisecond,
}

func (m *transportManager) walk(visit func()) int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	visit()
	return m.count()
}

func (m *transportManager) count() int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.transports
}

func (m *transportManager) add() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.transports++
}
