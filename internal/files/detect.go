package files

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/exectrace"
	"github.com/workbench/workbench/profiles/retention"
)

// headerSize is enough of a gzip stream to expand a tar header from.
const headerSize = 4096

func peekHeader(r *bufio.Reader) []byte {
	start, _ := r.Peek(headerSize) // the next read returns the same error
	return start
}

const (
	tarMagic       = "ustar"
	tarMagicOffset = 257
)

func isTar(header []byte) bool {
	return bytes.HasPrefix(header[min(len(header), tarMagicOffset):], []byte(tarMagic))
}

func isZip(header []byte) bool {
	return bytes.HasPrefix(header, []byte("PK\x03\x04")) || bytes.HasPrefix(header, []byte("PK\x05\x06"))
}

// recordingManifestName is the first entry of a recording, which distinguishes it from any other gzipped tar archive.
const recordingManifestName = "workbench-recording.json"

func isRecording(gzippedHeader []byte) bool {
	r, err := gzip.NewReader(bytes.NewReader(gzippedHeader))
	if err != nil {
		return false
	}
	header, err := tar.NewReader(r).Next()
	return err == nil && path.Base(header.Name) == recordingManifestName
}

// isText allows for the color codes in a log.
func isText(body []byte) bool {
	return !slices.ContainsFunc(body[:min(len(body), headerSize)], func(c byte) bool {
		return c < '\t' || c > '\r' && c < ' ' && c != '\x1b'
	})
}

// formatError is the error for a file in an unsupported format, as opposed to a malformed file in a supported one.
type formatError string

func (e formatError) Error() string { return string(e) }

// unsupportedFormats lists common unsupported formats by their magic bytes.
var unsupportedFormats = []struct{ start, message string }{
	{"\x7fELF", "file is an executable or a core file, not a profile; Go profiles carry their own symbols"},
	{"\xcf\xfa\xed\xfe", "file is an executable, not a profile; Go profiles carry their own symbols"},
	{"\x28\xb5\x2f\xfd", "file is compressed with zstd: pipe it through `zstd -dc`"},
	{"\xfd7zXZ", "file is compressed with xz: pipe it through `xz -dc`"},
	{"BZh91AY", "file is compressed with bzip2: pipe it through `bzip2 -dc`"},
	{"PERFILE2", "unsupported format: perf.data; convert it to folded stacks or pprof"},
	{"<svg", "file is an SVG image, not a profile"},
	{"\x1f", "gzip data was re-encoded as text, as by PowerShell's >: download it again with `curl -o FILE`"},
}

// rejectUnsupportedFormat returns an error that names the format of body, if that is a known unsupported one.
func rejectUnsupportedFormat(body []byte) error {
	start := body[:min(len(body), headerSize)]
	switch {
	case len(bytes.TrimSpace(body)) == 0:
		return formatError("file is empty")
	case bytes.Contains(start, []byte("<title>/debug/pprof/</title>")):
		return formatError("file is the HTML index page of /debug/pprof/: download one of the linked profiles")
	case strings.HasPrefix(http.DetectContentType(start), "text/html"):
		return formatError("file is an HTML page, such as a login or error page, not a profile")
	}
	for _, f := range unsupportedFormats {
		if bytes.HasPrefix(start, []byte(f.start)) {
			return formatError(f.message)
		}
	}
	return nil
}

// newFormatError returns the error for a file that no parser accepted.
func newFormatError(body []byte, profileErr error) error {
	const formats = "a profile, goroutine dump, execution trace, folded stacks or recording"
	switch {
	case !errors.Is(profileErr, profiles.ErrNotProfile):
		return profileErr
	case isText(body):
		line, _, _ := bytes.Cut(bytes.TrimSpace(body), []byte("\n"))
		return formatError(fmt.Sprintf("unrecognized format: expected %s, but the first line is %.100q", formats,
			bytes.TrimSpace(line)))
	case bytes.Contains(body, []byte("\x00g\x00o\x00r\x00o\x00u\x00")):
		return errors.New("file is UTF-16 with no byte order mark: convert it to UTF-8")
	}
	return formatError("unrecognized, malformed or truncated file: expected " + formats)
}

// detectProbe infers a profile's endpoint from its sample types.
func detectProbe(p *profiles.Profile, body []byte) event.Probe {
	hasType := func(name string) bool { return p.TypeIndex(name) >= 0 }
	switch {
	case isDifference(p):
		// Diagnosis would misread a difference as a snapshot.
		return event.Stacks
	case retention.IsProfile(p):
		return event.Retention
	case hasType("cpu"):
		return event.CPU
	case hasType("inuse_space") && hasType("alloc_space"):
		return event.Heap
	case hasType("goroutine"):
		return event.Goroutines
	case hasType("goroutineleak"):
		return event.GoroutineLeak
	case hasType("time") && hasType("samples"):
		return event.Wall
	case hasType("contentions") && (bytes.Contains(body, []byte("--- mutex:")) || hasUnlockLeaves(p)):
		return event.Mutex
	case hasType("contentions"):
		return event.Block
	}
	return event.Stacks
}

func isDifference(p *profiles.Profile) bool {
	return slices.ContainsFunc(p.Samples, func(s profiles.Sample) bool { return slices.Min(s.Values) < 0 })
}

// hasUnlockLeaves distinguishes a mutex profile from a block profile, which has the same sample types. A mutex
// profile records the unlocking stack, and a block profile the waiting one.
func hasUnlockLeaves(p *profiles.Profile) bool {
	unlockCount := 0
	for _, s := range p.Samples {
		if len(s.Stack) == 0 {
			continue
		}
		leaf := strings.ToLower(p.Frames[s.Stack[0]].Function)
		if strings.Contains(leaf, "unlock") || strings.HasSuffix(leaf, "lostcontendedruntimelock") {
			unlockCount++
		}
	}
	return 2*unlockCount > len(p.Samples)
}

// isUnrelatedBinary reports whether a bundle's entry can be skipped without reading more than its header.
func isUnrelatedBinary(header []byte) bool {
	_, isTrace := exectrace.DetectVersion(header)
	hasByteOrderMark := bytes.HasPrefix(header, []byte("\xff\xfe")) || bytes.HasPrefix(header, []byte("\xfe\xff"))
	return !isText(header) && !isTrace && !hasByteOrderMark && !retention.IsObjectGraph(header) &&
		!retention.IsHeapDump(header) && !startsWithProfileField(header)
}

// startsWithProfileField reports whether header starts with the tag of a field of pprof's Profile message.
func startsWithProfileField(header []byte) bool {
	const lastFieldNumber = 15
	number, wireType, length := protowire.ConsumeTag(header)
	return length > 0 && number <= lastFieldNumber &&
		(wireType == protowire.VarintType || wireType == protowire.BytesType)
}

// dumpHeaderPattern matches the start of a goroutine's header, which no prefix or quoting of a log changes.
var dumpHeaderPattern = regexp.MustCompile(`goroutine[ \x{a0}]\d+[ \x{a0}](?:\[|gp=)`)

// textProfileMarkers occur in the header of a profile in a text format.
var textProfileMarkers = []string{" profile: ", "cycles/second", "--- heapz", "--- threadz", "--- contentionz"}

// isUnrelatedText reports whether a bundle's entry is text that no parser would accept. Logs and JSON are most of a
// bundle, and this search is much faster than the parsers.
func isUnrelatedText(body []byte) bool {
	header := body[:min(len(body), headerSize)]
	hasMarker := slices.ContainsFunc(textProfileMarkers, func(marker string) bool {
		return bytes.Contains(header, []byte(marker))
	})
	return isText(header) && !hasMarker && !startsWithFoldedStacks(body) && !bytes.Contains(body, []byte("@ 0x")) &&
		!dumpHeaderPattern.Match(body)
}

// startsWithFoldedStacks reports whether most of the first lines of text have several frames and a count. Prometheus
// metrics also end in a number, and would otherwise parse as folded stacks.
func startsWithFoldedStacks(text []byte) bool {
	const maxSampledLines = 32
	var lineCount, stackCount int
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		if len(line) == 0 || line[0] == '#' {
			continue
		}
		stack := bytes.TrimRight(line, "0123456789")
		if bytes.HasSuffix(stack, []byte(" ")) && bytes.Contains(stack, []byte(";")) {
			stackCount++
		}
		lineCount++
		if lineCount == maxSampledLines {
			break
		}
	}
	return 2*stackCount > lineCount
}
