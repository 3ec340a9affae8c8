package diagnosis

import (
	"slices"

	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/profiles/stacks"
)

// SlowDNS is callers that accumulate in the resolver.
const SlowDNS Kind = "slow-dns"

var slowDNSAdvice = []Suggestion{
	{Text: "Reuse connections: Go has no DNS cache, so every dial is a lookup."},
	{Text: "Check the resolver, and run a cache near the service. In Kubernetes, end external names with a dot " +
		"to skip the search list."},
}

var slowDNSRule = &Rule{
	Kind:     SlowDNS,
	Doc:      "Callers accumulating in the resolver",
	Items:    []string{"timeouts"},
	Requires: []*Requirement{goroutineProfiles},
	Advice:   slowDNSAdvice,
	Effects:  []Kind{ConnectionChurn},
	Matches: func(r *resources.Resource) bool {
		return r.Type == resources.Resolver || r.State == resources.Stalled && getFinalWait(r) == resources.Resolver
	},
	Describe: func(p *Pass, f *Finding) {
		f.startWithWaiters("waits", "wait")
		f.appendSummary(" for a name to be resolved")
		if p.Graph.CountGoroutines(stacks.MatchCalls("net.cgoLookup")).Last() > 0 {
			f.Suggestions = append(slices.Clip(slowDNSAdvice), Suggestion{
				Text: "The C resolver holds a thread for each lookup. GODEBUG=netdns=go selects Go's own.",
			})
		}
	},
}
