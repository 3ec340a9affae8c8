package watch

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/internal/units"
)

// NewWebhook returns a receiver of events as JSON. A Slack incoming webhook shows the payload's text field.
func NewWebhook(address string) (Receiver, error) {
	parsedURL, err := parseReceiverURL(address)
	return Receiver{name: "webhook", url: parsedURL, encode: encodeWebhook}, err
}

type webhookPayload struct {
	Text string `json:"text"`
	// These make Slack show Text literally, and fetch no URL that it contains.
	Markdown    bool `json:"mrkdwn"`
	UnfurlLinks bool `json:"unfurl_links"`
	UnfurlMedia bool `json:"unfurl_media"`

	Schema  int     `json:"schema"`
	Service string  `json:"service"`
	Events  []Event `json:"events"`
}

// slackEscaper covers the characters that form mentions and links, such as <!channel>.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func encodeWebhook(service string, alerts []pendingAlert, _ time.Time) ([]byte, error) {
	payload := webhookPayload{Schema: 1, Service: service}
	var lines []string
	for _, a := range alerts {
		for _, status := range a.statuses {
			payload.Events = append(payload.Events, a.newEvent(status))
			for _, line := range a.formatLines(status) {
				lines = append(lines, slackEscaper.Replace(sanitize.Line(line)))
			}
		}
	}
	payload.Text = strings.Join(lines, "\n")
	return json.Marshal(payload)
}

func (a *alert) formatLines(status Status) []string {
	f := a.Finding
	subject := fmt.Sprintf("%s on %s", f.Kind, f.Target)
	if len(f.OtherTargets) > 0 {
		subject += " and " + units.FormatCount(len(f.OtherTargets), "other replica")
	}
	if status == Resolved {
		return []string{"RESOLVED: " + subject}
	}
	lines := []string{fmt.Sprintf("FIRING (%s): %s", f.Severity, subject), f.Summary}
	if f.Culprit.Function != "" {
		lines = append(lines, "Culprit: "+f.Culprit.ShortName()+" at "+f.Culprit.Location())
	}
	return append(lines, "Recording: "+a.Recording)
}
