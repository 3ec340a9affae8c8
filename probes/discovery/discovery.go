// Package discovery finds the replicas of a service through DNS, Prometheus and Kubernetes, and reaches single
// processes by SSH or by PID. It also reads files of targets.
package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes"
)

// MaxTargets is the most targets that one run follows.
const MaxTargets = 1000

// Replica is one process that a source has found.
type Replica struct {
	// Address is a plain TARGET, and Route says how to connect to it.
	Address string
	Route   probes.Route
	// Metrics is the URL of its Prometheus page, if the source knows it.
	Metrics  string
	Settings []event.Setting
}

// Listing is a source's response.
type Listing struct {
	Replicas []Replica
	// Warning says why there are none, or what is missing from them.
	Warning *event.Failure
}

// Source is a TARGET that stands for any number of replicas.
type Source interface {
	// String returns the source's display name, which holds no credential.
	String() string
	// List returns the current replicas. After a failure they are unknown. Calls must not overlap.
	List(context.Context) (Listing, *event.Failure)
	// PollInterval returns the polling interval.
	PollInterval() time.Duration
	// Close ends whatever was started to reach the replicas. It may be called more than once.
	Close()
}

var constructorsByScheme = map[string]func(sourceSpec, probes.Access) (Source, error){
	"dns": newDNS, "prom": newPrometheus, "k8s": newKubernetes, "ssh": newSSH, "pid": newPID,
}

// Parse sorts TARGETs into plain addresses and sources. It checks them all, and sends and starts nothing.
func Parse(targets []string, access probes.Access) (addresses []string, sources []Source, err error) {
	if len(targets) > MaxTargets {
		return nil, nil, errTooManyTargets
	}
	for i, target := range targets {
		switch source, err := parseSource(target, access); {
		case err != nil:
			return nil, nil, err
		case slices.Contains(targets[:i], target):
		case source == nil:
			addresses = append(addresses, target)
		default:
			sources = append(sources, source)
		}
	}
	qualifyPodNames(sources)
	shareSSHClients(sources)
	return addresses, sources, nil
}

var errTooManyTargets = fmt.Errorf("target count exceeds the limit of %d", MaxTargets)

// ParseTargetName returns any TARGET's display name, which holds no credential.
func ParseTargetName(target string) (string, error) {
	source, err := parseSource(target, probes.Access{})
	if source == nil || err != nil {
		name, nameErr := probes.ParseTargetName(target)
		return name, cmp.Or(err, nameErr)
	}
	return source.String(), nil
}

// sourceSpec is what the forms share: FORM[+SCHEME]://REST?OPTIONS.
type sourceSpec struct {
	// scheme is empty, or "http://" or "https://".
	scheme, rest string
	options      url.Values
}

// parseSource returns no source for a plain address.
func parseSource(target string, access probes.Access) (Source, error) {
	target = strings.TrimSpace(target)
	head, rest, _ := strings.Cut(target, "://")
	sourceType, scheme, _ := strings.Cut(strings.ToLower(head), "+")
	newSource := constructorsByScheme[sourceType]
	if newSource == nil || head == target {
		_, err := probes.ParseTargetName(target)
		return nil, err
	}
	rest, query, _ := strings.Cut(rest, "?")
	options, err := url.ParseQuery(query)
	var source Source
	switch {
	case err != nil:
		err = errors.New("query is not of the form name=value&name=value")
	case scheme == "":
		source, err = newSource(sourceSpec{"", rest, options}, access)
	case scheme == "http" || scheme == "https":
		source, err = newSource(sourceSpec{scheme + "://", rest, options}, access)
	default:
		err = fmt.Errorf("scheme must be %[1]s://, %[1]s+http:// or %[1]s+https://", sourceType)
	}
	if err != nil {
		return nil, fmt.Errorf("%q is not a target: %w", probes.StripCredentials(target), err)
	}
	return source, nil
}

// checkOptions refuses an option that is mistyped or repeated, since ignoring it would pick other replicas.
func (s sourceSpec) checkOptions(names ...string) error {
	for _, name := range slices.Sorted(maps.Keys(s.options)) {
		if !slices.Contains(names, name) {
			return errors.New("unknown option; valid options are " + strings.Join(names, ", "))
		}
		if len(s.options[name]) > 1 {
			return fmt.Errorf("%s= is given twice", name)
		}
	}
	return nil
}

func newFailure(kind event.FailureKind, message, hint string) *event.Failure {
	return &event.Failure{Kind: kind, Message: probes.SanitizeOutput(message), Hint: hint}
}
