package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/felixge/fgprof"
)

// fgprof walks every goroutine's stack 99 times a second, so profiles are short and never overlap.
const (
	defaultWallSeconds = 5
	maxWallSeconds     = 60
)

var wallProfilerMutex sync.Mutex

func serveWall(w http.ResponseWriter, r *http.Request) {
	seconds := defaultWallSeconds
	if text := r.URL.Query().Get("seconds"); text != "" {
		var err error
		seconds, err = strconv.Atoi(text)
		if err != nil || seconds < 1 || seconds > maxWallSeconds {
			http.Error(w, fmt.Sprintf("seconds must be a whole number from 1 to %d", maxWallSeconds),
				http.StatusBadRequest)
			return
		}
	}
	duration := time.Duration(seconds) * time.Second
	if server, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok && server.WriteTimeout > 0 {
		// Where a wrapper hides the deadline, the server's own timeout applies.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(duration + server.WriteTimeout))
	}
	if !wallProfilerMutex.TryLock() {
		http.Error(w, "a wall-clock profile is already running", http.StatusConflict)
		return
	}
	profile, err := collectWallProfile(r.Context(), duration)
	wallProfilerMutex.Unlock()
	if err != nil {
		http.Error(w, "collect wall-clock profile: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = w.Write(profile)
}

func collectWallProfile(ctx context.Context, duration time.Duration) (profile []byte, err error) {
	defer func() {
		// Having stopped, fgprof divides by its sampling rate, which is 0 if it never got to run.
		if recover() != nil {
			err = errors.New("the profiler was stopped before it could sample")
		}
	}()
	var out bytes.Buffer
	stop := fgprof.Start(&out, fgprof.FormatPprof)
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	err = errors.Join(stop(), ctx.Err())
	return out.Bytes(), err
}
