//go:build linux

package main

import (
	"bufio"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"example.com/services/harness"
)

// Every scrape of an exporter leaves a thread in a system call that never returns. A blocking pipe with no
// writer at work substitutes for the hung mount.
var hungMount = harness.Scenario{
	Start: func(string) {
		var mount [2]int
		harness.ExitOnError(syscall.Pipe(mount[:]))
		for range 30 {
			go statMount(mount[0]) //nolint:errcheck // the scrapes so far
		}
		harness.Handle("/scrape", func(int) error { return statMount(mount[0]) })
	},
	Load:   []harness.Load{{Path: "/scrape", Rate: 2, Clients: 10, Timeout: time.Second}},
	WarmUp: 500 * time.Millisecond,
}

func statMount(descriptor int) error {
	_, err := syscall.Read(descriptor, make([]byte, 1))
	return err
}

// A healthy push gateway holds 20,000 idle connections, or as many as its descriptor limit leaves room for. They
// come over a Unix socket, because that many TCP connections would use up the machine's ports.
var parkedConnections = harness.Scenario{
	Start: func(string) {
		listener, err := net.Listen("unix", getGatewaySocket(os.Getpid()))
		harness.ExitOnError(err)
		harness.Handle("/hello", func(int) error { return nil })
		go func() { log.Fatal(http.Serve(listener, nil)) }()
	},
	Load: []harness.Load{{Path: "/hello", Rate: 10, Clients: 2}},
	External: func(service string) string {
		var limit syscall.Rlimit
		harness.ExitOnError(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
		for range min(20_000, limit.Cur-100) {
			devices = append(devices, connectDevice())
		}
		return service
	},
}

var devices []net.Conn

func getGatewaySocket(pid int) string { return fmt.Sprint("@service-gateway-", pid) }

func connectDevice() net.Conn {
	conn, err := net.Dial("unix", getGatewaySocket(os.Getppid()))
	harness.ExitOnError(err)
	fmt.Fprint(conn, "GET /hello HTTP/1.1\r\nHost: gateway\r\n\r\n")
	harness.ExitOnError(harness.DrainResponse(http.ReadResponse(bufio.NewReader(conn), nil)))
	return conn
}
