package files

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/workbench/workbench/internal/event"
)

var collectionTime = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

const completeDumpText = dumpText + "\ngoroutine 2 [select]:\nmain.wait()\n\t/main.go:9 +0x1\n" +
	"created by main.main in goroutine 1\n\t/main.go:2 +0x1\n"

// bundleFiles holds the content of each path.
type bundleFiles map[string][]byte

func (contents bundleFiles) encodeZip(t *testing.T) []byte {
	t.Helper()
	var output bytes.Buffer
	w := zip.NewWriter(&output)
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		entry, err := w.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Deflate, Modified: collectionTime})
		if err == nil {
			_, err = entry.Write(contents[name])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return output.Bytes()
}

func (contents bundleFiles) encodeTar(t *testing.T) []byte {
	t.Helper()
	var output bytes.Buffer
	w := tar.NewWriter(&output)
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		headerErr := w.WriteHeader(&tar.Header{Name: name, Size: int64(len(contents[name])), ModTime: collectionTime})
		_, err := w.Write(contents[name])
		if err := errors.Join(headerErr, err, w.Flush()); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return output.Bytes()
}

func (contents bundleFiles) writeDirectory(t *testing.T) string {
	t.Helper()
	directory := t.TempDir()
	for name, content := range contents {
		path := filepath.Join(directory, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600),
			os.Chtimes(path, collectionTime, collectionTime)); err != nil {
			t.Fatal(err)
		}
	}
	return directory
}

// readBundle returns the files of each target in time order, and the warnings.
func readBundle(t *testing.T, name string, o Options) (pathsByTarget map[string][]string, warnings string) {
	t.Helper()
	o.Warn = func(message string) { warnings += strings.TrimPrefix(message, FormatTitle(name)+": ") + "\n" }
	events, err := Read(t.Context(), []string{name}, o)
	if err != nil {
		t.Fatal(err)
	}
	pathsByTarget = map[string][]string{}
	for _, e := range events {
		pathsByTarget[e.Target] = append(pathsByTarget[e.Target], e.Capture.File)
	}
	return pathsByTarget, warnings
}

func TestEveryContainerGivesTheSameIncident(t *testing.T) {
	heap := captureProfile(t, "heap", 0)
	logText := "started\nlog: " + strings.ReplaceAll(completeDumpText, "\n", "\nlog: ")
	contents := bundleFiles{
		"debug/manifest.json":                  []byte(`{"version": 1}`),
		"debug/nodes/1/cpu.pprof":              encodeSingleSample(t, collectionTime.Add(-time.Hour), "f", 1, "cpu"),
		"debug/nodes/1/goroutines/dump.txt.gz": compressGzip([]byte(completeDumpText)),
		"debug/nodes/1/heap.pprof":             heap[:len(heap)/2],
		"debug/nodes/1/metrics.txt":            []byte("# a;b 1\ngo_goroutines 42\ngo_threads 7\n"),
		"debug/nodes/2/app.log":                []byte(logText),
		"debug/nodes/2/empty.json":             nil,
		"debug/nodes/2/server":                 []byte("\x7fELF\x02\x01"),
		"debug/nodes/2/incident.tar.gz":        compressGzip(newTarArchive()),
		"debug/nodes/3.zip":                    bundleFiles{"stacks.folded": []byte("main;work 3\n")}.encodeZip(t),
		"__MACOSX/debug/nodes/1/._cpu.pprof":   []byte("\x00\x05\x16\x07"),
	}
	expectedPaths := map[string][]string{
		"nodes/1": {"debug/nodes/1/cpu.pprof", "debug/nodes/1/goroutines/dump.txt.gz"},
		"nodes/2": {"debug/nodes/2/app.log"},
		"nodes/3": {"debug/nodes/3.zip/stacks.folded"},
	}
	const expectedWarnings = "debug/nodes/1/heap.pprof: skipped: " +
		"gzip stream is truncated: copy or download the file again\n" +
		"debug/nodes/2/incident.tar.gz: skipped: file is a recording, which must be opened separately\n" +
		"skipped 4 files with no profile, dump or trace (2 .json, 1 .txt)\n"
	archives := bundleFiles{
		"zip": contents.encodeZip(t), "tar": contents.encodeTar(t), "tgz": compressGzip(contents.encodeTar(t)),
	}
	archiveDirectory := archives.writeDirectory(t)
	assertIncident := func(name string, stdin []byte) {
		paths, warnings := readBundle(t, name, Options{Stdin: bytes.NewReader(stdin)})
		diff := cmp.Diff(expectedPaths, paths) + cmp.Diff(expectedWarnings, warnings)
		if diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
	assertIncident(contents.writeDirectory(t), nil)
	for name, archive := range archives {
		assertIncident(filepath.Join(archiveDirectory, name), nil)
		assertIncident("-", archive)
	}
	paths, _ := readBundle(t, filepath.Join(archiveDirectory, "zip"),
		Options{EntryPattern: regexp.MustCompile(`folded`)})
	diff := cmp.Diff(map[string][]string{"zip": expectedPaths["nodes/3"]}, paths)
	if diff != "" {
		t.Error(diff)
	}
}

func TestProcessesOfRealLayouts(t *testing.T) {
	// Each line is a path and the name of its process. A path with "cpu" is a CPU profile, and any other a dump.
	for layout, lines := range map[string]string{
		"Consul": `consul-debug-2027-01-02T11-00-00Z/cpu.prof stdin
			consul-debug-2027-01-02T11-00-00Z/2027-01-02T11-00-30-0400/goroutine.prof stdin
			consul-debug-2027-01-02T11-00-00Z/1798887600/goroutine.prof stdin`,
		"Vault, twice": `a/vault-debug-2027-01-02T11-00-00Z/2027-01-02T11-00-00Z/goroutines.txt a/vault-debug
			a/vault-debug-2027-01-02T11-00-00Z/2027-01-02T11-00-30Z/goroutines.txt a/vault-debug
			b/vault-debug-2027-01-02T11-00-00Z/2027-01-02T11-00-30Z/goroutines.txt b/vault-debug`,
		"Nomad": `nomad-debug-2027-01-02-110000Z/server/one.global/goroutine-debug2_0000.txt server/one.global
			nomad-debug-2027-01-02-110000Z/server/one.global/goroutine-debug2_0001.txt server/one.global
			nomad-debug-2027-01-02-110000Z/server/one.global/monitor.log server/one.global
			nomad-debug-2027-01-02-110000Z/client/5b0e2f1c-77aa/goroutine-debug2.txt client/5b0e2f1c-77aa`,
		"CockroachDB": `debug/nodes/1/stacks.txt nodes/1
			debug/nodes/1/stacks_with_labels.txt nodes/1
			debug/nodes/1/goroutines/goroutine_dump.2027-01-02T09_12_12.743.double_since_last_dump.1204.txt.gz nodes/1
			debug/nodes/1/heapprof/memprof.2027-01-02T09_12_12.743.32254272.pprof nodes/1
			debug/nodes/12/stacks.txt nodes/12`,
		"MinIO": `profile-10.0.0.1:9000-goroutines-before,debug=2.txt 10.0.0.1:9000
			profile-10.0.0.1:9000-goroutines.txt 10.0.0.1:9000
			profile-10.0.0.1:9001-goroutines.txt 10.0.0.1:9001
			profile-minio-2.minio.svc:9000-goroutines.txt minio-2.minio.svc:9000
			profile-minio-2.minio.svc:9000-cpu.pprof minio-2.minio.svc:9000`,
		"a series":          "dump1.txt stdin\ndump-2.txt stdin\n3.stacks stdin\nslow-cpu.pprof stdin\nhang.txt stdin",
		"similar services":  "log-agent/dump.txt log-agent\ntrace-agent/dump.txt trace-agent",
		"pods":              "api-7d9f-x2k.log api-7d9f-x2k\napi-7d9f-q8z.log api-7d9f-q8z",
		"concurrent series": "cpu-1.pprof 1\ncpu-2.pprof 2\ndump-2.txt 2",
		"Windows":           `a\dump.txt a` + "\n" + `b\dump.txt b`,
	} {
		contents, expected := bundleFiles{}, map[string]string{}
		for line := range strings.Lines(lines) {
			fields := strings.Fields(line)
			contents[fields[0]] = []byte(completeDumpText)
			if strings.Contains(fields[0], "cpu") {
				start := collectionTime.Add(time.Duration(len(contents)) * time.Millisecond)
				contents[fields[0]] = encodeSingleSample(t, start, "f", 1, "cpu")
			}
			expected[strings.ReplaceAll(fields[0], `\`, "/")] = fields[1]
		}
		pathsByTarget, _ := readBundle(t, "-", Options{Stdin: bytes.NewReader(contents.encodeZip(t))})
		actual := map[string]string{}
		for target, paths := range pathsByTarget {
			for _, path := range paths {
				actual[path] = target
			}
		}
		diff := cmp.Diff(expected, actual)
		if diff != "" {
			t.Errorf("%s: %s", layout, diff)
		}
	}
}

func TestEntryTime(t *testing.T) {
	for path, expected := range map[string]string{
		"goroutine_dump.2027-01-02T09_12_13.743.txt": "09:12:13",
		"2027-01-02T06-00-30-0400/goroutines.txt":    "10:00:30",
		"dump-20270102-113000.txt":                   "11:30:00",
		"1798887600/goroutines.txt":                  "11:00:00",
		"dump-20270102-133000.txt":                   "12:00:00", // local time, east of UTC
		"dump-2027-01-02.txt":                        "12:00:00",
		"shop-2027-01-02T09-00-00Z/dump.txt":         "12:00:00", // the start of the collection
	} {
		actual := chooseEntryTime(path, collectionTime).UTC().Format(time.DateTime)
		if actual != "2027-01-02 "+expected {
			t.Errorf("%s has the time %s, expected %s", path, actual, expected)
		}
	}
}

func TestPanicInLogDoesNotJoinGoroutineSeries(t *testing.T) {
	contents := bundleFiles{"stacks.txt": []byte(completeDumpText), "app.log": []byte("panic: boom\n\n" + dumpText)}
	paths, _ := readBundle(t, "-", Options{Stdin: bytes.NewReader(contents.encodeTar(t))})
	diff := cmp.Diff(map[string][]string{"stdin": {"stacks.txt"}, "app.log": {"app.log"}}, paths)
	if diff != "" {
		t.Error(diff)
	}
}

func TestTruncatedTarKeepsEarlierEntries(t *testing.T) {
	archive := bundleFiles{"a.txt": []byte(completeDumpText), "b.log": make([]byte, 1<<16)}.encodeTar(t)
	paths, warnings := readBundle(t, "-", Options{Stdin: bytes.NewReader(archive[:1<<15])})
	if len(paths["stdin"]) != 1 || !strings.Contains(warnings, "tar archive is truncated") {
		t.Errorf("read %v, with the warnings %q", paths, warnings)
	}
}

func TestDirectoryLinksAreNotFollowed(t *testing.T) {
	outside := bundleFiles{"dump.txt": []byte(completeDumpText)}.writeDirectory(t)
	directory := t.TempDir()
	if err := os.Symlink(filepath.Join(outside, "dump.txt"), filepath.Join(directory, "link")); err != nil {
		t.Skip(err)
	}
	_, err := Load(t.Context(), directory, Options{})
	if err == nil || !strings.Contains(err.Error(), "skipped 1 file") {
		t.Errorf("got %v, expected the link to be skipped", err)
	}
}

func TestUnreadableBundles(t *testing.T) {
	nestedData := []byte(completeDumpText)
	for range maxArchiveDepth + 1 {
		nestedData = bundleFiles{"a": nestedData}.encodeZip(t)
	}
	for expected, archive := range map[string][]byte{
		"nested more than 4 deep":         nestedData,
		"zip archive is truncated":        nestedData[:len(nestedData)/2],
		"found no profile, dump or trace": bundleFiles{}.encodeZip(t),
	} {
		if _, err := readBytes(t, archive); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

// Each budget starts just under one limit, so that a small archive exceeds it.
func TestLimitsEndTheRead(t *testing.T) {
	contents := bundleFiles{"a.txt": []byte(completeDumpText), "b.gz": compressGzip(bytes.Repeat([]byte("a"), 8<<20))}
	for expected, initial := range map[string]budget{
		"more than 1000000 entries":   {entryCount: maxEntryCount - 1},
		"expands to more than 32 GiB": {expandedBytes: maxExpandedBytes - 1<<20, inputBytes: 1 << 30},
		"more than 200 times":         {expandedBytes: baseExpandedBytes - 1<<20},
		"total more than 2 GiB":       {retainedBytes: maxRetainedBytes},
	} {
		for _, archive := range [][]byte{contents.encodeZip(t), compressGzip(contents.encodeTar(t))} {
			source, _ := Options{Stdin: bytes.NewReader(archive)}.openInput(t.Context(), "-")
			d := &decoder{keepBody: true, bundle: bundle{budget: initial}}
			_, err := d.decodeFile(t.Context(), source)
			if !errors.Is(err, errBundleLimit) || !strings.Contains(err.Error(), expected) {
				t.Errorf("got %v, expected %q", err, expected)
			}
		}
	}
}

func TestBundleKeepsMemStats(t *testing.T) {
	events, err := readBytes(t, bundleFiles{"heap.txt": captureProfile(t, "heap", 1)}.encodeZip(t))
	if err != nil || len(events) != 2 || events[1].Capture.Probe != event.MemStats {
		t.Errorf("got %v, %v; expected a heap profile and its MemStats", events, err)
	}
}
