package exectrace

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"

	"golang.org/x/exp/trace"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/internal/parsing"
)

// traceHeaderSize is the length of "go 1.26 trace\x00\x00\x00".
const traceHeaderSize = 16

// A batch takes about half a millisecond to process, which amortizes the goroutine handoff.
const batchCount, batchSize = 6, 4096

// DetectVersion returns the release, such as "1.26", whose format an execution trace has. It reports false for
// data that does not start as a trace does.
func DetectVersion(start []byte) (version string, isTrace bool) {
	name, _, found := bytes.Cut(start[:min(len(start), traceHeaderSize)], []byte(" trace\x00"))
	version, hasPrefix := strings.CutPrefix(string(name), "go ")
	return version, found && hasPrefix
}

// unsupportedTraceError rejects a whole trace. After any other error, the events already read remain valid.
type unsupportedTraceError string

func (e unsupportedTraceError) Error() string { return string(e) }

// readTrace passes each event to visit, which must not retain the pointer. It returns io.EOF after a complete
// trace. Decoding costs about as much as visiting, so it runs concurrently.
func readTrace(r io.Reader, visit func(*trace.Event)) error {
	fullBatches, emptyBatches := make(chan []trace.Event, batchCount), make(chan []trace.Event, batchCount)
	for range batchCount {
		emptyBatches <- nil
	}
	var err error
	go func() {
		defer close(fullBatches)
		err = decodeTrace(r, fullBatches, emptyBatches)
	}()
	defer func() {
		// If visit panics, the decoder must still stop reading r.
		close(emptyBatches)
		for range fullBatches { // The reader must not be left blocked.
		}
	}()
	for batch := range fullBatches {
		for i := range batch {
			visit(&batch[i])
		}
		emptyBatches <- batch[:0]
	}
	return err
}

func decodeTrace(r io.Reader, fullBatches chan<- []trace.Event, emptyBatches <-chan []trace.Event) (err error) {
	// The reader holds a whole generation, and before Go 1.22 a trace has only one.
	limitedReader := &io.LimitedReader{R: r, N: profiles.MaxSize}
	batch := <-emptyBatches
	defer func() {
		fullBatches <- batch
		if limitedReader.N == 0 {
			err = unsupportedTraceError(fmt.Sprintf("execution trace generation exceeds the limit of %d MiB",
				profiles.MaxSize>>20))
		}
	}()
	defer parsing.RecoverAsError(&err)
	reader, err := newTraceReader(limitedReader)
	for isOpen := true; err == nil && isOpen; {
		var event trace.Event
		event, err = reader.ReadEvent()
		if err != nil {
			break
		}
		if event.Kind() == trace.EventSync && limitedReader.N > 0 {
			limitedReader.N = profiles.MaxSize
		}
		// A short trace needs only the first batch.
		if batch == nil {
			batch = make([]trace.Event, 0, batchSize)
		}
		batch = append(batch, event)
		if len(batch) == batchSize {
			fullBatches <- batch
			batch, isOpen = <-emptyBatches
		}
	}
	return err
}

func newTraceReader(r io.Reader) (*trace.Reader, error) {
	bufferedReader := bufio.NewReaderSize(r, 64<<10)
	header, _ := bufferedReader.Peek(traceHeaderSize) // NewReader returns the same error
	version, isTrace := DetectVersion(header)
	if !isTrace {
		return nil, unsupportedTraceError("input is not an execution trace: header is missing")
	}
	reader, err := trace.NewReader(bufferedReader)
	if err != nil && strings.Contains(err.Error(), "unknown or unsupported") {
		return nil, unsupportedTraceError(fmt.Sprintf("execution trace has the format of Go %s, but only 1.11 to 1.27 are supported: "+
			"upgrade workbench, or use that release's `go tool trace`", version))
	}
	return reader, err
}
