package stacks

import "github.com/workbench/workbench/profiles"

var httpLibrary = library{pool: profiles.HTTPPool, slotName: "HTTP connection", classify: func(s *Stack) Part {
	switch {
	case s.hasLeaf("net/http.(*Transport).getConn") && s.State != Running:
		// The same stack waits for a slow dial. Only the number of dialers distinguishes the two.
		return Waiter
	case s.Calls("net/http.(*Transport).dialConnFor"):
		return Dialer
	case s.Calls("net/http.(*persistConn).roundTrip", "net/http.(*bodyEOFSignal).Read"):
		return Holder
	case s.Calls("net/http.(*persistConn).writeLoop"):
		return Connection
	case s.hasLeaf("net/http.(*persistConn).readLoop"):
		return UnreadBody
	case s.Calls("net/http.(*persistConn).readLoop", "net/http.setRequestCancel"):
		return Housekeeping
	}
	return NoPart
}}

// IsDialing reports whether the stack opens a network connection or performs a client handshake on one.
func (s *Stack) IsDialing() bool {
	return s.Calls("net.(*Dialer).DialContext", "net.(*sysDialer).", "crypto/tls.(*Conn).clientHandshake")
}

// IsResolving reports whether the stack is in a name lookup.
func (s *Stack) IsResolving() bool {
	return s.Calls("net.(*Resolver).lookupIPAddr", "net.(*Resolver).Lookup", "net.(*Resolver).lookupHost",
		"net.(*Resolver).goLookup", "net.cgoLookup")
}

// IsReadingBody reports whether the stack reads the body of an HTTP response.
func (s *Stack) IsReadingBody() bool {
	return s.Role.Part == Holder && (s.Calls("net/http.(*bodyEOFSignal).Read") || s.Calls(http2BodyFrames...))
}

// IsDrainingBody reports whether the goroutine waits for the end of a response body, to return or discard all of it.
func (s *Stack) IsDrainingBody() bool {
	return s.IsReadingBody() && s.Calls("io.ReadAll", "io.discard.ReadFrom")
}
