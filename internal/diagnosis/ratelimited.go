package diagnosis

import "github.com/workbench/workbench/internal/resources"

// RateLimited is a sustained queue at a rate limiter.
const RateLimited Kind = "rate-limited"

var rateLimitedRule = &Rule{
	Kind:     RateLimited,
	Doc:      "Sustained waiters on a rate limiter. It is a note if they are a fixed set of background goroutines",
	Items:    []string{"downstream-budget"},
	Requires: []*Requirement{goroutineProfiles},
	Advice: []Suggestion{
		{Text: "Cache the responses, and let callers that need the same one share a call.",
			Code: "v, err, _ := group.Do(key, func() (any, error) { return fetch(ctx, key) })"},
		{Text: "Raise the rate only if the downstream quota allows it."},
	},
	GrowthEffects: []Kind{GoroutineLeak, HeapLeak},
	Matches:       func(r *resources.Resource) bool { return r.Type == resources.RateLimiter },
	Describe: func(_ *Pass, f *Finding) {
		f.startWithWaiters("waits", "wait")
		f.appendSummary(" on a rate limiter in " + f.Resource.Name)
		f.lowerIfByDesign()
	},
}
