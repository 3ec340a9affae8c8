package recording

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/workbench/workbench/internal/outfile"
)

// MaxCacheBytes limits the total size of automatic recordings.
const MaxCacheBytes = 512 << 20

// FindCacheDirectory returns the directory of automatic recordings.
func FindCacheDirectory() (string, error) {
	directory, err := os.UserCacheDir()
	return filepath.Join(directory, "workbench", "recordings"), err
}

// cache is a size-limited directory of recordings, which several processes may share.
type cache struct {
	directory string
	maxBytes  int64
}

// maxPartSize returns the size at which a part is rotated. It is below reservedPartSize, because the last batch may
// overshoot.
func (c cache) maxPartSize() int64 { return c.reservedPartSize() * 15 / 16 }

func (c cache) reservedPartSize() int64 { return c.maxBytes / 8 }

// markerSuffix names the file beside a recording that marks it as uneventful. The marker contains the recording's
// size, so appending a note invalidates it. A recording without one, as after a crash, may contain findings.
const markerSuffix = ".uneventful"

func markUneventful(path string) {
	if info, err := os.Stat(path); err == nil {
		// Without the marker, the recording is only retained longer.
		_ = os.WriteFile(path+markerSuffix, fmt.Append(nil, info.Size()), outfile.Mode)
	}
}

func isUneventful(path string, size int64) bool {
	marker, err := os.ReadFile(path + markerSuffix)
	return err == nil && string(marker) == strconv.FormatInt(size, 10)
}

func removeFromCache(path string) error {
	_ = os.Remove(path + markerSuffix) // Most recordings have no marker.
	return os.Remove(path)
}

// evictRecordings deletes recordings until one more part fits: uneventful ones first, and within each class the oldest
// first. It returns the names of those deleted that were not uneventful.
func (c cache) evictRecordings() (evictedPaths []string, err error) {
	finishedInfos, usedBytes, err := c.listRecordings()
	if err != nil {
		return nil, err
	}
	slices.SortFunc(finishedInfos, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, uneventful := range []bool{true, false} {
		for _, info := range finishedInfos {
			if usedBytes+c.reservedPartSize() <= c.maxBytes {
				return evictedPaths, nil
			}
			path := filepath.Join(c.directory, info.Name())
			// An empty file frees nothing, and may belong to a process that has not locked it yet.
			if info.Size() == 0 || isUneventful(path, info.Size()) != uneventful {
				continue
			}
			if err := removeFromCache(path); err != nil {
				continue
			}
			usedBytes -= info.Size()
			if !uneventful {
				evictedPaths = append(evictedPaths, info.Name())
			}
		}
	}
	return evictedPaths, nil
}

// listRecordings returns the recordings that no process is writing, and the bytes that all recordings use. One in
// progress counts as a full part. It also deletes the markers of recordings that were moved away.
func (c cache) listRecordings() (finishedInfos []fs.FileInfo, usedBytes int64, err error) {
	if err := os.MkdirAll(c.directory, 0o700); err != nil {
		return nil, 0, err
	}
	entries, err := os.ReadDir(c.directory)
	if err != nil {
		return nil, 0, err
	}
	for _, entry := range entries {
		path := filepath.Join(c.directory, entry.Name())
		info, err := entry.Info()
		switch {
		case err != nil || !info.Mode().IsRegular() || !strings.HasPrefix(entry.Name(), stemPrefix):
		case strings.HasSuffix(path, markerSuffix) && !isRegularFile(strings.TrimSuffix(path, markerSuffix)):
			_ = os.Remove(path) // The next call tries again.
		case !strings.HasSuffix(path, Extension):
		case isInUse(path):
			usedBytes += max(info.Size(), c.reservedPartSize())
		default:
			finishedInfos = append(finishedInfos, info)
			usedBytes += info.Size()
		}
	}
	return finishedInfos, usedBytes, nil
}
