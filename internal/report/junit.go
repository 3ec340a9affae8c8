package report

import (
	"encoding/xml"
	"io"

	"github.com/workbench/workbench/internal/compare"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/sanitize"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Failure *junitMessage `xml:"failure"`
	Error   *junitMessage `xml:"error"`
	Skipped *junitMessage `xml:"skipped"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
}

// addCase adds a test case that has a checklist status, or "inconclusive".
func (s *junitSuite) addCase(class, name, status, text string) {
	c, message := junitCase{Class: "workbench." + class, Name: sanitize.Line(name)}, &junitMessage{sanitize.Line(text)}
	switch status {
	case "pass":
	case "warn", "fail":
		c.Failure = message
		s.Failures++
	case string(incident.Inconclusive):
		c.Error = message
		s.Errors++
	default:
		c.Skipped = message
		s.Skipped++
	}
	s.Cases, s.Tests = append(s.Cases, c), s.Tests+1
}

// writeJUnit writes a test case for each checklist item and each compared quantity. An inconclusive verdict is an
// error.
func writeJUnit(w io.Writer, r *Report) error {
	suite := junitSuite{Name: sanitize.Line("workbench " + r.Subject())}
	for _, item := range r.Checklist() {
		suite.addCase("checklist", item.ID, item.DisplayStatus(),
			joinNonEmpty(" ", item.DetailOrQuestion(), item.Scope))
	}
	if r.Comparison != nil {
		for _, change := range r.Comparison.Changes {
			functions := mapSlice(change.Functions, func(f compare.Contribution) string {
				return " in " + f.ShortName()
			})
			suite.addCase("comparison", change.Label(), statusByResult[string(change.Result)],
				joinNonEmpty("", append([]string{change.FormatDifference()}, functions...)...))
		}
	}
	if r.Verdict == incident.Inconclusive {
		suite.addCase("verdict", "evidence", string(r.Verdict), r.Summary)
	}
	data, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(data)+"\n")
	return err
}
