package outfile

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// ErrModified is returned by ReplaceIfUnchanged if the file does not have the expected content.
var ErrModified = errors.New("file has changed since it was read")

// WriteAtomically creates or replaces the file at path. A reader, or a crash, sees either the old content or data.
func WriteAtomically(path string, data []byte) error {
	return writeAndRename(path, data, func(*os.File) error { return nil }, func() error { return nil })
}

// ReplaceIfUnchanged atomically replaces oldData with newData in the file at path. It preserves the file's mode, its
// owner and any symbolic link to it, and refuses a read-only file.
func ReplaceIfUnchanged(path string, oldData, newData []byte) error {
	resolvedPath, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(resolvedPath)
	if err != nil {
		return err
	}
	if info.Mode().Perm()&0o222 == 0 {
		return fmt.Errorf("file is read-only (mode %v)", info.Mode())
	}
	copyMetadata := func(file *os.File) error { return errors.Join(copyOwner(file, info), file.Chmod(info.Mode())) }
	return writeAndRename(resolvedPath, newData, copyMetadata, func() error {
		currentData, err := os.ReadFile(resolvedPath)
		if err == nil && !bytes.Equal(currentData, oldData) {
			return ErrModified
		}
		return err
	})
}

// writeAndRename writes data to a temporary file and renames it to path. setMetadata runs before the file is synced,
// and checkPrecondition immediately before the rename.
func writeAndRename(path string, data []byte, setMetadata func(*os.File) error, checkPrecondition func() error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, setMetadata(file), file.Sync(), file.Close())
	if err == nil {
		err = checkPrecondition()
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
