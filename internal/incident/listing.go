package incident

import (
	"cmp"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/units"
)

// Gap is a discovery that is failing, or whose result is incomplete.
type Gap struct {
	event.Listing
	// Message is a sentence without its full stop, and Hint says what to try.
	Message, Hint string
}

// Reason returns the gap as a failure.
func (g Gap) Reason() *event.Failure {
	return &event.Failure{Kind: cmp.Or(g.Failure, g.Warning).Kind, Message: g.Message, Hint: g.Hint}
}

func findGap(l event.Listing) (Gap, bool) {
	failure := cmp.Or(l.Failure, l.Warning)
	if failure == nil {
		return Gap{}, false
	}
	prefix := "Discovery of " + l.Source + ": "
	if l.Failure != nil && l.ReplicaCount > 0 {
		prefix = "Discovery is failing; still following " + units.FormatCount(l.ReplicaCount, "known replica") +
			" of " + l.Source + ": "
	}
	return Gap{l, prefix + failure.Message, failure.Hint}, true
}

type datedListing struct {
	at time.Time
	event.Listing
}

func (l *Log) addListing(at time.Time, listing event.Listing) {
	before := l.findListing(listing.Source, at)
	_, hadGap := findGap(before)
	l.listings = append(l.listings, datedListing{at, listing})
	if gap, hasGap := findGap(listing); hasGap && (!hadGap || (before.Failure == nil) != (listing.Failure == nil)) {
		l.addEntry(Entry{At: at, Kind: Disconnected, Text: gap.Message})
	} else if !hasGap && hadGap {
		l.addEntry(Entry{At: at, Kind: Reconnected,
			Text: "Discovery of " + listing.Source + " lists " + units.FormatCount(listing.ReplicaCount, "replica")})
	}
}

func (l *Log) findListing(source string, at time.Time) event.Listing {
	for _, listing := range slices.Backward(l.listings) {
		if listing.Source == source && !listing.at.After(at) {
			return listing.Listing
		}
	}
	return event.Listing{}
}

// addGaps adds the state of discovery. A service of which no replica was found is not OK.
func (l *Log) addGaps(incident *Incident) *Incident {
	for _, datedListing := range l.listings {
		if slices.Contains(incident.Sources, datedListing.Source) {
			continue
		}
		incident.Sources = append(incident.Sources, datedListing.Source)
		if gap, hasGap := findGap(l.findListing(datedListing.Source, incident.At)); hasGap {
			incident.Gaps, incident.Notices = append(incident.Gaps, gap), append(incident.Notices, gap.Message+".")
			for _, verdict := range []*Verdict{&incident.Health, &incident.Verdict} {
				if gap.ReplicaCount == 0 && *verdict == OK {
					*verdict = Inconclusive
				}
			}
		}
	}
	return incident
}
