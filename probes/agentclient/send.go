package agentclient

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/workbench/workbench/probes/agent"
)

const (
	maxRetries = 6
	// initialBackoff doubles each time, so the retries span six seconds.
	initialBackoff = 100 * time.Millisecond
	attemptTimeout = 10 * time.Second
	// maxResponseBytes is some hundreds of times a real report.
	maxResponseBytes = 4 << 20
)

var errTooLarge = fmt.Errorf("agent response exceeds %d MiB", maxResponseBytes>>20)

// NoReplyError means that a write may or may not have arrived. A trial that did start still expires.
type NoReplyError struct {
	// ID is the change's.
	ID    string
	Cause error
}

func (e *NoReplyError) Error() string {
	return fmt.Sprintf("no reply about change %s (%v): the request may have arrived; a trial still expires", e.ID,
		e.Cause)
}

func (e *NoReplyError) Unwrap() error { return e.Cause }

// writeWithRetries resends the same bytes until a response arrives. The id makes the request idempotent.
func writeWithRetries[T agent.Proposal | agent.Decision](
	ctx context.Context, c *Client, action, id string, message T,
) (agent.Change, error) {
	if err := errors.Join(c.CanWrite(), ctx.Err()); err != nil {
		return agent.Change{}, err
	}
	body, err := json.Marshal(message)
	if err != nil {
		return agent.Change{}, err
	}
	for attempt := 0; ; attempt++ {
		change, mayHaveApplied, err := c.attemptWrite(ctx, action, body)
		_, isRefused := errors.AsType[*agent.Refusal](err)
		switch {
		case err == nil, isRefused, !mayHaveApplied && attempt == 0:
			return change, err
		case !mayHaveApplied, attempt == maxRetries:
			// Whatever the current error, an earlier attempt may have been applied.
			return agent.Change{}, &NoReplyError{ID: id, Cause: err}
		}
		select {
		case <-time.After(initialBackoff << attempt):
		case <-ctx.Done():
			return agent.Change{}, &NoReplyError{ID: id, Cause: ctx.Err()}
		}
	}
}

// attemptWrite reports lost if the agent may have applied the request without our receiving its reply.
func (c *Client) attemptWrite(
	ctx context.Context, action string, body []byte,
) (change agent.Change, mayHaveApplied bool, err error) {
	receivedResponse, err := c.sendRequest(ctx, http.MethodPost, c.base.JoinPath(action), body)
	if err != nil {
		_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return change, !isUntrusted && !errors.Is(err, errTooLarge), err
	}
	var reply agent.Reply
	switch err := json.Unmarshal(receivedResponse.body, &reply); {
	case err == nil && reply.Refusal != nil:
		return change, false, sanitizeRefusal(reply.Refusal)
	case err == nil && reply.Change != nil:
		return *reply.Change, false, nil
	}
	// The agent never sends such a response: a proxy failed, or the reply was truncated.
	mayHaveApplied = receivedResponse.status >= http.StatusInternalServerError ||
		receivedResponse.status == http.StatusOK ||
		receivedResponse.status == http.StatusRequestTimeout || receivedResponse.status == http.StatusTooManyRequests
	return change, mayHaveApplied, receivedResponse.newStatusError()
}

type agentResponse struct {
	status int
	body   []byte
}

// sendRequest returns the whole response, within attemptTimeout.
func (c *Client) sendRequest(
	ctx context.Context, method string, endpoint *url.URL, body []byte,
) (agentResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	response, err := c.startRequest(ctx, method, endpoint, bytes.NewReader(body))
	if err != nil {
		return agentResponse{}, err
	}
	defer response.Body.Close()
	receivedData, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1))
	if len(receivedData) > maxResponseBytes {
		err = errTooLarge
	}
	return agentResponse{response.StatusCode, receivedData}, err
}

// startRequest adds the write token to a POST and to nothing else.
func (c *Client) startRequest(
	ctx context.Context, method string, endpoint *url.URL, body io.Reader,
) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, endpoint.String(), body)
	if err != nil {
		return nil, stripURL(err)
	}
	request.Close = c.closesConnections
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set(agent.TokenHeader, c.config.Token)
	}
	response, err := c.http.Do(request)
	return response, stripURL(err)
}

// stripURL drops the address, whose query may hold a credential.
func stripURL(err error) error {
	if wrappedError, ok := errors.AsType[*url.Error](err); ok {
		return wrappedError.Err
	}
	return err
}

// newStatusError returns the error for a response that did not come from an agent.
func (a agentResponse) newStatusError() error {
	status := fmt.Sprintf("%d %s", a.status, http.StatusText(a.status))
	switch {
	case a.status == http.StatusNotFound:
		return fmt.Errorf("the target has no agent at %s (%s): live changes need the service to mount one", agent.Path,
			status)
	case a.status == http.StatusUnauthorized, a.status == http.StatusForbidden:
		return fmt.Errorf("a proxy in front of the agent denied the request (%s): check --header, --token-file or WORKBENCH_TOKEN", status)
	case a.status == http.StatusMethodNotAllowed:
		return fmt.Errorf("the agent's path does not allow this method (%s): mount it for both GET and POST", status)
	case a.status/100 == 3:
		return fmt.Errorf("the agent's address redirects (%s), and credentials never follow a redirect: give the final address", status)
	}
	return fmt.Errorf("response (%s) is not from a workbench agent", status)
}
