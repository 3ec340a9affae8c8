package discovery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes"
)

// prometheusSource is the active targets of one job, whether their scrapes succeed or not.
type prometheusSource struct {
	apiURL, host, name string
	access             probes.Access
	// labels must all match, and job is among them.
	labels map[string]string
	// pprof says how pprof's address differs from the scrape's.
	pprof struct{ scheme, port, path string }
	// sendsCredentials targets get the credentials that the flags give.
	sendsCredentials bool
}

func newPrometheus(s sourceSpec, access probes.Access) (Source, error) {
	labels := s.options["label"]
	s.options.Del("label")
	if err := s.checkOptions("job", "label", "port", "path", "scheme", "credentials"); err != nil {
		return nil, err
	}
	base := strings.TrimSuffix(strings.TrimRight(s.rest, "/"), "/targets")
	base = strings.TrimSuffix(base, "/api/v1")
	u, err := url.Parse("//" + base)
	name, nameErr := probes.ParseTargetName(s.scheme + base)
	if err != nil || nameErr != nil || s.options.Get("job") == "" {
		return nil, errors.New("expected prom://HOST:9090?job=NAME")
	}
	p := &prometheusSource{
		apiURL: s.scheme + base + "/api/v1/targets?state=active", host: cmp.Or(u.Hostname(), "localhost"),
		access: access,
		name:   "prom://" + name + "?job=" + s.options.Get("job"),
		labels: map[string]string{"job": s.options.Get("job")},
	}
	for _, label := range labels {
		name, value, ok := strings.Cut(label, "=")
		if _, isDuplicate := p.labels[name]; !ok || isDuplicate {
			return nil, errors.New("expected label=NAME=VALUE, once for each name")
		}
		p.labels[name], p.name = value, p.name+"&label="+label
	}
	p.pprof.scheme, p.pprof.port, p.pprof.path = s.options.Get("scheme"), s.options.Get("port"), s.options.Get("path")
	switch credentials := s.options.Get("credentials"); {
	case s.options.Has("port") && !isPortNumber(p.pprof.port):
		return nil, fmt.Errorf("port= must be a number from 1 to 65535, got %q", p.pprof.port)
	case s.options.Has("scheme") && p.pprof.scheme != "http" && p.pprof.scheme != "https":
		return nil, fmt.Errorf("scheme= must be http or https, got %q", p.pprof.scheme)
	case s.options.Has("path") && !strings.HasPrefix(p.pprof.path, "/"):
		return nil, errors.New("path= must begin with /")
	case credentials == "targets":
		p.sendsCredentials, p.access = true, access.WithoutCredentials()
	case credentials == "both":
		p.sendsCredentials = true
	case credentials != "" && credentials != "prometheus":
		return nil, errors.New("credentials= must be prometheus, targets or both")
	}
	return p, nil
}

func (p *prometheusSource) String() string { return p.name }
func (p *prometheusSource) Close()         {}

// PollInterval is long because the API cannot filter by label, and so sends every target that it has.
func (p *prometheusSource) PollInterval() time.Duration { return 10 * time.Second }

type scrapeTarget struct {
	Labels    map[string]string `json:"labels"`
	ScrapeURL string            `json:"scrapeUrl"`
}

func (p *prometheusSource) List(ctx context.Context) (Listing, *event.Failure) {
	targets, failure := p.fetchTargets(ctx)
	if failure != nil {
		return Listing{}, failure
	}
	var listing Listing
	byName, jobs := map[string]Replica{}, map[string]bool{}
	for _, target := range targets {
		jobs[target.Labels["job"]] = true
		if !p.matchesLabels(target) {
			continue
		}
		replica, ok := p.newReplica(target.ScrapeURL)
		if !ok {
			listing.Warning = newFailure(event.Malformed,
				"skipped a target whose scrape URL is not valid HTTP or HTTPS", "")
			continue
		}
		if other, isDuplicate := byName[replica.Route.Name]; isDuplicate && other.Metrics != replica.Metrics {
			// Two pages lead to one pprof, and either may be a sidecar's.
			replica.Metrics = ""
		}
		byName[replica.Route.Name] = replica
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		listing.Replicas = append(listing.Replicas, byName[name])
	}
	if len(byName) == 0 && listing.Warning == nil {
		known := strings.Join(slices.Sorted(maps.Keys(jobs)), ", ")
		listing.Warning = newFailure(event.Absent, "Prometheus has no such target",
			"Its jobs: "+probes.SanitizeOutput(known))
	}
	return listing, nil
}

// maxResponseBytes holds some 20,000 Kubernetes targets, with all their labels.
const maxResponseBytes = 64 << 20

func (p *prometheusSource) fetchTargets(ctx context.Context) ([]scrapeTarget, *event.Failure) {
	const hint = "Give the address of Prometheus's own pages, with their prefix. Write prom+https:// or prom+http:// to choose the scheme."
	body, err := probes.Download(ctx, p.apiURL, p.access)
	if failure, ok := errors.AsType[*event.Failure](err); ok {
		if failure.Kind == event.Denied {
			return nil, failure
		}
		return nil, newFailure(failure.Kind, failure.Message, hint)
	} else if err != nil {
		return nil, newFailure(event.Unreachable, err.Error(), hint)
	}
	defer body.Close()
	var response struct {
		Status string `json:"status"`
		Data   struct {
			Active []scrapeTarget `json:"activeTargets"`
		} `json:"data"`
	}
	limitedReader := &io.LimitedReader{R: body, N: maxResponseBytes}
	switch err := json.NewDecoder(limitedReader).Decode(&response); {
	case limitedReader.N == 0:
		return nil, newFailure(event.Malformed,
			fmt.Sprintf("Prometheus's target list exceeds %d MiB", maxResponseBytes>>20), "")
	case err != nil || response.Status != "success":
		return nil, newFailure(event.Malformed, "response is not a complete Prometheus target list", hint)
	case len(response.Data.Active) == 0:
		// Prometheus lists nothing for some seconds after a restart, which does not mean that the replicas are
		// gone.
		return nil, newFailure(event.Absent, "Prometheus has no active targets",
			"It may have just started. Otherwise, give the Prometheus that scrapes the service.")
	}
	return response.Data.Active, nil
}

func (p *prometheusSource) matchesLabels(target scrapeTarget) bool {
	for name, value := range p.labels {
		if target.Labels[name] != value {
			return false
		}
	}
	return true
}

func (p *prometheusSource) newReplica(scrapeURL string) (Replica, bool) {
	scrape, err := url.Parse(scrapeURL)
	if err != nil || scrape.Scheme != "http" && scrape.Scheme != "https" || scrape.Hostname() == "" {
		return Replica{}, false
	}
	// Prometheus's localhost is its own machine, not ours.
	if isLocalHost(scrape.Hostname()) && !isLocalHost(p.host) {
		scrape.Host = strings.TrimSuffix(net.JoinHostPort(p.host, scrape.Port()), ":")
	}
	pprof := url.URL{Scheme: cmp.Or(p.pprof.scheme, scrape.Scheme), Host: scrape.Host, Path: p.pprof.path}
	if p.pprof.port != "" {
		pprof.Host = net.JoinHostPort(scrape.Hostname(), p.pprof.port)
	} else if prefix, ok := strings.CutSuffix(scrape.Path, "/metrics"); ok {
		pprof.Path = cmp.Or(pprof.Path, prefix)
	}
	name, err := probes.ParseTargetName(pprof.String())
	return Replica{Address: pprof.String(), Metrics: scrape.String(),
		Route: probes.Route{Name: name, Anonymous: !p.sendsCredentials}}, err == nil
}

func isLocalHost(host string) bool {
	address, _ := netip.ParseAddr(host)
	return strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") || address.Unmap().IsLoopback() ||
		address.IsUnspecified()
}
