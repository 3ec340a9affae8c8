package recording

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/workbench/workbench/internal/event"
)

// index maps event times to file offsets. It is used to re-read profiles that history has downsampled.
type index struct {
	mu          sync.Mutex
	checkpoints []checkpoint
}

// checkpoint is the offset of a gzip member, with the time of its first event.
type checkpoint struct {
	path           string
	offset         int64
	firstEventTime time.Time
	// clockOffset is the correction for backward clock steps that precede the offset.
	clockOffset time.Duration
}

func (idx *index) addEntry(m checkpoint) {
	idx.mu.Lock()
	defer idx.mu.Unlock()
	idx.checkpoints = append(idx.checkpoints, m)
}

// relocateEntries updates the checkpoints after the parts were joined into one file at partOffsets.
func (idx *index) relocateEntries(partOffsets map[string]int64, to string) {
	idx.mu.Lock()
	defer idx.mu.Unlock()
	var checkpoints []checkpoint
	for _, m := range idx.checkpoints {
		if start, isRetained := partOffsets[m.path]; isRetained {
			checkpoints = append(checkpoints, checkpoint{to, start + m.offset, m.firstEventTime, m.clockOffset})
		}
	}
	idx.checkpoints = checkpoints
}

// maxReordering is how far an event's time may precede those of events recorded before it.
const maxReordering = 10 * time.Second

// visitRange calls visit for each event in [from, to], until it returns false.
func (idx *index) visitRange(from, to time.Time, visit func(event.Event) bool) error {
	idx.mu.Lock()
	checkpoints := slices.Clip(idx.checkpoints)
	idx.mu.Unlock()
	for len(checkpoints) > 1 && checkpoints[1].firstEventTime.Before(from.Add(-maxReordering)) {
		checkpoints = checkpoints[1:]
	}
	for i, m := range checkpoints {
		if i > 0 && m.path == checkpoints[i-1].path {
			continue
		}
		hasMore, err := m.readEvents(func(e event.Event) bool {
			if e.Time.Before(from) || e.Time.After(to) {
				return !e.Time.After(to.Add(maxReordering))
			}
			return visit(e)
		})
		if err != nil || !hasMore {
			return err
		}
	}
	return nil
}

// readEvents calls visit for each event from the checkpoint to the end of its file. An evicted part has none.
func (m checkpoint) readEvents(visit func(event.Event) bool) (hasMore bool, err error) {
	file, err := os.Open(m.path)
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	}
	if err != nil {
		return false, err
	}
	defer file.Close()
	if _, err := file.Seek(m.offset, io.SeekStart); err != nil {
		return false, err
	}
	reader := newReader(file)
	reader.clock.Offset = m.clockOffset
	for e := range reader.Events() {
		if !visit(e) {
			return false, nil
		}
	}
	return true, nil
}

// ReadRange reads the recorded events in [from, to] and calls visit for each, until it returns false.
func (r *Recorder) ReadRange(from, to time.Time, visit func(event.Event) bool) error {
	return r.index.visitRange(from, to, visit)
}
