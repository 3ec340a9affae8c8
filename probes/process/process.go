// Package process inspects a local Go process through Linux's /proc: its build, its resource usage and its listeners.
// It sends no signal and does not use ptrace.
package process

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/prometheus/procfs"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles/metrics"
)

// ErrUnsupported is returned on any system but Linux.
var ErrUnsupported = errors.New("local processes are read from /proc, which requires Linux, not " + runtime.GOOS)

// Process is one Go process. A later process with the same PID is another. It is safe for concurrent use.
type Process struct {
	PID int
	// Name is the kernel's name for it, of at most 15 bytes.
	Name string

	proc procfs.Proc
	// startTicks tells the process from a later one with its PID.
	startTicks uint64

	mu         sync.Mutex
	executable *executable
}

// ParsePID reads a positive decimal PID.
func ParsePID(text string) (int, error) {
	pid, err := strconv.ParseUint(text, 10, 31)
	if err != nil || pid == 0 {
		return 0, errors.New("PID must be a positive integer")
	}
	return int(pid), nil
}

// Open reads the process's executable. The failure's kind is Denied if this user may not inspect the process.
func Open(pid int) (*Process, *event.Failure) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil, newFailure(event.Absent, "List the Go processes with 'workbench ps'.", "no process has PID %d", pid)
	}
	p := &Process{PID: pid, proc: proc}
	stat, err := proc.Stat()
	if err != nil {
		return nil, p.classifyError(err)
	}
	p.Name, p.startTicks = sanitize.Line(stat.Comm), stat.Starttime
	status, err := proc.NewStatus()
	if err == nil && status.TGID != pid {
		return nil, newFailure(event.Absent, "", "%d is a thread of process %d", pid, status.TGID)
	}
	if _, failure := p.readStat(); failure != nil {
		return nil, failure
	}
	if _, failure := p.getExecutable(); failure != nil {
		return nil, failure
	}
	return p, nil
}

func (p *Process) String() string {
	if p.Name == "" {
		return fmt.Sprint("process ", p.PID)
	}
	return fmt.Sprintf("process %d (%s)", p.PID, p.Name)
}

func (p *Process) buildPath(elements ...string) string {
	return filepath.Join(append([]string{procfs.DefaultMountPoint, strconv.Itoa(p.PID)}, elements...)...)
}

func newFailure(kind event.FailureKind, hint, format string, args ...any) *event.Failure {
	return &event.Failure{Kind: kind, Message: sanitize.Line(fmt.Sprintf(format, args...)), Hint: hint}
}

func (p *Process) classifyError(err error) *event.Failure {
	if errors.Is(err, fs.ErrPermission) {
		return newFailure(event.Denied, "Run workbench as the process's user or as root, or attach to its pprof port.",
			"cannot inspect %s: %v", p, err)
	}
	return newFailure(event.Unreachable, "", "cannot inspect %s: %v", p, err)
}

// readStat fails once the process has exited.
func (p *Process) readStat() (procfs.ProcStat, *event.Failure) {
	stat, err := p.proc.Stat()
	if err != nil || stat.Starttime != p.startTicks || stat.State == "Z" {
		return stat, newFailure(event.Unreachable,
			"pid:// follows one process. Attach to the new PID, or to the port, which outlasts a restart.",
			"%s has exited", p)
	}
	return stat, nil
}

// CheckRunning returns nil unless the process has exited or is stopped.
func (p *Process) CheckRunning() *event.Failure {
	stat, failure := p.readStat()
	switch {
	case failure != nil:
		return failure
	case stat.State == "T":
		return newFailure(event.TimedOut, fmt.Sprintf("Resume it with kill -CONT %d.", p.PID),
			"%s is stopped by a signal", p)
	case stat.State == "t":
		return newFailure(event.TimedOut, "Continue or detach the debugger.", "%s is stopped by a debugger", p)
	}
	return nil
}

// ReadSample returns the process's build, usage and limits. What cannot be read is left out.
func (p *Process) ReadSample() (metrics.ProcessSample, *event.Failure) {
	stat, failure := p.readStat()
	if failure != nil {
		return metrics.ProcessSample{}, failure
	}
	executable, failure := p.getExecutable()
	if failure != nil {
		return metrics.ProcessSample{}, failure
	}
	sample := metrics.ProcessSample{
		Build: executable.build, Threads: stat.NumThreads, Cgroup: agent.ReadCgroup(p.PID),
		Process: agent.Process{CPUSeconds: stat.CPUTime(), ResidentBytes: uint64(stat.ResidentMemory())},
	}
	if fdCount, err := p.proc.FileDescriptorsLen(); err == nil {
		sample.Process.OpenFDs = uint64(fdCount)
	}
	if limits, err := p.proc.Limits(); err == nil && limits.OpenFiles < math.MaxInt64 {
		sample.Process.MaxFDs = limits.OpenFiles
	}
	if status, err := p.proc.NewStatus(); err == nil {
		sample.NumCPU = len(status.CpusAllowedList)
	}
	return sample, nil
}

// ReadVariable returns the value that an environment variable had when the process started, or "".
func (p *Process) ReadVariable(name string) string {
	variables, _ := p.proc.Environ() // The value is then unknown.
	for _, variable := range variables {
		value, found := strings.CutPrefix(variable, name+"=")
		if found {
			return value
		}
	}
	return ""
}
