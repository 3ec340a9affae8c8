package recording

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"

	"github.com/workbench/workbench/internal/outfile"
)

// lockedFile is an open recording that other processes see as in use, until it is closed or this process exits.
type lockedFile struct {
	*os.File
	lock *flock.Flock
}

// newLock returns the lock of the recording at path. A Windows lock is mandatory and would block readers, so there
// it is taken on an alternate data stream.
func newLock(path string, options ...flock.Option) *flock.Flock {
	if runtime.GOOS == "windows" {
		path += ":lock"
	}
	return flock.New(path, options...)
}

// lockFile takes ownership of file and locks it. If another process holds the lock, it closes file and returns an
// error. A pipe, or a file on a file system without locks, is returned unlocked.
func lockFile(file *os.File) (*lockedFile, error) {
	lock := newLock(file.Name())
	if isRegularFile(file.Name()) {
		isAcquired, err := lock.TryLock()
		if err == nil && !isAcquired {
			return nil, errors.Join(newInUseError(file.Name()), file.Close())
		}
	}
	return &lockedFile{file, lock}, nil
}

// Close closes the file and releases its lock.
func (f *lockedFile) Close() error { return errors.Join(f.File.Close(), f.lock.Unlock()) }

// isInUse reports whether any process is writing the recording at path.
func isInUse(path string) bool {
	if !isRegularFile(path) {
		return false
	}
	lock := newLock(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	isAcquired, err := lock.TryRLock()
	return err == nil && !isAcquired
}

func isRegularFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func newInUseError(path string) error {
	return fmt.Errorf("another workbench process is recording to %s", path)
}

func newOverwriteError(path string) error {
	return fmt.Errorf("%s is a recording and would be overwritten", path)
}

// CheckReplaceable returns an error if path is a recording, complete or in progress. No output may replace one.
func CheckReplaceable(path string) error {
	if isInUse(path) {
		return newInUseError(path)
	}
	if IsRecording(path) {
		return newOverwriteError(path)
	}
	return nil
}

// createRecordingFile creates and locks a new recording in directory, named after stem.
func createRecordingFile(directory, baseName string) (*lockedFile, error) {
	file, err := outfile.CreateUnique(filepath.Join(directory, baseName), Extension)
	if err != nil {
		return nil, err
	}
	// The file is new, so only the momentary test in another process's isInUse can hold its lock. Wait for that.
	lock := newLock(file.Name())
	_ = lock.Lock() // It fails on a file system without locks.
	return &lockedFile{file, lock}, nil
}
