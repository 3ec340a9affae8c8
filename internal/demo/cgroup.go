package demo

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	cgroupRoot  = "/sys/fs/cgroup"
	quotaPeriod = 100_000 // microseconds: the kernel's default
)

// joinCgroup moves this process into a new child of its cgroup with a quota of cores, and returns its directory.
func joinCgroup(cores float64) (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("cgroups require Linux")
	}
	membership, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	parentDir, quotaFile := findCPUCgroup(string(membership))
	pid := strconv.Itoa(os.Getpid())
	dir := filepath.Join(parentDir, "workbench-demo-"+pid)
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", fmt.Errorf("%w (requires root or a delegated cgroup)", err)
	}
	err = writeControl(dir, quotaFile, strconv.Itoa(int(cores*quotaPeriod)))
	if errors.Is(err, os.ErrNotExist) {
		err = fmt.Errorf("cgroup %s does not delegate the cpu controller", parentDir)
	}
	if err == nil {
		err = writeControl(dir, "cgroup.procs", pid)
	}
	if err != nil {
		removeCgroup(dir)
		return "", err
	}
	return dir, nil
}

// findCPUCgroup reads /proc/self/cgroup, whose lines are "4:cpu,cpuacct:/path" in version 1 and "0::/path" in version
// 2.
func findCPUCgroup(membership string) (dir, quotaFile string) {
	dir = cgroupRoot
	for line := range strings.Lines(membership) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, path, _ := strings.Cut(rest, ":")
		if slices.Contains(strings.Split(controllers, ","), "cpu") {
			return filepath.Join(cgroupRoot, "cpu", path), "cpu.cfs_quota_us"
		}
		if controllers == "" {
			dir = filepath.Join(cgroupRoot, path)
		}
	}
	return dir, "cpu.max"
}

// removeCgroup first moves any remaining process to the parent cgroup. It retries while a killed process exits.
func removeCgroup(dir string) {
	for range 100 {
		members, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
		for pid := range strings.FieldsSeq(string(members)) {
			_ = writeControl(filepath.Dir(dir), "cgroup.procs", pid)
		}
		if err := os.Remove(dir); err == nil || errors.Is(err, os.ErrNotExist) {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// writeControl never creates the file, so that a directory that is no cgroup is an error.
func writeControl(dir, name, value string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}
