package process

import (
	"bytes"
	"debug/elf"
	"os"
	"runtime/debug"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes/agent"
)

// executable is what a process's executable file says of it. Stripping a binary removes none of this.
type executable struct {
	file  os.FileInfo
	build agent.Build
}

// getExecutable reads the executable again if the process has called exec. /proc leads to the file that is running,
// even after a deployment has replaced or deleted it.
func (p *Process) getExecutable() (*executable, *event.Failure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	file, err := os.Stat(p.buildPath("exe"))
	if err != nil {
		return nil, p.classifyError(err)
	}
	if p.executable != nil && os.SameFile(file, p.executable.file) {
		return p.executable, nil
	}
	info, err := readBuildInfo(p.buildPath("exe"))
	if err != nil {
		return nil, newFailure(event.Absent,
			"If it is a wrapper or a shell, give its child's PID. 'workbench ps' lists the Go processes.",
			"%s is not a Go program", p)
	}
	p.executable = &executable{file, convertBuildInfo(info)}
	return p.executable, nil
}

func convertBuildInfo(info *debug.BuildInfo) agent.Build {
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	return agent.Build{
		GoVersion: info.GoVersion, OS: settings["GOOS"], Arch: settings["GOARCH"],
		Module: info.Main.Path, Version: info.Main.Version, Revision: settings["vcs.revision"],
		Modified: settings["vcs.modified"] == "true", PGO: settings["-pgo"] != "", Race: settings["-race"] == "true",
	}
}

// Build describes the executable as it was last read.
func (p *Process) Build() agent.Build {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.executable.build
}

// linkedHandlers says which HTTP handlers an executable may contain.
type linkedHandlers struct{ hasPprof, hasMetrics bool }

// readLinkedHandlers searches the runtime's table of function names. If that has no section of its own, as in some
// externally linked executables, any handler may be linked.
func (p *Process) readLinkedHandlers() linkedHandlers {
	file, err := elf.Open(p.buildPath("exe"))
	if err != nil {
		return linkedHandlers{true, true}
	}
	defer file.Close()
	for _, name := range []string{".gopclntab", ".data.rel.ro.gopclntab"} {
		section := file.Section(name)
		if section == nil {
			continue
		}
		table, err := section.Data()
		if err != nil {
			break
		}
		contains := func(text string) bool { return bytes.Contains(table, []byte(text)) }
		return linkedHandlers{
			hasPprof:   contains("net/http/pprof."),
			hasMetrics: contains("/prometheus/promhttp.") || contains("VictoriaMetrics/metrics."),
		}
	}
	return linkedHandlers{true, true}
}
