// Package files reads profiles, dumps and traces, and bundles of them, from a path, standard input or a URL, and
// converts them to events. It detects each format by content, never by file name.
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Options configures input sources and warnings.
type Options struct {
	// Stdin is read for the name "-".
	Stdin io.Reader
	// Fetch gets an http or https URL, with the caller's credentials.
	Fetch func(ctx context.Context, url string) (io.ReadCloser, error)
	// Recording receives each file that is a recording, still compressed and from its first byte.
	Recording func(r io.Reader) error
	// Binary is the path of the executable that an object graph or a heap dump came from. It may be empty.
	Binary string
	// EntryPattern, if set, selects the files of a bundle by their paths.
	EntryPattern *regexp.Regexp
	// Warn, if set, receives a message for each skipped part of a file. The message may contain the file's text.
	Warn func(message string)
}

// input is an open file.
type input struct {
	io.ReadCloser
	// size is 0 where unknown.
	size    int64
	modTime time.Time
	// regularFile is nil for a pipe and a download.
	regularFile *os.File
	// directoryPath is set for a directory, which cannot be read as a stream.
	directoryPath string
	// entryPath is the path within a bundle. It is empty for a file that the user named.
	entryPath string
	// archiveDepth counts the archives that contain the file.
	archiveDepth int
}

func (o Options) openInput(ctx context.Context, name string) (*input, error) {
	switch {
	case name == "-":
		return &input{ReadCloser: io.NopCloser(o.Stdin), modTime: time.Now()}, nil
	case IsURL(name):
		body, err := o.Fetch(ctx, name)
		return &input{ReadCloser: body, modTime: time.Now()}, err
	}
	return openPath(name)
}

func openPath(name string) (*input, error) {
	f, err := os.Open(name)
	pathErr, isPathErr := errors.AsType[*fs.PathError](err)
	if isPathErr {
		return nil, pathErr.Err
	}
	info, err := f.Stat()
	if err != nil {
		f.Close()
		return nil, err
	}
	source := &input{ReadCloser: f, size: info.Size(), modTime: info.ModTime()}
	if info.IsDir() {
		source.directoryPath = name
	} else if info.Mode().IsRegular() {
		source.regularFile = f
	}
	return source, nil
}

// CheckNames returns an error if names lists standard input more than once.
func CheckNames(names []string) error {
	i := slices.Index(names, "-")
	if i >= 0 && slices.Contains(names[i+1:], "-") {
		return errors.New("standard input can be read only once")
	}
	return nil
}

// IsURL reports whether a name is fetched, not opened.
func IsURL(name string) bool {
	return strings.HasPrefix(name, "http://") || strings.HasPrefix(name, "https://")
}

// FormatTitle returns name in a form that is safe to display and store: a URL loses its credentials and its query.
func FormatTitle(name string) string {
	if name == "-" {
		return "stdin"
	}
	if !IsURL(name) {
		return name
	}
	u, err := url.Parse(name)
	if err != nil {
		return "URL"
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

// EmitWarnings passes each warning to Warn, prefixed with the file's title.
func (o Options) EmitWarnings(name string, warnings ...string) {
	for _, warning := range warnings {
		if o.Warn != nil {
			o.Warn(fmt.Sprintf("%s: %s", FormatTitle(name), warning))
		}
	}
}
