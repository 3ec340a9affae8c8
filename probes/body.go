package probes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/workbench/workbench/profiles"
)

// largeResponseBytes is more than nearly any real page or profile.
const largeResponseBytes = 4 * mebibyte

// largeResponseSemaphore admits one large response at a time over all targets, so that a fleet with huge pages uses
// no more of our memory than one replica.
var largeResponseSemaphore = make(chan struct{}, 1)

var errSemaphoreTimeout = errors.New("timed out waiting to read a large response")

// semaphorePermit records whether one job holds largeResponseSemaphore.
type semaphorePermit struct{ isHeld bool }

type permitKey struct{}

// withPermit lets the requests made under ctx read large responses. Call release once they are parsed.
func withPermit(ctx context.Context) (_ context.Context, release func()) {
	p := &semaphorePermit{}
	return context.WithValue(ctx, permitKey{}, p), func() {
		if p.isHeld {
			<-largeResponseSemaphore
		}
	}
}

// acquirePermit waits for up to half of the request's remaining time, leaving the rest to read the response.
func acquirePermit(ctx context.Context) bool {
	p := ctx.Value(permitKey{}).(*semaphorePermit)
	if deadline, _ := ctx.Deadline(); !p.isHeld {
		select {
		case largeResponseSemaphore <- struct{}{}:
			p.isHeld = true
		case <-time.After(time.Until(deadline) / 2):
		case <-ctx.Done():
		}
	}
	return p.isHeld
}

// readBody reads up to one byte past the limit.
func readBody(ctx context.Context, body io.Reader, r request) (retainedData []byte, size int64, err error) {
	body = io.LimitReader(body, r.maxBytes+1)
	if r.tailBytes > 0 {
		tail := tailWriter{maxBytes: int(r.tailBytes)}
		size, err = io.Copy(&tail, body)
		return tail.Bytes(), size, err
	}
	first, err := io.ReadAll(io.LimitReader(body, largeResponseBytes))
	size = int64(len(first))
	if err != nil || size < largeResponseBytes {
		return first, size, err
	}
	if !r.readImmediately && !acquirePermit(ctx) {
		// The target has done the work, so the budget needs the full size.
		rest, err := io.Copy(io.Discard, body)
		return nil, size + rest, cmp.Or(err, errSemaphoreTimeout)
	}
	return profiles.ReadUpTo(io.MultiReader(bytes.NewReader(first), body), r.maxBytes, 0)
}

type tailWriter struct {
	buffer   bytes.Buffer
	maxBytes int
}

func (w *tailWriter) Write(p []byte) (int, error) {
	w.buffer.Next(max(0, w.buffer.Len()-w.maxBytes))
	return w.buffer.Write(p)
}

func (w *tailWriter) Bytes() []byte { return w.buffer.Bytes() }
