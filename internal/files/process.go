package files

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
)

// Process is the entries of a bundle that came from one process, as far as their paths show.
type Process struct {
	// Name is unique in the bundle. It is empty for a bundle's only process.
	Name string
	// Entries is in time order.
	Entries []Entry
}

// groupByProcess separates entries by directory, then by the labels in their file names. Profiles do not record their
// host, so only paths can identify it.
func groupByProcess(entries []Entry) []Process {
	slices.SortStableFunc(entries, func(a, b Entry) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Path, b.Path))
	})
	entriesByName := map[string][]Entry{}
	for directory, directoryEntries := range groupEntries(entries, getDirectoryLabel) {
		for label, processEntries := range groupByFileName(directoryEntries) {
			name := path.Join(directory, label)
			entriesByName[name] = append(entriesByName[name], processEntries...)
		}
	}
	var processes []Process
	for _, name := range slices.Sorted(maps.Keys(entriesByName)) {
		processEntries := entriesByName[name]
		slices.SortStableFunc(processEntries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
		processes = append(processes, separatePartialDumps(Process{name, removeDuplicates(processEntries)})...)
	}
	shortenNames(processes)
	return processes
}

func groupEntries(entries []Entry, getKey func(Entry) string) map[string][]Entry {
	entriesByKey := map[string][]Entry{}
	for _, entry := range entries {
		key := getKey(entry)
		entriesByKey[key] = append(entriesByKey[key], entry)
	}
	return entriesByKey
}

// getDirectoryLabel returns the entry's directory, without the parts that name a time or a type of file.
func getDirectoryLabel(entry Entry) string {
	var label, parentName string
	for name := range strings.SplitSeq(path.Dir(entry.Path), "/") {
		// Nomad numbers its snapshots as interval/0000.
		if parentName != "interval" {
			label = path.Join(label, extractDirectoryLabel(name))
		}
		parentName = name
	}
	return label
}

// groupByFileName separates the entries of one directory if their names show several processes.
func groupByFileName(entries []Entry) map[string][]Entry {
	groupByLabel := func(keepsNumbers bool) map[string][]Entry {
		return groupEntries(entries, func(entry Entry) string {
			return extractLabel(path.Base(entry.Path), keepsNumbers)
		})
	}
	entriesByLabel := groupByLabel(false)
	if !haveCommonProbe(entriesByLabel) {
		entriesByLabel = map[string][]Entry{"": entries}
	}
	// In cpu-1.pprof and cpu-2.pprof, the numbers are those of processes if the profiles ran at the same time.
	if slices.ContainsFunc(slices.Collect(maps.Values(entriesByLabel)), hasConcurrentCPUProfiles) {
		return groupByLabel(true)
	}
	return entriesByLabel
}

// haveCommonProbe reports whether two labels have the same type of file. Otherwise the labels describe the files, as
// in "slow.pprof" and "crash.txt".
func haveCommonProbe(entriesByLabel map[string][]Entry) bool {
	labelsByProbe := map[event.Probe]string{}
	for label, entries := range entriesByLabel {
		for _, entry := range entries {
			if label == "" {
				break
			}
			if cmp.Or(labelsByProbe[entry.Probe], label) != label {
				return true
			}
			labelsByProbe[entry.Probe] = label
		}
	}
	return false
}

// hasConcurrentCPUProfiles reports whether entries, in time order, must come from several processes: a Go process
// runs one CPU profile at a time.
func hasConcurrentCPUProfiles(entries []Entry) bool {
	// Consecutive profiles can appear to overlap, since their start times and durations are from different clocks.
	const tolerance = 500 * time.Millisecond
	var previousEnd time.Time
	for _, entry := range removeDuplicates(entries) {
		if entry.Probe != event.CPU || !entry.hasRecordedTime {
			continue
		}
		if entry.Time.Add(tolerance - entry.duration).Before(previousEnd) {
			return true
		}
		previousEnd = entry.Time
	}
	return false
}

// removeDuplicates omits further copies of a file, as in a directory that has both an archive and its contents.
func removeDuplicates(entries []Entry) []Entry {
	type identity struct {
		probe    event.Probe
		unixNano int64
	}
	seen := map[identity]bool{}
	return slices.DeleteFunc(slices.Clone(entries), func(entry Entry) bool {
		key := identity{entry.Probe, entry.Time.UnixNano()}
		isDuplicate := entry.hasRecordedTime && seen[key]
		seen[key] = true
		return isDuplicate
	})
}

// separatePartialDumps makes each partial dump a process of its own, if process also has complete ones. A panic in a
// log is from an earlier run, and its goroutine count would break the series.
func separatePartialDumps(process Process) []Process {
	hasCompleteSnapshot := slices.ContainsFunc(process.Entries, func(entry Entry) bool {
		return entry.Probe == event.Goroutines || entry.Probe == event.GoroutineDump && !entry.IsPartialDump
	})
	processes := []Process{{Name: process.Name}}
	for _, entry := range process.Entries {
		if hasCompleteSnapshot && entry.IsPartialDump {
			processes = append(processes, Process{path.Join(process.Name, path.Base(entry.Path)), []Entry{entry}})
		} else {
			processes[0].Entries = append(processes[0].Entries, entry)
		}
	}
	return processes
}

// shortenNames removes the leading directories that all names share, unless that would leave only a number.
func shortenNames(processes []Process) {
	if len(processes) == 1 {
		processes[0].Name = ""
		return
	}
	for {
		directory, _, _ := strings.Cut(processes[0].Name, "/")
		if slices.ContainsFunc(processes, func(process Process) bool {
			shortName, hasPrefix := strings.CutPrefix(process.Name, directory+"/")
			return !hasPrefix || sequenceNumberPattern.MatchString(shortName)
		}) {
			return
		}
		for i := range processes {
			processes[i].Name = processes[i].Name[len(directory)+1:]
		}
	}
}
