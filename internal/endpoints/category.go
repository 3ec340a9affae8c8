package endpoints

import (
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// Category is what a request spends time on.
type Category string

// The categories.
const (
	CPU       Category = "cpu"
	Scheduler Category = "scheduler" // ready to run, but without a CPU
	GC        Category = "gc"
	Lock      Category = "lock"
	Pool      Category = "pool" // queued for a connection, a semaphore or a rate limiter
	Database  Category = "database"
	Network   Category = "network"
	Disk      Category = "disk" // any blocking system call or C code
	Channel   Category = "channel"
	Sleep     Category = "sleep"
)

// databaseFrames are drivers that may be used without database/sql, and that have no pool signature.
var databaseFrames = []string{
	"database/sql.", "go.mongodb.org/", "github.com/gocql/", "github.com/gomodule/redigo", "github.com/ClickHouse/",
	"github.com/bradfitz/gomemcache", "github.com/redis/", "github.com/valkey-io/",
}

func isDatabaseCall(s *stacks.Stack) bool {
	pool := s.Role.Pool
	return pool == profiles.PgxPool || pool == profiles.RedisPool || s.Calls(databaseFrames...)
}

// categorizeGoroutine returns the category of a stack in a goroutine profile.
func categorizeGoroutine(s *stacks.Stack) Category {
	switch {
	case s.State == stacks.GCWait:
		return GC
	// A socket is non-blocking, so a system call on it is computation in the kernel.
	case s.State == stacks.Running, s.State == stacks.Syscall && s.IsSocketIO():
		return CPU
	case s.Wait == stacks.OnMutex:
		return Lock
	case s.Role.Part == stacks.Waiter && s.Role.Pool != profiles.WorkerPool:
		return Pool
	case isDatabaseCall(s):
		return Database
	}
	switch s.Wait {
	case stacks.OnPeer, stacks.OnSocket, stacks.OnClient, stacks.OnResolver:
		return Network
	case stacks.OnFile:
		return Disk
	case stacks.OnTimer:
		return Sleep
	default:
		return Channel
	}
}

// categorizeCPUSample returns the category of a stack in a CPU profile. It reports false for a blocking system call
// or C code, whose whole duration goroutine profiles have.
func categorizeCPUSample(s *stacks.Stack) (Category, bool) {
	if s.IsGC() {
		return GC, true
	}
	return CPU, s.IsSocketIO() || !s.Calls("syscall.Syscall", "syscall.syscall", "runtime.cgocall")
}
