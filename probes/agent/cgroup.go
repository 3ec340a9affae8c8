package agent

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// noMemoryLimit is below the page-rounded MaxInt64 by which cgroup v1 means none.
const noMemoryLimit = 1 << 62

// cgroupReader finds the process's cgroups once, and again if it is moved.
type cgroupReader struct {
	// pid is empty for this process.
	pid         string
	membership  string
	cpu, memory cgroupHierarchy
}

// cgroupHierarchy is where one controller's files are.
type cgroupHierarchy struct {
	version int
	dirs    []string // the process's own cgroup, then each ancestor that it can see
}

// ReadCgroup returns the limits of any process, or nil if its cgroup is not under this process's mounts.
func ReadCgroup(pid int) *Cgroup {
	return (&cgroupReader{pid: strconv.Itoa(pid)}).readLimits(os.DirFS("/"))
}

// readLimits returns nil where neither controller is mounted. Limits are read afresh, since pods resize in place.
func (r *cgroupReader) readLimits(root fs.FS) *Cgroup {
	membership := readText(root, "proc/"+cmp.Or(r.pid, "self")+"/cgroup")
	if membership != r.membership {
		mounts := readText(root, "proc/self/mountinfo")
		if mounts == "" {
			return nil
		}
		*r = cgroupReader{r.pid, membership, findHierarchy("cpu", membership, mounts),
			findHierarchy("memory", membership, mounts)}
	}
	c := &Cgroup{Version: max(r.cpu.version, r.memory.version)}
	if c.Version == 0 {
		return nil
	}
	r.cpu.readCPU(root, c)
	r.memory.readMemory(root, c)
	return c
}

// findHierarchy prefers v1, since on a host with both a controller that v1 has is missing from v2.
func findHierarchy(controller, membership, mounts string) cgroupHierarchy {
	var version int
	var group string
	for _, line := range strings.Split(membership, "\n") {
		// 4:cpu,cpuacct:/kubepods/pod1 or 0::/kubepods/pod1
		switch parts := strings.SplitN(line, ":", 3); {
		case len(parts) < 3:
		case containsItem(parts[1], controller):
			version, group = 1, parts[2]
		case parts[0] == "0" && version == 0:
			version, group = 2, parts[2]
		}
	}
	for _, line := range strings.Split(mounts, "\n") {
		// 37 36 0:33 /kubepods /sys/fs/cgroup/cpu rw,relatime - cgroup cgroup rw,cpu,cpuacct
		before, after, _ := strings.Cut(line, " - ")
		mount, kind := strings.Fields(before), strings.Split(after, " ")
		if len(mount) < 5 || len(kind) < 3 {
			continue
		}
		if version == 2 && kind[0] == "cgroup2" ||
			version == 1 && kind[0] == "cgroup" && containsItem(kind[2], controller) {
			if dirs := listAncestors(group, mountEscapes.Replace(mount[3]),
				mountEscapes.Replace(mount[4])); dirs != nil {
				return cgroupHierarchy{version, dirs}
			}
		}
	}
	return cgroupHierarchy{}
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func containsItem(commaSeparated, token string) bool {
	return slices.Contains(strings.Split(commaSeparated, ","), token)
}

// listAncestors returns nil if the group lies outside the part of the hierarchy that is mounted.
func listAncestors(group, mountRoot, mountPoint string) (dirs []string) {
	relativePath, isMounted := strings.CutPrefix(group+"/", strings.TrimSuffix(mountRoot, "/")+"/")
	if !isMounted || strings.HasPrefix(relativePath, "../") {
		return nil
	}
	for dir := path.Clean("/" + relativePath); ; dir = path.Dir(dir) {
		dirs = append(dirs, strings.TrimPrefix(path.Join(mountPoint, dir), "/"))
		if dir == "/" {
			return dirs
		}
	}
}

func (h cgroupHierarchy) readCPU(root fs.FS, c *Cgroup) {
	var limitingDir string
	for _, dir := range h.dirs {
		var quota, period uint64
		if h.version == 1 {
			quota = parseCount(readText(root, dir+"/cpu.cfs_quota_us"))
			if quota > 0 {
				period = parseCount(readText(root, dir+"/cpu.cfs_period_us"))
			}
		} else if fields := readFields(root, dir+"/cpu.max"); len(fields) == 2 {
			quota, period = parseCount(fields[0]), parseCount(fields[1])
		}
		if cores := float64(quota) / float64(period); quota > 0 && period > 0 &&
			(limitingDir == "" || cores < c.CPUQuota) {
			limitingDir, c.CPUQuota = dir, cores
		}
	}
	if limitingDir == "" {
		return
	}
	if stat := readFields(root, limitingDir+"/cpu.stat"); slices.Contains(stat, "nr_periods") {
		c.Throttling = &Throttling{
			Periods: findFieldValue(stat, "nr_periods"), ThrottledPeriods: findFieldValue(stat, "nr_throttled"),
			// Each version has one of these.
			ThrottledSeconds: float64(findFieldValue(stat, "throttled_usec"))/1e6 +
				float64(findFieldValue(stat, "throttled_time"))/1e9,
		}
	}
}

func (h cgroupHierarchy) readMemory(root fs.FS, c *Cgroup) {
	limitFile, usageFile, cacheKey := "/memory.max", "/memory.current", "inactive_file"
	if h.version == 1 {
		limitFile, usageFile, cacheKey = "/memory.limit_in_bytes", "/memory.usage_in_bytes", "total_inactive_file"
	}
	var limitingDir string
	applyLimit := func(dir string, limit uint64) {
		if limit > 0 && limit < noMemoryLimit && (limitingDir == "" || limit < c.MemoryLimit) {
			limitingDir, c.MemoryLimit = dir, limit
		}
	}
	for _, dir := range h.dirs {
		applyLimit(dir, parseCount(readText(root, dir+limitFile)))
		if h.version == 2 {
			// Above memory.high, the kernel throttles the process and reclaims its memory.
			applyLimit(dir, parseCount(readText(root, dir+"/memory.high")))
		}
	}
	if h.version == 1 {
		// v1 also reports a limit on an ancestor that a container cannot see, such as its task's.
		applyLimit(h.dirs[0], findFieldValue(readFields(root, h.dirs[0]+"/memory.stat"), "hierarchical_memory_limit"))
	}
	if limitingDir != "" {
		used := parseCount(readText(root, limitingDir+usageFile))
		c.MemoryUsed = used - min(used, findFieldValue(readFields(root, limitingDir+"/memory.stat"), cacheKey))
	}
}
