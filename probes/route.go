package probes

import (
	"context"
	"net"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles/metrics"
)

// Route is what discovery adds to a target's address. The zero value adds nothing.
type Route struct {
	// Name replaces the name that the address would give.
	Name string
	// Dial reaches a port of the address's host, in place of DNS and any proxy. An error that is an
	// *event.Failure is shown as it is.
	Dial func(ctx context.Context, port string) (net.Conn, error)
	// ExplainOutage, if set, returns a more exact reason for a connection that broke or a request that timed out, or
	// else its argument.
	ExplainOutage func(*event.Failure) *event.Failure
	// ReadProcess, if set, samples the target from /proc.
	ReadProcess func() (metrics.ProcessSample, *event.Failure)
	// Anonymous withholds headers and tokens from a host that the user did not name.
	Anonymous bool
}

// Dial connects as a probe does.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
}

// WithoutCredentials returns the access without its headers and token. A client certificate stays, since whoever sees
// it cannot use it.
func (a Access) WithoutCredentials() Access { return Access{tls: a.tls} }
