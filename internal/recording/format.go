// Package recording writes an incident's events to a file and replays them.
//
// A recording is an append-only gzipped tar archive: a manifest, followed by batches. A batch is a journal with one
// event per line, then the bodies of its captures as regular files, in the same order. The gzip stream is flushed
// after each batch, so a truncated file yields every complete event, while captures still compress against earlier
// ones. There is no tar trailer, so the parts of a long session can be concatenated.
package recording

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/outfile"
	"github.com/workbench/workbench/internal/sanitize"
)

// Version is the format version. It is incremented only if an older reader would misread a file.
const Version = 1

const (
	// Extension is the suffix of generated recording names.
	Extension        = ".tar.gz"
	manifestName     = "workbench-recording.json"
	journalDirectory = "events"
	// maxEntrySize is four times the largest dump that Go writes.
	maxEntrySize = 256 << 20
)

// manifest is the first entry of each recording and of each part.
type manifest struct {
	Version int `json:"version"`
	// Part is 1-based. A later part starts by repeating the state events that still apply.
	Part int `json:"part"`
}

// journalLine is one line of a journal.
type journalLine struct {
	event.Event
	// Body is the name of the tar entry with the capture's body.
	Body string `json:"body,omitempty"`
	// Repeated is true if an earlier part also contains the event.
	Repeated bool `json:"repeated,omitempty"`
	// Dropped counts the captures just before this event that could not be written.
	Dropped int `json:"dropped,omitempty"`
}

// formatBodyName returns the entry name of a capture's body, under its target and probe. sequenceNumber makes it
// unique.
func formatBodyName(e event.Event, sequenceNumber int) string {
	return fmt.Sprintf("%s/%s/%s-%d%s",
		cmp.Or(sanitize.FileName(e.Target), "target"), cmp.Or(sanitize.FileName(string(e.Capture.Probe)), "capture"),
		e.Time.UTC().Format(outfile.TimeLayout+".000"), sequenceNumber, getBodyExtension(e.Capture))
}

func getBodyExtension(c *event.Capture) string {
	switch c.Probe {
	case event.Index:
		return ".html"
	case event.Expvar, event.Agent, event.Process:
		return ".json"
	case event.Trace:
		return ".trace"
	case event.Metrics, event.Cmdline, event.GoroutineDump, event.MemStats:
		if strings.Contains(c.ContentType, "protobuf") {
			return ".pb"
		}
		return ".txt"
	default:
		return ".pprof"
	}
}
