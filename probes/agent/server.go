package agent

import (
	"context"
	"net"
	"net/http"
	"reflect"
	"sync"
	"sync/atomic"
)

// AddServer reports a server's timeouts, connections and listen backlog. Call it before the server starts
// and after setting its ConnState and BaseContext, which it wraps.
func (a *Agent) AddServer(name string, server *http.Server) {
	w := &serverStats{}
	connState, baseContext := server.ConnState, server.BaseContext
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		w.recordConnState(conn, state)
		if connState != nil {
			connState(conn, state)
		}
	}
	server.BaseContext = func(listener net.Listener) context.Context {
		w.listening.Store(&listenerInfo{
			listener: listener,
			// Read here, on the serving goroutine, the fields are final and cannot race with the service.
			settings: Server{
				ReadTimeout: server.ReadTimeout.Seconds(), ReadHeaderTimeout: server.ReadHeaderTimeout.Seconds(),
				WriteTimeout: server.WriteTimeout.Seconds(), IdleTimeout: server.IdleTimeout.Seconds(),
			},
		})
		if baseContext != nil {
			return baseContext(listener)
		}
		return context.Background()
	}
	a.addSource(reportSource{"server", name, func(report *Report) error {
		if l := w.listening.Load(); l != nil {
			s := l.settings
			s.Name, s.Backlog = name, readListenBacklog(l.listener)
			s.Open, s.Active, s.AcceptedTotal = w.open.Load(), w.activeCount.Load(), w.acceptedCount.Load()
			report.Servers = append(report.Servers, s)
		}
		return nil
	}})
}

type serverStats struct {
	listening         atomic.Pointer[listenerInfo] // nil until the server starts
	open, activeCount atomic.Int64
	acceptedCount     atomic.Uint64
	activeByConn      sync.Map // net.Conn to *atomic.Bool
}

type listenerInfo struct {
	listener net.Listener
	settings Server
}

func (w *serverStats) recordConnState(conn net.Conn, state http.ConnState) {
	isClosed := state == http.StateClosed || state == http.StateHijacked
	switch {
	case state == http.StateNew:
		w.acceptedCount.Add(1)
		w.open.Add(1)
	case isClosed:
		w.open.Add(-1)
	}
	// A listener may hand out connections that would panic as map keys.
	if v := reflect.ValueOf(conn); v.Kind() != reflect.Pointer && !v.Comparable() {
		return
	}
	if state == http.StateNew {
		w.activeByConn.Store(conn, new(atomic.Bool))
	}
	entry, found := w.activeByConn.Load(conn)
	if !found {
		return
	}
	switch isActive, wasActive := state == http.StateActive, entry.(*atomic.Bool).Swap(state == http.StateActive); {
	case isActive && !wasActive:
		w.activeCount.Add(1)
	case wasActive && !isActive:
		w.activeCount.Add(-1)
	}
	if isClosed {
		w.activeByConn.Delete(conn)
	}
}
