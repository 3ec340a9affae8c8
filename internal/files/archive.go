package files

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/flate"

	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
)

// readDirectory follows no symbolic link below root, since an extracted bundle may have links to any file.
func (d *decoder) readDirectory(ctx context.Context, root string) error {
	d.bundle.budget.isEnforced = true
	return filepath.WalkDir(root+string(filepath.Separator), func(filePath string, entry fs.DirEntry, err error) error {
		relativePath, _ := filepath.Rel(root, filePath) // filePath starts with root
		entryPath := filepath.ToSlash(relativePath)
		switch {
		case err != nil && entryPath == ".":
			return err
		case err != nil:
			d.bundle.addWarning(entryPath, err)
			return nil
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		}
		return d.readEntry(ctx, entryPath, entry.Type(), func() (*input, error) { return openPath(filePath) })
	})
}

func (d *decoder) enterArchive(archive *input) error {
	d.bundle.budget.isEnforced = true
	if archive.archiveDepth == maxArchiveDepth {
		return fmt.Errorf("archives are nested more than %d deep", maxArchiveDepth)
	}
	return nil
}

// newEntryInput returns the input for a file in archive, whose content is r.
func (d *decoder) newEntryInput(archive *input, r io.ReadCloser, info fs.FileInfo) *input {
	return &input{
		ReadCloser: struct {
			io.Reader
			io.Closer
		}{d.bundle.budget.meterOutput(r), r},
		size: info.Size(), modTime: info.ModTime(), archiveDepth: archive.archiveDepth + 1,
	}
}

// joinEntryPath treats a nested archive as a directory. Some Windows tools separate directories with backslashes.
func joinEntryPath(archive *input, name string) string {
	return path.Join(archive.entryPath, path.Clean("/" + strings.ReplaceAll(name, `\`, "/"))[1:])
}

// readTar keeps the entries before any truncation.
func (d *decoder) readTar(ctx context.Context, archive *input, r io.Reader) error {
	if err := d.enterArchive(archive); err != nil {
		return err
	}
	reader := tar.NewReader(r)
	for {
		header, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			// gzip verifies its checksum only at the end of the stream.
			_, err = io.Copy(io.Discard, r)
			if err == nil {
				return nil
			}
			fallthrough
		case err != nil:
			d.bundle.addWarning(archive.entryPath, fmt.Errorf("tar archive is truncated or corrupt: %w", err))
			return d.bundle.budget.checkLimits()
		}
		mode := header.FileInfo().Mode()
		if header.Typeflag == tar.TypeLink || header.Typeflag == tar.TypeXGlobalHeader {
			mode = fs.ModeIrregular
		}
		err = d.readEntry(ctx, joinEntryPath(archive, header.Name), mode, func() (*input, error) {
			return d.newEntryInput(archive, io.NopCloser(reader), header.FileInfo()), nil
		})
		if err != nil {
			return err
		}
	}
}

// zipEncryptedFlag is bit 0 of an entry's general purpose flags.
const zipEncryptedFlag = 1

// readZip reads file in place, or if that is nil, r into memory.
func (d *decoder) readZip(ctx context.Context, archive *input, r io.Reader, file *os.File) error {
	if err := d.enterArchive(archive); err != nil {
		return err
	}
	content, size := io.ReaderAt(file), archive.size
	if file != nil {
		d.bundle.budget.inputBytes += size
	} else {
		body, bodySize, err := profiles.ReadUpTo(r, maxBufferedZipBytes, 0)
		if bodySize > maxBufferedZipBytes {
			err = fmt.Errorf("a nested, piped or downloaded zip archive is limited to %s: pass it as a file",
				units.Bytes.Format(maxBufferedZipBytes))
		}
		if err != nil {
			return err
		}
		content, size = bytes.NewReader(body), bodySize
	}
	reader, err := zip.NewReader(content, size)
	if err != nil {
		return fmt.Errorf("zip archive is truncated or corrupt: %w", err)
	}
	reader.RegisterDecompressor(zip.Deflate, flate.NewReader)
	for _, entry := range reader.File {
		err := d.readEntry(ctx, joinEntryPath(archive, entry.Name), entry.Mode(), func() (*input, error) {
			if entry.Flags&zipEncryptedFlag != 0 {
				return nil, errors.New("file is encrypted: extract the archive and pass the directory")
			}
			entryReader, err := entry.Open()
			return d.newEntryInput(archive, entryReader, entry.FileInfo()), err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
