package agentclient

import (
	"context"
	"errors"
)

// ErrLoadBalanced reports that several processes serve the agent's address.
var ErrLoadBalanced = errors.New("change refused: several processes serve this address, so the change would reach " +
	"an arbitrary one; give one replica's address, or discover the replicas with k8s://, dns:// or a --targets file")

// instanceSampleCount is the number of reports that must agree. Two replicas chosen at random pass once in 512 times.
const instanceSampleCount = 10

// verifySingleProcess returns ErrLoadBalanced if reports on separate connections name different instances. It
// tolerates as many failed reads as it needs successful ones.
func (c *Client) verifySingleProcess(ctx context.Context) error {
	sampler := *c
	sampler.closesConnections = true
	var instance string
	for sampleCount, failureCount := 0, 0; sampleCount < instanceSampleCount; {
		report, err := sampler.Report(ctx)
		switch {
		case err != nil && (failureCount == instanceSampleCount || errors.Is(err, context.DeadlineExceeded)):
			return err
		case err != nil:
			failureCount++
		case instance != "" && report.Instance != instance:
			return ErrLoadBalanced
		default:
			instance = report.Instance
			sampleCount++
		}
	}
	return nil
}
