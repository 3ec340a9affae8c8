package configfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const serviceHeader = "[Service]"

// isServicePath reports whether path names a service unit or one of its drop-ins.
func isServicePath(path string) bool { return filepath.Ext(path) == ".service" || isDropInPath(path) }

func isDropInPath(path string) bool {
	absolutePath, _ := filepath.Abs(path) // it is empty after an error
	return filepath.Ext(path) == ".conf" && strings.HasSuffix(filepath.Dir(absolutePath), "service.d")
}

// unitVariable is the state of one variable after systemd has read a unit file.
type unitVariable struct {
	// assignment is the last one, which takes precedence. It is nil if there is none after the last reset.
	assignment *unitWord
	// isReset is true if an empty Environment= discards earlier assignments.
	isReset bool
	// insertOffset is the end of the statement that a new assignment follows, or 0 if there is no [Service] section.
	insertOffset     int
	environmentFiles []string
}

// findUnitVariable returns an error if a directive in text would override an assignment to name.
func findUnitVariable(text, name string) (unitVariable, error) {
	directives, err := parseUnit(text)
	if err != nil {
		return unitVariable{}, err
	}
	var state unitVariable
	var environmentEnd int
	assignmentPattern := regexp.MustCompile(`(^|[\s"'])` + name + `=`)
	hasName := func(word unitWord) bool { return word.getName() == name }
	for _, d := range directives {
		if d.section == "[Container]" {
			return state, errors.New("file is a Podman Quadlet, whose variables belong in its [Container] section")
		}
		if d.section != serviceHeader {
			continue
		}
		state.insertOffset = d.end
		words, rest := d.splitWords()
		isEmpty := strings.TrimSpace(d.value) == ""
		problem := ""
		switch {
		case d.key == "Environment" && isEmpty:
			state.assignment, state.isReset, environmentEnd = nil, true, d.end
		case d.key == "Environment" && assignmentPattern.MatchString(rest):
			problem = "has an unterminated quote or an invalid escape, so systemd ignores its"
		case d.key == "Environment":
			environmentEnd = d.end
			for _, word := range words {
				if hasName(word) && strings.Contains(word.text, "=") {
					state.assignment = &word
				}
			}
		case d.key == "EnvironmentFile" && isEmpty:
			state.environmentFiles = nil
		case d.key == "EnvironmentFile":
			state.environmentFiles = append(state.environmentFiles, strings.Trim(d.value, " \t-"))
		case d.key == "UnsetEnvironment" && slices.ContainsFunc(words, hasName):
			problem = "has an UnsetEnvironment that removes"
		case d.key == "ExecStart" && assignmentPattern.MatchString(d.value):
			problem = "has an ExecStart command that overrides"
		}
		if problem != "" {
			return state, fmt.Errorf("line %d %s %s", findLineNumber(text, d.valueStart), problem, name)
		}
	}
	if environmentEnd > 0 {
		state.insertOffset = environmentEnd
	}
	return state, nil
}

// unitTemplatePattern matches a specifier or a template action, in a value from which "%%" is removed. systemd gives
// "$" no meaning in Environment=.
var unitTemplatePattern = regexp.MustCompile(`%\w|\{\{|\{%|<%`)

func (e *Edit) setInUnit(v variable) (oldValue, newText string, err error) {
	text := e.newText
	state, err := findUnitVariable(text, v.name)
	if err == nil {
		err = checkLaterDropIns(e.Path, v.name)
	}
	if err != nil {
		return "", "", err
	}
	e.addUnitNotes(state, v.name)
	if state.assignment == nil {
		newText, err = e.addUnitAssignment(state.insertOffset, v)
		return "", newText, err
	}
	line := findLineNumber(text, state.assignment.offset)
	start, end, isSimple := state.assignment.findValue()
	oldValue = text[start:end]
	switch {
	case !isSimple || strings.ContainsAny(oldValue, "\r\n"):
		return "", "", fmt.Errorf("line %d sets %s with an escape, partial quotes or a line continuation", line, v.name)
	case unitTemplatePattern.MatchString(strings.ReplaceAll(oldValue, "%%", "")):
		return "", "", fmt.Errorf("line %d sets %s from a specifier or a template; change its source", line, v.name)
	}
	return oldValue, text[:start] + v.value + text[end:], nil
}

func (e *Edit) addUnitAssignment(insertOffset int, v variable) (string, error) {
	text, lineEnding := e.newText, detectLineEnding(e.newText)
	assignment := "Environment=" + v.name + "=" + v.value
	switch {
	case insertOffset > 0:
		return text[:insertOffset] + lineEnding + assignment + text[insertOffset:], nil
	case !isServicePath(e.Path):
		return "", errors.New("the unit has no " + serviceHeader + " section")
	case text != "" && !strings.ContainsAny(text[len(text)-1:], "\r\n"):
		text += lineEnding
	}
	return text + serviceHeader + lineEnding + assignment + lineEnding, nil
}

// vendorUnitPattern matches the paths of units that a package installs.
var vendorUnitPattern = regexp.MustCompile(`^(/usr)?/lib/systemd/`)

func (e *Edit) addUnitNotes(state unitVariable, name string) {
	for _, path := range state.environmentFiles {
		e.addNote("EnvironmentFile %s takes precedence if it sets %s too.", path, name)
	}
	resolvedPath, _ := filepath.EvalSymlinks(e.Path) // it is empty after an error
	if vendorUnitPattern.MatchString(resolvedPath) {
		e.addNote("A package upgrade replaces this unit. A drop-in (systemctl edit) survives it.")
	}
	e.addNote("Run systemctl daemon-reload before restarting the service.")
}

// checkLaterDropIns returns an error if a drop-in next to path, which systemd reads after it, overrides name.
func checkLaterDropIns(path, name string) error {
	directory, ownName := path+".d", ""
	if isDropInPath(path) {
		directory, ownName = filepath.Dir(path), filepath.Base(path)
	}
	entries, _ := os.ReadDir(directory) // most units have no such directory
	for _, entry := range slices.Backward(entries) {
		if entry.Name() <= ownName || filepath.Ext(entry.Name()) != ".conf" {
			continue
		}
		dropInPath := filepath.Join(directory, entry.Name())
		dropIn, _ := readTextFile(dropInPath) // a drop-in that is masked by a link to /dev/null has no text
		state, err := findUnitVariable(dropIn.text, name)
		if err != nil {
			return fmt.Errorf("drop-in %s: %w", dropInPath, err)
		}
		if state.assignment != nil || state.isReset {
			return fmt.Errorf("drop-in %s overrides %s; patch that file", dropInPath, name)
		}
	}
	return nil
}
