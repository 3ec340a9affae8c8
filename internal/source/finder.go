// Package source finds the source of a frame on this machine. A frame's path comes from a target, so only
// regular source files of bounded size are read, and only the function that the frame names is returned.
package source

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/workbench/workbench/profiles"
)

// maxFileSize is above the largest generated files in common modules.
const maxFileSize = 16 << 20

var extensions = []string{".go", ".s", ".S", ".c", ".h"}

// Listing is the text of one function.
type Listing struct {
	// Path is the file on this machine.
	Path string
	// First is the number of Lines[0].
	First int
	Lines []string
}

// Finder looks in the given directories, the working directory, the module cache and GOROOT.
type Finder struct {
	directories []string
	toolchain   func() toolchain
}

// toolchain holds the local Go installation's directories. They are empty where there is none.
type toolchain struct{ root, moduleCache string }

// NewFinder returns a finder that searches directories first.
func NewFinder(directories []string) *Finder {
	return &Finder{directories: append(slices.Clone(directories), "."), toolchain: sync.OnceValue(queryToolchain)}
}

func queryToolchain() toolchain {
	cmd := exec.Command("go", "env", "GOROOT", "GOMODCACHE")
	// A go.mod in the working directory must not start a download.
	cmd.Env = append(os.Environ(), "GOTOOLCHAIN=local")
	output, _ := cmd.Output() // without a Go installation, both directories are empty
	root, cache, _ := strings.Cut(string(output), "\n")
	return toolchain{strings.TrimSpace(root), strings.TrimSpace(cache)}
}

// Find returns the function that contains frames, which are lines of one function in one file. It skips a file in
// which those lines belong to another function.
func (f *Finder) Find(frames []profiles.Frame) (Listing, error) {
	if len(frames) == 0 || frames[0].File == "" {
		return Listing{}, errors.New("frame has no source file in the profile")
	}
	file := path.Clean(strings.ReplaceAll(frames[0].File, `\`, "/"))
	if !slices.Contains(extensions, path.Ext(file)) {
		return Listing{}, fmt.Errorf("%s is not Go, assembly or C source", path.Base(file))
	}
	var firstErr error
	for _, candidate := range f.listCandidatePaths(file, frames[0]) {
		info, err := os.Stat(candidate)
		if err != nil {
			continue
		}
		listing, err := readListing(candidate, info, frames)
		if err == nil {
			return listing, nil
		}
		if firstErr == nil {
			firstErr = err
		}
	}
	if firstErr == nil {
		firstErr = fmt.Errorf("source file %s not found: pass its directory with --source DIR", file)
	}
	return Listing{}, firstErr
}

// listCandidatePaths lists where the file may be, likeliest first.
func (f *Finder) listCandidatePaths(file string, frame profiles.Frame) []string {
	var paths []string
	addCandidate := func(directory, rest string) {
		rest = filepath.FromSlash(rest)
		if directory != "" && filepath.IsLocal(rest) {
			paths = append(paths, filepath.Join(directory, rest))
		}
	}
	suffixes := listPathSuffixes(file)
	packagePath := path.Join(frame.Package(), path.Base(file))
	isApplication := frame.Origin() == profiles.Application
	for _, directory := range f.directories {
		addCandidate(directory, path.Join("vendor", packagePath))
		for i, suffix := range suffixes {
			// A dependency's base name alone is ambiguous: many modules have a server.go.
			if isApplication || i < len(suffixes)-1 {
				addCandidate(directory, suffix)
			}
		}
	}
	if path.IsAbs(file) || filepath.IsAbs(file) {
		paths = append(paths, filepath.FromSlash(file))
	}
	for _, suffix := range suffixes {
		if strings.Contains(suffix, "@v") {
			addCandidate(f.toolchain().moduleCache, escapeCapitals(suffix))
		} else if root := f.toolchain().root; root != "" && !isApplication {
			addCandidate(filepath.Join(root, "src"), suffix)
		}
	}
	return paths
}

// listPathSuffixes returns "a/b/c.go", "b/c.go" and "c.go".
func listPathSuffixes(file string) (suffixes []string) {
	const maxDepth = 32
	for rest, hasMore := strings.TrimPrefix(file, "/"), true; hasMore; _, rest, hasMore = strings.Cut(rest, "/") {
		suffixes = append(suffixes, rest)
	}
	return suffixes[max(0, len(suffixes)-maxDepth):]
}

// escapeCapitals applies the module cache's case encoding, which a trimmed path lacks.
func escapeCapitals(file string) string {
	module, rest, _ := strings.Cut(file, "@v")
	var escaped strings.Builder
	for _, r := range module {
		if unicode.IsUpper(r) {
			escaped.WriteByte('!')
		}
		escaped.WriteRune(unicode.ToLower(r))
	}
	return escaped.String() + "@v" + rest
}

func readListing(file string, info os.FileInfo, frames []profiles.Frame) (Listing, error) {
	if !info.Mode().IsRegular() {
		return Listing{}, fmt.Errorf("%s is not a regular file", file)
	}
	if info.Size() > maxFileSize {
		return Listing{}, fmt.Errorf("source file %s exceeds the limit of %d MiB", file, maxFileSize>>20)
	}
	openedFile, err := os.Open(file)
	if err != nil {
		return Listing{}, err
	}
	defer openedFile.Close()
	text, err := io.ReadAll(io.LimitReader(openedFile, maxFileSize))
	if err != nil {
		return Listing{}, err
	}
	lines := strings.Split(strings.ReplaceAll(string(text), "\r\n", "\n"), "\n")
	first, last, found := findFunctionRange(file, text, frames)
	if !found || first > len(lines) {
		return Listing{}, fmt.Errorf("source file %s does not match the built version: pass the matching checkout with --source DIR", file)
	}
	return Listing{Path: file, First: first, Lines: lines[first-1 : min(last, len(lines))]}, nil
}
