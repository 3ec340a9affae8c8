package shop

import (
	"log/slog"
	"net/http"

	"github.com/workbench/workbench/probes/agent"
)

// mountAgent is all that a service has to add to be measured exactly and changed live.
func (s *store) mountAgent(server *http.Server, mux *http.ServeMux, writeToken string) {
	a := agent.New(agent.Options{WriteToken: writeToken, Logger: slog.Default()})
	a.AddServer("shop", server)
	a.AddDB("orders", s.orders, agent.DBSettings{MaxIdle: idleOrderConns})
	s.partners.Transport = a.AddTransport("partners", s.partners.Transport.(*http.Transport))
	s.payments.Transport = a.AddTransport("payments", s.payments.Transport.(*http.Transport))
	agent.AddRateLimiter(a, "geocoder", s.geocodes)
	a.AddBlockProfile(0)

	a.AddPool("mail", agent.WorkerPool, s.mail.stats)
	agent.AddKnob(a, agent.Setting[int]{
		Name: "mail.workers", Role: agent.RoleSize, Help: "goroutines that send receipts",
		Min: 1, Max: 256, Get: s.mail.size, Set: func(workerCount int) error {
			s.mail.setWorkerCount(workerCount)
			return nil
		},
	})

	admission := agent.NewLimiter(2000, 200)
	a.AddLimiter("requests", admission)
	mux.Handle(agent.Path, a)
	// Diagnostics go around the limiter: they are needed most when it is full.
	outerMux := http.NewServeMux()
	outerMux.Handle("/debug/", mux)
	outerMux.Handle("/", a.Middleware(admission.Middleware(mux)))
	server.Handler = outerMux
}
