package recording

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/workbench/workbench/internal/outfile"
)

// RenameToBackup renames the recording at path to include its modification time, and returns the new path, so that
// repeating a command loses no recording. It returns "" if path is not a recording.
func RenameToBackup(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil || !IsRecording(path) {
		return "", nil //nolint:nilerr // Create reports any error with the path.
	}
	if isInUse(path) {
		return "", newInUseError(path)
	}
	baseName := strings.TrimSuffix(filepath.Base(path), Extension) + "-" +
		info.ModTime().UTC().Format(outfile.TimeLayout)
	backup, err := outfile.CreateUnique(filepath.Join(filepath.Dir(path), baseName), Extension)
	if err != nil {
		return "", err
	}
	if err := errors.Join(backup.Close(), os.Rename(path, backup.Name())); err != nil {
		return "", errors.Join(err, os.Remove(backup.Name()))
	}
	return backup.Name(), nil
}
