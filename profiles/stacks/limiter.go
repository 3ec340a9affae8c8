package stacks

import (
	"strings"

	"github.com/workbench/workbench/profiles"
)

// newLimiterLibrary describes a library whose holders run the caller's code, so that only its waiters can be matched.
func newLimiterLibrary(pool profiles.PoolKind, isWaiter func(*Stack) bool) library {
	return library{pool: pool, classify: func(s *Stack) Part {
		if s.State != Running && isWaiter(s) {
			return Waiter
		}
		return NoPart
	}}
}

var (
	rateLimiterLibrary = newLimiterLibrary(profiles.RateLimiter, func(s *Stack) bool {
		return s.hasLeaf("golang.org/x/time/rate.(*Limiter).wait", "golang.org/x/time/rate.(*Limiter).Wait") ||
			s.State == Sleep &&
				s.Calls("go.uber.org/ratelimit.", "github.com/juju/ratelimit.", "k8s.io/client-go/util/flowcontrol.")
	})
	agentLimiterLibrary = newLimiterLibrary(profiles.Limiter, func(s *Stack) bool {
		return strings.HasSuffix(s.Leaf().Function, "agent.(*Limiter).Acquire")
	})
	semaphoreLibrary = newLimiterLibrary(profiles.SemaphorePool, func(s *Stack) bool {
		return s.hasLeaf("golang.org/x/sync/semaphore.(*Weighted).Acquire")
	})
	errgroupLibrary = newLimiterLibrary(profiles.ErrgroupPool, func(s *Stack) bool {
		return s.Leaf().Function == "golang.org/x/sync/errgroup.(*Group).Go"
	})
	channelLibrary = newLimiterLibrary(profiles.WorkerPool, func(s *Stack) bool {
		return s.State == ChanSend && s.HasCaller()
	})
)
