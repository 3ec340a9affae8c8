package watch

import (
	"context"
	"errors"
	"time"

	"github.com/workbench/workbench/internal/recording"
	"github.com/workbench/workbench/internal/units"
)

const (
	// leadTime is how long before its first problem a recording starts.
	leadTime = 2 * time.Minute
	// maxRecordingTime ends the recording of a chronic fault. It counts from the newest alert.
	maxRecordingTime = 10 * time.Minute
	// firstReportDelay is how long the evidence that a finding requests takes to arrive.
	firstReportDelay = 20 * time.Second
	maxBufferBytes   = 128 << 20
)

// capture is the incident that is being recorded.
type capture struct {
	path string
	// recorder is nil until the file could be created.
	recorder    *recording.Recorder
	lastFiredAt time.Time
	hasReport   bool
}

// startCapture returns the path of the recording for an alert that has fired, and starts one if necessary.
func (w *Watcher) startCapture(a *alert) string {
	if w.capture == nil {
		w.capture = &capture{path: w.archive.newPath(a.FiredAt)}
		w.buffer.StartBacklog(a.firstSeen.Add(-leadTime))
	}
	w.capture.lastFiredAt, w.capture.hasReport = a.FiredAt, false
	return w.capture.path
}

// advanceCapture writes the new events, and ends the recording once its incident is over or it reaches a limit. While
// writes fail, it keeps the events in memory and retries at the next call.
func (w *Watcher) advanceCapture(isFiring bool, now time.Time) {
	c := w.capture
	if c == nil || !w.health.trackFailure("write the recording", w.writeCapture()) {
		return
	}
	elapsed, maxBytes := now.Sub(c.lastFiredAt), w.options.MaxDiskBytes/4
	switch {
	case c.recorder.Status().Size >= maxBytes:
		w.options.Log("ended " + c.path + " at " + units.Bytes.Format(float64(maxBytes)) + ", a quarter of --max-disk")
		w.endCapture()
	case !isFiring || elapsed >= maxRecordingTime:
		w.endCapture()
	case !c.hasReport && elapsed >= firstReportDelay:
		c.hasReport = true
		w.requestReports()
	}
}

func (w *Watcher) writeCapture() (err error) {
	if w.capture.recorder == nil {
		w.capture.recorder, err = recording.Create(w.capture.path)
	}
	if err != nil {
		return err
	}
	return w.buffer.Drain(w.capture.recorder)
}

func (w *Watcher) endCapture() {
	err := w.writeCapture()
	if w.capture.recorder != nil {
		err = errors.Join(err, w.capture.recorder.Close())
	}
	w.health.trackFailure("write the recording", err)
	w.buffer.StopBacklog()
	w.capture = nil
	w.requestReports()
}

func (w *Watcher) requestReports() { signalChannel(w.reportsDue) }

// maintainArchive writes reports and enforces the disk limit until ctx ends. It also completes what an earlier process
// left without a report.
func (w *Watcher) maintainArchive(ctx context.Context) {
	const retryInterval = time.Minute
	for {
		w.updateArchive(ctx)
		select {
		case <-ctx.Done():
			return
		case <-w.reportsDue:
		case <-time.After(retryInterval):
		}
	}
}

func (w *Watcher) updateArchive(ctx context.Context) {
	incidents, _, err := w.archive.listIncidents()
	for _, savedIncident := range incidents {
		if savedIncident.isReportCurrent || w.unreadable[savedIncident] {
			continue
		}
		reportErr := writeReport(ctx, savedIncident.path)
		if ctx.Err() != nil {
			return
		}
		if errors.Is(reportErr, errUnreadable) {
			w.unreadable[savedIncident] = true
		}
		err = errors.Join(err, reportErr)
	}
	w.health.trackFailure("write a report", err)
	// The next recording may take a quarter of the limit.
	deletedPaths, totalBytes, err := w.archive.evictIncidents(w.options.MaxDiskBytes * 3 / 4)
	w.health.trackFailure("delete old incidents", err)
	for _, path := range deletedPaths {
		w.options.Log("deleted " + path + " and its report to stay within --max-disk")
	}
	w.archiveBytes.Store(totalBytes)
	w.deletedCount.Add(int64(len(deletedPaths)))
}
