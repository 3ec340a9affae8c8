//go:build !linux

package agent

func isMemoryFileSystem(string) bool { return false }
