package main

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"time"

	"example.com/services/harness"
)

func newTCPPeer(serve func(net.Conn)) func() string {
	return func() string {
		listener := harness.Listen()
		go func() {
			for {
				conn, err := listener.Accept()
				harness.ExitOnError(err)
				go func() {
					defer conn.Close()
					serve(conn)
				}()
			}
		}()
		return listener.Addr().String()
	}
}

// newLinePeer answers each line after a delay.
func newLinePeer(delay time.Duration) func() string {
	return newTCPPeer(func(conn net.Conn) {
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			time.Sleep(delay)
			_, _ = io.WriteString(conn, "250 ok\r\n")
		}
	})
}

// sinkPeer reads everything and says nothing.
var sinkPeer = newTCPPeer(func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })

func keepAliveTransport() *http.Transport { return &http.Transport{MaxIdleConnsPerHost: 64} }

func keepAliveClient() *http.Client {
	return &http.Client{Transport: keepAliveTransport(), Timeout: 10 * time.Second}
}
