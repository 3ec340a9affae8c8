// Package loadgen provides the demo shop's load and its downstream services. Everything listens on loopback and
// runs until the process exits.
package loadgen

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/demo/shop"
	"github.com/workbench/workbench/internal/demo/tinydb"
)

const anyLoopbackPort = "127.0.0.1:0"

// StartDownstreams starts the services that the shop calls, and says where they are.
func StartDownstreams() (shop.Upstream, error) {
	database, databaseErr := net.Listen("tcp", anyLoopbackPort)
	feed, feedErr := net.Listen("tcp", anyLoopbackPort)
	partners, partnersErr := net.Listen("tcp", anyLoopbackPort)
	payments, paymentsErr := net.Listen("tcp", anyLoopbackPort)
	dnsSocket, dnsErr := net.ListenPacket("udp", anyLoopbackPort)
	certificate, certificateErr := createSelfSignedCertificate()
	if err := errors.Join(databaseErr, feedErr, partnersErr, paymentsErr, dnsErr, certificateErr); err != nil {
		return shop.Upstream{}, err
	}
	go acceptConnections(database, tinydb.ServeConn)
	go acceptConnections(feed, func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
	go serveHTTP(partners, newPartnerAPI())
	go serveHTTP(tls.NewListener(payments, &tls.Config{Certificates: []tls.Certificate{certificate}}),
		respondAfter(15*time.Millisecond))
	go serveSlowDNS(dnsSocket)
	return shop.Upstream{
		Database: database.Addr().String(), Feed: feed.Addr().String(), NameServer: dnsSocket.LocalAddr().String(),
		Partners: "http://" + partners.Addr().String(),
		Payments: "https://" + payments.Addr().String(), PaymentsCertificate: certificate.Certificate[0],
	}, nil
}

func newPartnerAPI() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/warehouse", respondAfter(20*time.Millisecond))
	mux.Handle("/mail", respondAfter(40*time.Millisecond))
	mux.Handle("/geocode", respondAfter(5*time.Millisecond))
	mux.Handle("/carrier/", respondAfter(10*time.Millisecond))
	mux.HandleFunc("/fraud", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/sales", func(w http.ResponseWriter, _ *http.Request) {
		mebibyte := []byte(strings.Repeat("sku-000123,1,19\n", 1<<16))
		for range 48 {
			_, _ = w.Write(mebibyte)
		}
	})
	return mux
}

func respondAfter(delay time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(delay)
		_, _ = io.WriteString(w, `{"status":"ok"}`)
	}
}

func serveHTTP(listener net.Listener, handler http.Handler) {
	_ = http.Serve(listener, handler) // Nothing closes the listener.
}

func acceptConnections(listener net.Listener, serve func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			serve(conn)
		}()
	}
}

func createSelfSignedCertificate() (tls.Certificate, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().AddDate(1, 0, 0)}
	signedData, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	return tls.Certificate{Certificate: [][]byte{signedData}, PrivateKey: private}, err
}
