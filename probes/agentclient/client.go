// Package agentclient changes a service's knobs through its agent. Every call is safe to retry and to abandon.
package agentclient

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles/metrics"
)

// DefaultTTL is the length of a trial that names none.
const DefaultTTL = 5 * time.Minute

// Errors for a write that is not sent.
var (
	ErrNoToken   = errors.New("changes need the service's write token: set WORKBENCH_WRITE_TOKEN")
	ErrPlaintext = errors.New("the write token would cross the network unencrypted: use https, a socket or a port-forward to localhost")
)

// Config says how to reach one agent.
type Config struct {
	// URL is the agent's own, ending in agent.Path.
	URL string
	// Transport adds whatever reading needs, such as a proxy's credentials. The default is http.DefaultTransport.
	Transport http.RoundTripper
	// Token is the write token. Reading needs none.
	Token string
	// Operator holds the leases, so it must be the same from one command to the next.
	Operator string
	// Socket means that Transport dials a Unix socket, whatever host URL names.
	Socket bool
	// AllowPlaintext lets the token go to another host without TLS.
	AllowPlaintext bool
}

// Client communicates with one agent. It is safe for concurrent use. Its errors never hold a credential, and a
// refusal by the agent is an *agent.Refusal.
type Client struct {
	config Config
	base   *url.URL
	http   *http.Client
	// closesConnections makes each request close its connection, so that a TCP load balancer routes the next anew.
	closesConnections bool
}

// New checks the configuration and sends nothing.
func New(config Config) (*Client, error) {
	base, err := url.Parse(config.URL)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("agent URL must have a host and the scheme http or https")
	}
	config.Token = strings.TrimSpace(strings.TrimPrefix(config.Token, "\ufeff"))
	return &Client{config: config, base: base.JoinPath("/"), http: &http.Client{
		Transport: config.Transport,
		// A redirect would carry the token along, since it is in a header that net/http does not know.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// CanWrite returns the reason for which a write would not be sent, so that a caller can say so before asking.
func (c *Client) CanWrite() error {
	host := c.base.Hostname()
	address, _ := netip.ParseAddr(host)
	// "LOCALHOST" is omitted because net/http would send it through a proxy.
	isPrivate := c.base.Scheme == "https" || c.config.Socket || host == "localhost" || address.Unmap().IsLoopback()
	switch {
	case c.config.Token == "":
		return ErrNoToken
	case strings.ContainsFunc(c.config.Token, func(r rune) bool { return r < ' ' || r == 0x7f }):
		return errors.New("the write token contains a line break or another control character")
	case !isPrivate && !c.config.AllowPlaintext:
		return ErrPlaintext
	}
	return nil
}

// Report reads the agent, with its knobs and recent changes.
func (c *Client) Report(ctx context.Context) (*agent.Report, error) {
	receivedResponse, err := c.sendRequest(ctx, http.MethodGet, c.base, nil)
	switch {
	case err != nil:
		return nil, fmt.Errorf("read agent report: %w", err)
	case receivedResponse.status != http.StatusOK:
		return nil, receivedResponse.newStatusError()
	}
	return metrics.ParseAgentReport(receivedResponse.body)
}

// Request is a change to try.
type Request struct {
	Values []Value
	// TTL is how long the agent waits for Keep before it reverts. The default is DefaultTTL.
	TTL time.Duration
	// AcceptRisk means that the operator has seen each knob's Risk and agreed.
	AcceptRisk bool
}

// Value is a knob's new value, as agent.Knob.Parse reads it.
type Value struct {
	Name, Value string
}

// Set puts a change on trial. seen is the report on which the operator based it: the agent refuses if one of these
// knobs has changed since. After a *NoReplyError, Undo with its ID is safe whether or not it was applied.
func (c *Client) Set(ctx context.Context, report *agent.Report, request Request) (agent.Change, error) {
	if err := c.CanWrite(); err != nil {
		return agent.Change{}, err
	}
	if err := c.verifySingleProcess(ctx); err != nil {
		return agent.Change{}, err
	}
	if request.TTL == 0 {
		request.TTL = DefaultTTL
	}
	proposal := agent.Proposal{
		Protocol: agent.Protocol, ID: newID(), Instance: report.Instance, Operator: c.config.Operator,
		TTLSeconds: request.TTL.Seconds(), AcceptRisk: request.AcceptRisk,
	}
	for _, v := range request.Values {
		knob, _ := report.Knob(v.Name) // the agent refuses an unknown name, and lists those that it has
		proposal.Knobs = append(proposal.Knobs, agent.Assignment{Name: v.Name, Value: v.Value, Version: knob.Version})
	}
	change, err := writeWithRetries(ctx, c, "set", proposal.ID, proposal)
	if err == nil && change.Fingerprint != proposal.Fingerprint() {
		return agent.Change{}, fmt.Errorf("agent response for change %s differs from the proposal: %s",
			proposal.ID, sanitize.Line(fmt.Sprint(change.Knobs)))
	}
	return change, err
}

// newID has 60 random bits, and is short enough to type.
func newID() string { return strings.ToLower(rand.Text()[:12]) }

// Keep makes the operator's own trial last until the process ends.
func (c *Client) Keep(ctx context.Context, id string) (agent.Change, error) {
	return c.sendDecision(ctx, "keep", id, false)
}

// Undo reverts the operator's own trial. It also succeeds if the trial has expired.
func (c *Client) Undo(ctx context.Context, id string) (agent.Change, error) {
	return c.sendDecision(ctx, "undo", id, false)
}

// ForceUndo reverts a trial whoever holds it.
func (c *Client) ForceUndo(ctx context.Context, id string) (agent.Change, error) {
	return c.sendDecision(ctx, "undo", id, true)
}

func (c *Client) sendDecision(ctx context.Context, action, id string, force bool) (agent.Change, error) {
	return writeWithRetries(ctx, c, action, id,
		agent.Decision{Protocol: agent.Protocol, ID: id, Operator: c.config.Operator, Force: force})
}
