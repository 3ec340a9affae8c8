package goroutinedump

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"

	"github.com/workbench/workbench/profiles"
)

// MaxStreamSize is the limit in bytes on the input of Read. SIGQUIT prints about 1 GiB for a million goroutines.
const MaxStreamSize = 4 << 30

// ErrStreamTooLarge reports input past MaxStreamSize.
var ErrStreamTooLarge = fmt.Errorf("goroutine dump exceeds the limit of %d GiB", MaxStreamSize>>30)

// chunkSize keeps a chunk in the CPU's cache between reading and parsing.
const chunkSize = 256 << 10

// goroutineSeparator precedes each goroutine but the first, where no logger has changed the runtime's text.
const goroutineSeparator = "\n\ngoroutine "

// IsRuntimeText reports whether the start of a file shows a dump exactly as the runtime printed it, as Read requires.
func IsRuntimeText(start []byte) bool {
	firstGoroutine, _, hasSecond := bytes.Cut(start, []byte(goroutineSeparator))
	// A CSV or JSON export opens a quote before the first goroutine.
	return hasSecond && !bytes.Contains(firstGoroutine, []byte(`"`)) && bytes.Contains(start, []byte(")\n\t")) &&
		!bytes.ContainsAny(start, "\r\x00\u00a0\ufeff") && !isReversed(dumpFormat.ReadLinesInOrder(start))
}

// Read is Parse for a stream whose start satisfies IsRuntimeText. It parses on several cores, and holds only each
// distinct stack in memory.
func Read(r io.Reader) (*Dump, error) { return readChunks(r, chunkSize) }

func readChunks(r io.Reader, size int) (*Dump, error) {
	const maxWorkers = 4
	splitter := chunkSplitter{reader: io.LimitedReader{R: r, N: MaxStreamSize + 1}, size: size}
	var workers sync.WaitGroup
	for range min(maxWorkers, runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			var buffer []byte
			interner := newInterner()
			for {
				var next *chunk
				buffer, next = splitter.readChunk(buffer)
				if next == nil {
					return
				}
				next.parseText(buffer, interner)
			}
		})
	}
	workers.Wait()
	if splitter.reader.N == 0 {
		return nil, ErrStreamTooLarge
	}
	if !errors.Is(splitter.err, io.EOF) {
		return nil, splitter.err
	}
	return mergeChunks(splitter.chunks)
}

// chunkSplitter cuts a stream between goroutines. It is safe for concurrent use.
type chunkSplitter struct {
	mutex  sync.Mutex
	reader io.LimitedReader
	size   int
	// remainder was read after the last chunk's end.
	remainder []byte
	lineCount int
	chunks    []*chunk
	err       error
}

// readChunk returns the next chunk, or nil after the last, with its text in buffer.
func (s *chunkSplitter) readChunk(buffer []byte) ([]byte, *chunk) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.err != nil {
		return nil, nil
	}
	text := bytes.NewBuffer(append(buffer[:0], s.remainder...))
	end := -1
	for end < 0 {
		searchStart := text.Len()
		text.Grow(s.size + bytes.MinRead)
		_, s.err = io.CopyN(text, &s.reader, int64(s.size))
		if text.Len() > profiles.MaxSize {
			s.err = profiles.ErrTooLarge
			return nil, nil
		}
		end = text.Len()
		if s.err == nil {
			end = findLastHeader(text.Bytes(), searchStart)
		}
	}
	s.remainder = append(s.remainder[:0], text.Bytes()[end:]...)
	next := &chunk{lineOffset: s.lineCount, isLast: s.err != nil}
	s.chunks, s.lineCount = append(s.chunks, next), s.lineCount+bytes.Count(text.Bytes()[:end], []byte("\n"))
	return text.Bytes()[:end], next
}

// findLastHeader returns the offset of the last complete header after searchStart that follows an empty line, or -1.
func findLastHeader(text []byte, searchStart int) int {
	for end := len(text); ; {
		index := bytes.LastIndex(text[searchStart:end], []byte(goroutineSeparator))
		if index < 0 {
			return -1
		}
		end = searchStart + index
		line, _, isComplete := bytes.Cut(text[end+len("\n\n"):], []byte("\n"))
		if header, found := parseHeader(line); found && isComplete && header.id != 0 {
			return end + len("\n\n")
		}
	}
}

// chunk is a run of whole goroutines, and the parser that read them.
type chunk struct {
	parser     dumpParser
	lineOffset int
	isLast     bool
}

func (c *chunk) parseText(text []byte, interner *interner) {
	c.parser.interner = interner
	for lineNumber, line := range dumpFormat.ReadLinesInOrder(text) {
		c.parser.lineNumber = c.lineOffset + lineNumber
		c.parser.readLine(line)
	}
	if c.isLast {
		c.parser.warnOfTruncation()
	}
	c.parser.endGoroutine(betweenGoroutines)
}

// mergeChunks joins the chunks' goroutines in the order of the text.
func mergeChunks(chunks []*chunk) (*Dump, error) {
	var mergedParser dumpParser
	goroutineCount := 0
	for _, c := range chunks {
		goroutineCount += len(c.parser.goroutines)
	}
	mergedParser.goroutines = make([]parsedGoroutine, 0, goroutineCount)
	for _, c := range chunks {
		if goroutines := c.parser.goroutines; len(goroutines) > 0 && mergedParser.panicMessage != "" {
			goroutines[0].panicMessage = mergedParser.panicMessage
		}
		mergedParser.goroutines = append(mergedParser.goroutines, c.parser.goroutines...)
		mergedParser.panicMessage = c.parser.panicMessage
		mergedParser.warnings.Append(c.parser.warnings)
	}
	return mergedParser.buildResult()
}
