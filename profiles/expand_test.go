package profiles

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"
)

func TestReadUpToEnforcesLimit(t *testing.T) {
	data := make([]byte, 200<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		length := random.Int64N(int64(len(data))) >> random.IntN(18)
		generateBoundary := func() int64 {
			return []int64{max(0, length-1), length, length + 1, 0, random.Int64N(1 << 20)}[random.IntN(5)]
		}
		limit, expected, finalErr := generateBoundary(), generateBoundary(),
			[]error{io.EOF, io.ErrUnexpectedEOF}[random.IntN(2)]
		body, size, err := ReadUpTo(io.MultiReader(bytes.NewReader(data[:length]), iotest.ErrReader(finalErr)), limit,
			expected)
		if length > limit {
			if body != nil || size != limit+1 {
				t.Fatalf("past the limit, it kept %d bytes of %d", len(body), size)
			}
		} else if !bytes.Equal(body, data[:length]) || size != length || (err == nil) != errors.Is(finalErr, io.EOF) {
			t.Fatalf("got %d bytes, a size of %d and %v", len(body), size, err)
		}
	}
}
