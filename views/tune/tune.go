// Package tune is the Tune screen: suggestions, the agent's knobs, the GC's what-if, and the experiment
// that evaluates a change.
package tune

import (
	"errors"
	"slices"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/ui"
)

// pane is the part of the screen that has focus. A small terminal shows only that part.
type pane int

const (
	suggestionsPane pane = iota
	knobsPane
	experimentPane
	whatIfPane
)

type screen struct {
	pane               pane
	suggestions, knobs ui.Table
	whatIf             whatIf
	// runningExperiment is the experiment in progress, or nil.
	runningExperiment *activeExperiment
	// lastResponses holds each target's last response, until the incident reflects it.
	lastResponses map[string]event.Change
	// lastFleetStep is the last step that was taken on several replicas.
	lastFleetStep fleetStep
	// permissions holds what is known of each target's permission.
	permissions map[string]*command.Permission
	// drawnIncident is the incident that was newest when the screen was last in view.
	drawnIncident *incident.Incident
	// configPath is the config file that was last patched.
	configPath string
	// variableNames holds the environment variable that was last entered for each knob.
	variableNames map[string]string
}

// New returns the screen.
func New() ui.Screen {
	return &screen{
		permissions: map[string]*command.Permission{}, lastResponses: map[string]event.Change{},
		variableNames: map[string]string{},
	}
}

func (*screen) Name() string { return "Tune" }

// ApplyFocus starts on the suggestion that the screen was opened with.
func (t *screen) ApplyFocus(s *ui.ViewContext, focus ui.Focus) {
	if focus.Suggestion != nil {
		t.applySuggestion(s, *focus.Suggestion)
	}
}

// The minimum size for two columns, and for the what-if to fit under the lists.
const (
	twoColumnWidth = 140
	stackedHeight  = 38
)

func (t *screen) Draw(c ui.Canvas, s *ui.ViewContext) {
	t.selectValidPane(s)
	t.drawnIncident = s.NewestIncident
	if c.W >= twoColumnWidth {
		columns := c.SplitColumns(2)
		c = columns[0]
		t.drawExperiment(columns[1], s)
	} else if t.pane == experimentPane {
		t.drawExperiment(c, s)
		return
	}
	switch {
	case c.H >= stackedHeight:
		lists, whatIf := c.SplitTop(c.H - whatIfHeight)
		t.drawLists(lists, s)
		t.drawWhatIf(whatIf, s)
	case t.pane == whatIfPane:
		t.drawWhatIf(c, s)
	default:
		t.drawLists(c, s)
	}
}

// selectValidPane keeps the focus off an empty list.
func (t *screen) selectValidPane(s *ui.ViewContext) {
	_, hasChange := t.findLatestChange(s)
	switch {
	case t.pane == experimentPane && !hasChange:
		t.pane = suggestionsPane
	case t.pane == suggestionsPane && len(listCandidates(s)) == 0 && len(listKnobs(s)) > 0:
		t.pane = knobsPane
	case t.pane == knobsPane && len(listKnobs(s)) == 0:
		t.pane = suggestionsPane
	}
}

// drawPaneBox draws a pane's border, in blue while it has focus, and gives it the keys on a click.
func (t *screen) drawPaneBox(c ui.Canvas, p pane, box ui.Box) ui.Canvas {
	if t.pane == p {
		box.Border = ui.Blue
	}
	c.OnClick(func(int, int) { t.pane = p })
	return c.DrawBox(box)
}

func (t *screen) Keys(s *ui.ViewContext) []ui.Binding {
	t.selectValidPane(s)
	backBinding := ui.Bind("esc", "knobs", "back to the suggestions and knobs", func() { t.pane = suggestionsPane })
	var paneBindings, otherBindings []ui.Binding
	switch t.pane {
	case experimentPane:
		paneBindings = append(t.bindExperimentKeys(s), backBinding)
	case whatIfPane:
		paneBindings = append(t.bindWhatIfKeys(s), backBinding)
	default:
		paneBindings = t.bindListKeys(s)
	}
	if t.pane != whatIfPane {
		otherBindings = append(otherBindings, ui.Bind("w", "what if", "predict memory use and GC cost", func() {
			t.pane = whatIfPane
		}))
	}
	_, hasChange := t.findLatestChange(s)
	if hasChange && t.pane != experimentPane {
		otherBindings = append(otherBindings, ui.Bind("r", "result", "the last change and its result", func() {
			t.pane = experimentPane
		}))
	}
	return slices.Concat(paneBindings, otherBindings)
}

// getCurrentTarget returns the selected target as it is now, whatever moment is on screen.
func getCurrentTarget(s *ui.ViewContext) incident.Target {
	target, ok := s.NewestIncident.Target(s.Target.Target)
	if ok && s.IsAttached {
		return target
	}
	return s.Target
}

var errNotAttached = errors.New("target is a file or recording, not a live service")

// getPermission returns the cached permission to change the selected target. It allows changes until the check
// completes, since the backend checks again.
func (t *screen) getPermission(s *ui.ViewContext) command.Permission {
	target := s.Target.Target
	if !s.IsAttached {
		return command.Permission{Denial: errNotAttached}
	}
	if t.permissions[target] == nil {
		t.permissions[target] = &command.Permission{}
		ui.Execute(s, command.CheckPermission{Target: target}, func(p command.Permission) {
			*t.permissions[target] = p
		})
	}
	return *t.permissions[target]
}
