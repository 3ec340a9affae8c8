package probes

import (
	"context"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles/scrub"
)

// cmdlineProbe runs once for each process.
var cmdlineProbe = &probe{
	name:        event.Cmdline,
	interval:    newFixedInterval(24*time.Hour, 24*time.Hour),
	missingHint: "Serve pprof.Cmdline there to show how the service was started.",
	estimate:    func(targetState) Estimate { return Estimate{CPU: trivialRequestCPU, Memory: 8 * kibibyte} },
	fetch: func(ctx context.Context, c *client, _ targetState) (response, *event.Failure) {
		result, failure := c.get(ctx, request{url: c.buildPprofURL("cmdline"), maxBytes: 2 * mebibyte})
		if failure != nil {
			return result, failure
		}
		if isHTML(result.body) || !strings.HasPrefix(result.contentType, "text/plain") {
			return result, result.newContentFailure("a command line")
		}
		arguments := scrub.Arguments(strings.Split(string(result.body), "\x00"))
		result.body = []byte(strings.Join(arguments, "\x00"))
		return result, nil
	},
}
