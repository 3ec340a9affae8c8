package probes

import (
	"cmp"
	"go/version"

	"github.com/workbench/workbench/internal/event"
)

// versionEvidence is what is known about the target's Go version. It lasts until the process changes. With no
// evidence, every crash guard applies.
type versionEvidence struct {
	// reportedVersion is the release that the agent or the metrics page names, parsed by goversion.Parse.
	reportedVersion string
	// minimum is inclusive and maximum exclusive. They come from stock pprof, and are "" where unknown.
	minimum, maximum string
	// lacksCoroutines means that the binary does not link iter.Pull.
	lacksCoroutines bool
}

func (v *versionEvidence) mergeEvidence(newer versionEvidence) {
	v.reportedVersion = cmp.Or(newer.reportedVersion, v.reportedVersion)
	if newer.minimum != "" || newer.maximum != "" {
		v.minimum, v.maximum, v.lacksCoroutines = newer.minimum, newer.maximum, newer.lacksCoroutines
	}
}

// allowsRelease reports whether the bounds from pprof include release.
func (v versionEvidence) allowsRelease(release string) bool {
	return version.Compare(release, v.minimum) >= 0 && (v.maximum == "" || version.Compare(release, v.maximum) < 0)
}

// getRelease returns the exact release, or "" if none was reported or pprof contradicts it.
func (v versionEvidence) getRelease() string {
	if !v.allowsRelease(v.reportedVersion) {
		return ""
	}
	return v.reportedVersion
}

// mayBeInRange reports whether the target could run a release from first up to, but excluding, fixed.
func (v versionEvidence) mayBeInRange(first, fixedVersion string) bool {
	if release := v.getRelease(); release != "" {
		return version.Compare(release, first) >= 0 && version.Compare(release, fixedVersion) < 0
	}
	return version.Compare(v.minimum, fixedVersion) < 0 && (v.maximum == "" || version.Compare(first, v.maximum) < 0)
}

// isBefore reports whether the target is known to run a release older than limit.
func (v versionEvidence) isBefore(limit string) bool { return !v.mayBeInRange(limit, "go2") }

// describeRelease names the target's release, for a message about the range of releases that a guard covers.
func (v versionEvidence) describeRelease() string {
	if release := v.getRelease(); release != "" {
		return "the target runs " + release
	}
	return "the target's exact version is unknown"
}

// guardMemStats withholds ReadMemStats from the releases with go.dev/issue/64401.
func guardMemStats(s targetState) *event.Failure {
	if !s.version.mayBeInRange("go1.21", "go1.21.6") {
		return nil
	}
	return newFailure(event.Skipped, "reading MemStats can crash Go 1.21.0 to 1.21.5, and "+s.version.describeRelease(),
		"")
}

// guardGoroutineProfile withholds the goroutine profile from the releases with go.dev/issue/69998.
func guardGoroutineProfile(s targetState) *event.Failure {
	if !s.version.mayBeInRange("go1.23", "go1.23.3") || s.version.lacksCoroutines || s.traceMode == TraceOn {
		return nil
	}
	return newFailure(event.Skipped,
		"a goroutine profile can crash Go 1.23.0 to 1.23.2 if the service uses iter.Pull, and "+s.version.describeRelease(),
		"Press t, or pass --trace on, to accept this risk and that of tracing.")
}

// guardAutomaticDump limits automatic dumps to the releases without go.dev/issue/73259.
func guardAutomaticDump(s targetState) *event.Failure {
	if !s.version.mayBeInRange("go1", "go1.27") {
		return nil
	}
	return newFailure(event.Skipped, "a full dump can crash Go before 1.27, so it runs only on request", "")
}

// firstTraceSafeRelease has the fixes for a crash around recovered panics (go.dev/issue/73664) and for a hang of
// PGO builds (go.dev/issue/74045). Later minor versions have both from the start.
var firstTraceSafeRelease = map[string]string{"go1.25": "go1.25.13", "go1.26": "go1.26.6", "go1.27": "go1.27.3"}

// describeTraceRisk returns one line on what tracing could do, or "" for a release with no known tracer crash.
func (v versionEvidence) describeTraceRisk() string {
	release := v.getRelease()
	safeRelease := cmp.Or(firstTraceSafeRelease[version.Lang(release)], "go1.28")
	if version.Compare(release, safeRelease) >= 0 {
		return ""
	}
	return "tracing can crash or hang Go before 1.25.13, 1.26.6 and 1.27.3, and " + v.describeRelease()
}

// boundVersionByIndex derives a minimum version from the rows of the pprof index page.
func boundVersionByIndex(profileCounts map[string]int) versionEvidence {
	// Go 1.26 lists goroutineleak only under GOEXPERIMENT=goroutineleakprofile, and is then taken for 1.27.
	if _, isListed := profileCounts["goroutineleak"]; isListed {
		return versionEvidence{minimum: "go1.27"}
	}
	if _, isListed := profileCounts["symbol"]; isListed {
		return versionEvidence{minimum: "go1.24"}
	}
	return versionEvidence{}
}
