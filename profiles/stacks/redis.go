package stacks

import "github.com/workbench/workbench/profiles"

var redisLibrary = library{pool: profiles.RedisPool, slotName: "Redis connection", classify: func(s *Stack) Part {
	switch {
	case !s.Calls("github.com/redis/go-redis", "github.com/go-redis/redis"):
	case s.callsMethod("(*ConnPool).waitTurn"):
		return Waiter
	case s.callsMethod("(*ConnPool).dialConn", "(*ConnPool).queuedNewConn"):
		return Dialer
	case s.callsMethod(").withConn", ").withPipelineConn"):
		return Holder
	case !s.HasCaller():
		return Housekeeping
	}
	return NoPart
}}
