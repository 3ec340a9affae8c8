package endpoints

import (
	"fmt"
	"strings"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
)

// Summary is an endpoint's values as screens and reports show them. An unknown value is empty.
type Summary struct{ Rate, Errors, P99, Slowdown, InFlight string }

// Summarize formats the endpoint's values.
func (e *Endpoint) Summarize() (s Summary) {
	if inFlight, isKnown := e.InFlight(); isKnown {
		s.InFlight = fmt.Sprintf("%.1f", inFlight)
		if inFlight < 0.05 {
			s.InFlight = "<0.1"
		}
	}
	if slowdown, isKnown := e.Slowdown(); isKnown {
		s.Slowdown = units.FormatNumber(slowdown) + "x"
	}
	if e.Traffic == nil {
		return s
	}
	s.Rate = units.FormatNumber(e.Traffic.Rate())
	if errorRate, isKnown := e.Traffic.ErrorRate(); isKnown && e.Traffic.Count > 0 {
		s.Errors = units.Ratio.Format(min(1, errorRate/e.Traffic.Rate()))
	}
	if p99, isKnown := e.Traffic.Percentile(history.RequestP99); isKnown {
		s.P99 = p99.String()
	}
	if e.IsStalled() {
		s.P99, s.Slowdown = "stalled", ""
	}
	return s
}

// IsStalled reports whether the requests in flight far exceed what the finished requests account for. The counters'
// latencies, which cover only finished requests, then misrepresent the endpoint.
func (e *Endpoint) IsStalled() bool {
	const minRatio = 10
	return e.Kind == Request && e.Traffic != nil && !e.IsHandlerShared &&
		(e.Traffic.TimedCount > 0 || e.Traffic.Count == 0) && e.sampledInFlight > minRatio*e.Traffic.Concurrency()+1
}

// FormatNames lists the first few endpoint names, and counts the rest.
func FormatNames(names []string) string {
	const maxNames = 4
	if len(names) <= maxNames {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNames-1], ", "), len(names)-maxNames+1)
}
