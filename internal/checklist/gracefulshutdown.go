package checklist

import (
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/profiles/stacks"
)

var gracefulShutdown = itemDefinition{
	ID: "graceful-shutdown", Group: "Process", Question: "Does it drain on SIGTERM?",
	Why:    "Every deploy and every fix that needs a restart drops the requests in flight unless it does.",
	Advice: "Catch SIGTERM with signal.NotifyContext, fail the readiness check, then call Server.Shutdown within the grace period.",
	screen: diagnosis.OnGoroutines,
	measure: func(s *history.Snapshot, _ *State) measurement {
		switch sample, ok := s.Goroutines(); {
		case !ok:
			return measurement{status: Manual, detail: "No goroutine profile is available to look for a signal handler"}
		case sample.CountIf(func(s *stacks.Stack) bool { return s.Calls("os/signal.loop") }) > 0:
			return measurement{status: Manual,
				detail: "A signal handler is installed; whether it drains cannot be measured"}
		}
		return measurement{status: Manual, detail: "No signal handler was seen, so SIGTERM most likely ends it at once"}
	},
}
