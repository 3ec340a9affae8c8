package sanitize

import (
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewUTF8Reader decodes r to UTF-8 if it starts with a byte order mark, and otherwise passes its bytes through.
func NewUTF8Reader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Read returns a small text file as UTF-8, whichever byte order mark it was saved with. It stops at the limit.
func Read(r io.Reader, mebibytes int) ([]byte, error) {
	limit := mebibytes << 20
	text, err := io.ReadAll(io.LimitReader(NewUTF8Reader(r), int64(limit)+1))
	if len(text) > limit {
		return nil, fmt.Errorf("file exceeds the limit of %d MiB", mebibytes)
	}
	return text, err
}
