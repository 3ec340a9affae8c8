package pools

import (
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/views/chart"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// formatConnections lists the server's connections and descriptors, and the agent's servers and gauges.
func formatConnections(s *ui.ViewContext, width int) []ui.Line {
	report, hasAgent := s.Target.Agent()
	var parts []ui.Line
	for _, part := range []struct {
		metric history.Metric
		suffix string
	}{
		{history.ActiveConns, " active"}, {history.IdleConns, " idle"}, {history.ClientConns, " outgoing"},
		{history.OpenFDs, " descriptors"},
	} {
		// The agent's servers have exact counts, from which those inferred from stacks would differ.
		isReplaced := hasAgent && len(report.Servers) > 0 &&
			(part.metric == history.ActiveConns || part.metric == history.IdleConns)
		if _, isKnown := s.Target.Last(part.metric); isKnown && !isReplaced {
			parts = append(parts, appendSuffix(format.Value(s, part.metric), part.suffix))
		}
	}
	if limit, isKnown := s.Target.Last(history.MaxFDs); isKnown && len(parts) > 0 {
		parts[len(parts)-1] = appendSuffix(parts[len(parts)-1], " of "+limit.String())
	}
	var lines []ui.Line
	if len(parts) > 0 {
		lines = append(lines, ui.JoinWith(" · ", parts...))
	}
	if hasAgent {
		for _, server := range report.Servers {
			lines = append(lines, formatServer(server))
		}
		for _, gauge := range report.Gauges {
			lines = append(lines, formatGauge(gauge))
		}
		for _, problem := range report.Problems {
			lines = append(lines, format.Warn.With(problem))
		}
	}
	return ui.WrapAll(lines, width)
}

func formatServer(server agent.Server) ui.Line {
	formatTimeout := func(name string, seconds float64) ui.Line {
		if seconds <= 0 {
			return nil
		}
		return ui.Join(ui.Muted.S(name+" "), ui.Plain.S(units.Seconds.Format(seconds)))
	}
	var backlog ui.Line
	if server.Backlog != nil {
		backlog = ui.Join(ui.Muted.S("backlog "), ui.Plain.F("%s of %s",
			units.FormatNumber(float64(server.Backlog.Queued)), units.FormatNumber(float64(server.Backlog.Max))))
	}
	timeouts := ui.JoinWith(", ",
		formatTimeout("header", server.ReadHeaderTimeout), formatTimeout("read", server.ReadTimeout),
		formatTimeout("write", server.WriteTimeout), formatTimeout("idle", server.IdleTimeout))
	if timeouts == nil {
		timeouts = ui.Muted.S("none")
	}
	return ui.JoinWith(" · ",
		ui.Join(ui.Strong.S(server.Name), ui.Plain.F(" %d open, %d active", server.Open, server.Active)), backlog,
		ui.Join(ui.Muted.S("timeouts: "), timeouts))
}

func formatGauge(gauge agent.Gauge) ui.Line {
	unit := units.Unit(gauge.Unit)
	line := ui.JoinWith(" ", ui.Strong.S(gauge.Name), ui.Plain.S(unit.Format(gauge.Value)))
	if gauge.Capacity <= 0 {
		return line
	}
	return ui.JoinWith(" ", line, ui.Muted.S("of "+unit.Format(gauge.Capacity)),
		chart.FormatMeter(gauge.Value/gauge.Capacity, 12, ui.Accent))
}

// appendSuffix returns nil for a nil value.
func appendSuffix(value ui.Line, suffix string) ui.Line {
	if value == nil {
		return nil
	}
	return ui.Join(value, ui.Muted.S(suffix))
}
