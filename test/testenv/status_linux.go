package testenv

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// ReadProcessStatus reads a number, such as VmHWM or Threads, from the kernel's page on a process. Sizes are in KiB.
func ReadProcessStatus(t TB, pid int, name string) (value int) {
	t.Helper()
	page, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	failOnError(t, "read a process's status", err)
	_, rest, _ := strings.Cut(string(page), name+":")
	_, err = fmt.Sscan(rest, &value)
	failOnError(t, "read "+name, err)
	return value
}

// CountOpenFiles counts a process's descriptors.
func CountOpenFiles(pid int) int {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid)) // The pattern is well formed.
	return len(files)
}

// ListDescendants returns the PIDs of a process's children, of theirs, and so on.
func ListDescendants(pid int) (descendants []int) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid)) // The pattern is well formed.
	for _, path := range paths {
		text, _ := os.ReadFile(path) // The thread may have ended.
		for field := range strings.FieldsSeq(string(text)) {
			child, _ := strconv.Atoi(field)
			descendants = append(append(descendants, child), ListDescendants(child)...)
		}
	}
	return descendants
}

// ReadCommandLine returns a process's arguments, separated by spaces. It returns "" for one that has exited.
func ReadCommandLine(pid int) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.ReplaceAll(string(text), "\x00", " ")
}
