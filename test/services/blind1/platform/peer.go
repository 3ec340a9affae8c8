package platform

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"example.com/services/harness"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
)

// StartPeer starts every dependency of the services on one loopback port and returns its address.
func StartPeer() string {
	mux := http.NewServeMux()
	mux.HandleFunc("/", harness.ServeUpstream)
	mux.HandleFunc("/missing", http.NotFound)
	mux.HandleFunc("/partial", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "{")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	mux.Handle("/sql", upgradeConnection(serveQueries))
	mux.Handle("/unread", upgradeConnection(func(net.Conn) { time.Sleep(time.Hour) }))
	mux.Handle("/discard", upgradeConnection(func(socket net.Conn) { _, _ = io.Copy(io.Discard, socket) }))
	rpcListener := harness.Listen()
	rpcServer := grpc.NewServer(grpc.MaxConcurrentStreams(16))
	grpc_health_v1.RegisterHealthServer(rpcServer, health.NewServer())
	go func() { harness.ExitOnError(rpcServer.Serve(rpcListener)) }()
	mux.HandleFunc("/rpc-address", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Address", rpcListener.Addr().String())
	})
	listener := harness.Listen()
	go func() { harness.ExitOnError(http.Serve(listener, mux)) }()
	return listener.Addr().String()
}

// DialProtocol opens a TCP connection to the raw protocol that the peer serves at path.
func DialProtocol(address, path string) (net.Conn, error) {
	socket, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(socket, "GET %s HTTP/1.1\r\nHost: peer\r\n\r\n", path)
	_, err = socket.Read(make([]byte, 1))
	return socket, err
}

func upgradeConnection(serve func(net.Conn)) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		socket, _, err := http.NewResponseController(w).Hijack()
		harness.ExitOnError(err)
		defer socket.Close()
		fmt.Fprintln(socket)
		serve(socket)
	}
}

func serveQueries(socket net.Conn) {
	for {
		var latency time.Duration
		if _, err := fmt.Fscanln(socket, &latency); err != nil {
			return
		}
		time.Sleep(latency)
		fmt.Fprintln(socket)
	}
}
