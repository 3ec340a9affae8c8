package recording

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
)

// Replay is the incident log rebuilt from a recording's events.
type Replay struct {
	*incident.Log
	indexes []*index
	// appendPosition is nil unless one of the files can be appended to.
	appendPosition *appendPosition
}

// Load replays the recordings at paths as one incident, such as the parts of a session or separately recorded
// replicas. Settings in overrides replace the recorded ones.
func Load(ctx context.Context, paths []string, overrides ...event.Event) (*Replay, error) {
	replay := &Replay{Log: incident.NewLog()}
	var readers []*Reader
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		reader, err := NewReader(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		fileIndex := &index{}
		reader.onMember = func(offset int64, firstEventTime time.Time, clockOffset time.Duration) {
			fileIndex.addEntry(checkpoint{path, offset, firstEventTime, clockOffset})
		}
		readers, replay.indexes = append(readers, reader), append(replay.indexes, fileIndex)
	}
	for _, r := range readers {
		r.hasEarlierPart = slices.ContainsFunc(readers, func(other *Reader) bool {
			return other.session == r.session && other.firstPart < r.firstPart
		})
	}
	if err := replay.replayEvents(ctx, readers, overrides); err != nil {
		return nil, fmt.Errorf("%s: %w", paths[0], err)
	}
	// Annotations are timestamped at the incident's end, so they are appended to the file with the latest event.
	for i, r := range readers {
		if r.readErr == nil && !r.lastEventTime.Before(replay.Now().End) {
			replay.appendPosition = &appendPosition{paths[i], r.session, r.source.source.byteCount, r.clock.Offset}
		}
	}
	return replay, nil
}

// Read is Load for a recording that can be read only once, such as a pipe.
func Read(ctx context.Context, r io.Reader, overrides ...event.Event) (*Replay, error) {
	reader, err := NewReader(r)
	if err != nil {
		return nil, err
	}
	replay := &Replay{Log: incident.NewLog()}
	return replay, replay.replayEvents(ctx, []*Reader{reader}, overrides)
}

func (r *Replay) replayEvents(ctx context.Context, readers []*Reader, overrides []event.Event) error {
	overridden := map[event.SettingName]bool{}
	for _, e := range overrides {
		r.Add(history.Decode(e))
		if e.Setting != nil {
			overridden[e.Setting.Name] = true
		}
	}
	events := readers[0].Events()
	for _, reader := range readers[1:] {
		events = mergeByTime(events, reader.Events())
	}
	var isCaptured bool
	for d := range history.DecodeAll(events) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if d.Event.Setting == nil || !overridden[d.Event.Setting.Name] {
			r.Add(d)
		}
		isCaptured = isCaptured || d.Event.Capture != nil
	}
	for _, reader := range readers {
		r.Notices = append(r.Notices, reader.Notices()...)
	}
	switch corruption := readers[0].corruptionError(); {
	case isCaptured:
		return nil
	case corruption != nil:
		return fmt.Errorf("the recording is corrupt before its first capture: %w", corruption)
	}
	return errors.New("the recording ends before its first complete capture")
}

// mergeByTime merges two event sequences by time, preserving the order within each.
func mergeByTime(a, b iter.Seq[event.Event]) iter.Seq[event.Event] {
	return func(yield func(event.Event) bool) {
		next, stop := iter.Pull(b)
		defer stop()
		pending, hasMore := next()
		for e := range a {
			for ; hasMore && pending.Time.Before(e.Time); pending, hasMore = next() {
				if !yield(pending) {
					return
				}
			}
			if !yield(e) {
				return
			}
		}
		for hasMore && yield(pending) {
			pending, hasMore = next()
		}
	}
}

// ReadRange reads the recorded events in [from, to] and calls visit for each, until it returns false.
func (r *Replay) ReadRange(from, to time.Time, visit func(event.Event) bool) error {
	hasMore := true
	for _, checkpoints := range r.indexes {
		err := checkpoints.visitRange(from, to, func(e event.Event) bool {
			hasMore = visit(e)
			return hasMore
		})
		if err != nil || !hasMore {
			return err
		}
	}
	return nil
}
