package main

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
)

// report is the part of check's JSON that is scored. It is declared here so that the table reads what users do.
type report struct {
	Verdict      string
	Start        time.Time
	Findings     []finding
	PastFindings []finding `json:"past_findings"`
	Targets      []struct {
		Checklist []struct{ ID, Status string }
	}
}

type finding struct {
	Kind, Severity string
	Since          time.Time
	Culprit        struct{ Function string }
}

// score is the result of one run.
type score struct {
	// isCorrect reports that the first finding is an expected one and every expected one was raised. For a healthy
	// service, it reports that nothing warned at any time.
	isCorrect bool
	// isOK reports that the verdict was ok.
	isOK bool
	text string
	// delay is how long the first finding took to appear, as a suspicion or worse.
	delay time.Duration
}

func (r *run) computeScore() score {
	if r.err != nil {
		return score{text: "✗ " + strings.Join(strings.Fields(r.err.Error()), " ")}
	}
	if r.isHealthy() {
		return scoreHealthy(r.report)
	}
	// A fault may end before the run does.
	raisedFindings := selectAlarms(r.report.Findings, r.report.PastFindings)
	rankedFindings := slices.Concat(raisedFindings, r.report.Findings)
	result := score{isOK: r.report.Verdict == "ok"}
	result.isCorrect = len(rankedFindings) > 0 && slices.ContainsFunc(r.expected, func(e expectation) bool {
		return e.matches(rankedFindings[0])
	})
	for _, expected := range r.expected {
		result.isCorrect = result.isCorrect && slices.ContainsFunc(rankedFindings, expected.matches)
	}
	switch {
	case result.isCorrect:
		result.text, result.delay = "✓ "+formatFindings(raisedFindings), rankedFindings[0].Since.Sub(r.report.Start)
	case len(raisedFindings) == 0:
		result.text = "✗ " + cmp.Or(formatFindings(r.report.Findings), "no finding")
	default:
		result.text = "✗ " + formatFindings(raisedFindings)
	}
	return result
}

func scoreHealthy(report report) score {
	if raisedFindings := selectAlarms(report.Findings, report.PastFindings); len(raisedFindings) > 0 {
		return score{text: "✗ " + formatFindings(raisedFindings)}
	}
	var items []string
	for _, target := range report.Targets {
		for _, item := range target.Checklist {
			if isAlarm(item.Status) {
				items = append(items, item.ID+" "+item.Status)
			}
		}
	}
	if len(items) > 0 || report.Verdict != "ok" {
		return score{text: "✗ " + cmp.Or(strings.Join(items, ", "), report.Verdict)}
	}
	return score{isCorrect: true, isOK: true, text: "✓ ok"}
}

func selectAlarms(findings ...[]finding) []finding {
	return slices.DeleteFunc(slices.Concat(findings...), func(f finding) bool { return !isAlarm(f.Severity) })
}

func isAlarm(level string) bool { return level == "warn" || level == "fail" }

func (e expectation) matches(f finding) bool {
	kind := f.Kind
	if !isAlarm(f.Severity) {
		kind = notePrefix + kind
	}
	isCulprit := len(e.culprits) == 0 || slices.Contains(e.culprits, getUnqualifiedName(f.Culprit.Function))
	return slices.Contains(e.kinds, kind) && isCulprit
}

var (
	typeArguments = regexp.MustCompile(`\[.*\]`)
	closureSuffix = regexp.MustCompile(`(\.(func|gowrap)?\d+|-fm|-range\d+)+$`)
)

// getUnqualifiedName turns "example.com/shop.(*store).pay.func1" into "pay".
func getUnqualifiedName(function string) string {
	function = closureSuffix.ReplaceAllString(typeArguments.ReplaceAllString(function, ""), "")
	return function[strings.LastIndex(function, ".")+1:]
}

func formatFindings(findings []finding) string {
	var parts []string
	for _, f := range findings {
		part := f.Kind
		if f.Culprit.Function != "" {
			part += " in " + getUnqualifiedName(f.Culprit.Function)
		}
		if !isAlarm(f.Severity) {
			part += " (" + f.Severity + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, "; ")
}
