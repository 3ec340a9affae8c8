package main

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// scenarios holds functions that each retain one more entry.
var scenarios = map[string]func(id int){
	"global-map":    addSession,
	"goroutine-map": sendToBroker,
	"slice":         appendAuditRecord,
	"substring":     addRequestID,
	"linked-list":   pushEvent,
	"goroutines":    startSubscriber,
	"finalizer":     openHandle,
	"metric-labels": countRequest,
	"static-struct": cacheSession,
	"shared":        indexSessionTwice,
}

// secret is in every session, and must not be in any capture.
var secret = os.Getenv("RETAINERS_SECRET")

type session struct {
	user    string
	payload []byte
}

// decodeSession is the allocation site of most scenarios, so a heap profile cannot tell them apart.
//
//go:noinline
func decodeSession(id int) *session {
	s := &session{user: "user-" + strconv.Itoa(id), payload: make([]byte, 96)}
	copy(s.payload, secret)
	return s
}

// catalog is a constant 3 MiB, which is the runner-up in every scenario.
var catalog = map[int][]byte{}

func fillCatalog() {
	for id := range 3000 {
		catalog[id] = make([]byte, 1024)
	}
}

var sessionsByID = map[int]*session{}

func addSession(id int) { sessionsByID[id] = decodeSession(id) }

var sessionsByUser = map[string]*session{}

func indexSessionTwice(id int) {
	s := decodeSession(id)
	sessionsByID[id], sessionsByUser[s.user] = s, s
}

type sessionCache struct {
	name    string
	entries map[int]*session
}

// The compiler allocates this struct in the data segment, with no symbol.
var cache = &sessionCache{name: "sessions", entries: map[int]*session{}}

func cacheSession(id int) { cache.entries[id] = decodeSession(id) }

type broker struct {
	name    string
	pending map[int]*session
}

var (
	brokerRequests = make(chan int, 1024)
	startBroker    = sync.OnceFunc(func() { go (&broker{name: "orders", pending: map[int]*session{}}).run() })
)

func (b *broker) run() {
	for id := range brokerRequests {
		b.pending[id] = decodeSession(id)
	}
}

func sendToBroker(id int) {
	startBroker()
	brokerRequests <- id
}

var auditLog []*session

func appendAuditRecord(id int) { auditLog = append(auditLog, decodeSession(id)) }

var requestIDs []string

//go:noinline
func readBody(id int) string { return strings.Repeat(strconv.Itoa(id%10), 64<<10) }

func addRequestID(id int) { requestIDs = append(requestIDs, readBody(id)[:16]) }

type eventNode struct {
	next     *eventNode
	sequence int
}

var eventHead *eventNode

func pushEvent(id int) { eventHead = &eventNode{eventHead, id} }

func startSubscriber(id int) { go awaitReply(make(chan int), readBody(id)) }

func awaitReply(reply chan int, body string) {
	<-reply
	runtime.KeepAlive(body)
}

type handle struct{ body string }

func openHandle(id int) {
	runtime.SetFinalizer(&handle{readBody(id)}, func(*handle) { select {} })
}

var requestsTotal = promauto.NewCounterVec(prometheus.CounterOpts{Name: "requests_total"}, []string{"path"})

func countRequest(id int) { requestsTotal.WithLabelValues("/orders/" + strconv.Itoa(id)).Inc() }
