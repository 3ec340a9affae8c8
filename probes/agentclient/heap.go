package agentclient

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/probes/agent"
)

// ErrHeapUnsupported reports an agent that is older than heap capture.
var ErrHeapUnsupported = errors.New("the service's agent is too old to capture the heap: rebuild the service with " +
	"the current probes/agent, or write a file with debug.WriteHeapDump and pass it to 'workbench top'")

// EstimateHeapCapture returns the predicted cost of CaptureHeap, or the reason that it would be refused.
func (c *Client) EstimateHeapCapture(ctx context.Context) (agent.HeapEstimate, error) {
	var estimate agent.HeapEstimate
	report, err := c.Report(ctx)
	if err != nil {
		return estimate, err
	}
	receivedResponse, err := c.sendRequest(ctx, http.MethodGet, c.base.JoinPath("heap"), nil)
	switch {
	case err != nil:
		return estimate, fmt.Errorf("read heap estimate: %w", err)
	case receivedResponse.status == http.StatusNotFound:
		return estimate, ErrHeapUnsupported
	case receivedResponse.status != http.StatusOK || json.Unmarshal(receivedResponse.body, &estimate) != nil:
		return estimate, receivedResponse.newStatusError()
	case !report.Writable:
		return estimate, errors.New("the agent is read-only: heap capture needs agent.Options.WriteToken")
	case estimate.Refusal != nil:
		return estimate, sanitizeRefusal(estimate.Refusal)
	}
	estimate.Directory = sanitize.Line(estimate.Directory)
	return estimate, c.CanWrite()
}

// CaptureHeap pauses the process that estimate describes, and returns its object graph as a stream. It never
// retries, since each attempt is a pause.
func (c *Client) CaptureHeap(ctx context.Context, estimate agent.HeapEstimate) (io.ReadCloser, error) {
	if err := c.CanWrite(); err != nil {
		return nil, err
	}
	message := agent.HeapRequest{Protocol: agent.Protocol, Instance: estimate.Instance, Operator: c.config.Operator}
	body, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	response, err := c.startRequest(ctx, http.MethodPost, c.base.JoinPath("heap"), bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("capture heap: %w", err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var reply agent.Reply
	err = json.NewDecoder(io.LimitReader(response.Body, maxResponseBytes)).Decode(&reply)
	if err != nil || reply.Refusal == nil {
		return nil, agentResponse{status: response.StatusCode}.newStatusError()
	}
	return nil, sanitizeRefusal(reply.Refusal)
}

func sanitizeRefusal(refusal *agent.Refusal) *agent.Refusal {
	return &agent.Refusal{Code: refusal.Code, Reason: sanitize.Line(refusal.Reason)}
}
