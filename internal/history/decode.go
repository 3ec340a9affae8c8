package history

import (
	"iter"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history/decode"
)

// Decoded is an event whose body has been parsed.
type Decoded struct {
	Event event.Event

	failure *event.Failure
	content decode.Content
}

// Decode parses an event's body, which is the expensive part of adding it. It is safe for concurrent use. A
// malformed body becomes a failure of its probe.
func Decode(e event.Event) Decoded {
	if e.Capture == nil {
		return Decoded{Event: e}
	}
	if e.Capture.Failure != nil {
		return Decoded{Event: e, failure: e.Capture.Failure}
	}
	content, err := decode.ParseCapture(e.Capture)
	if err != nil {
		return Decoded{Event: e, failure: &event.Failure{Kind: event.Malformed, Message: err.Error()}}
	}
	return Decoded{Event: e, content: content}
}

// DecodeAll decodes events concurrently, and yields them in order.
func DecodeAll(events iter.Seq[event.Event]) iter.Seq[Decoded] {
	return decode.MapParallel(events, Decode)
}
