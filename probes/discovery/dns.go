package discovery

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes"
)

// dnsSource lists every address of a name. Each is requested under that name, in the Host header and in TLS.
type dnsSource struct {
	address string
	// host and port are as given, and prefix is pprof's.
	host, port, prefix string
	network            string
	resolver           *net.Resolver
}

func newDNS(s sourceSpec, _ probes.Access) (Source, error) {
	if err := s.checkOptions("server", "ip"); err != nil {
		return nil, err
	}
	d := &dnsSource{address: s.scheme + s.rest, network: "ip" + s.options.Get("ip"), resolver: net.DefaultResolver}
	u, err := url.Parse("//" + s.rest)
	name, nameErr := probes.ParseTargetName(d.address)
	if err != nil || nameErr != nil || u.Hostname() == "" || u.Port() == "" {
		return nil, errors.New("expected dns://NAME:PORT")
	}
	d.host, d.port, d.prefix = u.Hostname(), u.Port(), strings.TrimPrefix(name, u.Host)
	if !slices.Contains([]string{"ip", "ip4", "ip6"}, d.network) {
		return nil, fmt.Errorf("ip= must be 4 or 6, got %q", s.options.Get("ip"))
	}
	if s.options.Has("server") {
		server, err := netip.ParseAddrPort(s.options.Get("server"))
		if err != nil {
			return nil, errors.New("server= must be an address and a port, such as 10.0.0.2:53")
		}
		d.resolver = &net.Resolver{PreferGo: true, StrictErrors: true,
			Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, network, server.String())
			}}
	}
	return d, nil
}

func (d *dnsSource) String() string              { return "dns://" + net.JoinHostPort(d.host, d.port) + d.prefix }
func (d *dnsSource) PollInterval() time.Duration { return 5 * time.Second }
func (d *dnsSource) Close()                      {}

func (d *dnsSource) List(ctx context.Context) (Listing, *event.Failure) {
	addresses, err := d.resolver.LookupNetIP(ctx, d.network, d.host)
	if err != nil {
		reason := err.Error()
		if lookup, ok := errors.AsType[*net.DNSError](err); ok {
			// The rest names ports that change with each try.
			reason = lookup.Err[strings.LastIndex(lookup.Err, ": ")+1:]
		}
		return Listing{}, newFailure(event.Unreachable, "cannot look up "+d.host+": "+strings.TrimSpace(reason),
			"Check the name. A cluster-internal name needs the cluster's DNS server, as in ?server=10.0.0.2:53, or k8s:// instead.")
	}
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
	}
	// A process with an address of each family would count twice. The choice stands, in case one query is lost.
	if d.network == "ip" && slices.ContainsFunc(addresses, netip.Addr.Is4) {
		d.network, addresses = "ip4", slices.DeleteFunc(addresses, netip.Addr.Is6)
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	var listing Listing
	for _, address := range slices.Compact(addresses) {
		listing.Replicas = append(listing.Replicas, Replica{Address: d.address, Route: probes.Route{
			Name: net.JoinHostPort(address.String(), d.port) + d.prefix,
			Dial: func(ctx context.Context, port string) (net.Conn, error) {
				return probes.Dial(ctx, "tcp", net.JoinHostPort(address.String(), port))
			},
		}})
	}
	return listing, nil
}
