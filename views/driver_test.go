package views

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	tea "charm.land/bubbletea/v2"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/source"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/ui"
	"github.com/workbench/workbench/views/ui/uitest"
)

// driver runs the whole model without a terminal, over a real log.
type driver struct {
	testing.TB
	*Model

	mu           sync.Mutex
	log          *incident.Log
	transform    func(*incident.Incident) *incident.Incident
	sentCommands []any
}

func keepDiagnosis(i *incident.Incident) *incident.Incident { return i }

var checkout = fakeService{name: "checkout:6060", durationSeconds: 55}

func newDriver(t testing.TB, transform func(*incident.Incident) *incident.Incident, services ...fakeService) *driver {
	d := &driver{TB: t, log: incident.NewLog(), transform: transform}
	for _, s := range services {
		s.addEvents(t, d.log)
	}
	d.restart(Config{IsAttached: true, Targets: []string{checkout.name}})
	return d
}

func (d *driver) restart(config Config) {
	config.Incident, config.Backend = d.transform(d.log.Now()), fakeBackend{driver: d}
	d.Model = New(d.Context(), config)
	d.resize(120, 36)
	d.sendUpdate()
}

// fakeBackend executes commands against the driver's log.
type fakeBackend struct {
	command.Backend
	*driver
}

// recordCommand appends cmd to the driver's commands, and locks the driver until unlock is called.
func (d *driver) recordCommand(cmd any) (unlock func()) {
	d.mu.Lock()
	d.sentCommands = append(d.sentCommands, cmd)
	return d.mu.Unlock
}

func (d fakeBackend) Seek(_ context.Context, cmd command.Seek) (*incident.Incident, error) {
	defer d.recordCommand(cmd)()
	if cmd.At.IsZero() {
		return d.transform(d.log.Now()), nil
	}
	return d.transform(d.log.At(cmd.At)), nil
}

func (d fakeBackend) Submit(_ context.Context, cmd command.Submit) (command.Nothing, error) {
	defer d.recordCommand(cmd)()
	cmd.Event.Time = d.log.Now().End
	d.log.Add(history.Decode(cmd.Event))
	return command.Nothing{}, nil
}

func (d fakeBackend) Export(_ context.Context, cmd command.Export) (string, error) {
	defer d.recordCommand(cmd)()
	return "report." + cmd.Format, nil
}

func (d fakeBackend) GetTraceRisk(_ context.Context, cmd command.GetTraceRisk) (string, error) {
	defer d.recordCommand(cmd)()
	return "this release can crash", nil
}

func (d fakeBackend) Predict(_ context.Context, cmd command.Predict) (command.Cost, error) {
	defer d.recordCommand(cmd)()
	return command.Cost{CPU: 540e6, Pause: 170e6}, nil
}

func (d fakeBackend) RequestProbes(_ context.Context, cmd command.RequestProbes) (command.Nothing, error) {
	defer d.recordCommand(cmd)()
	return command.Nothing{}, nil
}

func (d fakeBackend) Capture(_ context.Context, cmd command.Capture) (command.Nothing, error) {
	defer d.recordCommand(cmd)()
	return command.Nothing{}, nil
}

func (d fakeBackend) EnableTraces(_ context.Context, cmd command.EnableTraces) (command.Nothing, error) {
	defer d.recordCommand(cmd)()
	return command.Nothing{}, nil
}

func (d fakeBackend) Summarize(_ context.Context, cmd command.Summarize) (string, error) {
	defer d.recordCommand(cmd)()
	return "", nil
}

func (d fakeBackend) Restore(_ context.Context, cmd command.Restore) (*history.Snapshot, error) {
	defer d.recordCommand(cmd)()
	return cmd.Target, nil
}

func (d fakeBackend) CheckPermission(_ context.Context, cmd command.CheckPermission) (command.Permission, error) {
	defer d.recordCommand(cmd)()
	return command.Permission{}, nil
}

func (d fakeBackend) ReadSource(_ context.Context, cmd command.ReadSource) (source.Listing, error) {
	defer d.recordCommand(cmd)()
	return source.Listing{}, errors.ErrUnsupported
}

func (d fakeBackend) SaveFile(_ context.Context, cmd command.SaveFile) (string, error) {
	defer d.recordCommand(cmd)()
	return "", errors.ErrUnsupported
}

func (d fakeBackend) SaveRecording(_ context.Context, cmd command.SaveRecording) (string, error) {
	defer d.recordCommand(cmd)()
	return "", errors.ErrUnsupported
}

// listSentCommands lists the commands of one type.
func listSentCommands[I any](d *driver) (commands []I) {
	for _, cmd := range d.sentCommands {
		if typedCommand, ok := cmd.(I); ok {
			commands = append(commands, typedCommand)
		}
	}
	return commands
}

// sendMessage delivers a message, waits for the work that it starts, and returns the screen.
func (d *driver) sendMessage(msg tea.Msg) string {
	d.Update(msg)
	for d.View(); d.viewContext.HasPendingWork(); d.View() {
		d.Update(callbackMsg(<-d.viewContext.Callbacks()))
	}
	return d.surface.Text()
}

func (d *driver) sendUpdate() string {
	return d.sendMessage(Update{Incident: d.transform(d.log.Now()),
		Recording: Recording{IsEnabled: d.config.IsAttached}})
}

func (d *driver) resize(w, h int) string {
	return d.sendMessage(tea.WindowSizeMsg{Width: w, Height: h})
}

func (d *driver) pressKeys(keys string) (screen string) {
	for key := range strings.FieldsSeq(keys) {
		screen = d.sendMessage(uitest.Key(key))
	}
	return screen
}

func (d *driver) paste(text string) string { return d.sendMessage(tea.PasteMsg{Content: text}) }

// click clicks the first occurrence of text.
func (d *driver) click(text string) string {
	d.Helper()
	lines := strings.Split(d.surface.Text(), "\n")
	y := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, text) })
	if y < 0 {
		d.Fatalf("no text %q to click:\n%s", text, d.surface.Text())
	}
	prefix, _, _ := strings.Cut(lines[y], text)
	return d.sendMessage(tea.MouseClickMsg{X: ui.Width(prefix), Y: y, Button: tea.MouseLeft})
}

func (d *driver) assertContains(screen string, texts ...string) {
	d.Helper()
	for _, text := range texts {
		if !strings.Contains(screen, text) {
			d.Fatalf("the screen lacks %q:\n%s", text, screen)
		}
	}
}

func (d *driver) assertNotContains(screen, text string) {
	d.Helper()
	if strings.Contains(screen, text) {
		d.Fatalf("the screen shows %q:\n%s", text, screen)
	}
}

// findCursorRow returns the line that the cursor is on.
func findCursorRow(screen string) string {
	_, suffix, _ := strings.Cut(screen, "▍")
	row, _, _ := strings.Cut(suffix, "\n")
	return row
}
