package configfile

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes/agent"
)

type variable struct{ name, value string }

var (
	// safeValuePattern matches the values that every parser of these files reads identically, quoted or not.
	safeValuePattern  = regexp.MustCompile(`^[\w+./-]+$`)
	templatePattern   = regexp.MustCompile(`\{\{|\{%|<%|\$[{(\w]`)
	lineEndingPattern = regexp.MustCompile(`\r\n?|\n`)
)

func parseVariables(settings []diagnosis.Setting) ([]variable, error) {
	var variables []variable
	for _, s := range settings {
		v, err := parseVariable(s)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(variables, func(other variable) bool { return other.name == v.name }) {
			return nil, fmt.Errorf("%s is specified twice", v.name)
		}
		variables = append(variables, v)
	}
	return variables, nil
}

func parseVariable(s diagnosis.Setting) (variable, error) {
	knob, ok := tuning.LookupRuntimeKnob(s.Knob)
	if ok {
		value, err := FormatRuntimeValue(knob, s.To)
		return variable{strings.ToUpper(knob.Name), value}, err
	}
	switch {
	case !tuning.IsVariable(s.Knob):
		return variable{}, fmt.Errorf("the runtime reads no variable for %s. If the service does, specify it in "+
			"upper case, as in DB_MAX_OPEN=%s. In code:\n  %s",
			s.Knob, s.To, strings.Join(tuning.FormatPersistence([]diagnosis.Setting{s}, tuning.Workload{}).Go, ""))
	case !safeValuePattern.MatchString(s.To):
		return variable{}, fmt.Errorf("the value of %s must be letters, digits or + - . / _, got %q", s.Knob, s.To)
	}
	return variable{s.Knob, s.To}, nil
}

// minMemoryLimit rejects a GOMEMLIMIT whose unit was omitted.
const minMemoryLimit = 4 << 20

// FormatRuntimeValue validates text and formats it in the runtime's syntax. A malformed GOMEMLIMIT is fatal at startup.
func FormatRuntimeValue(knob agent.Knob, text string) (string, error) {
	v, err := knob.Parse(text)
	switch {
	case err != nil:
		return "", err
	case math.IsInf(v, 1) && knob.AllowsOff:
	case knob.Name == agent.GOMEMLIMIT && v < minMemoryLimit:
		return "", fmt.Errorf("a gomemlimit of %s would cause continuous GC; specify a unit, as in 512MiB",
			units.Bytes.Format(v))
	case v < 1, v > math.MaxInt32 && knob.Type == agent.Integer, v >= math.MaxInt64:
		return "", errors.New(knob.Name + " value " + text + " is out of range")
	}
	return knob.Format(v), nil
}

// detectLineEnding returns the line ending that a text uses.
func detectLineEnding(text string) string {
	lineEnding := lineEndingPattern.FindString(text)
	if lineEnding != "" {
		return lineEnding
	}
	return "\n"
}

// findLineNumber returns the number of the line that contains the byte at offset.
func findLineNumber(text string, offset int) int {
	return 1 + len(lineEndingPattern.FindAllStringIndex(text[:offset], -1))
}
