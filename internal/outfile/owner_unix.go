//go:build unix

package outfile

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner copies the owner and group. Under sudo, a file that became root's could be unreadable to its service.
func copyOwner(to *os.File, from fs.FileInfo) error {
	stat, ok := from.Sys().(*syscall.Stat_t)
	if ok {
		return to.Chown(int(stat.Uid), int(stat.Gid))
	}
	return nil
}
