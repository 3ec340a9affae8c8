package agent

import (
	"reflect"
	"testing"
	"testing/fstest"
)

// The fixtures follow the kernel's cgroup-v2.rst, sched-bwc.rst and memory.rst.
const (
	mountV2 = "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
	mountV1 = "35 30 0:31 /docker/ab /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n" +
		"36 30 0:32 /docker/ab /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n" +
		"37 30 0:33 /docker/ab /mnt/my\\040memory ro - cgroup cgroup rw,memory\n" +
		"38 30 0:34 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
	memberV1 = "5:cpuset:/docker/ab\n4:memory:/docker/ab\n3:cpu,cpuacct:/docker/ab\n0::/\n"
)

func newCgroupFS(membership, mounts string, files map[string]string) fstest.MapFS {
	root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(membership)}, "proc/self/mountinfo": {Data: []byte(mounts)}}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return root
}

func TestCgroupLimits(t *testing.T) {
	// One reader serves every case, as if the process were moved from each to the next.
	var reader cgroupReader
	for _, c := range []struct {
		name     string
		root     fstest.MapFS
		expected *Cgroup
	}{
		{"v2 container", newCgroupFS("0::/\n", mountV2, map[string]string{
			"sys/fs/cgroup/cpu.max":        "150000 100000",
			"sys/fs/cgroup/cpu.stat":       "usage_usec 9\nnr_periods 200\nnr_throttled 50\nthrottled_usec 2500000",
			"sys/fs/cgroup/memory.max":     "1000",
			"sys/fs/cgroup/memory.current": "900",
			"sys/fs/cgroup/memory.stat":    "anon 500\ninactive_file 300\nactive_file 100",
		}), &Cgroup{2, 1.5, &Throttling{200, 50, 2.5}, 1000, 600}},
		{"v2 with a tighter ancestor", newCgroupFS("0::/pod/app\n", mountV2, map[string]string{
			"sys/fs/cgroup/pod/app/cpu.max":    "400000 100000",
			"sys/fs/cgroup/pod/app/memory.max": "max",
			"sys/fs/cgroup/pod/cpu.max":        "25000 50000",
			"sys/fs/cgroup/pod/cpu.stat":       "nr_periods 7\nnr_throttled 0\nthrottled_usec 0",
			"sys/fs/cgroup/pod/memory.max":     "2000",
			"sys/fs/cgroup/pod/memory.current": "100",
		}), &Cgroup{2, 0.5, &Throttling{Periods: 7}, 2000, 100}},
		{"v2 without limits", newCgroupFS("0::/app\n", mountV2, map[string]string{
			"sys/fs/cgroup/app/cpu.max": "max 100000", "sys/fs/cgroup/app/memory.max": "max",
		}), &Cgroup{Version: 2}},
		{"v1 container on a hybrid host", newCgroupFS(memberV1, mountV1, map[string]string{
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us":  "200000",
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
			"sys/fs/cgroup/cpu,cpuacct/cpu.stat":          "nr_periods 10\nnr_throttled 4\nthrottled_time 500000000",
			"mnt/my memory/memory.limit_in_bytes":         "4096",
			"mnt/my memory/memory.usage_in_bytes":         "3000",
			"mnt/my memory/memory.stat":                   "inactive_file 1\ntotal_inactive_file 1000",
		}), &Cgroup{1, 2, &Throttling{10, 4, 0.5}, 4096, 2000}},
		{"v1 with a hidden ancestor", newCgroupFS(memberV1, mountV1, map[string]string{
			"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "-1",
			"mnt/my memory/memory.limit_in_bytes":        "9223372036854771712",
			"mnt/my memory/memory.stat":                  "hierarchical_memory_limit 8192",
		}), &Cgroup{Version: 1, MemoryLimit: 8192}},
		{"v1 with a hidden ancestor's lower limit", newCgroupFS(memberV1, mountV1, map[string]string{
			"mnt/my memory/memory.limit_in_bytes": "16384",
			"mnt/my memory/memory.stat":           "hierarchical_memory_limit 8192",
		}), &Cgroup{Version: 1, MemoryLimit: 8192}},
		{"v2 with memory.high below memory.max", newCgroupFS("0::/\n", mountV2, map[string]string{
			"sys/fs/cgroup/memory.max": "1000", "sys/fs/cgroup/memory.high": "800",
			"sys/fs/cgroup/memory.current": "700",
		}), &Cgroup{Version: 2, MemoryLimit: 800, MemoryUsed: 700}},
		{"outside its namespace",
			newCgroupFS("0::/../other\n", mountV2, map[string]string{"sys/fs/cgroup/memory.max": "1"}), nil},
		{"outside the mount", newCgroupFS("4:memory:/docker/abc\n", mountV1, nil), nil},
		{"no proc", fstest.MapFS{}, nil},
	} {
		if actual := reader.readLimits(c.root); !reflect.DeepEqual(actual, c.expected) {
			t.Errorf("%s: got %+v, expected %+v", c.name, actual, c.expected)
		}
	}
}
