package diagnosis

import (
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
)

func TestACrashLogNamesItsPanicAndLine(t *testing.T) {
	const goroutines = `

goroutine 4 [running]:
main.cleanUp()
	/src/main.go:20 +0x1a
panic({0x4a0f20?, 0x57b8f0?})
	/go/src/runtime/panic.go:783 +0x132
main.(*cart).add(...)
	/src/cart.go:3

goroutine 1 [select (no cases)]:
main.main()
	/src/main.go:9 +0x28
`
	for message, expected := range map[string]struct {
		severity     Severity
		expectedText string
	}{
		"panic: assignment to entry in nil map": {Fail, "exited with panic: assignment to entry in nil map"},
		"panic: runtime error: invalid memory address or nil pointer dereference\n[signal SIGSEGV: segmentation violation code=0x1 addr=0x0 pc=0x48]": {Fail, "nil pointer dereference"},
		"fatal error: concurrent map writes":                 {Fail, "concurrent map writes"},
		"http: panic serving 127.0.0.1:5: boom":              {Warn, "recovered from panic serving"},
		"SIGQUIT: quit":                                      {},
		"fatal error: all goroutines are asleep - deadlock!": {},
		"": {},
	} {
		h, at := history.New(), time.Unix(1e9, 0)
		h.Add(history.Decode(event.Event{Time: at, Target: "log",
			Capture: &event.Capture{Probe: event.GoroutineDump, File: "log", Body: []byte(message + goroutines)}}))
		var actual Finding
		for _, f := range Diagnose(h.Snapshot("log", at)).Findings {
			if f.Kind == RestartLoop {
				actual = f
			}
		}
		if actual.Severity != expected.severity || !strings.Contains(actual.Summary, expected.expectedText) ||
			expected.expectedText != "" && actual.Culprit.Location() != "cart.go:3" {
			t.Errorf("%q gave %s: %s, at %s", message, actual.Severity, actual.Summary, actual.Culprit.Location())
		}
	}
}
