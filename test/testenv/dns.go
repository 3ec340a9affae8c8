package testenv

import (
	"bytes"
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
)

// DNSServer resolves every name to the same addresses, or to NXDOMAIN if it has none.
type DNSServer struct {
	Address   string
	addresses atomic.Pointer[[]string]
}

// StartDNS starts a DNS server on loopback.
func StartDNS(t TB, addresses ...string) *DNSServer {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	failOnError(t, "listen for DNS", err)
	t.Cleanup(func() { conn.Close() })
	s := &DNSServer{Address: conn.LocalAddr().String()}
	s.Set(addresses...)
	go func() {
		for query := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(query)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(s.buildResponse(query[:n]), from) // The client retries after a lost response.
		}
	}()
	return s
}

// Set replaces the addresses.
func (s *DNSServer) Set(addresses ...string) { s.addresses.Store(&addresses) }

// buildResponse follows RFC 1035, section 4.1.
func (s *DNSServer) buildResponse(query []byte) []byte {
	const header, typeA, typeAAAA, nameError = 12, 1, 28, 3
	nameEnd := header + bytes.IndexByte(query[header:], 0) + 1
	queryType := query[nameEnd+1]
	// An authoritative response with one question, which is repeated.
	reply := slices.Concat(query[:2], []byte{0x85, 0x80, 0, 1, 0, 0, 0, 0, 0, 0}, query[header:nameEnd+4])
	addresses := *s.addresses.Load()
	if len(addresses) == 0 {
		reply[3] |= nameError
	}
	for _, text := range addresses {
		if address := netip.MustParseAddr(text); address.Is4() && queryType == typeA ||
			address.Is6() && queryType == typeAAAA {
			reply[7]++
			// The question's name and type, class IN, and no time to live.
			reply = append(reply, 0xc0, header, 0, queryType, 0, 1, 0, 0, 0, 0)
			reply = append(binary.BigEndian.AppendUint16(reply, uint16(address.BitLen()/8)), address.AsSlice()...)
		}
	}
	return reply
}
