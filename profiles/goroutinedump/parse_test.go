package goroutinedump

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/internal/logtest"
)

var ignoreReceivers = cmpopts.IgnoreFields(Group{}, "Receivers")

func readBaseDump(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("testdata/dump.txt")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func mustParseDump(t *testing.T, text string) *Dump {
	t.Helper()
	d, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestParseDump(t *testing.T) {
	expected := &Dump{Panic: "panic: out of stock",
		PanicStack: []profiles.Frame{{Function: "main.main", File: "shop/main.go", Line: 12}}, Groups: []Group{
			{
				State: "chan receive", Count: 2, LongestWait: 12 * time.Minute,
				Stack: []profiles.Frame{{Function: "main.(*Mailer).run", File: "C:/Program Files/shop/mail.go",
					Line: 41}},
				CreatedBy: profiles.Frame{Function: "main.start", File: "shop/main.go", Line: 30},
			},
			{State: "running", Count: 1,
				Stack: []profiles.Frame{{Function: "main.main", File: "shop/main.go", Line: 12}}},
			{
				State: "sync.Mutex.Lock", Count: 1,
				Labels: []profiles.Label{{Key: "pool", Value: "db"}, {Key: "route", Value: `/a], "b"`}},
				Stack: []profiles.Frame{
					{Function: "sync.(*Mutex).Lock", File: "sync/mutex.go", Line: 46},
					{Function: "example.com/shop/cache.(*Map[...]).Get", File: "example.com/shop@v1.2.0/cache/map.go",
						Line: 88},
				},
				CreatedBy: profiles.Frame{Function: "net/http.(*Server).Serve", File: "net/http/server.go", Line: 3285},
			},
		}}
	if diff := cmp.Diff(expected, mustParseDump(t, readBaseDump(t)), ignoreReceivers); diff != "" {
		t.Error(diff)
	}
}

func TestDumpHeaders(t *testing.T) {
	for header, expected := range map[string]Group{
		"[select (no cases)]":                           {State: "select (no cases)"},
		"[chan send (nil chan), 2 minutes]":             {State: "chan send (nil chan)", LongestWait: 2 * time.Minute},
		"gp=0xc000002380 m=nil [GC worker (idle)]":      {State: "GC worker (idle)"},
		"gp=0xc000002380 m=3 mp=0xc000080008 [syscall]": {State: "syscall"},
		"[chan receive (leaked)]":                       {State: "chan receive", Leaked: true},
		"[sleep (durable), synctest bubble 1]":          {State: "sleep"},
		"[runnable (scan), locked to thread]":           {State: "runnable"},
		`[select, 1 minutes labels:{"b": "]", "a": ""}]`: {State: "select", LongestWait: time.Minute,
			Labels: []profiles.Label{{Key: "a", Value: ""}, {Key: "b", Value: "]"}}},
		`[select] {msg: "goroutine 2 [running]:"}`: {State: "select",
			Labels: []profiles.Label{{Key: "msg", Value: "goroutine 2 [running]:"}}},
	} {
		expected.Count, expected.Stack = 1, []profiles.Frame{{Function: "main.main", File: "main.go", Line: 1}}
		actual := mustParseDump(t, "goroutine 5 "+header+":\nmain.main()\n\tmain.go:1 +0x1 fp=0x2 sp=0x3 pc=0x4\n")
		if diff := cmp.Diff(&Dump{Groups: []Group{expected}}, actual, ignoreReceivers); diff != "" {
			t.Errorf("%s: %s", header, diff)
		}
	}
}

func TestDumpParsesEquallyInEveryLogFormat(t *testing.T) {
	expected := mustParseDump(t, readBaseDump(t))
	for formatName, formatLines := range logtest.LineFormats {
		for wrapperName, wrapText := range logtest.Wrappers {
			actual, err := Parse([]byte(wrapText(formatLines(readBaseDump(t)))))
			if diff := cmp.Diff(expected, actual); diff != "" {
				t.Errorf("%s, %s: %v\n%s", formatName, wrapperName, err, diff)
			}
		}
	}
}

func TestExcerptParsesEquallyInEveryLogFormat(t *testing.T) {
	const stack = "main.wait(0x1)\n\tshop/main.go:9 +0x1\nmain.main()\n\tshop/main.go:20 +0x2\n"
	for text, goroutineCount := range map[string]int64{stack: 1, stack + "\ngoroutine 2 [select]:\n" + stack: 2} {
		expected := mustParseDump(t, text)
		if expected.Profile().Total(0) != goroutineCount || len(expected.Warnings) != 1 {
			t.Fatalf("parsed %+v, expected %d goroutines and a warning", expected, goroutineCount)
		}
		for name, wrapText := range logtest.Wrappers {
			actual, err := Parse([]byte(wrapText(text)))
			if diff := cmp.Diff(expected, actual, cmpopts.IgnoreFields(Dump{}, "Warnings")); diff != "" {
				t.Errorf("%s: %v\n%s", name, err, diff)
			}
		}
	}
}

func readTestdata(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestLogViewerExportsMatchOriginalDump(t *testing.T) {
	expected := mustParseDump(t, readTestdata(t, "holder-blocked.txt"))
	if expected.Profile().Total(0) != 34 || expected.Warnings != nil {
		t.Fatalf("%d goroutines, warnings %q", expected.Profile().Total(0), expected.Warnings)
	}
	for _, name := range []string{"log-export.csv", "newest-first.txt"} {
		if diff := cmp.Diff(expected, mustParseDump(t, readTestdata(t, name))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestGoTestJSONKeepsMutexAddresses(t *testing.T) {
	dump := mustParseDump(t, readTestdata(t, "go-test-timeout.jsonl"))
	waiters := dump.Groups[0]
	blockedCount := 0
	for _, group := range dump.Groups {
		blockedCount += group.WaitersByLock[0x1e3776d3e130]
	}
	if blockedCount != 9 {
		t.Errorf("%d goroutines wait for the mutex, expected 9", blockedCount)
	}
	if dump.Profile().Total(0) != 11 || dump.Warnings != nil || dump.Panic != "panic: test timed out after 1s" {
		t.Errorf("%d goroutines, panic %q, warnings %q", dump.Profile().Total(0), dump.Panic, dump.Warnings)
	}
	depth := slices.IndexFunc(waiters.Stack, func(f profiles.Frame) bool {
		return strings.HasSuffix(f.Function, ".lockSlow")
	})
	if len(waiters.Receivers) != len(waiters.Stack) ||
		waiters.WaitersByLock[waiters.Receivers[depth]] != waiters.Count {
		t.Errorf("receivers %x, waiters by lock %v", waiters.Receivers, waiters.WaitersByLock)
	}
}

func TestTruncatedDumpsGiveWarnings(t *testing.T) {
	for _, wrapperName := range []string{"bare", "journald", "JSON field"} {
		text := logtest.Wrappers[wrapperName](readBaseDump(t))
		completeDump := mustParseDump(t, text)
		for length := range len(text) {
			actual, err := Parse([]byte(text[:length]))
			if errors.Is(err, ErrNoGoroutines) || len(actual.Warnings) > 0 {
				continue
			}
			// Truncation between goroutines or inside the last line number is undetectable, but must not give a
			// wrong group.
			for _, g := range actual.Groups {
				if !hasMatchingGroup(completeDump, g) {
					t.Errorf("%s, cut after %q: silently read %+v", wrapperName, text[max(0, length-30):length], g)
				}
			}
		}
	}
}

func hasMatchingGroup(d *Dump, g Group) bool {
	for _, other := range d.Groups {
		if other.State == g.State && len(other.Stack) == len(g.Stack) &&
			other.CreatedBy.Function == g.CreatedBy.Function {
			return true
		}
	}
	return false
}

func TestMalformedDumps(t *testing.T) {
	baseText := readBaseDump(t)
	for name, testCase := range map[string]struct {
		text           string
		goroutineCount int64
		warnings       string
	}{
		"start truncated": {"main.(*Mailer)" + strings.SplitN(baseText, "main.(*Mailer)", 2)[1], 3,
			"line 2: the first goroutine has no header"},
		"header lost": {strings.Replace(baseText, "goroutine 8 [", "gorouti", 1), 3,
			"line 15: skipped a stack whose goroutine's header is missing"},
		"header truncated": {baseText + "\ngoroutine 10 [chan rec", 4, "the header of goroutine 10 is truncated"},
		"function lost": {strings.Replace(baseText, "_, ...})", "", 1), 4,
			"line 23: a frame of goroutine 9 has no function"},
		"file lost": {strings.Replace(baseText, "\tsync/mutex.go:46\n", "", 1), 4,
			`skipped the preceding call "sync.(*Mutex).Lock"`},
		"dumped twice": {baseText + baseText, 4, "the largest of 2"},
		"after a recovered panic": {
			"goroutine 8 [running]:\nmain.main()\n\tmain.go:1 +0x1\n" + baseText, 4,
			"line 6: read only the dump that starts here",
		},
	} {
		d := mustParseDump(t, testCase.text)
		if actual := d.Profile().Total(0); actual != testCase.goroutineCount || len(d.Warnings) != 1 ||
			!strings.Contains(d.Warnings[0], testCase.warnings) {
			t.Errorf("%s: %d goroutines, lost %q", name, actual, d.Warnings)
		}
	}
}

func TestDumpExcludesSystemStacks(t *testing.T) {
	d := mustParseDump(t, `fatal error: stack overflow

runtime stack:
runtime.throw({0x1, 0x2})
	runtime/panic.go:1 +0x1

goroutine 0 gp=0x1 m=0 mp=0x2 [idle]:
runtime.futex(0x1)
	runtime/sys_linux_amd64.s:557 +0x21 fp=0x1 sp=0x2 pc=0x3

goroutine 3 [syscall]:
compress_block
	/src/zip.c:12 pc=0x4f
main._Cfunc_zip()
	_cgo_gotypes.go:56 +0x45
...7 frames elided...
created by main.main
	main.go:2 +0x1
[originating from goroutine 1]:
main.main(...)
	main.go:3 +0x1

goroutine 4 [running]:
	goroutine running on other thread; stack unavailable
created by main.main
	main.go:2 +0x1

rax    0xca
`)
	creator := profiles.Frame{Function: "main.main", File: "main.go", Line: 2}
	expected := &Dump{Panic: "fatal error: stack overflow", Groups: []Group{
		{State: "syscall", Count: 1, CreatedBy: creator, Stack: []profiles.Frame{
			{Function: "compress_block", File: "/src/zip.c", Line: 12},
			{Function: "main._Cfunc_zip", File: "_cgo_gotypes.go", Line: 56}, {Function: elidedFunction},
		}},
		{State: "running", Count: 1, CreatedBy: creator, Stack: []profiles.Frame{{Function: profiles.UnknownFunction}}},
	}}
	expected.PanicStack = expected.Groups[0].Stack
	if diff := cmp.Diff(expected, d, ignoreReceivers); diff != "" {
		t.Error(diff)
	}
}
