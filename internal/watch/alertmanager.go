package watch

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/sanitize"
)

// NewAlertmanager returns a receiver for API v2 of the Alertmanager whose base URL is address.
func NewAlertmanager(address string) (Receiver, error) {
	const apiPath = "/api/v2/alerts"
	parsedURL, err := parseReceiverURL(address)
	if err == nil && !strings.HasSuffix(parsedURL.Path, apiPath) {
		parsedURL = parsedURL.JoinPath(apiPath)
	}
	return Receiver{name: "Alertmanager", url: parsedURL, repeatsFiring: true, encode: encodeAlertmanager}, err
}

type postableAlert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
}

// alertLifetime is how long Alertmanager keeps an alert firing without a repetition. It spans a restart of watch.
const alertLifetime = 10 * repeatInterval

// severityLabels has the values that Prometheus's routing rules conventionally match.
var severityLabels = map[diagnosis.Severity]string{diagnosis.Warn: "warning", diagnosis.Fail: "critical"}

// getLabels returns the alert's identity, which is constant while it fires.
func (a *alert) getLabels(service string) map[string]string {
	f := a.Finding
	return map[string]string{
		"service": sanitize.Line(service), "kind": string(f.Kind), "severity": severityLabels[f.Severity],
		"culprit": cmp.Or(sanitize.Line(f.Culprit.Function), "unknown"),
	}
}

func encodeAlertmanager(service string, alerts []pendingAlert, now time.Time) ([]byte, error) {
	var payload []postableAlert
	for _, a := range alerts {
		labels := a.getLabels(service)
		labels["alertname"] = "WorkbenchFinding"
		annotations := map[string]string{
			"summary": a.Finding.Summary, "targets": strings.Join(a.listTargets(), ", "), "recording": a.Recording,
		}
		for name, text := range annotations {
			annotations[name] = sanitize.Line(text)
		}
		payload = append(payload,
			postableAlert{labels, annotations, a.FiredAt, cmp.Or(a.ResolvedAt, now.Add(alertLifetime))})
	}
	return json.Marshal(payload)
}
