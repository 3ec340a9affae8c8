package loadgen

import (
	"bytes"
	"net"
	"slices"
	"time"
)

const lookupLatency = 2 * time.Second

// serveSlowDNS resolves every name to 127.0.0.1 after lookupTime.
func serveSlowDNS(socket net.PacketConn) {
	for query := make([]byte, 512); ; {
		n, client, err := socket.ReadFrom(query)
		if err != nil {
			return
		}
		if response := buildLoopbackResponse(query[:n]); response != nil {
			time.AfterFunc(lookupLatency, func() { _, _ = socket.WriteTo(response, client) })
		}
	}
}

// buildLoopbackResponse builds an RFC 1035 response to a query for an IPv4 address, or returns nil for anything else.
func buildLoopbackResponse(query []byte) []byte {
	const headerSize, nameEnd = 12, "\x00\x00\x01\x00\x01" // the root label, type A, class IN
	name, _, found := bytes.Cut(query[min(headerSize, len(query)):], []byte(nameEnd))
	if !found {
		return nil
	}
	header := []byte{query[0], query[1], 0x81, 0x80, 0, 1, 0, 1, 0, 0, 0, 0}       // a response with one answer
	record := []byte{0xc0, headerSize, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1} // for the question's name
	return slices.Concat(header, name, []byte(nameEnd), record)
}
