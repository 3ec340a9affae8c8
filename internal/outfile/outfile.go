// Package outfile creates private output files and replaces existing ones, without losing content or leaving a partial
// file.
package outfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Mode is the permission of every output file. Recordings and reports expose a service's internals.
const Mode = 0o600

// TimeLayout formats a time in a file name.
const TimeLayout = "20060102-150405"

// CreateUnique creates the file stem+extension for writing. If that path exists, it appends "-2", "-3" and so on to
// stem, which may include a directory.
func CreateUnique(baseName, extension string) (*os.File, error) {
	path := baseName + extension
	for suffix := 2; ; suffix++ {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, Mode)
		if !errors.Is(err, fs.ErrExist) {
			return file, err
		}
		path = fmt.Sprintf("%s-%d%s", baseName, suffix, extension)
	}
}

// WriteUnique writes data to a new file at path, numbered as by CreateUnique if path exists, and returns the path
// used. It leaves no partial file after an error.
func WriteUnique(path string, data []byte) (string, error) {
	extension := filepath.Ext(path)
	file, err := CreateUnique(strings.TrimSuffix(path, extension), extension)
	if err != nil {
		return "", err
	}
	_, writeErr := file.Write(data)
	if err := errors.Join(writeErr, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
