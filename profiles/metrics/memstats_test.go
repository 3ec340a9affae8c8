package metrics

import (
	"bytes"
	"encoding/json"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"testing"
	"time"
)

func TestMemStatsAgreeWithTheRuntime(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	runtime.GC()
	var runtimeStats runtime.MemStats
	runtime.ReadMemStats(&runtimeStats)
	var text bytes.Buffer
	if err := pprof.Lookup("heap").WriteTo(&text, 1); err != nil {
		t.Fatal(err)
	}
	page, err := json.Marshal(map[string]runtime.MemStats{"memstats": runtimeStats})
	if err != nil {
		t.Fatal(err)
	}
	for name, parse := range map[string]func() (*MetricSet, error){
		"trailer": func() (*MetricSet, error) { return ParseMemStats(text.Bytes()) },
		"expvar":  func() (*MetricSet, error) { return ParseExpvar(page) },
	} {
		v, err := parse()
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if v.Values[GCCyclesTotal] != float64(runtimeStats.NumGC) ||
			v.Values[AllocBytesTotal] < float64(runtimeStats.TotalAlloc) || v.Values[StackBytes] == 0 {
			t.Errorf("%s: got %v after %d collections and %d bytes", name, v.Values, runtimeStats.NumGC,
				runtimeStats.TotalAlloc)
		}
		if expected := time.Duration(runtimeStats.PauseNs[(runtimeStats.NumGC+255)%256]); v.RecentPauses[0] != expected {
			t.Errorf("%s: the newest pause is %v, expected %v", name, v.RecentPauses[0], expected)
		}
	}
	truncatedData, _, _ := bytes.Cut(text.Bytes(), []byte("# NumGC"))
	if _, err := ParseMemStats(truncatedData); err == nil {
		t.Error("a truncated trailer gave no error")
	}
}

func TestParseIndexPage(t *testing.T) {
	for name, page := range map[string]string{
		"today":   "<tr><td>7</td><td><a href='heap?debug=1'>heap</a></td></tr>\n<tr><td>62</td><td><a href='goroutine?debug=1'>goroutine</a></td></tr>",
		"Go 1.13": "<td>7</td><td><a href=heap?debug=1>heap</a></td>\n<td>62</td><td><a href=goroutine?debug=1>goroutine</a></td>",
		"Go 1.10": `<tr><td align=right>62<td><a href="goroutine?debug=1">goroutine</a><tr><td align=right>7<td><a href="heap?debug=1">heap</a>`,
	} {
		if v, err := ParseIndexPage([]byte(page)); err != nil || v.Values[Goroutines] != 62 ||
			v.Values[HeapStacksTotal] != 7 {
			t.Errorf("%s: got %v, %v", name, v, err)
		}
	}
	if _, err := ParseIndexPage([]byte("<html>Welcome</html>")); err == nil {
		t.Error("a welcome page parsed as the index page")
	}
}
