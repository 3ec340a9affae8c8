package loadgen

import (
	"bytes"
	"testing"
	"time"
)

func TestMeasurementUsesNearestRank(t *testing.T) {
	var w window
	for ms := 200; ms > 0; ms-- {
		w.addResult(time.Duration(ms)*time.Millisecond, true)
	}
	w.addResult(time.Hour, false)
	expected := Measurement{OfferedRate: 120, Throughput: 100, P50: 100 * time.Millisecond, P99: 198 * time.Millisecond,
		Errors: 1}
	if actual := w.summarizeRequests(2*time.Second, 120); actual != expected {
		t.Errorf("got %+v, expected %+v", actual, expected)
	}
}

func TestNameServerIgnoresTruncatedQueries(t *testing.T) {
	query := []byte("\xab\xcd\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00\x04shop\x04test\x00\x00\x01\x00\x01")
	if response := buildLoopbackResponse(query); !bytes.HasPrefix(response, query[:2]) ||
		!bytes.HasSuffix(response, []byte{127, 0, 0, 1}) {
		t.Errorf("answer = %q", response)
	}
	for prefixLength := range len(query) {
		if response := buildLoopbackResponse(query[:prefixLength]); response != nil {
			t.Errorf("the first %d bytes got the answer %q", prefixLength, response)
		}
	}
}
