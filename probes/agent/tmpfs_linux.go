package agent

import "syscall"

// The file system types of statfs(2) that store files in memory.
const tmpfsMagic, ramfsMagic = 0x01021994, 0x858458f6

func isMemoryFileSystem(path string) bool {
	var info syscall.Statfs_t
	err := syscall.Statfs(path, &info)
	return err == nil && (uint32(info.Type) == tmpfsMagic || uint32(info.Type) == ramfsMagic)
}
