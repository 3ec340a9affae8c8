package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes"
)

// maxPods bounds the kubectl processes, each of which takes tens of megabytes.
const maxPods = 100

// kubernetesSource is the running pods of a workload, a service or a selector, whether they are ready or not.
type kubernetesSource struct {
	displayName string
	// kind is one of the values of kinds, or empty for a selector.
	kind, name, selector string
	port, container      string
	scheme, prefix       string
	// isQualified names a pod in full, because another target may have one of the same name.
	isQualified bool

	kubectl  *kubectl
	forwards *forwardPool
	// observedPods holds the names of the pods last listed. It is nil until there has been a listing.
	observedPods map[string]bool
}

var kindsByShortName = map[string]string{
	"po": "pod", "deploy": "deployment", "sts": "statefulset", "ds": "daemonset", "rs": "replicaset", "svc": "service",
}

var (
	// objectNamePattern also prevents a name from being parsed as a flag. A counted repetition would slow start-up.
	objectNamePattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`)
	selectorPattern   = regexp.MustCompile(`^[\w!][-\w./=!,() ]*$`)
)

func isPortNumber(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

func newKubernetes(s sourceSpec, _ probes.Access) (Source, error) {
	if err := s.checkOptions("context", "container"); err != nil {
		return nil, err
	}
	namespace, rest, _ := strings.Cut(s.rest, "/")
	resource, rest, _ := strings.Cut(rest, ":")
	port, prefix, _ := strings.Cut(rest, "/")
	k := &kubernetesSource{
		displayName: "k8s://" + namespace + "/" + resource + ":" + port, port: port,
		container: s.options.Get("container"),
		scheme:    s.scheme, prefix: "/" + prefix,
		kubectl: &kubectl{namespace: namespace, context: s.options.Get("context")},
	}
	k.forwards = newForwardPool(k.kubectl)
	if k.kubectl.context != "" {
		k.displayName += "?context=" + k.kubectl.context
	}
	if strings.ContainsAny(resource, "=!(") && selectorPattern.MatchString(resource) {
		k.selector = resource
	} else {
		kind, name, _ := strings.Cut(resource, "/")
		k.kind, k.name = parseKind(kind), name
	}
	switch {
	case k.selector == "" && (k.kind == "" || !isObjectName(k.name)):
		return nil, errors.New("expected k8s://NAMESPACE/deploy/NAME:PORT, with pod, sts, ds, rs or svc in place of deploy, " +
			"or k8s://NAMESPACE/LABEL=VALUE:PORT")
	case namespace != "" && !isObjectName(namespace):
		// The value is omitted, since a mistyped target may have a password there.
		return nil, errors.New("invalid namespace name")
	case !isObjectName(port), strings.Trim(port, "0123456789") == "" && !isPortNumber(port):
		return nil, errors.New("target must end with pprof's port, as a number from 1 to 65535 or a name")
	}
	_, err := probes.ParseTargetName("localhost:1" + k.prefix)
	return k, err
}

// parseKind accepts the resource names that kubectl accepts and prints.
func parseKind(name string) string {
	name = strings.TrimSuffix(strings.ToLower(name), ".apps")
	for short, kind := range kindsByShortName {
		if name == short || name == kind || name == kind+"s" {
			return kind
		}
	}
	return ""
}

func qualifyPodNames(sources []Source) {
	var allSources []*kubernetesSource
	for _, source := range sources {
		if k, ok := source.(*kubernetesSource); ok {
			allSources = append(allSources, k)
		}
	}
	for _, k := range allSources {
		k.isQualified = slices.ContainsFunc(allSources, func(other *kubernetesSource) bool {
			return other.kubectl.context != k.kubectl.context || other.kubectl.namespace != k.kubectl.namespace ||
				other.port != k.port
		})
	}
}

func (k *kubernetesSource) String() string              { return k.displayName }
func (k *kubernetesSource) PollInterval() time.Duration { return 5 * time.Second }
func (k *kubernetesSource) Close()                      { k.forwards.closeForwards() }

func (k *kubernetesSource) List(ctx context.Context) (Listing, *event.Failure) {
	pods, port, failure := k.listPods(ctx)
	if failure != nil {
		return Listing{}, failure
	}
	var listing Listing
	totalCount := len(pods)
	pods = slices.DeleteFunc(pods, func(p pod) bool { return !p.isObservable(k.kind == "pod") })
	if len(pods) == 0 {
		listing.Warning = newFailure(event.Absent, fmt.Sprintf("no pod is running, of %d found", totalCount),
			"Check the namespace, the name and kubectl's context.")
	} else if len(pods) > maxPods {
		listing.Warning = newFailure(event.Skipped, fmt.Sprintf("only %d of %d pods are observed", maxPods, len(pods)),
			"Each needs a kubectl process. Narrow the selector, or use prom:// or dns:// from within the cluster.")
		pods = k.sortObservedFirst(pods)[:maxPods]
	}
	k.observedPods = map[string]bool{}
	var reachable []pod
	for _, p := range pods {
		number, ok := p.resolvePort(port)
		if !ok {
			listing.Warning = newFailure(event.Absent, "pod "+p.Metadata.Name+" is skipped: it has no port named "+port,
				"Give the port's number.")
			continue
		}
		replica := k.newReplica(p, number)
		if c, ok := p.findContainer(k.container, number); ok {
			replica.Settings = p.readSettings(c)
		} else if listing.Warning == nil {
			listing.Warning = newFailure(event.Absent,
				"limits and restarts are unknown: cannot determine which container serves port "+number,
				"Add ?container=NAME, with one of "+probes.SanitizeOutput(strings.Join(p.containerNames(), ", "))+".")
		}
		k.observedPods[p.Metadata.Name], reachable, listing.Replicas = true, append(reachable, p),
			append(listing.Replicas, replica)
	}
	k.forwards.retainPods(reachable, func(p pod) string {
		number, _ := p.resolvePort(port)
		c, _ := p.findContainer(k.container, number)
		return p.describeStopReason(c)
	})
	return listing, nil
}

func (k *kubernetesSource) sortObservedFirst(pods []pod) []pod {
	var observedPods, others []pod
	for _, p := range pods {
		if k.observedPods[p.Metadata.Name] {
			observedPods = append(observedPods, p)
		} else {
			others = append(others, p)
		}
	}
	return append(observedPods, others...)
}

func (k *kubernetesSource) newReplica(p pod, port string) Replica {
	pod := p.Metadata.Name
	name := pod
	if k.isQualified {
		name = strings.TrimPrefix(k.kubectl.context+"/"+p.Metadata.Namespace+"/"+pod+":"+port, "/")
	}
	// A port-forward connects to the pod's localhost, and is as private as the connection to the API server. Under
	// any name but localhost, the write token is withheld.
	host := "localhost"
	if k.kubectl.isPlaintext {
		host = pod + ".pod"
	}
	return Replica{Address: k.scheme + net.JoinHostPort(host, port) + k.prefix, Route: probes.Route{
		Name: name,
		Dial: func(ctx context.Context, port string) (net.Conn, error) { return k.forwards.dial(ctx, pod, port) },
	}}
}

// listPods returns the pods, and the port as they know it.
func (k *kubernetesSource) listPods(ctx context.Context) (pods []pod, port string, failure *event.Failure) {
	if k.observedPods == nil {
		if failure := k.kubectl.pinContext(ctx); failure != nil {
			return nil, "", failure
		}
	}
	port = k.port
	switch {
	case k.kind == "pod":
		p, failure := getObject[pod](ctx, k.kubectl, "--ignore-not-found", "--", "pod", k.name)
		if failure != nil || p.Metadata.Name == "" {
			return nil, "", failure
		}
		return []pod{p}, port, nil
	case k.kind == "service":
		s, failure := getObject[service](ctx, k.kubectl, "--", k.kind, k.name)
		if failure != nil {
			return nil, "", failure
		}
		k.selector, port = labelSelector{MatchLabels: s.Spec.Selector}.String(), cmp.Or(s.targetPort(port), port)
	// A workload's selector cannot change, unless it is made anew.
	case k.kind != "" && len(k.observedPods) == 0:
		w, failure := getObject[workload](ctx, k.kubectl, "--", k.kind, k.name)
		if failure != nil {
			return nil, "", failure
		}
		k.selector = w.Spec.Selector.String()
	}
	if k.selector == "" {
		// To kubectl, that would mean every pod.
		return nil, "", newFailure(event.Absent, k.kind+" "+k.name+" has no selector",
			"Name its pods, or their labels.")
	}
	list, failure := getObject[podList](ctx, k.kubectl, "--selector="+k.selector, "--", "pods")
	return slices.DeleteFunc(list.Items, func(p pod) bool { return p.hasDifferentOwner(k.kind, k.name) }), port, failure
}

// maxObjectNameLength is that of a DNS subdomain, which Kubernetes enforces.
const maxObjectNameLength = 253

func isObjectName(name string) bool {
	return len(name) <= maxObjectNameLength && objectNamePattern.MatchString(name)
}
