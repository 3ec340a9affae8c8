package profiles

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
)

// MaxSize is the limit in bytes on a decompressed profile or dump. The runtime truncates dumps at a quarter of it.
const MaxSize = 256 << 20

// MaxGzipLayers allows for a gzipped profile that was compressed again in transit and again on disk.
const MaxGzipLayers = 3

// The errors for input past the limits.
var (
	ErrTooLarge      = fmt.Errorf("uncompressed size exceeds the limit of %d MiB", MaxSize>>20)
	ErrTooManyLayers = fmt.Errorf("input is gzipped more than %d times", MaxGzipLayers)
)

// IsGzipped reports whether data starts as a gzip stream does.
func IsGzipped(data []byte) bool { return bytes.HasPrefix(data, []byte{0x1f, 0x8b}) }

// Decompress removes each layer of gzip from body.
func Decompress(body []byte) ([]byte, error) {
	for layerCount := 0; IsGzipped(body); layerCount++ {
		if layerCount == MaxGzipLayers {
			return nil, ErrTooManyLayers
		}
		var err error
		body, err = decompressGzip(body)
		if err != nil {
			return nil, fmt.Errorf("decompress gzip: %w", err)
		}
	}
	if len(body) > MaxSize {
		return nil, ErrTooLarge
	}
	return body, nil
}

// MeasureDecompressedSize returns the decompressed size of body without storing the output. It stops once the size
// exceeds limit.
func MeasureDecompressedSize(body []byte, limit int64) (int64, error) {
	r := bufio.NewReader(bytes.NewReader(body))
	for layerCount := 0; ; layerCount++ {
		if start, err := r.Peek(2); err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		} else if !IsGzipped(start) {
			return io.Copy(io.Discard, io.LimitReader(r, limit+1))
		}
		if layerCount == MaxGzipLayers {
			return 0, ErrTooManyLayers
		}
		expandedReader, err := gzip.NewReader(r)
		if err != nil {
			return 0, err
		}
		r = bufio.NewReader(io.LimitReader(expandedReader, limit+1))
	}
}

func decompressGzip(body []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// The size in the gzip trailer is untrusted, so it is only a capacity hint.
	declaredSize := int64(binary.LittleEndian.Uint32(body[len(body)-4:]))
	return ReadAll(r, min(declaredSize, 64*int64(len(body))))
}

// ReadAll reads up to MaxSize bytes, and preallocates expectedSize.
func ReadAll(r io.Reader, expectedSize int64) ([]byte, error) {
	body, size, err := ReadUpTo(r, MaxSize, expectedSize)
	if size > MaxSize {
		return nil, ErrTooLarge
	}
	return body, err
}

// ReadUpTo reads until EOF or an error, and returns the bytes and their count. If size exceeds limit, body is nil.
// It reads in chunks, because a doubling buffer would allocate four times the limit.
func ReadUpTo(r io.Reader, limit, expectedSize int64) (body []byte, size int64, err error) {
	const minChunkSize, maxChunkSize = 32 << 10, 1 << 20
	r = io.LimitReader(r, limit+1)
	var chunks [][]byte
	for capacity := min(expectedSize, limit) + 1; ; capacity = min(max(size, minChunkSize), maxChunkSize) {
		chunk := bytes.NewBuffer(make([]byte, 0, capacity+bytes.MinRead))
		n, err := chunk.ReadFrom(io.LimitReader(r, capacity))
		chunks, size = append(chunks, chunk.Bytes()), size+n
		switch {
		case size > limit:
			return nil, size, err
		case err == nil && n == capacity:
		case len(chunks) == 1:
			return chunks[0], size, err
		default:
			return bytes.Join(chunks, nil), size, err
		}
	}
}
