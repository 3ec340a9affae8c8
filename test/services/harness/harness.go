// Package harness runs a test service: a small service with stock pprof. Its load and the peer that it calls run in a
// second process, so that they stay out of its profiles. The package compiles with Go 1.19.
package harness

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	_ "net/http/pprof" // all that a test service offers
	"os"
	"sort"
	"strconv"
	"strings"
	"time"

	"example.com/services/background"
)

// lifetime stops a test service that was left running.
const lifetime = 30 * time.Minute

// Scenario is one service with its load and its peer.
type Scenario struct {
	// Start sets the service up, with its handlers on the default mux. It gets the peer's host:port.
	Start func(peer string)
	// Peer starts what the service calls, in the other process, and returns its host:port.
	Peer func() string
	// Load is the requests that the other process sends.
	Load []Load
	// External runs in the other process once the service is up, and returns the host:port to attach to.
	External func(service string) string
	// WarmUp is how long the fault takes to become active. The URL is printed after it.
	WarmUp time.Duration
	// Restart runs the service under a supervisor, which starts it again on the same port when it dies.
	Restart bool
}

// Main runs the scenario that the first argument names, and prints its URL. With SERVICE_ATTACHED set, it ends
// when its standard input does.
func Main(scenarios map[string]Scenario) {
	log.SetFlags(0)
	scenario := selectScenario(scenarios)
	time.AfterFunc(lifetime, func() { os.Exit(0) })
	switch role := os.Getenv("SERVICE_ROLE"); {
	case role == "outside":
		runExternal(scenario)
	case role == "" && scenario.Restart:
		go superviseService()
	default:
		runService(scenario)
	}
	if os.Getenv("SERVICE_ATTACHED") == "" {
		time.Sleep(lifetime)
		return
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func selectScenario(scenarios map[string]Scenario) Scenario {
	if len(os.Args) > 1 {
		firstName, secondName, isPair := strings.Cut(os.Args[1], "+")
		first, hasFirst := scenarios[firstName]
		second, hasSecond := scenarios[secondName]
		if hasFirst && hasSecond {
			return CombineScenarios(first, second)
		}
		if hasFirst && !isPair {
			return first
		}
	}
	var names []string
	for name := range scenarios {
		names = append(names, name)
	}
	sort.Strings(names)
	log.Fatalf("usage: %s SCENARIO[+SCENARIO]\nscenarios: %s", os.Args[0], strings.Join(names, " "))
	return Scenario{}
}

func runService(scenario Scenario) {
	listener, err := net.Listen("tcp", listenAddress())
	ExitOnError(err)
	address := listener.Addr().String()
	http.HandleFunc("/runtime-stats", serveRuntimeStats)
	startBackground()

	var external *child
	var peer string
	if scenario.Peer != nil || scenario.Load != nil || scenario.External != nil {
		external = spawnChild("outside")
		peer = external.readLine()
	}
	scenario.Start(peer)
	go func() { log.Fatal(http.Serve(listener, nil)) }()
	if external != nil {
		fmt.Fprintln(external.input, address)
		address = external.readLine()
	}
	time.Sleep(scenario.WarmUp)
	fmt.Println("http://" + address)
}

// startBackground starts the production-shaped background if SERVICE_BACKGROUND is set.
func startBackground() {
	list := os.Getenv("SERVICE_BACKGROUND")
	if list == "" {
		return
	}
	options, err := background.ParseOptions(list)
	ExitOnError(err)
	ExitOnError(background.Start(options))
}

func runExternal(scenario Scenario) {
	var peer, service string
	if scenario.Peer != nil {
		peer = scenario.Peer()
	}
	fmt.Println(peer)
	_, err := fmt.Scanln(&service)
	ExitOnError(err)
	for _, load := range scenario.Load {
		go load.run(service)
	}
	if scenario.External != nil {
		service = scenario.External(service)
	}
	fmt.Println(service)
}

func listenAddress() string {
	if address := os.Getenv("SERVICE_LISTEN"); address != "" {
		return address
	}
	return "127.0.0.1:0"
}

// ParseCountArgument returns the argument after the scenario's name, or the fallback when there is none.
func ParseCountArgument(fallback int) int {
	if len(os.Args) < 3 {
		return fallback
	}
	number, err := strconv.Atoi(os.Args[2])
	ExitOnError(err)
	return number
}

// ExitOnError ends the test service on an error that no scenario intends.
func ExitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
