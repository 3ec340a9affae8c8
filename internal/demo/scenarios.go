package demo

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/demo/loadgen"
	"github.com/workbench/workbench/internal/demo/shop"
)

// DefaultScenario is the scenario with two faults that the agent's knobs can fix.
const DefaultScenario = "rush-hour"

const healthyScenario = "healthy"

// ErrUnknownScenario is wrapped by the error for a name that Scenarios does not list.
var ErrUnknownScenario = errors.New("unknown scenario")

// Scenario describes one fault: the shop's configuration and its load.
type Scenario struct {
	Name        string
	Description string

	shop      shop.Config
	load      []loadgen.Stream
	warmUp    time.Duration // from the first requests until the fault is active
	procCount int
	cpuQuota  float64 // cores

	minReplicas int // for a fault that shows only beside healthy replicas
}

// ListScenarios lists what the demo can run, the default first.
func ListScenarios() []Scenario { return slices.Clone(scenarios) }

func findScenario(name string) (Scenario, error) {
	var names []string
	for _, scenario := range scenarios {
		if scenario.Name == name {
			return scenario, nil
		}
		names = append(names, scenario.Name)
	}
	return Scenario{}, fmt.Errorf("%w %q; choose one of %s", ErrUnknownScenario, name, strings.Join(names, ", "))
}

// listStreams adds the harmless traffic that every scenario has.
func (s Scenario) listStreams(share float64) []loadgen.Stream {
	streams := append([]loadgen.Stream{{Path: "/product", Rate: 10, Clients: 4}}, s.load...)
	for i := range streams {
		streams[i].Rate *= share
	}
	return streams
}

const (
	largeReviewCount = 400_000
	shortWarmUp      = 100 * time.Millisecond
)

var (
	heavyCheckoutLoad = loadgen.Stream{Path: "/checkout", Rate: 250, Clients: 50, Burst: 50}
	catalogLoad       = loadgen.Stream{Path: "/catalog", Rate: 25, Clients: 4, Burst: 1}
)

var scenarios = []Scenario{
	{
		Name: DefaultScenario, Description: "two faults that live changes fix: too few database connections, and constant GC",
		shop: shop.Config{OrderConns: 2, Reviews: largeReviewCount},
		load: []loadgen.Stream{heavyCheckoutLoad, catalogLoad},
	},
	{
		Name: healthyScenario, Description: "normal load, with no fault",
		load: []loadgen.Stream{{Path: "/checkout", Rate: 20, Clients: 8}, {Path: "/receipt", Rate: 10, Clients: 4},
			{Path: "/address", Rate: 2, Clients: 2}},
	},
	{
		Name: "cpu-saturation", Description: "more logins than there is CPU to hash their passwords",
		load: []loadgen.Stream{{Path: "/login", Rate: 400, Clients: 24, Burst: 24}},
	},
	{
		Name: "wasted-cpu", Description: "search compiles its regular expression again for every product",
		load: []loadgen.Stream{{Path: "/search", Rate: 20, Clients: 4, Burst: 1}},
	},
	{
		Name: "cpu-throttling", Description: "GOMAXPROCS is 8 under a quota of 0.4 cores (Linux, where a cgroup can be made)",
		procCount: 8, cpuQuota: 0.4, load: []loadgen.Stream{{Path: "/login", Rate: 60, Clients: 6, Burst: 6}},
		warmUp: shortWarmUp,
	},
	{
		Name: "timer-storm", Description: "hundreds of price watchers each poll every few milliseconds",
		shop: shop.Config{PriceWatchers: 400},
	},
	{
		Name: "gc-thrash", Description: "the catalog page is built by appending to a string",
		// Two clients that never pause make the GC the bottleneck on a machine of any speed.
		shop: shop.Config{Reviews: largeReviewCount / 4},
		load: []loadgen.Stream{{Path: "/catalog", Rate: 1000, Clients: 2, Burst: 1}},
	},
	{
		Name: "memory-limit", Description: "the image cache fills GOMEMLIMIT, so the GC runs continuously",
		shop: shop.Config{Reviews: largeReviewCount / 4, ImageCacheMiB: 96, MemoryLimitMiB: 100},
		load: []loadgen.Stream{{Path: "/image", Rate: 100, Clients: 4, Burst: 1}}, warmUp: shortWarmUp,
	},
	{
		Name: "heap-leak", Description: "every visitor's session is kept for ever",
		load: []loadgen.Stream{{Path: "/visit", Rate: 30, Clients: 4, Total: 30_000}},
	},
	{
		Name: "large-allocation", Description: "the sales report reads a 48 MiB export into memory",
		load: []loadgen.Stream{{Path: "/report", Rate: 1, Clients: 2, Burst: 1}}, warmUp: shortWarmUp,
	},
	{
		Name: "goroutine-leak", Description: "the slower carriers' quotes are sent to a channel that nobody reads",
		load: []loadgen.Stream{{Path: "/shipping", Rate: 8, Clients: 8, Burst: 8, Total: 20_000}}, warmUp: shortWarmUp,
	},
	{
		Name: "unbounded-fanout", Description: "each sale starts a goroutine for every subscriber",
		load: []loadgen.Stream{{Path: "/sale", Rate: 1, Clients: 4, Burst: 2}}, warmUp: shortWarmUp,
	},
	{
		Name: "lock-contention", Description: "the stock lock is held during a call to the warehouse",
		load: []loadgen.Stream{{Path: "/reserve", Rate: 100, Clients: 40, Burst: 40}},
	},
	{
		Name: "deadlock", Description: "adding to a cart and emptying one take two locks in opposite orders",
		load: []loadgen.Stream{{Path: "/cart/add", Rate: 20, Clients: 12, Burst: 12},
			{Path: "/cart/empty", Rate: 20, Clients: 6, Burst: 6}},
		warmUp: shortWarmUp,
	},
	{
		Name: "pool-exhausted", Description: "checkouts queue for one of two database connections",
		shop: shop.Config{OrderConns: 2}, load: []loadgen.Stream{heavyCheckoutLoad},
	},
	{
		Name: "pool-deadlock", Description: "each refund holds one database connection while it waits for a second",
		shop: shop.Config{OrderConns: 4}, load: []loadgen.Stream{{Path: "/refund", Rate: 40, Clients: 30, Burst: 30}},
		warmUp: shortWarmUp,
	},
	{
		Name: "worker-backlog", Description: "two mail workers cannot keep up with the receipts",
		shop: shop.Config{MailWorkers: 2},
		load: []loadgen.Stream{{Path: "/receipt", Rate: 150, Clients: 40, Burst: 40}}, warmUp: shortWarmUp,
	},
	{
		Name: "rate-limited", Description: "address checks queue for the geocoder's ten calls a second",
		load: []loadgen.Stream{{Path: "/address", Rate: 40, Clients: 30, Burst: 30}},
	},
	{
		Name:        "connection-churn",
		Description: "payments keep two idle connections, so most calls start with a TLS handshake",
		load:        []loadgen.Stream{{Path: "/pay", Rate: 10, Clients: 4, Burst: 1}},
	},
	{
		Name: "connection-leak", Description: "parcel tracking never closes its response bodies",
		load: []loadgen.Stream{{Path: "/track", Rate: 8, Clients: 20, Burst: 20, Total: 4000}}, warmUp: shortWarmUp,
	},
	{
		Name: "stalled-call", Description: "the fraud service has stopped responding, and the call has no timeout",
		load: []loadgen.Stream{{Path: "/fraud", Rate: 5, Clients: 1500, Burst: 40}}, warmUp: shortWarmUp,
	},
	{
		Name: "slow-dns", Description: "every webhook waits two seconds for the name server",
		load: []loadgen.Stream{{Path: "/webhook", Rate: 20, Clients: 100, Burst: 30}}, warmUp: shortWarmUp,
	},
	{
		Name: "blocking-syscall", Description: "invoices are read from a slow disk, each holding a thread",
		load: []loadgen.Stream{{Path: "/invoice", Rate: 30, Clients: 200, Burst: 60}}, warmUp: shortWarmUp,
	},
	{
		Name: "slow-endpoint", Description: "one route of five is slow: the order history calls the carrier once for each parcel",
		load: []loadgen.Stream{
			{Path: "/history", Rate: 15, Clients: 8, Burst: 1}, {Path: "/checkout", Rate: 30, Clients: 8},
			{Path: "/receipt", Rate: 10, Clients: 4}, {Path: "/address", Rate: 4, Clients: 2},
		},
	},
	{
		Name: "chatty-io", Description: "the stock export writes to the network one field at a time",
		load: []loadgen.Stream{{Path: "/export", Rate: 8, Clients: 2, Burst: 1}},
	},
	{
		Name: "restart-loop", Description: "a background job panics three seconds after every start",
		shop: shop.Config{CrashAfter: 3 * time.Second},
		load: []loadgen.Stream{{Path: "/checkout", Rate: 20, Clients: 8}},
	},
	{
		Name:        "replica-imbalance",
		Description: "the busiest customers keep their connections to the replica that was up first",
		minReplicas: 3,
		load: []loadgen.Stream{
			{Path: "/checkout", Rate: 200, Clients: 16, Burst: 16},
			{Path: "/product", Rate: 200, Clients: 48, Burst: 48},
			{Path: "/login", Rate: 20, Clients: 1},
		},
	},
}
