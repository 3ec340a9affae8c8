// Package watch runs unattended. It turns findings into alerts, delivers them, and saves a recording and a report of
// each incident. It never blocks the monitor that feeds it.
package watch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/recording"
	"github.com/workbench/workbench/internal/report"
)

// Options configures a Watcher.
type Options struct {
	// Directory holds the incidents and the state of the alerts. It is created if necessary.
	Directory    string
	MaxDiskBytes int64
	// Service names what is watched, in alerts and metrics.
	Service   string
	Receivers []Receiver
	// Output gets one JSON line for each event.
	Output io.Writer
	// Log gets messages about the watcher itself. It is called from several goroutines.
	Log func(message string)
}

// Watcher follows one set of targets.
type Watcher struct {
	options Options
	buffer  *recording.Buffer
	archive archive
	store   *store
	health  *health

	// mu guards tracker and its alerts, which the deliveries and the metrics also use.
	mu      sync.Mutex
	tracker *tracker
	// deliveriesDue has one channel for each receiver.
	deliveriesDue []chan struct{}
	reportsDue    chan struct{}

	// capture is nil between incidents. Only Run's goroutine uses it.
	capture      *capture
	droppedCount int
	droppedAt    time.Time
	// unreadable has the recordings that have no report because they cannot be replayed.
	unreadable map[savedIncident]bool

	current                    atomic.Pointer[incident.Incident]
	archiveBytes, deletedCount atomic.Int64
}

// Open locks the directory, and restores the alerts that an earlier process left in it.
func Open(options Options) (*Watcher, error) {
	directory, err := filepath.Abs(options.Directory)
	if err != nil {
		return nil, err
	}
	alertStore, err := openStore(directory)
	if err != nil {
		return nil, err
	}
	w := &Watcher{
		options: options, archive: archive(directory), store: alertStore,
		buffer:     recording.NewBuffer(leadTime+discoveryDelay+outageDelay, maxBufferBytes),
		health:     &health{log: options.Log, isFailing: map[string]bool{}},
		reportsDue: make(chan struct{}, 1), unreadable: map[savedIncident]bool{},
	}
	for range options.Receivers {
		w.deliveriesDue = append(w.deliveriesDue, make(chan struct{}, 1))
	}
	restoredAlerts, err := alertStore.loadAlerts()
	if err != nil {
		options.Log("cannot restore an alert: " + err.Error())
	}
	w.tracker = newTracker(restoredAlerts, time.Now())
	return w, nil
}

// Close unlocks the directory.
func (w *Watcher) Close() error { return w.store.lock.Close() }

// AddEvent buffers one of the monitor's events. It does no I/O.
func (w *Watcher) AddEvent(e event.Event) { w.buffer.Add(e) }

// Run evaluates the incident that getIncident returns twice a second, until ctx ends or Output fails. It then completes
// the recording in progress. Alerts that are firing stay so, for the next process to resolve.
func (w *Watcher) Run(ctx context.Context, getIncident func() *incident.Incident) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var workers sync.WaitGroup
	workers.Go(func() { w.maintainArchive(ctx) })
	for i, receiver := range w.options.Receivers {
		workers.Go(func() { w.deliverEvents(ctx, receiver, w.deliveriesDue[i]) })
	}
	for tick := time.Tick(time.Second / 2); ctx.Err() == nil && err == nil; <-tick {
		err = w.processIncident(getIncident(), time.Now())
	}
	cancel()
	workers.Wait()
	if w.capture != nil {
		w.endCapture()
	}
	w.updateArchive(context.WithoutCancel(ctx))
	return err
}

func (w *Watcher) processIncident(current *incident.Incident, now time.Time) error {
	w.current.Store(current)
	events, isFiring := w.updateAlerts(listProblems(current), now)
	// The recording exists by the time that an event names it.
	w.advanceCapture(isFiring, now)
	w.reportDrops(now)
	for _, e := range events {
		line, err := json.Marshal(e)
		if err == nil {
			err = report.WriteEscapedJSON(w.options.Output, line)
		}
		if err != nil {
			return fmt.Errorf("print an event: %w", err)
		}
	}
	return nil
}

// reportDrops treats the buffer as failing for as long as it lacks a capture that it dropped.
func (w *Watcher) reportDrops(now time.Time) {
	if droppedCount := w.buffer.CountDropped(); droppedCount > w.droppedCount {
		w.droppedCount, w.droppedAt = droppedCount, now
	}
	var err error
	if now.Sub(w.droppedAt) < leadTime {
		err = errBufferFull
	}
	w.health.trackFailure("buffer every capture", err)
}

var errBufferFull = errors.New("capture buffer exceeds 128 MiB, so recordings omit captures; watch fewer targets in this process")

func (w *Watcher) updateAlerts(problems []problem, now time.Time) (events []Event, isFiring bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range w.tracker.updateAlerts(problems, now) {
		status := Resolved
		if a.isFiring() {
			status, a.Recording = Firing, w.startCapture(a)
		}
		a.isUnsaved = true
		events = append(events, a.newEvent(status))
	}
	if len(events) > 0 {
		for _, due := range w.deliveriesDue {
			signalChannel(due)
		}
	}
	w.removeFinishedAlerts(now)
	w.saveAlerts()
	return events, slices.ContainsFunc(w.tracker.alerts, (*alert).isFiring)
}

// saveAlerts stores the alerts that have changed, or that could not be stored before. It needs mu.
func (w *Watcher) saveAlerts() {
	var firstErr error
	for _, a := range w.tracker.alerts {
		if a.isUnsaved {
			err := w.store.saveAlert(a)
			a.isUnsaved, firstErr = err != nil, cmp.Or(firstErr, err)
		}
	}
	w.health.trackFailure("save an alert", firstErr)
}

// signalChannel signals a channel of capacity 1 without blocking.
func signalChannel(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
