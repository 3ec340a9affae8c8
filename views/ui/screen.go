package ui

import (
	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/event"
)

// Screen is one tab. Its methods run on the one goroutine that draws, so it may change itself freely.
type Screen interface {
	// Name is the tab's title. In lower case it is the diagnosis.Screen that opens it.
	Name() string
	// Draw draws the space between the tabs and the footer, and says where the mouse does what.
	Draw(c Canvas, s *ViewContext)
	// Keys lists the bindings that apply now, most useful first. They outrank the shell's own.
	Keys(s *ViewContext) []Binding
}

// ProbeRequester is a screen that requests more frequent probes while it is open.
type ProbeRequester interface {
	ListProbeRequests(s *ViewContext) []event.ProbeRequest
}

// Focusable is a screen that can be opened on something in particular.
type Focusable interface {
	ApplyFocus(s *ViewContext, focus Focus)
}

// Optional is a screen that has a tab only at times.
type Optional interface {
	IsVisible(s *ViewContext) bool
}

// FleetScreen is a screen about all targets, which is drawn even while the selected one has not responded.
type FleetScreen interface {
	ShowsAllTargets()
}

// The screens that no evidence opens on.
const (
	OnChecklist diagnosis.Screen = "checklist"
	OnTune      diagnosis.Screen = "tune"
)

// Focus is what a screen is opened on. Any part may be missing.
type Focus struct {
	// Evidence names the screen, and the stack or profile to show on it.
	diagnosis.Evidence
	Finding *diagnosis.Finding
	// Suggestion is to be tried, on the Tune screen.
	Suggestion *diagnosis.Suggestion
	// AllTargets merges the targets, on the Flame screen.
	AllTargets bool
	// Endpoint is the row to open on the Endpoints screen. It limits the Flame screen to the endpoint's CPU time if
	// Profile is event.CPU, and else to its wall-clock time.
	Endpoint *endpoints.Endpoint
}

// FocusScreen returns the focus that just opens a screen.
func FocusScreen(screen diagnosis.Screen) Focus { return Focus{Screen: screen} }
