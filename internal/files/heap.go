package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/retention"
)

var errGraphTooLarge = fmt.Errorf("object graph exceeds the limit of %d MiB", (retention.MaxSize+1)>>20)

// decodeHeap analyzes an object graph or a heap dump. file is nil unless r reads it unchanged from its start.
func (o Options) decodeHeap(f *File, r io.Reader, file *os.File, isDump bool) error {
	executable, err := ReadExecutable(o.Binary)
	if err != nil {
		return err
	}
	var graph []byte
	switch {
	case isDump && file != nil:
		graph, err = convertHeapDump(file)
	case isDump:
		graph, err = convertHeapStream(r)
	default:
		graph, err = readObjectGraph(r, file)
	}
	if err != nil {
		return explainGzipError(err)
	}
	snapshot, err := retention.Parse(graph)
	if err != nil {
		return err
	}
	f.Probe, f.needsEncoding = event.Retention, true
	f.setEndTime(snapshot.Time, snapshot.Pause)
	f.Profile, err = snapshot.Analyze(executable)
	return err
}

// ReadExecutable returns nil if path is empty.
func ReadExecutable(path string) (*retention.Executable, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--binary: %w", err)
	}
	defer file.Close()
	executable, err := retention.ReadExecutable(file)
	if err != nil {
		return nil, fmt.Errorf("--binary %s: %w", path, err)
	}
	return executable, nil
}

func readObjectGraph(r io.Reader, file *os.File) ([]byte, error) {
	var expectedSize int64
	if file != nil {
		expectedSize, _ = file.Seek(0, io.SeekEnd)
		r = io.NewSectionReader(file, 0, expectedSize)
	}
	if expectedSize > retention.MaxSize {
		return nil, errGraphTooLarge
	}
	graph, size, err := profiles.ReadUpTo(r, retention.MaxSize, expectedSize)
	if size > retention.MaxSize {
		return nil, errGraphTooLarge
	}
	return graph, err
}

func convertHeapDump(dump io.ReaderAt) ([]byte, error) {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(agent.ConvertHeapDump(writer, dump)) }()
	return readObjectGraph(reader, nil)
}

// maxStreamedDumpBytes bounds a dump that is held in memory, since conversion needs random access.
const maxStreamedDumpBytes = 1 << 30

func convertHeapStream(r io.Reader) ([]byte, error) {
	dump, size, err := profiles.ReadUpTo(r, maxStreamedDumpBytes, 0)
	switch {
	case size > maxStreamedDumpBytes:
		return nil, errors.New("a compressed or piped heap dump is limited to 1 GiB: pass it as an uncompressed file")
	case err != nil:
		return nil, err
	}
	return convertHeapDump(bytes.NewReader(dump))
}
