package recording

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/outfile"
	"github.com/workbench/workbench/internal/units"
)

// flushInterval bounds the events lost on SIGKILL. At a shorter one, journals would take more space than captures.
const flushInterval = 250 * time.Millisecond

// Recorder writes events to a recording in the background. It is safe for concurrent use.
type Recorder struct {
	queue   queue
	status  atomic.Pointer[Status]
	stop    func()
	stopped chan struct{}

	// writeMutex guards the fields below, and is held during disk I/O.
	writeMutex sync.Mutex
	encoder    *encoder
	// file is nil while an automatic recording has no part open.
	file *lockedFile
	path string
	size int64
	// session is nil once the recording is outside the cache.
	session      *session
	index        index
	evictedPaths []string
	isClosed     bool
}

// Status is the state of a recording.
type Status struct {
	// Path is empty until there is a file.
	Path string
	Size int64
	// Saved is true if the file is outside the cache, and so is never evicted.
	Saved bool
	// Err is the current write error. Writes are retried, and events are queued meanwhile.
	Err error
	// DroppedCount counts the captures discarded because the queue was full.
	DroppedCount int
	// EvictedPaths names the recordings with findings or notes that were deleted to keep the cache under its limit.
	EvictedPaths []string
}

// String returns the recording's path, size and errors, for printing at exit. It may be empty.
func (s Status) String() string {
	var text string
	switch size := units.Bytes.Format(float64(s.Size)); {
	case s.Path != "" && s.Saved:
		text = fmt.Sprintf("Recorded %s in %s", size, s.Path)
	case s.Path != "":
		text = fmt.Sprintf("Recorded %s in %s\nThe cache is limited to %s: move the file to keep it", size, s.Path,
			units.Bytes.Format(MaxCacheBytes))
	case s.Err != nil:
		return "Nothing was recorded: " + s.Err.Error()
	}
	if s.Err != nil {
		text += "\nThe last events were not written: " + s.Err.Error()
	} else if s.DroppedCount > 0 {
		text += "\nIt lacks " + units.FormatCount(s.DroppedCount, "capture") +
			" dropped because of write errors or a slow disk"
	}
	if len(s.EvictedPaths) > 0 {
		text = strings.TrimPrefix(text+"\n"+s.EvictionNotice(), "\n")
	}
	return text
}

// EvictionNotice lists the evicted recordings in one sentence. It is empty if there are none.
func (s Status) EvictionNotice() string {
	if len(s.EvictedPaths) == 0 {
		return ""
	}
	return "The recording cache is full. Deleted, with any findings and notes: " + strings.Join(s.EvictedPaths, ", ")
}

// Create starts a recording at path. It replaces an existing file, unless that is a recording.
func Create(path string) (*Recorder, error) {
	openedFile, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, outfile.Mode)
	if err != nil {
		return nil, err
	}
	file, err := lockFile(openedFile)
	if err != nil {
		return nil, err
	}
	r := &Recorder{encoder: newEncoder(newStem("", time.Now())), file: file, path: path}
	if err := errors.Join(truncateFile(file), r.encoder.writeManifest(1, time.Now())); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if err := r.writePending(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return r.start(), nil
}

// truncateFile empties a regular file and restricts its mode, unless it is a recording. A pipe is left unchanged.
func truncateFile(file *lockedFile) error {
	if !isRegularFile(file.Name()) {
		return nil
	}
	if IsRecording(file.Name()) {
		return newOverwriteError(file.Name())
	}
	// Chmod fails on a file system without modes, such as FAT. Recording proceeds there.
	_ = file.Chmod(outfile.Mode)
	return file.Truncate(0)
}

func (r *Recorder) start() *Recorder {
	quit := make(chan struct{})
	r.stop, r.stopped = sync.OnceFunc(func() { close(quit) }), make(chan struct{})
	r.publishStatus(nil)
	go func() {
		defer close(r.stopped)
		ticker := time.NewTicker(flushInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				_ = r.Flush() // Status has the error.
			case <-quit:
				return
			}
		}
	}()
	return r
}

// Add records e, which must not be modified afterwards. It never blocks on disk I/O.
func (r *Recorder) Add(e event.Event) { r.queue.enqueueEvent(e) }

// Status returns the recording's state. It never blocks on disk I/O.
func (r *Recorder) Status() Status {
	status := *r.status.Load()
	status.DroppedCount = r.queue.droppedCount()
	return status
}

func (r *Recorder) publishStatus(err error) {
	if cause, ok := errors.AsType[*fs.PathError](err); ok && cause.Path == r.path {
		err = cause.Err
	}
	r.status.Store(&Status{Path: r.path, Size: r.size, Saved: r.session == nil, Err: err,
		EvictedPaths: slices.Clip(r.evictedPaths)})
}

// Flush writes the events added so far.
func (r *Recorder) Flush() error {
	r.writeMutex.Lock()
	defer r.writeMutex.Unlock()
	if r.isClosed {
		return nil
	}
	err := r.flush()
	r.publishStatus(err)
	return err
}

func (r *Recorder) flush() error {
	// Retry the bytes of a failed write first. Until that succeeds, new events stay in the bounded queue.
	if err := r.writePending(); err != nil {
		return err
	}
	if r.session != nil && (r.file == nil || r.size >= r.session.maxPartSize()) {
		if err := r.rotatePart(); err != nil {
			return err
		}
	}
	lines := r.queue.dequeueAll()
	if len(lines) == 0 {
		return nil
	}
	if r.session != nil {
		r.session.trackState(lines)
	}
	if r.encoder.memberBytes == 0 {
		r.index.addEntry(checkpoint{path: r.path, offset: r.size + int64(r.encoder.pending.Len()),
			firstEventTime: lines[0].Time})
	}
	err := errors.Join(r.encoder.writeBatch(lines), r.writePending())
	if r.encoder.memberBytes == 0 {
		// Syncing bounds the loss on a power failure. It fails for a pipe.
		_ = r.file.Sync()
	}
	return err
}

// writePending writes the encoder's pending bytes. Any that were not written stay pending.
func (r *Recorder) writePending() error {
	if r.file == nil {
		return nil
	}
	n, err := r.encoder.pending.WriteTo(r.file)
	r.size += n
	if r.encoder.pending.Len() == 0 && r.encoder.pending.Cap() > targetMemberSize {
		r.encoder.pending = bytes.Buffer{}
	}
	return err
}

// finishFile closes the gzip stream, so that tar extracts the file without an error.
func (r *Recorder) finishFile() error {
	return errors.Join(r.encoder.endMember(), r.writePending())
}

// Close writes the queued events and closes the file. It deletes an automatic recording if no target ever
// responded.
func (r *Recorder) Close() error {
	r.stop()
	<-r.stopped
	r.writeMutex.Lock()
	defer r.writeMutex.Unlock()
	if r.isClosed {
		return nil
	}
	r.isClosed = true
	err := r.flush()
	if err == nil {
		err = r.finishFile()
	}
	if r.file != nil {
		err = errors.Join(err, r.file.Close())
	}
	if r.session != nil && !r.session.hasEvidence && err == nil {
		r.session.removeParts()
		r.path = ""
	} else if r.session != nil && err == nil {
		r.session.classifyPart(r.path)
	}
	r.publishStatus(err)
	return err
}
