// Package decode parses the body of a capture in the format that its probe defines.
package decode

import (
	"bytes"
	"strings"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes/agent"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/exectrace"
	"github.com/workbench/workbench/profiles/goroutinedump"
	"github.com/workbench/workbench/profiles/metrics"
)

// Content is a parsed body. At most one field is set, except that a Report also has Metrics.
type Content struct {
	Metrics *metrics.MetricSet
	Report  *agent.Report
	Profile *profiles.Profile
	Dump    *goroutinedump.Dump
	Trace   *exectrace.Summary
	Args    []string
}

// ParseCapture parses capture.Body. It is safe for concurrent use.
func ParseCapture(capture *event.Capture) (content Content, err error) {
	body := capture.Body
	switch capture.Probe {
	case event.RoundTrip:
	case event.Cmdline:
		content.Args = strings.Split(string(body), "\x00")
	case event.Index:
		content.Metrics, err = metrics.ParseIndexPage(body)
	case event.MemStats:
		content.Metrics, err = metrics.ParseMemStats(body)
	case event.Expvar:
		content.Metrics, err = metrics.ParseExpvar(body)
	case event.Metrics:
		content.Metrics, err = metrics.ParsePrometheus(body, capture.ContentType)
	case event.Agent:
		content.Report, err = metrics.ParseAgentReport(body)
		if err == nil {
			content.Metrics = metrics.ConvertAgentReport(content.Report)
		}
	case event.Process:
		content.Metrics, err = metrics.ParseProcessSample(body)
	case event.GoroutineDump:
		content.Dump, err = goroutinedump.Parse(body)
	case event.Trace:
		content.Trace, err = exectrace.Summarize(bytes.NewReader(body))
	default:
		content.Profile, err = profiles.ParseProfile(body)
	}
	return content, err
}
