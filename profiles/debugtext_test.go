package profiles

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/workbench/workbench/profiles/internal/logtest"
)

var retainedBuffers [][]byte

//go:noinline
func allocateBuffers() {
	for range 400 {
		retainedBuffers = append(retainedBuffers, make([]byte, 100<<10))
	}
}

//go:noinline
func contendForLock() {
	var lock sync.Mutex
	for range 100 {
		lock.Lock()
		var waiter sync.WaitGroup
		waiter.Go(func() { lock.Lock(); defer lock.Unlock() })
		time.Sleep(time.Millisecond)
		lock.Unlock()
		waiter.Wait()
	}
}

func TestDebugTextAgreesWithProtobuf(t *testing.T) {
	// A period over 1 shows whether sampled values are scaled once, and only once.
	period := runtime.SetMutexProfileFraction(2)
	runtime.SetBlockProfileRate(1)
	allocateBuffers()
	contendForLock()
	runtime.SetBlockProfileRate(0)
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	defer runtime.SetMutexProfileFraction(period)
	defer func() { retainedBuffers = nil }()
	const pkg = "github.com/workbench/workbench/profiles."
	for name, function := range map[string]string{"heap": pkg + "allocateBuffers", "mutex": pkg + "contendForLock",
		"block": pkg + "contendForLock"} {
		var profilesByLevel [2]*Profile
		for level := range profilesByLevel {
			var body bytes.Buffer
			if err := pprof.Lookup(name).WriteTo(&body, level); err != nil {
				t.Fatal(err)
			}
			profilesByLevel[level] = mustParseProfile(t, body.Bytes())
		}
		if diff := cmp.Diff(profilesByLevel[0].Types, profilesByLevel[1].Types); diff != "" ||
			profilesByLevel[1].Warnings != nil {
			t.Fatalf("%s: lost %q\n%s", name, profilesByLevel[1].Warnings, diff)
		}
		for column, sampleType := range profilesByLevel[0].Types {
			expected, actual := SumCumulativeCost(profilesByLevel[0], column, function),
				SumCumulativeCost(profilesByLevel[1], column, function)
			// The two forms round differently.
			if expected == 0 || abs(actual-expected) > 2+expected/1000 {
				t.Errorf("%s %s: the text gives %d, and protobuf %d", name, sampleType.Name, actual, expected)
			}
		}
	}
}

const goroutineText = `goroutine profile: total 5
4 @ 0x43 0x44 0x45
# labels: {"route":"/cart", "pool":"db"}
#	0x43	main.wait+0x1c		/my shop/main.go:9
#	0x44	main.serve+0x2c		/my shop/main.go:20

1 @ 0x50
#	0x50

`

func TestDebugTextParsesEquallyInEveryLogFormat(t *testing.T) {
	expected := []resolvedSample{
		{[]Frame{{"main.wait", "/my shop/main.go", 9}, {"main.serve", "/my shop/main.go", 20}}, []int64{4},
			[]Label{{"pool", "db"}, {"route", "/cart"}}},
		{[]Frame{{Function: UnknownFunction}}, []int64{1}, nil},
	}
	_, excerpt, _ := strings.Cut(goroutineText, "\n")
	for text, warningCount := range map[string]int{goroutineText: 0, excerpt: 1} {
		for formatName, formatLines := range logtest.LineFormats {
			for wrapperName, wrapText := range logtest.Wrappers {
				p, err := ParseProfile([]byte(wrapText(formatLines(text))))
				if err != nil {
					t.Errorf("%s, %s: %v", formatName, wrapperName, err)
					continue
				}
				diff := cmp.Diff(expected, resolveSamples(p))
				if diff != "" || len(p.Warnings) != warningCount || p.Types[0].Name != "goroutine" {
					t.Errorf("%s, %s: types %v, warnings %q\n%s", formatName, wrapperName, p.Types, p.Warnings, diff)
				}
			}
		}
	}
}

func TestDebugTextWithoutTabsKeepsHexadecimalLettersInNames(t *testing.T) {
	p := mustParseProfile(t, []byte("goroutine profile: total 1\n1 @ 0x4a0\n"+
		"#0x49fdatabase/sql.(*DB).conn+0x1cdatabase/sql/sql.go:9\n"))
	expected := []Frame{{"database/sql.(*DB).conn", "database/sql/sql.go", 9}}
	if diff := cmp.Diff(expected, p.Stack(p.Samples[0])); diff != "" {
		t.Error(diff)
	}
}

func TestRepeatedDebugProfilesAreNotSummed(t *testing.T) {
	p := mustParseProfile(t, []byte(goroutineText+goroutineText))
	if p.Total(0) != 5 || len(p.Warnings) != 1 {
		t.Errorf("total %d, warnings %q", p.Total(0), p.Warnings)
	}
}

func TestTruncatedDebugTextGivesWarning(t *testing.T) {
	for text, expected := range map[string]string{
		strings.Split(goroutineText, "1 @")[0]:                              "sum to 4, but the header declares 5",
		"heap profile: 1: 8 [1: 8] @ heap/2\n1: 8 [1: 8] @ 0x1\n#\t0x1\tma": "truncated",
	} {
		if p := mustParseProfile(t, []byte(text)); len(p.Warnings) != 1 || !strings.Contains(p.Warnings[0], expected) {
			t.Errorf("lost %q, expected %q", p.Warnings, expected)
		}
	}
}
