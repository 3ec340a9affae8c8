package harness

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Listen opens a free loopback port.
func Listen() net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ExitOnError(err)
	return listener
}

// HTTPPeer starts Upstream. It suits Scenario.Peer.
func HTTPPeer() string {
	listener := Listen()
	go func() { log.Fatal(http.Serve(listener, http.HandlerFunc(ServeUpstream))) }()
	return listener.Addr().String()
}

// ServeUpstream responds after the duration in the parameter "wait", with "kib" KiB of data or else one word.
func ServeUpstream(w http.ResponseWriter, r *http.Request) {
	wait, _ := time.ParseDuration(r.FormValue("wait"))
	time.Sleep(wait)
	_, _ = io.WriteString(w, "ok\n")
	if kib, _ := strconv.Atoi(r.FormValue("kib")); kib > 0 {
		block := make([]byte, 64<<10)
		for ; kib > 0; kib -= 64 {
			_, _ = w.Write(block)
		}
	}
}

// DrainResponse reads a response to its end and closes it. Callers make the request themselves, so that the wait shows
// in their own frame.
func DrainResponse(response *http.Response, err error) error {
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// Handle serves path with a function of the request's number.
func Handle(path string, serve func(id int) error) {
	http.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		id, _ := strconv.Atoi(r.FormValue("id"))
		if err := serve(id); err != nil {
			log.Print(path, ": ", err)
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

// CombineScenarios returns one service with the handlers, load and peers of two. Their paths must differ.
func CombineScenarios(a, b Scenario) Scenario {
	combinedScenario := a
	combinedScenario.Load = append(append([]Load{}, a.Load...), b.Load...)
	combinedScenario.Peer = func() string { return url.Values{"a": {startPeer(a)}, "b": {startPeer(b)}}.Encode() }
	combinedScenario.Start = func(encoded string) {
		peers, err := url.ParseQuery(encoded)
		ExitOnError(err)
		a.Start(peers.Get("a"))
		b.Start(peers.Get("b"))
	}
	if combinedScenario.WarmUp < b.WarmUp {
		combinedScenario.WarmUp = b.WarmUp
	}
	return combinedScenario
}

func startPeer(scenario Scenario) string {
	if scenario.Peer == nil {
		return ""
	}
	return scenario.Peer()
}
