package tune

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/internal/tuning/configfile"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/ui"
)

// askForVariables prompts for the environment variable of each pending setting that the runtime does not read itself,
// and then for the file. variables holds the settings that already have one.
func (t *screen) askForVariables(s *ui.ViewContext, pendingSettings, variables []diagnosis.Setting) {
	if len(pendingSettings) == 0 {
		t.askForFile(s, variables)
		return
	}
	setting, pendingSettings := pendingSettings[0], pendingSettings[1:]
	_, isRuntimeKnob := tuning.LookupRuntimeKnob(setting.Knob)
	if isRuntimeKnob {
		t.askForVariables(s, pendingSettings, append(slices.Clip(variables), setting))
		return
	}
	isOptional := len(pendingSettings)+len(variables) > 0
	hint := "Enter NAME, or NAME=VALUE if the service uses another syntax."
	if isOptional {
		hint += " Leave it empty to omit this knob."
	}
	s.OpenPrompt(ui.Prompt{
		Title: "Which variable?", Value: t.variableNames[setting.Knob],
		Body: []ui.Line{
			ui.Join(ui.Plain.S("The environment variable that sets "), ui.Strong.S(setting.Knob), ui.Plain.S(" to "),
				ui.Strong.S(setting.To), ui.Plain.S(".")),
			ui.Muted.S(hint),
		},
		OnSubmit: func(input string) error {
			if isOptional && strings.TrimSpace(input) == "" {
				t.askForVariables(s, pendingSettings, variables)
				return nil
			}
			variable, err := parseVariable(input, setting.To)
			if err != nil {
				return err
			}
			t.variableNames[setting.Knob] = variable.Knob
			t.askForVariables(s, pendingSettings, append(slices.Clip(variables), variable))
			return nil
		},
	})
}

// parseVariable parses NAME or NAME=VALUE. knobValue is the default only if it is a number, since "off" and "unlimited"
// are workbench's syntax and not the service's.
func parseVariable(input, knobValue string) (diagnosis.Setting, error) {
	name, value, hasValue := strings.Cut(input, "=")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	_, numberErr := strconv.ParseFloat(knobValue, 64)
	switch {
	case !tuning.IsVariable(name):
		return diagnosis.Setting{}, fmt.Errorf("expected an upper-case name such as DB_MAX_OPEN, got %q", name)
	case value != "":
		return diagnosis.Setting{Knob: name, To: value}, nil
	case hasValue || numberErr != nil:
		return diagnosis.Setting{}, fmt.Errorf("enter %s=VALUE, with the service's value for %q", name, knobValue)
	}
	return diagnosis.Setting{Knob: name, To: knobValue}, nil
}

func (t *screen) askForFile(s *ui.ViewContext, settings []diagnosis.Setting) {
	s.OpenPrompt(ui.Prompt{
		Title: "Patch a file", Value: t.configPath,
		Body: []ui.Line{
			ui.Plain.S("The path of a .env file, a Kubernetes manifest, Helm values, a kustomization, a Compose file " +
				"or a systemd unit."),
			ui.Muted.S("You see the diff before anything is written."),
		},
		OnSubmit: func(path string) error {
			t.configPath = strings.TrimSpace(path)
			if t.configPath == "" {
				return errors.New("path is empty: enter one such as .env or deploy/shop.yaml")
			}
			planPatch(s, command.PlanPatch{Path: t.configPath, Settings: settings})
			return nil
		},
	})
}

func askForValuesPath(s *ui.ViewContext, cmd command.PlanPatch) {
	s.OpenPrompt(ui.Prompt{
		Title: "Which Helm value?", Value: cmd.Selector.ValuesPath,
		Body: []ui.Line{ui.Plain.S("The path of a list or map of variables, such as server.extraVars, or of a " +
			"single value, such as runtime.gogc.")},
		OnSubmit: func(path string) error {
			cmd.Selector = configfile.Selector{ValuesPath: strings.TrimSpace(path)}
			planPatch(s, cmd)
			return nil
		},
	})
}

func planPatch(s *ui.ViewContext, cmd command.PlanPatch) {
	ui.ExecuteWithError(s, cmd, func(edit *configfile.Edit, err error) {
		selectionErr, needsSelection := errors.AsType[*configfile.SelectionError](err)
		switch {
		case needsSelection && cmd.Selector.Name == "" && cmd.Selector.ValuesPath == "":
			showSelectionMenu(s, cmd, selectionErr)
		case err != nil:
			dialog := newRefusalDialog(s, err)
			if errors.Is(err, configfile.ErrNoEnvKey) || cmd.Selector.ValuesPath != "" {
				dialog.Options = append(dialog.Options, ui.Bind("v", "enter a value's path", "", func() {
					askForValuesPath(s, cmd)
				}))
			}
			s.Dialog = dialog
		case len(edit.Variables) == 0:
			s.ShowNotice(edit.Path + " already has those values")
		default:
			confirmPatch(s, edit)
		}
	})
}

// newRefusalDialog shows err, and its snippet if it has one.
func newRefusalDialog(s *ui.ViewContext, err error) *ui.Choice {
	dialog := &ui.Choice{Title: "Not patched", CloseLabel: "close", Body: []ui.Line{ui.Bad.S(err.Error())}}
	refusal, hasSnippet := errors.AsType[*configfile.RefusalError](err)
	if !hasSnippet {
		return dialog
	}
	dialog.Body = []ui.Line{ui.Bad.S(refusal.Reason.Error()), nil, ui.Muted.S(refusal.Snippet.FormatHeading())}
	for _, line := range refusal.Snippet.Lines {
		dialog.Body = append(dialog.Body, ui.Join(ui.Plain.S("  "), ui.Code.S(line)))
	}
	dialog.Options = []ui.Binding{ui.Bind("c", "copy the snippet", "", func() {
		s.Copy("the snippet", strings.Join(refusal.Snippet.Lines, "\n")+"\n")
	})}
	return dialog
}

func showSelectionMenu(s *ui.ViewContext, cmd command.PlanPatch, selection *configfile.SelectionError) {
	menu := &ui.Menu{Title: "Which " + selection.Noun + "?", OnSelect: func(i int) {
		cmd.Selector = selection.Choices[i]
		planPatch(s, cmd)
	}}
	for _, choice := range selection.Choices {
		fields := slices.DeleteFunc([]string{choice.ValuesPath, choice.Container, choice.Name, choice.Namespace},
			func(field string) bool { return field == "" })
		menu.Items = append(menu.Items,
			ui.JoinWith("  ", ui.Strong.S(fields[0]), ui.Muted.S(strings.Join(fields[1:], "  "))))
	}
	s.Dialog = menu
}

func confirmPatch(s *ui.ViewContext, edit *configfile.Edit) {
	body, target := []ui.Line{ui.Plain.S(edit.Summary()), nil}, s.Target.Target
	const headerLineCount = 2
	for _, line := range strings.Split(strings.TrimSuffix(edit.Diff(), "\n"), "\n")[headerLineCount:] {
		body = append(body, map[byte]ui.Style{'+': ui.Good, '-': ui.Bad, '@': ui.Muted}[line[0]].S(line))
	}
	if len(edit.Notes) > 0 {
		body = append(body, nil, ui.Warn.S(strings.Join(edit.Notes, "\n")))
	}
	s.Confirm("Write this into "+edit.Path+"?", body, "write it", func() {
		ui.ExecuteWithError(s, command.WritePatch{Target: target, Edit: edit}, func(_ command.Nothing, err error) {
			if err != nil {
				s.Dialog = newRefusalDialog(s, err)
				return
			}
			s.ShowSuccess("Wrote " + edit.Path + ". It takes effect when the service next starts from it")
		})
	})
}
