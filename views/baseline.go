package views

import (
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

// baseline is what screens compare with: another moment, another incident, or a sibling at the same moment.
type baseline struct {
	incident *incident.Incident
	// isExternal reports that the incident is from another recording, whose targets may have other names.
	isExternal bool
	sibling    string
}

// Compare implements ui.Shell.
func (m *Model) Compare(target string) { m.setBaseline(baseline{sibling: target}) }

func (m *Model) setBaseline(b baseline) {
	m.baseline = b
	m.resolveBaseline()
}

func (m *Model) resolveBaseline() {
	s, baseIncident, name := m.viewContext, m.baseline.incident, m.selectedTarget
	if m.baseline.sibling != "" {
		baseIncident, name = s.Incident, m.baseline.sibling
	}
	s.Base, s.BaseIncident = nil, nil
	if baseIncident == nil {
		return
	}
	if base, found := baseIncident.Target(name); found {
		s.Base, s.BaseIncident = &base, baseIncident
	} else if m.baseline.isExternal && len(baseIncident.Targets) > 0 {
		s.Base, s.BaseIncident = &baseIncident.Targets[0], baseIncident
	}
}

func (m *Model) bindBaselineKey() ui.Binding {
	if m.viewContext.Base != nil {
		return ui.Bind("b", "no baseline", "stop comparing with the baseline", func() { m.setBaseline(baseline{}) })
	}
	return ui.Bind("b", "baseline", "compare everything with this moment", func() {
		m.setBaseline(baseline{incident: m.viewContext.Incident})
		m.viewContext.ShowSuccess("Baseline set at " + format.Clock(m.viewContext.Incident.At) +
			": ▲ and ▼ show what has changed since")
	})
}

func (m *Model) formatBaselineCaption() ui.Line {
	switch base := m.viewContext.Base; {
	case base == nil:
		return nil
	case m.baseline.sibling != "", m.baseline.isExternal && base.FromFiles():
		return format.BaselineStyle.S("vs " + base.Target)
	case m.baseline.isExternal:
		return format.BaselineStyle.S("vs " + base.At.Local().Format("Jan 2 15:04"))
	default:
		return format.BaselineStyle.S("vs " + format.Clock(base.At))
	}
}
