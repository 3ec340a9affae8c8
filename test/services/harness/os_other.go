//go:build !unix

package harness

import "time"

func cpuTime() time.Duration { return 0 }
