package flame

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/ui"
)

func (f *Screen) pickFormat(s *ui.ViewContext) {
	v, zoom, zoomPath := f.view, f.getActivePane().zoom, f.callees.zoom.Path()
	if f.inTable() {
		zoom, zoomPath = v.root, nil
	}
	name := strings.ToLower(v.kind.tabLabel) + "-" + s.Target.At.Local().Format("20060102-150405")
	newOption := func(label, description, extension string, write func(io.Writer) error) ui.Option {
		return ui.Option{Label: ui.Join(ui.Plain.F("%-15s", label), ui.Muted.S(description)),
			Action: func() { saveFile(s, name+extension, write) }}
	}
	s.OpenMenu("Save what is shown", []ui.Option{
		newOption("SVG", "a standalone image", ".svg", func(w io.Writer) error {
			return zoom.WriteSVG(w, profiles.SVGOptions{Title: v.kind.title + " of " + v.target, Type: v.sampleType(),
				Difference: v.displayBaseProfile != nil})
		}),
		newOption("pprof", "for go tool pprof", ".pb.gz", func(w io.Writer) error {
			p, err := v.getSubtreeProfile(zoomPath)
			if err != nil {
				return err
			}
			// Other tools take the first frame for the one that spends.
			if v.isInverted && v.focus == "" {
				p = p.InvertStacks()
			}
			return p.WritePprof(w)
		}),
		newOption("Folded stacks", "for flamegraph.pl and speedscope", ".folded", func(w io.Writer) error {
			p, err := v.getSubtreeProfile(zoomPath)
			if err != nil {
				return err
			}
			return p.WriteFolded(w, p.Default)
		}),
	})
}

// getSubtreeProfile returns the samples below a path of calls, less the baseline's, with the sample type shown as the
// default.
func (v *view) getSubtreeProfile(path []string) (*profiles.Profile, error) {
	p := v.displayProfile.FilterByPath(path)
	p.Default = v.column
	if v.displayBaseProfile != nil {
		return profiles.Diff(v.displayBaseProfile.FilterByPath(path), p)
	}
	return p, nil
}

func saveFile(s *ui.ViewContext, name string, write func(io.Writer) error) {
	s.Go(func(context.Context) func() {
		var data bytes.Buffer
		if err := write(&data); err != nil {
			return func() { s.ShowError(err) }
		}
		return func() {
			ui.Execute(s, command.SaveFile{Name: name, Data: data.Bytes()}, func(path string) {
				s.ShowSuccess("Saved " + path)
			})
		}
	})
}
