package files

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/exectrace"
	"github.com/workbench/workbench/profiles/goroutinedump"
	"github.com/workbench/workbench/profiles/retention"
	"github.com/workbench/workbench/profiles/scrub"
)

// File is a decoded file. A trace has Trace, any other data file has Profile, and a bundle has Processes.
// A recording has none of them.
type File struct {
	Probe   event.Probe
	Profile *profiles.Profile
	Trace   *exectrace.Summary
	// Time is when the capture ended, if the file records that, or else its modification time.
	Time time.Time
	// Processes is ordered by name.
	Processes []Process
	// IsPartialDump is true for a dump that follows a panic or has one goroutine, and so may omit the other goroutines.
	IsPartialDump bool

	// hasRecordedTime is true if Time is from the content.
	hasRecordedTime bool
	// duration is the period that the file covers, which ends at Time. It is 0 for a snapshot.
	duration time.Duration
	// warnings describes the skipped entries of a bundle.
	warnings []string
	// body is decompressed and in UTF-8.
	body []byte
	// needsEncoding reports that body is not in the probe's format, so a capture must encode Profile.
	needsEncoding bool
}

// Load decodes one file. It streams a trace, so a trace may be of any length.
func Load(ctx context.Context, name string, o Options) (*File, error) {
	return o.loadFile(ctx, name, false)
}

func (o Options) loadFile(ctx context.Context, name string, keepBody bool) (*File, error) {
	type result struct {
		file *File
		err  error
	}
	// A read from a terminal or pipe cannot be interrupted, so its goroutine is abandoned on cancellation.
	done := make(chan result, 1)
	go func() {
		source, err := o.openInput(ctx, name)
		if err != nil {
			done <- result{nil, err}
			return
		}
		defer source.Close()
		d := &decoder{Options: o, keepBody: keepBody}
		f, err := d.decodeFile(ctx, source)
		if d.bundle.budget.isEnforced {
			f, err = d.finishBundle(err)
		}
		done <- result{f, err}
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case r := <-done:
		if r.err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", FormatTitle(name), r.err)
		}
		o.EmitWarnings(name, r.file.listWarnings()...)
		return r.file, nil
	}
}

// decoder decodes one file that the user named, which may be a bundle.
type decoder struct {
	Options
	// keepBody is true if the files become events, which need their bytes.
	keepBody bool
	bundle   bundle
}

// decodeFile adds the files of a directory or an archive to d.bundle, and returns an empty File for it.
func (d *decoder) decodeFile(ctx context.Context, source *input) (*File, error) {
	if source.directoryPath != "" {
		return &File{}, d.readDirectory(ctx, source.directoryPath)
	}
	bufferSize := readBufferSize
	if source.entryPath != "" {
		bufferSize = headerSize // most entries of a bundle are small
	}
	r := bufio.NewReaderSize(d.bundle.budget.meterInput(source), bufferSize)
	size, file := source.size, source.regularFile
	for layerCount := 0; profiles.IsGzipped(peekHeader(r)); layerCount++ {
		isRecordingFile := isRecording(peekHeader(r))
		switch {
		case isRecordingFile && source.entryPath != "":
			return nil, errors.New("file is a recording, which must be opened separately")
		case isRecordingFile:
			return &File{}, d.Recording(r)
		case layerCount == profiles.MaxGzipLayers:
			return nil, profiles.ErrTooManyLayers
		}
		gzipReader, err := gzip.NewReader(r)
		if err != nil {
			return nil, explainGzipError(err)
		}
		r = bufio.NewReaderSize(d.bundle.budget.meterOutput(gzipReader), headerSize)
		size, file = size*typicalCompressionRatio, nil
	}
	header := peekHeader(r)
	switch {
	case isTar(header):
		return &File{}, d.readTar(ctx, source, r)
	case isZip(header):
		return &File{}, d.readZip(ctx, source, r, file)
	case source.entryPath != "" && isUnrelatedBinary(header):
		return nil, errUnrelatedEntry
	}
	return d.decodeData(source, r, size, file)
}

// decodeData decodes the decompressed content r of source. expectedSize only sizes a buffer, and file is nil unless r
// reads it unchanged.
func (d *decoder) decodeData(source *input, r *bufio.Reader, expectedSize int64, file *os.File) (*File, error) {
	f := &File{Time: source.modTime}
	header := peekHeader(r)
	if retention.IsObjectGraph(header) || retention.IsHeapDump(header) {
		return f, d.decodeHeap(f, r, file, retention.IsHeapDump(header))
	}
	_, isTrace := exectrace.DetectVersion(header)
	if isTrace && !d.keepBody {
		return f, f.decodeTrace(r)
	}
	isDump := goroutinedump.IsRuntimeText(header)
	if isDump && source.size > goroutinedump.MaxStreamSize {
		return nil, goroutinedump.ErrStreamTooLarge
	}
	if isDump && !d.keepBody {
		if err := f.streamDump(r); err != nil {
			return nil, err
		}
		scrub.Labels(f.Profile, nil)
		return f, nil
	}
	if source.size > profiles.MaxSize {
		return nil, newSizeError(isTrace || isDump)
	}
	var err error
	f.body, err = profiles.ReadAll(sanitize.NewUTF8Reader(r), expectedSize)
	switch {
	case errors.Is(err, profiles.ErrTooLarge):
		return nil, newSizeError(isTrace || isDump)
	case isTrace && (err == nil || errors.Is(err, io.ErrUnexpectedEOF)):
		if err := f.decodeTrace(bytes.NewReader(f.body)); err != nil {
			return nil, err
		}
		return f, scrub.Trace(f.body)
	case err != nil:
		return nil, explainGzipError(err)
	case source.entryPath != "" && isUnrelatedText(f.body):
		return nil, errUnrelatedEntry
	}
	if err := f.decodeStacks(); err != nil {
		return nil, err
	}
	f.body, _ = scrub.Labels(f.Profile, f.body)
	return f, nil
}

// These only size buffers.
const typicalCompressionRatio, readBufferSize = 3, 64 << 10

func newSizeError(isStreamable bool) error {
	if isStreamable {
		return fmt.Errorf("%w; `workbench top` reads a longer trace or goroutine dump", profiles.ErrTooLarge)
	}
	return profiles.ErrTooLarge
}

func explainGzipError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("gzip stream is truncated: copy or download the file again")
	}
	return err
}

func (f *File) decodeTrace(r io.Reader) (err error) {
	f.Trace, err = exectrace.Summarize(r)
	if err != nil {
		return err
	}
	f.Probe = event.Trace
	f.setEndTime(f.Trace.Start, f.Trace.Duration)
	return nil
}

func (f *File) streamDump(r io.Reader) error {
	dump, err := goroutinedump.Read(r)
	if err != nil {
		return explainGzipError(err)
	}
	f.setDump(dump)
	return nil
}

func (f *File) setDump(dump *goroutinedump.Dump) {
	f.Profile, f.Probe = dump.Profile(), event.GoroutineDump
	hasPanic := dump.Panic != "" && !strings.HasPrefix(dump.Panic, "SIGQUIT")
	f.IsPartialDump = hasPanic || f.Profile.Total(0) == 1
}

func (f *File) setEndTime(start time.Time, duration time.Duration) {
	if !start.IsZero() {
		f.Time, f.duration, f.hasRecordedTime = start.Add(duration), duration, true
	}
}

// decodeStacks tries each format in turn: pprof, goroutine dump, then folded stacks.
func (f *File) decodeStacks() error {
	if err := rejectUnsupportedFormat(f.body); err != nil {
		return err
	}
	isPlainText := isText(f.body)
	if isPlainText {
		f.body = normalizeWhitespace(f.body)
	}
	if goroutinedump.IsRuntimeText(f.body[:min(len(f.body), headerSize)]) {
		return f.streamDump(bytes.NewReader(f.body))
	}
	p, profileErr := profiles.ParseProfile(f.body)
	if profileErr == nil {
		f.Profile, f.Probe = p, detectProbe(p, f.body)
		f.setEndTime(p.Start, p.Duration)
		return nil
	}
	dump, err := goroutinedump.Parse(f.body)
	if err == nil {
		f.setDump(dump)
		return nil
	} else if !errors.Is(err, goroutinedump.ErrNoGoroutines) {
		return err
	}
	if isPlainText {
		f.Probe, f.needsEncoding = event.Stacks, true
		f.Profile, err = profiles.ParseFolded(f.body)
		if !errors.Is(err, profiles.ErrNotFolded) {
			return err
		}
	}
	return newFormatError(f.body, profileErr)
}

// normalizeWhitespace replaces no-break spaces, and line endings that are a lone carriage return.
func normalizeWhitespace(content []byte) []byte {
	noBreakSpace := []byte("\u00a0")
	if bytes.Contains(content, noBreakSpace) {
		content = bytes.ReplaceAll(content, noBreakSpace, []byte(" "))
	}
	if !bytes.Contains(bytes.TrimSpace(content), []byte("\n")) {
		content = bytes.ReplaceAll(content, []byte("\r"), []byte("\n"))
	}
	return content
}

func (f *File) listWarnings() []string {
	switch {
	case f.Profile != nil:
		return f.Profile.Warnings
	case f.Trace != nil && f.Trace.Truncated:
		return []string{"trace is truncated or malformed: read only its first " +
			units.FormatDuration(f.Trace.Duration)}
	}
	return f.warnings
}
