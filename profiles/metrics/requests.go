package metrics

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const (
	familySeparator = ", "
	// maxAlternatives bounds the length of RequestSource.Alternatives.
	maxAlternatives = 3
	// A family is a candidate if it has minTrafficShare of the busiest family's count. The previous selection needs
	// only minRetainedShare, so that the selection is stable while traffic shifts.
	minTrafficShare  = 0.4
	minRetainedShare = 0.1
)

// requestGroup holds the families that describe one set of requests.
type requestGroup struct {
	// primary supplies the counts and durations.
	primary *requestFamily
	// status supplies the error counts. It is nil if no family has a status label.
	status *requestFamily
}

// decodeRequests sums the configured families, or else the best family of each protocol. previousFamilies is the
// selection for the previous scrape.
func (p *metricsPage) decodeRequests(previousFamilies []string) (*Requests, RequestSource) {
	if len(p.scalars[reducedSource]) > 0 {
		return p.readReducedRequests()
	}
	families := p.listRequestFamilies()
	var groups []requestGroup
	var source RequestSource
	if len(p.configuredFamilies) > 0 {
		groups, source.MissingName = groupConfiguredFamilies(families, p.configuredFamilies)
	} else {
		families = slices.DeleteFunc(families, func(f *requestFamily) bool { return f.rank == notInbound })
		groups = selectGroups(families, previousFamilies)
		source.Alternatives = listAlternatives(families, groups)
	}
	if len(groups) == 0 {
		return nil, source
	}
	requests := sumRequests(groups)
	requests.Routes = listRoutes(groups)
	var names []string
	for _, group := range groups {
		names = append(names, group.primary.name)
		if group.status != nil && group.status != group.primary {
			names = append(names, group.status.name)
		}
		p.addInFlight(requests, group.primary.name)
	}
	source.Families = strings.Join(names, familySeparator)
	return requests, source
}

// groupConfiguredFamilies returns a group for each set of requests that names describe, and the names not found.
func groupConfiguredFamilies(families []*requestFamily, names []string) (groups []requestGroup, missing string) {
	var missingNames []string
	for _, name := range names {
		index := slices.IndexFunc(families, func(f *requestFamily) bool { return f.name == name })
		if index < 0 {
			missingNames = append(missingNames, name)
			continue
		}
		group := newRequestGroup(families[index], families)
		isDuplicate := slices.ContainsFunc(groups, func(other requestGroup) bool {
			return other.primary == group.primary || other.status == families[index]
		})
		if !isDuplicate {
			groups = append(groups, group)
		}
	}
	return groups, strings.Join(missingNames, familySeparator)
}

// selectGroups returns one group for HTTP and one for RPC, or else one whose name states no protocol.
func selectGroups(families []*requestFamily, previousFamilies []string) []requestGroup {
	selectedByProtocol := map[protocol]*requestFamily{}
	for _, protocol := range []protocol{httpProtocol, rpcProtocol, unknownProtocol} {
		candidates := slices.DeleteFunc(slices.Clone(families), func(f *requestFamily) bool {
			return f.protocol != protocol
		})
		if len(candidates) > 0 {
			selectedByProtocol[protocol] = selectFamily(candidates, previousFamilies)
		}
	}
	generic := selectedByProtocol[unknownProtocol]
	var groups []requestGroup
	var count float64
	for _, protocol := range []protocol{httpProtocol, rpcProtocol} {
		if family, found := selectedByProtocol[protocol]; found {
			groups = append(groups, newRequestGroup(family, families))
			count += family.count
		}
	}
	if generic != nil && (len(groups) == 0 || count == 0 && generic.count > 0 && generic.rank >= genericName) {
		return []requestGroup{newRequestGroup(generic, families)}
	}
	return groups
}

// selectFamily returns one of the busiest families among those of the highest rank. It reorders candidates.
func selectFamily(candidates []*requestFamily, previousFamilies []string) *requestFamily {
	getRank := func(f *requestFamily) inboundRank {
		if f.count == 0 {
			return min(f.rank, genericName)
		}
		return f.rank
	}
	busiestFamily := slices.MaxFunc(candidates, func(a, b *requestFamily) int {
		return cmp.Or(cmp.Compare(getRank(a), getRank(b)), cmp.Compare(a.count, b.count))
	})
	candidates = slices.DeleteFunc(candidates, func(f *requestFamily) bool {
		return getRank(f) < getRank(busiestFamily)
	})
	for _, family := range candidates {
		if slices.Contains(previousFamilies, family.name) && family.count >= minRetainedShare*busiestFamily.count {
			return family
		}
	}
	candidates = slices.DeleteFunc(candidates, func(f *requestFamily) bool {
		return f.count < minTrafficShare*busiestFamily.count
	})
	return slices.MaxFunc(candidates, compareDetail)
}

// compareDetail orders families by kind. Within a kind, a shorter name is greater: it measures the whole request.
func compareDetail(a, b *requestFamily) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(len(b.name), len(a.name)))
}

// newRequestGroup supplements selected with the durations or statuses of families that count the same requests.
func newRequestGroup(selectedFamily *requestFamily, families []*requestFamily) requestGroup {
	relatedFamilies := slices.DeleteFunc(slices.Clone(families), func(f *requestFamily) bool {
		return !selectedFamily.countsSameRequests(f)
	})
	group := requestGroup{primary: selectedFamily}
	mostDetailed := slices.MaxFunc(relatedFamilies, compareDetail)
	if mostDetailed.kind > selectedFamily.kind {
		group.primary = mostDetailed
	}
	for _, family := range slices.Concat([]*requestFamily{group.primary, selectedFamily}, relatedFamilies) {
		if family.hasStatus {
			group.status = family
			break
		}
	}
	return group
}

// listAlternatives names the busiest families whose requests no group counts.
func listAlternatives(families []*requestFamily, groups []requestGroup) string {
	unusedFamilies := slices.DeleteFunc(slices.Clone(families), func(f *requestFamily) bool {
		return f.count == 0 || slices.ContainsFunc(groups, func(g requestGroup) bool {
			return g.status == f || g.primary.countsSameRequests(f)
		})
	})
	slices.SortStableFunc(unusedFamilies, func(a, b *requestFamily) int { return cmp.Compare(b.count, a.count) })
	var names []string
	for _, family := range unusedFamilies[:min(len(unusedFamilies), maxAlternatives)] {
		names = append(names, family.name)
	}
	return strings.Join(names, familySeparator)
}

// sumRequests totals every series of the groups.
func sumRequests(groups []requestGroup) *Requests {
	requests := &Requests{}
	for _, group := range groups {
		if group.primary.kind == histogramFamily && requests.Latency == nil {
			requests.Latency = Histogram{}
		}
		for _, series := range group.primary.series {
			requests.addSeries(series, group.primary.kind)
		}
		if group.status == nil {
			continue
		}
		requests.Errors = cmp.Or(requests.Errors, new(0.0))
		for _, series := range group.status.series {
			isError, _ := series.labels.classifyStatus()
			if isError {
				*requests.Errors += series.count
			}
		}
	}
	requests.Latency = mergeBuckets(requests.Latency)
	return requests
}

func (r *Requests) addSeries(series requestSeries, kind familyKind) {
	r.Count += series.count
	if kind != counterFamily {
		r.TimedCount += series.count
		r.SecondsTotal += series.secondsTotal
		r.Latency = append(r.Latency, series.latency...)
	}
}

// addInFlight adds the in-flight gauge that shares its name stem with familyName, if the page has one.
func (p *metricsPage) addInFlight(requests *Requests, familyName string) {
	baseName := getNameStem(familyName)
	for _, name := range slices.Sorted(maps.Keys(p.scalars)) {
		if !strings.HasPrefix(name, baseName) || !inFlightPattern.MatchString(name) ||
			rankName(name) < rankName(familyName) {
			continue
		}
		requests.InFlight = cmp.Or(requests.InFlight, new(0.0))
		for _, series := range p.scalars[name] {
			if series.labels.isServiceTraffic() {
				*requests.InFlight += series.value
			}
		}
		return
	}
}
