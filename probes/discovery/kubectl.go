package discovery

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"os/exec"
	"strings"

	"github.com/workbench/workbench/internal/event"
)

// kubectl runs the user's own kubectl. Every value is joined to its flag or follows "--", so none can become a flag.
type kubectl struct {
	namespace, context string

	// These are set by pin, before any port-forward starts.
	pinnedContext string
	// isPlaintext means that the API server is on another host and has no TLS.
	isPlaintext bool
}

func (k *kubectl) newCommand(ctx context.Context, subcommand string, args ...string) *exec.Cmd {
	line := []string{subcommand}
	if context := cmp.Or(k.context, k.pinnedContext); context != "" {
		line = append(line, "--context="+context)
	}
	if k.namespace != "" {
		line = append(line, "--namespace="+k.namespace)
	}
	return newChildCommand(ctx, "kubectl", append(line, args...)...)
}

type kubeconfig struct {
	Current  string `json:"current-context"`
	Contexts []struct {
		Name    string
		Context struct{ Cluster string }
	}
	Clusters []struct {
		Name    string
		Cluster struct{ Server string }
	}
}

// pinContext fixes the current context, so that switching it in another terminal cannot redirect us to another cluster.
func (k *kubectl) pinContext(ctx context.Context) *event.Failure {
	k.pinnedContext = ""
	config, failure := runAndDecode[kubeconfig](ctx, k.newCommand(ctx, "config", "view", "--output=json"))
	if failure != nil {
		return failure
	}
	k.pinnedContext = cmp.Or(k.context, config.Current)
	for _, context := range config.Contexts {
		for _, cluster := range config.Clusters {
			if context.Name == k.pinnedContext && cluster.Name == context.Context.Cluster {
				server, err := url.Parse(cluster.Cluster.Server)
				k.isPlaintext = err != nil || server.Scheme != "https" && !isLocalHost(server.Hostname())
			}
		}
	}
	return nil
}

func getObject[T pod | podList | service | workload](
	ctx context.Context, k *kubectl, args ...string,
) (T, *event.Failure) {
	return runAndDecode[T](ctx, k.newCommand(ctx, "get", append([]string{"--output=json"}, args...)...))
}

func runAndDecode[T pod | podList | service | workload | kubeconfig](
	ctx context.Context, cmd *exec.Cmd,
) (object T, failure *event.Failure) {
	const hint = "Check that kubectl get pods works in this terminal, for that namespace."
	var stderr lastLineWriter
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &stderr
	err := runWithWatchdog(cmd, watchdogOptions{})
	switch {
	case errors.Is(err, exec.ErrNotFound):
		failure = newFailure(event.Unreachable, "kubectl is not on PATH",
			"k8s:// works through your own kubectl and its context.")
	case ctx.Err() != nil:
		failure = newFailure(event.TimedOut, "kubectl did not respond in time", hint)
	case err != nil:
		failure = newFailure(event.Unreachable, "kubectl: "+cmp.Or(stderr.String(), err.Error()), hint)
	case output.Len() > 0 && json.Unmarshal(output.Bytes(), &object) != nil:
		failure = newFailure(event.Malformed, "kubectl output is not valid JSON", hint)
	}
	return object, failure
}

// lastLineWriter retains the end of kubectl's stderr, where its error summary is.
type lastLineWriter struct{ tail []byte }

func (l *lastLineWriter) Write(p []byte) (int, error) {
	const maxTailBytes = 4 << 10
	l.tail = append(l.tail, p...)
	l.tail = l.tail[max(0, len(l.tail)-maxTailBytes):]
	return len(p), nil
}

func (l *lastLineWriter) String() string {
	text := bytes.TrimSpace(l.tail)
	return strings.TrimPrefix(string(text[bytes.LastIndexByte(text, '\n')+1:]), "error: ")
}
