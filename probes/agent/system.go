package agent

import (
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

// listingDelayPerFD is the delay that each listed descriptor adds before the next listing, which keeps listing under 1%
// of a core.
const listingDelayPerFD = 200 * time.Microsecond

// systemReader reads what the operating system knows of the process.
type systemReader struct {
	mu            sync.Mutex
	cgroups       cgroupReader
	machineMemory uint64
	listedFDCount uint64
	nextListingAt time.Time
}

func (s *systemReader) readSystem() (Process, *Cgroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := Process{CPUSeconds: readCPUSeconds(), MaxFDs: readMaxFDs()}
	if runtime.GOOS == "darwin" {
		p.OpenFDs = s.listFDs("/dev/fd")
	}
	if runtime.GOOS != "linux" {
		return p, nil
	}
	root := os.DirFS("/")
	// From Linux 6.2 the directory's size is its count, which needs no listing and no free descriptor.
	if info, err := os.Stat("/proc/self/fd"); err == nil && info.Size() > 0 {
		p.OpenFDs = uint64(info.Size())
	} else {
		p.OpenFDs = s.listFDs("/proc/self/fd")
	}
	if pages := readFields(root, "proc/self/statm"); len(pages) > 1 {
		p.ResidentBytes = parseCount(pages[1]) * uint64(os.Getpagesize())
	}
	if s.machineMemory == 0 {
		s.machineMemory = findFieldValue(readFields(root, "proc/meminfo"), "MemTotal:") << 10
	}
	p.MachineMemory = s.machineMemory
	return p, s.cgroups.readLimits(root)
}

func (s *systemReader) listFDs(dir string) uint64 {
	if time.Now().Before(s.nextListingAt) {
		return s.listedFDCount
	}
	directory, err := os.Open(dir)
	if err != nil {
		return 0
	}
	defer directory.Close()
	names, err := directory.Readdirnames(-1)
	if err != nil || len(names) == 0 {
		return 0
	}
	s.listedFDCount = uint64(len(names) - 1) // one is the listing's own
	s.nextListingAt = time.Now().Add(time.Duration(len(names)) * listingDelayPerFD)
	return s.listedFDCount
}

// readText returns "" for a file that cannot be read, which callers take as unknown.
func readText(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return string(text)
}

func readFields(root fs.FS, name string) []string { return strings.Fields(readText(root, name)) }

// parseCount returns 0 for anything else, such as the "max" and "-1" that mean no limit.
func parseCount(text string) uint64 {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return 0
	}
	return n
}

// findFieldValue returns the count that follows key.
func findFieldValue(fields []string, key string) uint64 {
	for i := 1; i < len(fields); i++ {
		if fields[i-1] == key {
			return parseCount(fields[i])
		}
	}
	return 0
}
