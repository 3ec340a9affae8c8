package cli

import (
	"bytes"
	"encoding/xml"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/profiles"
)

// writeCPUProfile writes a profile in which each function has that many seconds of CPU.
func writeCPUProfile(t *testing.T, secondsByFunction map[string]float64) string {
	p := &profiles.Profile{Types: []profiles.SampleType{{Name: "cpu", Unit: "nanoseconds"}}, Duration: 30 * time.Second}
	for function, seconds := range secondsByFunction {
		p.Samples = append(p.Samples, profiles.Sample{Stack: []profiles.FrameID{profiles.FrameID(len(p.Frames))},
			Values: []int64{int64(seconds * 1e9)}})
		p.Frames = append(p.Frames, profiles.Frame{Function: function, File: "main.go", Line: 1})
	}
	var body bytes.Buffer
	if err := p.WritePprof(&body); err != nil {
		t.Fatal(err)
	}
	return writeTestFile(t, "cpu.pprof", body.String())
}

func TestCheckComparesProfilesWithBase(t *testing.T) {
	base := writeCPUProfile(t, map[string]float64{"main.render": 3, "main.query": 3, "main.encode": 2})
	for name, c := range map[string]struct {
		profile      map[string]float64
		expectedCode int
		expectedText string
	}{
		"more load": {map[string]float64{"main.render": 4.5, "main.query": 4.5, "main.encode": 3}, exitOK,
			"Relative CPU"},
		"a new function": {map[string]float64{"main.render": 3, "main.query": 3, "main.encode": 2, "main.<b>": 2},
			exitFindings, "main.<b>"},
		"few samples": {map[string]float64{"main.render": 0.1}, exitError, "Too little data"},
	} {
		path := writeCPUProfile(t, c.profile)
		if actual := runCommand(t, "check", path, "--base", base); actual.code != c.expectedCode ||
			!strings.Contains(actual.stdout, c.expectedText) {
			t.Errorf("%s: expected exit code %d and %q: %+v", name, c.expectedCode, c.expectedText, actual)
		}
		var junit struct {
			Suite struct {
				Failures int `xml:"failures,attr"`
				Errors   int `xml:"errors,attr"`
			} `xml:"testsuite"`
		}
		err := xml.Unmarshal([]byte(runCommand(t, "check", path, "--base", base, "--format", "junit").stdout), &junit)
		if err != nil || junit.Suite.Failures+2*junit.Suite.Errors != c.expectedCode {
			t.Errorf("%s: the JUnit counts are %+v, with error %v", name, junit.Suite, err)
		}
		if page := runCommand(t, "check", path, "--base", base, "--format", "html").stdout; !strings.Contains(page,
			`"base":[`) || strings.Contains(page, "main.<b>") {
			t.Errorf("%s: the page lacks the differential flame graph, or has unescaped text", name)
		}
	}
}
