package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/outfile"
	"github.com/workbench/workbench/internal/sanitize"
)

// Format is a report format. Its values are those of --format.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	Markdown Format = "md"
	HTML     Format = "html"
	JUnit    Format = "junit"
)

var formatNames = map[string]Format{
	"text": Text, "txt": Text, "json": JSON, "md": Markdown, "markdown": Markdown, "html": HTML, "htm": HTML,
	"junit": JUnit, "xml": JUnit,
}

// ParseFormat reads a format's name.
func ParseFormat(name string) (Format, error) {
	if format, ok := formatNames[strings.ToLower(name)]; ok {
		return format, nil
	}
	return "", fmt.Errorf("unknown format %q: use text, json, md, html or junit", name)
}

// InferFormat returns the format for the extension of path.
func InferFormat(path string) (Format, error) {
	format, err := ParseFormat(strings.TrimPrefix(filepath.Ext(path), "."))
	if err != nil {
		return "", fmt.Errorf("cannot infer the format of %q: use the extension .txt, .json, .md, .html or .xml, or pass --format", path)
	}
	return format, nil
}

// Options configures report output.
type Options struct {
	Format Format
	// Redact removes host names, paths and label values.
	Redact bool
}

// buildAndRedact returns the report, and the redactor applied to it, which is nil unless o.Redact is set.
func (o Options) buildAndRedact(inc *incident.Incident) (*Report, *redactor) {
	r := buildReport(inc)
	if !o.Redact {
		return r, nil
	}
	redaction := newRedactor(inc)
	redaction.redactReport(r)
	return r, redaction
}

// Write writes the report. Text is coloured and fitted to the window only where w is a terminal.
func Write(w io.Writer, inc *incident.Incident, o Options) error {
	r, redaction := o.buildAndRedact(inc)
	switch o.Format {
	case JSON:
		return writeJSON(w, r)
	case Markdown:
		return writeMarkdown(w, r)
	case HTML:
		return writeHTML(w, r, inc, redaction)
	case JUnit:
		return writeJUnit(w, r)
	default:
		return writeText(w, r)
	}
}

func writeJSON(w io.Writer, r *Report) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return WriteEscapedJSON(w, data)
}

// WriteEscapedJSON writes encoded JSON and a newline. It escapes the control characters that JSON allows in a string
// but a terminal interprets.
func WriteEscapedJSON(w io.Writer, data []byte) error {
	var out bytes.Buffer
	for _, c := range string(data) {
		if c >= 0x7f && sanitize.Line(string(c)) != string(c) {
			fmt.Fprintf(&out, `\u%04x`, c)
		} else {
			out.WriteRune(c)
		}
	}
	out.WriteByte('\n')
	_, err := out.WriteTo(w)
	return err
}

// Export writes the report to a new file in directory, named after its target and time, and returns the path.
// It never replaces a file.
func Export(directory string, inc *incident.Incident, o Options) (string, error) {
	var content bytes.Buffer
	if err := Write(&content, inc, o); err != nil {
		return "", err
	}
	subject := ""
	if len(inc.Targets) == 1 && !o.Redact {
		subject = sanitize.FileName(inc.Targets[0].Target)
	}
	stem := joinNonEmpty("-", "workbench", subject, inc.At.UTC().Format(outfile.TimeLayout))
	extension := strings.Replace(string(o.Format), "text", "txt", 1)
	return outfile.WriteUnique(filepath.Join(directory, stem+"."+extension), content.Bytes())
}
