// Package views is the terminal app: a shell of header, tabs and footer around the screens in its
// sub-packages. It draws incidents and sends commands, and does no I/O of its own.
package views

import (
	"context"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/ui"
)

// Config is what the app starts from.
type Config struct {
	// Incident is the first one shown. It may have no targets yet.
	Incident *incident.Incident
	// InitialIncident is an earlier moment of Incident to show first, or nil.
	InitialIncident *incident.Incident
	// Base is another incident to compare with, or nil.
	Base *incident.Incident
	// Targets names what is being connected to, until it responds.
	Targets []string
	// IsAttached reports that the targets are live, and IsDemo that they are the built-in demo service.
	IsAttached, IsDemo bool
	Theme              ui.Theme
	Backend            command.Backend
}

// Update is the message that brings a newer incident.
type Update struct {
	Incident  *incident.Incident
	Recording Recording
}

// Recording is the recorder's status.
type Recording struct {
	// EvictedCount is the number of recordings that the cache has deleted and that may have had findings or notes.
	EvictedCount       int
	IsEnabled, IsSaved bool
	Err                error
}

// Model is the root model. It only routes.
type Model struct {
	config      Config
	viewContext *ui.ViewContext
	recording   Recording

	tabs          tabs
	playback      playback
	baseline      baseline
	probeRequests probeRequestState
	notice        notice
	// selectedTarget names the target on screen. It is empty until there is one.
	selectedTarget string

	width, height int
	surface       ui.Surface
	// commands gathers what handling one message has asked Bubble Tea for.
	commands []tea.Cmd
}

// New returns the app's model, whose background work ends with ctx.
func New(ctx context.Context, config Config) *Model {
	m := &Model{config: config, tabs: tabs{entries: newTabs()},
		baseline: baseline{incident: config.Base, isExternal: config.Base != nil}}
	m.viewContext = ui.NewViewContext(ctx, m, refreshingBackend{config.Backend, m})
	m.viewContext.IsAttached, m.viewContext.IsDemo, m.viewContext.NewestIncident = config.IsAttached, config.IsDemo,
		config.Incident
	m.showIncident(config.Incident)
	if config.InitialIncident != nil && config.InitialIncident.At.Before(config.Incident.End) {
		m.playback.isFrozen, m.playback.isRewound, m.playback.at = true, true, config.InitialIncident.At
		m.showIncident(config.InitialIncident)
	}
	m.tabs.openTab(m.viewContext, selectInitialScreen(m.viewContext.Target))
	m.openFleetOnDiscovery()
	return m
}

// callbackMsg is work that a background job has handed back.
type callbackMsg func()

// Init implements tea.Model.
func (m *Model) Init() tea.Cmd { return tea.Batch(tea.RequestBackgroundColor, m.receiveCallback) }

func (m *Model) receiveCallback() tea.Msg { return callbackMsg(<-m.viewContext.Callbacks()) }

func (m *Model) queueCommand(cmd tea.Cmd) { m.commands = append(m.commands, cmd) }

// Update implements tea.Model.
func (m *Model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.BackgroundColorMsg:
		m.config.Theme.IsLight = !msg.IsDark()
	case tea.ColorProfileMsg:
		m.config.Theme.Is256Color = msg.Profile < colorprofile.TrueColor
		m.config.Theme.IsMonochrome = m.config.Theme.IsMonochrome || msg.Profile < colorprofile.ANSI
	case tea.KeyPressMsg:
		m.tabs.isUserSelected = true
		m.handleKey(msg)
	case tea.PasteMsg:
		m.viewContext.HandleInput(msg, nil)
	case tea.MouseClickMsg:
		if msg.Button == tea.MouseLeft {
			m.tabs.isUserSelected = true
			m.surface.DispatchClick(msg.X, msg.Y)
		}
	case tea.MouseWheelMsg:
		if delta := wheelDeltas[msg.Button]; delta != 0 {
			m.surface.DispatchWheel(msg.X, msg.Y, delta)
		}
	case tea.ResumeMsg:
		ui.Execute(m.viewContext, command.Resume{}, nil)
	case Update:
		m.handleUpdate(msg)
		m.openFleetOnDiscovery()
	case callbackMsg:
		msg()
		m.queueCommand(m.receiveCallback)
	case timerMsg:
		msg()
	}
	m.sendProbeRequests()
	m.scheduleNoticeExpiry()
	cmd := tea.Batch(m.commands...)
	m.commands = nil
	return m, cmd
}

var wheelDeltas = map[tea.MouseButton]int{tea.MouseWheelUp: -1, tea.MouseWheelDown: 1}

// View implements tea.Model.
func (m *Model) View() tea.View {
	m.drawFrame(m.surface.BeginFrame(m.width, m.height, m.config.Theme))
	view := tea.NewView(m.surface.Render())
	view.AltScreen, view.MouseMode = true, tea.MouseModeCellMotion
	return view
}
