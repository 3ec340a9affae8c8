//go:build linux && integration

package manual_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/probes/discovery"
	"github.com/workbench/workbench/test/testenv/terminal"
)

// Each page's commands run in order in a shell on a pty. The test confirms each prompt, and quits the app once it
// shows metrics.
func TestCommandsWork(t *testing.T) {
	evidence := collectFixtureFiles(t)
	for _, p := range readAllPages(t) {
		commands := p.listCommands()
		if len(commands) == 0 {
			continue
		}
		t.Run(p.name(), func(t *testing.T) {
			t.Parallel()
			// A busy machine may show too little in a shortened run. A wrong command fails at any length.
			for _, shouldShorten := range []bool{true, false, false} {
				err := runCommands(newSandbox(t, evidence, shouldShorten), commands)
				if err == nil {
					return
				}
				t.Log(err)
			}
			t.Fail()
		})
	}
}

var (
	invocationPattern = regexp.MustCompile(`(^|[|(;&] ?|^(\w+=\S* )+)workbench `)
	commentPattern    = regexp.MustCompile(`\s+#.*`)
)

// listCommands returns the lines that run workbench: those of sh blocks, and those after a prompt in any block.
func (p page) listCommands() (commands []string) {
	for _, b := range p.blocks {
		for line := range strings.Lines(strings.ReplaceAll(strings.Join(b.lines, "\n"), "\\\n", " ")) {
			line, wasPrompted := strings.CutPrefix(strings.TrimSpace(commentPattern.ReplaceAllString(line, "")), "$ ")
			line = strings.Replace(line, "go run ./cmd/workbench", "workbench", 1)
			if (wasPrompted || b.language == "sh") && invocationPattern.MatchString(line) {
				commands = append(commands, strings.TrimSuffix(line, " &"))
			}
		}
	}
	return commands
}

func runCommands(d *sandbox, commands []string) error {
	defer d.stopServices()
	isReverted := false
	for _, documented := range commands {
		command, remote := d.rewriteCommand(documented)
		if _, _, err := discovery.Parse(remote, probes.Access{}); err != nil {
			return fmt.Errorf("%s: %w", documented, err)
		}
		tune := strings.Contains(command, "workbench tune ")
		if len(remote) > 0 || tune && isReverted {
			// With --help the flags are parsed, and nothing is sent.
			command = invocationPattern.ReplaceAllString(command, "${0}--help=true ")
		}
		term := d.runCommand(command)
		code := driveTerminal(term)
		d.t.Logf("exit code %d: %s", code, command)
		// Only check and tune exit with 1: for a finding, and for a change that was judged worse and so is gone.
		if code != 0 && (code != 1 || !tune && !strings.Contains(command, "workbench check ")) {
			return fmt.Errorf("%s\nexited with %d:\n%s", documented, code, strings.TrimSpace(term.Screen()))
		}
		isReverted = isReverted || tune && code == 1
	}
	return nil
}

var (
	metricsPattern = regexp.MustCompile(`● live|■ files|■ recording`)
	servingPattern = regexp.MustCompile(`(?m)^http://127\.\S+\s*$|; incidents are saved in `)
)

// driveTerminal responds to a command's prompts until it exits, and returns its exit code.
func driveTerminal(term *terminal.Terminal) int {
	const prompt, fullScreen = "[y/N]", "\x1b[?1049h"
	confirmedCount, hasEnded := 0, false
	for !term.Exited() {
		term.WaitUntil("a prompt, metrics or exit", func() bool {
			switch output := term.Output(); {
			case hasEnded:
			case strings.Count(output, prompt) > confirmedCount:
				confirmedCount++
				term.SendKeys("y\n")
				return true
			case strings.Contains(output, fullScreen) && metricsPattern.MatchString(term.Screen()):
				hasEnded = true
				term.SendKeys("q")
			case servingPattern.MatchString(output):
				hasEnded = true
				term.SendKeys("\x03")
			}
			return term.Exited()
		})
	}
	return term.ExitCode()
}
