package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/units"
)

// Entry is a profile, dump or trace in a bundle, which is a directory, a zip archive or a tar archive.
type Entry struct {
	// Path is relative to the bundle, and separated by slashes.
	Path string
	*File
}

// bundle accumulates the entries of a directory or an archive, and of the archives in it.
type bundle struct {
	budget  budget
	entries []Entry
	// unrelatedCounts holds the number of files that are not profiles, dumps or traces, by extension.
	unrelatedCounts map[string]int
	// excludedCount is the number of files that Options.EntryPattern does not match.
	excludedCount int
	// warnings holds the first maxBundleWarnings of warningCount.
	warnings     []string
	warningCount int
}

const maxBundleWarnings = 10

var (
	errUnrelatedEntry = formatError("file is not a profile, dump or trace")

	// metadataPathPattern matches the files that macOS adds to an archive, for extended attributes.
	metadataPathPattern = regexp.MustCompile(`(^|/)(__MACOSX/|\._[^/]*$|\.DS_Store$)`)
	// archivePathPattern matches nested archives. Options.EntryPattern applies to their entries instead.
	archivePathPattern = regexp.MustCompile(`(?i)\.(zip|tar|tgz|tar\.gz)$`)
)

// readEntry adds one entry to the bundle. It returns an error only if the rest of the bundle must not be read.
func (d *decoder) readEntry(
	ctx context.Context, entryPath string, mode fs.FileMode, open func() (*input, error),
) error {
	b := &d.bundle
	b.budget.entryCount++
	switch {
	case mode.IsDir() || metadataPathPattern.MatchString(entryPath):
	case d.EntryPattern != nil && !d.EntryPattern.MatchString(entryPath) && !archivePathPattern.MatchString(entryPath):
		b.excludedCount++
	case !mode.IsRegular():
		b.addUnrelatedFile(entryPath)
	default:
		err := d.decodeEntry(ctx, entryPath, open)
		_, isUnrelated := errors.AsType[formatError](err)
		if isUnrelated {
			b.addUnrelatedFile(entryPath)
		} else if err != nil {
			b.addWarning(entryPath, fmt.Errorf("skipped: %w", err))
		}
	}
	return cmp.Or(ctx.Err(), b.budget.checkLimits())
}

func (d *decoder) decodeEntry(ctx context.Context, entryPath string, open func() (*input, error)) error {
	source, err := open()
	if err != nil {
		return err
	}
	defer source.Close()
	source.entryPath = entryPath
	f, err := d.decodeFile(ctx, source)
	if err != nil || f.Probe == "" {
		return err
	}
	for _, warning := range f.listWarnings() {
		d.bundle.addWarning(entryPath, errors.New(warning))
	}
	if !f.hasRecordedTime {
		f.Time = chooseEntryTime(entryPath, f.Time)
	}
	d.bundle.budget.retainedBytes += int64(len(f.body))
	d.bundle.entries = append(d.bundle.entries, Entry{entryPath, f})
	f.releaseUnusedData(d.keepBody)
	return nil
}

// releaseUnusedData keeps one form of a bundle's entry in memory: its bytes for events, or else its decoded form.
func (f *File) releaseUnusedData(keepBody bool) {
	switch {
	case !keepBody:
		f.body = nil
	case !f.needsEncoding:
		f.Profile, f.Trace = nil, nil
	}
}

// extensionPattern matches an extension that is short enough to list.
var extensionPattern = regexp.MustCompile(`^\.[a-z]\w{0,7}$`)

func (b *bundle) addUnrelatedFile(entryPath string) {
	if b.unrelatedCounts == nil {
		b.unrelatedCounts = map[string]int{}
	}
	b.unrelatedCounts[extensionPattern.FindString(strings.ToLower(path.Ext(entryPath)))]++
}

func (b *bundle) addWarning(entryPath string, err error) {
	b.warningCount++
	if len(b.warnings) < maxBundleWarnings {
		b.warnings = append(b.warnings, strings.TrimPrefix(entryPath+": ", ": ")+err.Error())
	}
}

// describeUnrelatedFiles returns their count, and that of the most frequent extensions. It is empty if there are none.
func (b *bundle) describeUnrelatedFiles() string {
	const maxListedExtensions = 4
	extensions := slices.SortedFunc(maps.Keys(b.unrelatedCounts), func(x, y string) int {
		return cmp.Or(b.unrelatedCounts[y]-b.unrelatedCounts[x], cmp.Compare(x, y))
	})
	var fileCount int
	var details []string
	for _, extension := range extensions {
		fileCount += b.unrelatedCounts[extension]
		if extension != "" && len(details) < maxListedExtensions {
			details = append(details, fmt.Sprint(b.unrelatedCounts[extension], " ", extension))
		}
	}
	if fileCount == 0 {
		return ""
	}
	description := "skipped " + formatExactCount(fileCount, "file") + " with no profile, dump or trace"
	if details != nil {
		description += " (" + strings.Join(details, ", ") + ")"
	}
	return description
}

func formatExactCount(count int, noun string) string {
	if count == 1 {
		return units.FormatCount(count, noun)
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// finishBundle returns the bundle as a File. readErr is the result of reading it.
func (d *decoder) finishBundle(readErr error) (*File, error) {
	b := &d.bundle
	if err := cmp.Or(b.budget.checkLimits(), readErr); err != nil {
		return nil, err
	}
	warnings := b.warnings
	if b.warningCount > len(warnings) {
		warnings = append(warnings, formatExactCount(b.warningCount-len(warnings), "more warning")+" not shown")
	}
	if len(b.unrelatedCounts) > 0 {
		warnings = append(warnings, b.describeUnrelatedFiles())
	}
	if len(b.entries) > 0 {
		return &File{Processes: groupByProcess(b.entries), warnings: warnings}, nil
	}
	if b.excludedCount > 0 {
		warnings = append(warnings, fmt.Sprintf("--entries %q excludes %s", d.EntryPattern,
			formatExactCount(b.excludedCount, "file")))
	}
	return nil, errors.New(strings.Join(append([]string{"found no profile, dump or trace"}, warnings...), "\n  "))
}
