package recording

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/outfile"
	"github.com/workbench/workbench/internal/sanitize"
)

// session is the state of an automatic recording. It is written in parts, so that the cache can evict the oldest
// hours of a session that runs for days.
type session struct {
	cache cache
	// cacheErr is set if the cache directory cannot be determined.
	cacheErr error
	baseName string
	parts    []string
	// stateEvents holds the events that each later part repeats, so that it can be replayed alone.
	stateEvents []journalLine
	hasEvidence bool
	// isAnnotated is true once the session has a note, a change or an answer, which every later part repeats.
	isAnnotated bool
	// getIncident returns the current analysis. While it is nil, every part counts as having findings.
	getIncident func() *incident.Incident
	// partStart is the time of the current part's first event, or zero before there is one.
	partStart time.Time
}

// NewAutomatic starts a recording in the user's cache directory, named after subject. Monitoring must continue if
// recording fails, so errors are reported only by Status.
func NewAutomatic(subject string) *Recorder {
	directory, err := FindCacheDirectory()
	return newAutomaticRecorder(&session{cache: cache{directory, MaxCacheBytes}, cacheErr: err}, subject)
}

func newAutomaticRecorder(s *session, subject string) *Recorder {
	now := time.Now()
	s.baseName = newStem(subject, now)
	return (&Recorder{encoder: newEncoder(newStem("", now)), session: s}).start()
}

const stemPrefix = "workbench-"

func newStem(subject string, at time.Time) string {
	return stemPrefix + strings.TrimPrefix(sanitize.FileName(subject)+"-", "-") + at.UTC().Format(outfile.TimeLayout)
}

func (s *session) maxPartSize() int64 { return s.cache.maxPartSize() }

func (s *session) trackState(lines []journalLine) {
	if s.partStart.IsZero() {
		s.partStart = lines[0].Time
	}
	for _, l := range lines {
		// Waivers are excluded because the config file adds them to every session.
		s.isAnnotated = s.isAnnotated || l.Note != nil || l.Change != nil ||
			l.Answer != nil && l.Answer.Reply != event.Waived
		hasSucceeded := l.Capture != nil && l.Capture.Failure == nil
		s.hasEvidence = s.hasEvidence || hasSucceeded || l.Note != nil
		if !isStateEvent(l.Event) {
			continue
		}
		s.stateEvents = slices.DeleteFunc(s.stateEvents, func(old journalLine) bool {
			return isSuperseding(l.Event, old.Event)
		})
		s.stateEvents = append(s.stateEvents, journalLine{Event: l.Event, Repeated: true})
	}
}

// isStateEvent reports whether e is needed to interpret later events.
func isStateEvent(e event.Event) bool {
	return e.Capture == nil || e.Capture.Failure == nil && e.Capture.Probe == event.Cmdline
}

func isSuperseding(e, old event.Event) bool {
	sameSetting := e.Setting != nil && old.Setting != nil && e.Setting.Name == old.Setting.Name
	return e.Target == old.Target && (sameSetting || e.Capture != nil && old.Capture != nil)
}

func (s *session) removeParts() {
	for _, path := range s.parts {
		_ = removeFromCache(path) // A part that remains is evicted later.
	}
}

func (r *Recorder) rotatePart() error {
	s := r.session
	if s.cacheErr != nil {
		return s.cacheErr
	}
	if r.file != nil {
		if err := r.finishFile(); err != nil {
			return err
		}
		err := r.file.Close()
		r.file = nil
		if err != nil {
			return err
		}
		s.classifyPart(r.path)
	}
	evictedPaths, err := s.cache.evictRecordings()
	r.evictedPaths = append(r.evictedPaths, evictedPaths...)
	if err != nil {
		return err
	}
	baseName := s.baseName
	if len(s.parts) > 0 {
		baseName += fmt.Sprintf("-part%d", len(s.parts)+1)
	}
	file, err := createRecordingFile(s.cache.directory, baseName)
	if err != nil {
		return err
	}
	r.file, r.path, r.size, s.parts = file, file.Name(), 0, append(s.parts, file.Name())
	err = r.encoder.writeManifest(len(s.parts), time.Now())
	if len(s.stateEvents) > 0 {
		err = errors.Join(err, r.encoder.writeBatch(s.stateEvents), r.encoder.endMember())
	}
	return errors.Join(err, r.writePending())
}

// Save joins the parts of an automatic recording into a new file in directory, continues recording to that file,
// and returns its path. It blocks on disk I/O. For a recording that is already saved, it returns the existing path.
func (r *Recorder) Save(directory string) (string, error) {
	r.writeMutex.Lock()
	defer r.writeMutex.Unlock()
	if r.session == nil {
		return r.path, nil
	}
	if r.isClosed {
		return "", errors.New("save recording: the recorder is closed")
	}
	if err := r.moveToDirectory(directory); err != nil {
		return "", fmt.Errorf("save recording: %w", err)
	}
	// Write any events that were queued because the cache's disk was full.
	err := r.flush()
	r.publishStatus(err)
	return r.path, err
}

func (r *Recorder) moveToDirectory(directory string) error {
	directory, err := filepath.Abs(directory)
	if err != nil {
		return err
	}
	file, err := createRecordingFile(directory, r.session.baseName)
	if err != nil {
		return err
	}
	partOffsets, size, err := r.joinParts(file.File)
	if err == nil && len(partOffsets) == 0 {
		err = r.encoder.writeManifest(1, time.Now())
	}
	if err != nil {
		return errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	if r.file != nil {
		_ = r.file.Close() // The copy has been synced.
	}
	r.session.removeParts()
	r.index.relocateEntries(partOffsets, file.Name())
	r.file, r.path, r.size, r.session = file, file.Name(), size, nil
	return nil
}

// joinParts copies the parts that have not been evicted to destination, and returns the offset of each.
func (r *Recorder) joinParts(destination *os.File) (partOffsets map[string]int64, size int64, err error) {
	partOffsets = map[string]int64{}
	for _, path := range r.session.parts {
		part, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) && (path != r.path || r.file == nil) {
			continue
		}
		if err != nil {
			return nil, 0, err
		}
		n, err := io.Copy(destination, part)
		if err := errors.Join(err, part.Close()); err != nil {
			return nil, 0, err
		}
		partOffsets[path], size = size, size+n
	}
	return partOffsets, size, destination.Sync()
}

// SetIncidentSource sets the source of an automatic recording's findings, so that the cache can evict the parts
// without any first. getIncident is called from the recorder's goroutine and from Close.
func (r *Recorder) SetIncidentSource(getIncident func() *incident.Incident) {
	r.writeMutex.Lock()
	defer r.writeMutex.Unlock()
	if r.session != nil {
		r.session.getIncident = getIncident
	}
}

// classifyPart marks the finished part at path as uneventful if it has no finding, outage, note or change.
func (s *session) classifyPart(path string) {
	start := s.partStart
	s.partStart = time.Time{}
	if s.isAnnotated || s.getIncident == nil {
		return
	}
	current := s.getIncident()
	isSerious := func(finding diagnosis.Finding) bool { return finding.Severity != diagnosis.Info }
	isNotable := func(entry incident.Entry) bool {
		return !entry.At.Before(start) && (entry.Finding == nil || isSerious(*entry.Finding))
	}
	if !slices.ContainsFunc(current.Findings, isSerious) && !slices.ContainsFunc(current.Timeline, isNotable) {
		markUneventful(path)
	}
}
