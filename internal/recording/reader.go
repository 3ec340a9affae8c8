package recording

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/units"
)

// ErrNotRecording is returned for a file in any other format.
var ErrNotRecording = errors.New("not a workbench recording")

// IsRecording reports whether path is a recording of any version. It is false for a pipe, which reading would consume.
func IsRecording(path string) bool {
	if !isRegularFile(path) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	zip, err := gzip.NewReader(file)
	if err != nil {
		return false
	}
	header, err := tar.NewReader(zip).Next()
	return err == nil && isManifest(header)
}

func isManifest(h *tar.Header) bool { return path.Base(h.Name) == manifestName }

// Reader reads a recording's events, up to any truncation or corruption.
type Reader struct {
	source  *memberReader
	archive *tar.Reader
	// firstPart is the part that the file starts with, and part the one being read.
	firstPart, part int
	// session is the archive's root directory, which all parts of a session share.
	session string
	// hasEarlierPart is true if an earlier part of the session is also being read.
	hasEarlierPart bool
	droppedCount   int
	lastEventTime  time.Time
	// readErr is the error that ended reading, or nil at a clean end of file.
	readErr error
	// onMember, if set, is called for each gzip member at which reading could resume.
	onMember func(offset int64, first time.Time, clockOffset time.Duration)
	clock    event.ReplayClock
}

func newReader(r io.Reader) *Reader {
	source := newMemberReader(r)
	return &Reader{source: source, archive: tar.NewReader(source)}
}

// NewReader returns a Reader, or an error if r is not a recording of a supported version.
func NewReader(r io.Reader) (*Reader, error) {
	reader := newReader(r)
	header, err := reader.archive.Next()
	if err != nil || !isManifest(header) {
		return nil, ErrNotRecording
	}
	err = reader.readManifest(header)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		reader.readErr = err
	} else if err != nil {
		return nil, err
	}
	reader.firstPart, reader.session = reader.part, path.Dir(header.Name)
	return reader, nil
}

func (r *Reader) readManifest(header *tar.Header) error {
	data, err := r.readContent(header)
	if err != nil {
		return err
	}
	// A newer version may have changed any other field.
	var manifestVersion struct{ Version int }
	if json.Unmarshal(data, &manifestVersion) == nil && manifestVersion.Version > Version {
		return fmt.Errorf("unsupported recording format version %d (the maximum is %d): upgrade workbench",
			manifestVersion.Version, Version)
	}
	var m manifest
	if json.Unmarshal(data, &m) != nil || m.Version < 1 {
		return fmt.Errorf("%w: %s has no version field", ErrNotRecording, manifestName)
	}
	r.part = m.Part
	return nil
}

// readContent returns the current entry's data. After an error, it returns the bytes read so far.
func (r *Reader) readContent(header *tar.Header) ([]byte, error) {
	if header.Size > maxEntrySize {
		return nil, fmt.Errorf("archive entry size %s exceeds the limit of %s",
			units.Bytes.Format(float64(header.Size)), units.Bytes.Format(maxEntrySize))
	}
	data := make([]byte, header.Size)
	n, err := io.ReadFull(r.archive, data)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return data[:n], err
}

// Events yields the events in order. It can be ranged over once.
func (r *Reader) Events() iter.Seq[event.Event] {
	return func(yield func(event.Event) bool) {
		for r.readErr == nil {
			r.readErr = r.readEntry(yield)
		}
		if errors.Is(r.readErr, io.EOF) || errors.Is(r.readErr, errIterationStopped) {
			r.readErr = nil
		}
	}
}

var errIterationStopped = errors.New("iteration stopped by the caller")

func (r *Reader) readEntry(yield func(event.Event) bool) error {
	header, err := r.archive.Next()
	switch {
	case err != nil:
		return err
	case isManifest(header):
		return r.readManifest(header)
	case path.Base(path.Dir(header.Name)) != journalDirectory || path.Ext(header.Name) != ".jsonl":
		return nil
	}
	offset, opensMember := r.source.memberOffset, r.source.consumedBytes == tarBlockSize
	journal, truncationErr := r.readContent(header)
	for text := range bytes.Lines(journal) {
		if truncationErr != nil && !bytes.HasSuffix(text, []byte("\n")) {
			break
		}
		l, err := r.readLine(text)
		if err != nil {
			return err
		}
		if l.Repeated && (r.hasEarlierPart || r.part != r.firstPart) {
			continue
		}
		l.Event = r.clock.Correct(l.Event)
		if opensMember && r.onMember != nil && !l.Repeated {
			r.onMember(offset, l.Time, r.clock.Offset)
		}
		opensMember, r.droppedCount = false, r.droppedCount+l.Dropped
		if l.Time.After(r.lastEventTime) {
			r.lastEventTime = l.Time
		}
		if !yield(l.Event) {
			return errIterationStopped
		}
	}
	return truncationErr
}

// tarBlockSize is the size of a tar header.
const tarBlockSize = 512

func (r *Reader) readLine(text []byte) (l journalLine, err error) {
	if err := json.Unmarshal(text, &l); err != nil {
		return l, fmt.Errorf("decode event: %w", err)
	}
	if l.Body == "" || l.Capture == nil {
		return l, nil
	}
	header, err := r.archive.Next()
	switch {
	case errors.Is(err, io.EOF):
		return l, io.ErrUnexpectedEOF
	case err != nil:
		return l, err
	case !strings.HasSuffix(header.Name, "/"+l.Body):
		return l, fmt.Errorf("archive entry %q is missing", l.Body)
	}
	l.Capture.Body, err = r.readContent(header)
	return l, err
}

// Notices returns a sentence for each kind of data missing from the events read so far.
func (r *Reader) Notices() []string {
	var notices []string
	if r.firstPart > 1 && !r.hasEarlierPart {
		notices = append(notices,
			fmt.Sprintf("The recording starts at part %d of a long session, without the earlier captures.",
				r.firstPart))
	}
	if r.droppedCount > 0 {
		notices = append(notices, "The recording lacks "+units.FormatCount(r.droppedCount,
			"capture")+" dropped because of write errors or a slow disk.")
	}
	switch last := r.lastEventTime.UTC().Format(time.TimeOnly); {
	case r.corruptionError() != nil:
		notices = append(notices, fmt.Sprintf("The recording is corrupt (%v). Nothing after %s UTC could be read.",
			r.corruptionError(), last))
	case r.readErr != nil:
		notices = append(notices,
			"The recording is truncated or still being written. It was read up to its last complete capture, at "+last+" UTC.")
	}
	return notices
}

// corruptionError returns the error that ended reading, or nil if the file is only truncated.
func (r *Reader) corruptionError() error {
	if errors.Is(r.readErr, io.ErrUnexpectedEOF) {
		return nil
	}
	return r.readErr
}
