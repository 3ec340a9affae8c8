package watch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/outfile"
	"github.com/workbench/workbench/internal/recording"
	"github.com/workbench/workbench/internal/report"
)

// archive is the directory of incidents. Each is a recording and an HTML report with the same stem.
type archive string

// recordingName matches only the names that newPath generates, so that no other file is ever deleted.
var recordingName = regexp.MustCompile(`^watch-\d{8}-\d{6}\.tar\.gz$`)

// newPath returns an unused path for a recording that is named after at.
func (a archive) newPath(at time.Time) string {
	for ; ; at = at.Add(time.Second) {
		path := filepath.Join(string(a), "watch-"+at.UTC().Format(outfile.TimeLayout)+recording.Extension)
		if _, err := os.Lstat(path); err != nil {
			return path
		}
	}
}

func getReportPath(recordingPath string) string {
	return strings.TrimSuffix(recordingPath, recording.Extension) + ".html"
}

// savedIncident is the files of one incident.
type savedIncident struct {
	path  string
	bytes int64
	// isReportCurrent reports that the report is no older than the recording.
	isReportCurrent bool
}

// listIncidents returns the incidents, oldest first, and their total size.
func (a archive) listIncidents() (incidents []savedIncident, totalBytes int64, err error) {
	entries, err := os.ReadDir(string(a))
	for _, entry := range entries {
		info, infoErr := entry.Info()
		if infoErr != nil || !recordingName.MatchString(entry.Name()) {
			continue
		}
		savedRecord := savedIncident{path: filepath.Join(string(a), entry.Name()), bytes: info.Size()}
		if reportInfo, err := os.Stat(getReportPath(savedRecord.path)); err == nil {
			savedRecord.bytes += reportInfo.Size()
			savedRecord.isReportCurrent = !reportInfo.ModTime().Before(info.ModTime())
		}
		incidents, totalBytes = append(incidents, savedRecord), totalBytes+savedRecord.bytes
	}
	return incidents, totalBytes, err
}

// evictIncidents deletes the oldest incidents until the rest fit in maxBytes. The newest is always kept.
func (a archive) evictIncidents(maxBytes int64) (deletedPaths []string, totalBytes int64, err error) {
	incidents, totalBytes, err := a.listIncidents()
	for ; totalBytes > maxBytes && len(incidents) > 1; incidents = incidents[1:] {
		oldest := incidents[0]
		if err := os.Remove(oldest.path); err != nil {
			return deletedPaths, totalBytes, err
		}
		deletedPaths, totalBytes = append(deletedPaths, oldest.path), totalBytes-oldest.bytes
		if err := os.Remove(getReportPath(oldest.path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return deletedPaths, totalBytes, err
		}
	}
	return deletedPaths, totalBytes, err
}

var errUnreadable = errors.New("recording is unreadable")

// writeReport replays the recording at path, which may be in progress, and writes its report.
func writeReport(ctx context.Context, path string) error {
	replay, err := recording.Load(ctx, []string{path})
	if err != nil {
		return fmt.Errorf("%w: %w", errUnreadable, err)
	}
	var page bytes.Buffer
	if err := report.Write(&page, replay.Now(), report.Options{Format: report.HTML}); err != nil {
		return err
	}
	return outfile.WriteAtomically(getReportPath(path), page.Bytes())
}
