package agent

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
)

// processStart is within the package initialisation's few milliseconds of the process's start.
var processStart = time.Now()

// Options configures an agent. The zero value gives a read-only one.
type Options struct {
	// WriteToken is the secret that a change must present. If it is empty, every write is refused.
	WriteToken string
	// Logger receives every change and refusal. The default is slog.Default.
	Logger *slog.Logger
}

// Agent is the http.Handler to mount at Path. Its methods are safe for concurrent use.
//
// A registration with a bad or repeated name is dropped, logged and listed in Report.Problems: a mistake
// in monitoring must not take the service down.
type Agent struct {
	tokenHash *[sha256.Size]byte // nil when read-only
	changeLog *changeLog
	system    systemReader
	requests  atomic.Pointer[requestMeter] // nil until there is a middleware

	mu       sync.Mutex
	sources  []reportSource
	problems []string
}

// reportSource is something that the service registered. It adds itself to a report.
type reportSource struct {
	kind, name string
	read       func(*Report) error
}

// New returns an agent with the runtime's knobs. A process needs only one.
func New(options Options) *Agent {
	var instance [8]byte
	_, _ = rand.Read(instance[:]) // it does not fail
	a := &Agent{changeLog: newChangeLog(hex.EncodeToString(instance[:]), options.Logger)}
	// A token read from a file ends in a newline, which no header can carry.
	if token := strings.TrimSpace(options.WriteToken); token != "" {
		hash := sha256.Sum256([]byte(token))
		a.tokenHash = &hash
	}
	a.addControls(newRuntimeControls()...)
	return a
}

// Report measures the service now. It does not stop the world.
func (a *Agent) Report() *Report {
	report := a.measureProcess()
	a.mu.Lock()
	sources := a.sources
	report.Problems = slices.Clone(a.problems)
	a.mu.Unlock()
	for _, s := range sources {
		if err := s.read(report); err != nil {
			report.Problems = append(report.Problems, fmt.Sprintf("%s %s: %v", s.kind, s.name, err))
		}
	}
	a.changeLog.fillReport(report)
	return report
}

// measureProcess fills in the part of a report that runs none of the service's code.
func (a *Agent) measureProcess() *Report {
	report := &Report{
		Protocol: Protocol,
		Instance: a.changeLog.instance,
		Started:  processStart.UTC(),
		Writable: a.tokenHash != nil,
		Build:    readBuildInfo(),
		Uptime:   time.Since(processStart).Seconds(),
		Runtime:  readRuntime(),
	}
	if meter := a.requests.Load(); meter != nil {
		report.Requests = meter.read()
	}
	report.Process, report.Cgroup = a.system.readSystem()
	return report
}

// addSource registers a source and, unless its name is refused, its knobs.
func (a *Agent) addSource(s reportSource, controls ...*control) {
	a.mu.Lock()
	isDuplicate := slices.ContainsFunc(a.sources, func(other reportSource) bool {
		return other.kind == s.kind && other.name == s.name
	})
	err := checkName(s.name, isDuplicate)
	if err == nil {
		a.sources = append(a.sources, s)
	}
	a.mu.Unlock()
	if err != nil {
		a.rejectRegistration(s.kind, s.name, err)
		return
	}
	a.addControls(controls...)
}

func (a *Agent) addControls(controls ...*control) {
	for _, c := range controls {
		if err := a.changeLog.addControl(c); err != nil {
			a.rejectRegistration("knob", c.Name, err)
		}
	}
}

func (a *Agent) rejectRegistration(kind, name string, err error) {
	problem := fmt.Sprintf("%s %q was not registered: %v", kind, name, err)
	a.mu.Lock()
	if !slices.Contains(a.problems, problem) {
		a.problems = append(a.problems, problem)
	}
	a.mu.Unlock()
	a.changeLog.getLogger().Error("workbench agent: " + problem)
}

// checkName keeps names usable in "name=value" on a command line.
func checkName(name string, isDuplicate bool) error {
	switch {
	case !isValidLabel(name) || strings.ContainsAny(name, " ="):
		return fmt.Errorf("name must have 1 to %d printable characters, with no space or '='", maxLabelLength)
	case isDuplicate:
		return errors.New("name is already registered")
	}
	return nil
}

const maxLabelLength = 128

func isValidLabel(text string) bool {
	return text != "" && len(text) <= maxLabelLength && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsPrint(r)
	})
}
