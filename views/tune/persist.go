package tune

import (
	"strings"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/tuning"
	"github.com/workbench/workbench/views/format"
	"github.com/workbench/workbench/views/ui"
)

func (t *screen) bindPersistKey(s *ui.ViewContext, settings []diagnosis.Setting) ui.Binding {
	return ui.Bind("p", "persist", "put it in a config file, a kubectl line or the code", func() {
		t.showPersistDialog(s, settings, nil)
	})
}

// showPersistDialog shows how to make settings survive a restart. intro may be empty.
func (t *screen) showPersistDialog(s *ui.ViewContext, settings []diagnosis.Setting, introduction ui.Line) {
	persistence, dialog := tuning.FormatPersistence(settings, tuning.Workload{}),
		&ui.Choice{Title: "Persist the change", CloseLabel: "close"}
	addSection := func(heading string, getStyle func(string) ui.Line, lines ...string) {
		if len(dialog.Body) > 0 {
			dialog.Body = append(dialog.Body, nil)
		}
		dialog.Body = append(dialog.Body, ui.Muted.S(heading))
		for _, line := range lines {
			dialog.Body = append(dialog.Body, ui.Join(ui.Plain.S("  "), getStyle(line)))
		}
	}
	addCopyKey := func(key, description, text string) {
		dialog.Options = append(dialog.Options, ui.Bind(key, "copy "+description, "", func() {
			s.Copy(description, text)
		}))
	}
	if introduction != nil {
		dialog.Title, dialog.Body = "Apply it with a restart", []ui.Line{introduction}
	}
	dialog.Options = append(dialog.Options, ui.Bind("f", "patch a file", "", func() {
		t.askForVariables(s, settings, nil)
	}))
	if len(persistence.Env) > 0 {
		addSection("In the service's environment:", ui.Code.S, persistence.Env...)
		addSection("On Kubernetes, and back again. "+tuning.KubectlWarning, ui.Code.S, persistence.Kubectl,
			persistence.KubectlRevert)
		addCopyKey("c", "kubectl", persistence.Kubectl)
		addCopyKey("C", "its reverse", persistence.KubectlRevert)
	}
	if len(persistence.Go) > 0 {
		addSection("In the service's code:", format.GoCode, persistence.Go...)
		addSection("If the service reads it from an environment variable, f asks for the variable's name.", nil)
		addCopyKey("o", "the code", strings.Join(persistence.Go, "\n"))
	}
	s.Dialog = dialog
}
