package recording

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
)

// memberReader decompresses consecutive gzip members. It buffers a member until its checksum is verified, so that
// corrupt data is never returned. A truncated last member is returned as far as it decodes.
type memberReader struct {
	source       *countingReader
	buffer       *bufio.Reader
	decompressor gzip.Reader
	isMemberOpen bool
	verifiedData bytes.Buffer
	err          error
	// memberOffset is the current member's offset in source, and consumedBytes how much of it Read has returned.
	memberOffset, consumedBytes int64
}

// maxBufferedBytes is exceeded only by a member with a very large capture, or by a recompressed file.
const maxBufferedBytes = 4 * targetMemberSize

type countingReader struct {
	io.Reader
	byteCount int64
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.byteCount += int64(n)
	return n, err
}

func newMemberReader(r io.Reader) *memberReader {
	source := &countingReader{Reader: r}
	return &memberReader{source: source, buffer: bufio.NewReaderSize(source, 64<<10)}
}

func (m *memberReader) Read(p []byte) (int, error) {
	for m.verifiedData.Len() == 0 {
		if m.err != nil {
			return 0, m.err
		}
		m.err = m.fillBuffer()
	}
	n, err := m.verifiedData.Read(p)
	m.consumedBytes += int64(n)
	return n, err
}

func (m *memberReader) fillBuffer() error {
	if !m.isMemberOpen {
		m.memberOffset, m.consumedBytes = m.source.byteCount-int64(m.buffer.Buffered()), 0
		if err := m.decompressor.Reset(m.buffer); err != nil {
			return err
		}
		m.decompressor.Multistream(false)
	}
	_, err := io.CopyN(&m.verifiedData, &m.decompressor, maxBufferedBytes)
	m.isMemberOpen = err == nil
	switch {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		m.verifiedData.Reset()
	}
	return err
}
