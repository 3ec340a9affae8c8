package discovery

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os/exec"
	"regexp"
	"sync"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes"
)

// forwardPool keeps a kubectl port-forward for each port of a pod that is dialled. Ports do not share one, because
// kubectl ends when any of its ports refuses a connection.
type forwardPool struct {
	kubectl *kubectl
	running sync.WaitGroup

	mu   sync.Mutex
	pods map[string]*forwardedPod
}

type forwardedPod struct {
	uid string
	// stopReason says why the container is not running, or is empty.
	stopReason string
	ports      map[string]*tunnel
	ctx        context.Context
	cancel     context.CancelFunc
}

func newForwardPool(k *kubectl) *forwardPool { return &forwardPool{kubectl: k} }

// retainPods allows port-forwards to these pods, and ends all others.
func (f *forwardPool) retainPods(pods []pod, getStopReason func(pod) string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	retainedPods := map[string]*forwardedPod{}
	for _, p := range pods {
		existingPod := f.pods[p.Metadata.Name]
		// A StatefulSet gives a new pod the name of the old.
		if existingPod == nil || existingPod.uid != p.Metadata.UID {
			existingPod = &forwardedPod{uid: p.Metadata.UID, ports: map[string]*tunnel{}}
			existingPod.ctx, existingPod.cancel = context.WithCancel(context.Background())
		}
		if previousReason := existingPod.stopReason; previousReason != "" && getStopReason(p) == "" {
			existingPod.removeExitedForwards()
		}
		existingPod.stopReason, retainedPods[p.Metadata.Name] = getStopReason(p), existingPod
	}
	for name, existingPod := range f.pods {
		if retainedPods[name] != existingPod {
			existingPod.cancel()
		}
	}
	f.pods = retainedPods
}

// removeExitedForwards skips the backoff for a restarted container, since it may crash again soon.
func (p *forwardedPod) removeExitedForwards() {
	for port, forward := range p.ports {
		if forward.hasExited() {
			delete(p.ports, port)
		}
	}
}

func (f *forwardPool) closeForwards() {
	f.retainPods(nil, nil)
	f.running.Wait()
}

func (f *forwardPool) dial(ctx context.Context, pod, port string) (net.Conn, error) {
	forward, failure := f.getOrStartForward(pod, port)
	if failure != nil {
		return nil, failure
	}
	if err := forward.waitUntilReady(ctx); err != nil {
		return nil, err
	}
	return probes.Dial(ctx, "tcp", forward.readyMatch)
}

func (f *forwardPool) getOrStartForward(pod, port string) (*tunnel, *event.Failure) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.pods[pod]
	switch {
	case p == nil:
		return nil, newFailure(event.Unreachable, "pod "+pod+" no longer exists", "")
	case p.stopReason != "":
		return nil, newFailure(event.Unreachable, pod+": "+p.stopReason,
			"Read its crash output: kubectl logs --previous "+pod)
	}
	if p.ports[port].needsStart() {
		p.ports[port] = startTunnel(p.ports[port], &f.running, func(t *tunnel) *event.Failure {
			reason := runPortForward(p.ctx, t, f.kubectl, pod, port)
			return newFailure(event.Unreachable, "the port-forward to "+pod+" ended: "+reason,
				"Check that the pod listens on port "+port+", and that you may create pods/portforward.")
		})
	}
	return p.ports[port], nil
}

var forwardingPattern = regexp.MustCompile(`^Forwarding from (127\.0\.0\.1:\d+) ->`)

// tunnelErrorDetector detects a kubectl whose connection to the cluster has failed. It keeps listening, and fails each
// connection.
type tunnelErrorDetector struct {
	lastLineWriter
	onFailure func()
}

var streamErrorPattern = regexp.MustCompile(`error creating \w+ stream for port`)

func (w *tunnelErrorDetector) Write(p []byte) (int, error) {
	n, err := w.lastLineWriter.Write(p)
	if streamErrorPattern.Match(w.tail) {
		w.onFailure()
	}
	return n, err
}

// runPortForward returns why kubectl ended.
func runPortForward(ctx context.Context, t *tunnel, k *kubectl, pod, port string) string {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stderr := tunnelErrorDetector{onFailure: cancel}
	err := t.runProgram(ctx, tunnelProgram{
		readyPattern: forwardingPattern, startTimeout: startTimeout,
		newCommand: func(ctx context.Context) *exec.Cmd {
			cmd := k.newCommand(ctx, "port-forward", "--address=127.0.0.1", "--", "pod/"+pod, ":"+port)
			cmd.Stderr = &stderr
			return cmd
		},
	})
	switch {
	case errors.Is(err, errStartTimeout):
		return "kubectl " + err.Error()
	case err != nil:
		return cmp.Or(stderr.String(), err.Error())
	}
	return cmp.Or(stderr.String(), "kubectl exited")
}
