package flame

import (
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/views/command"
	"github.com/workbench/workbench/views/ui"
)

// restorer reads a moment's profiles back from the recording, since memory keeps only a few of the old ones.
type restorer struct {
	lastRequest      command.Restore
	cancel           func()
	restoredSnapshot *history.Snapshot
}

// getSnapshot returns the target with all the captures in a scope, or as it is until those have been read.
func (r *restorer) getSnapshot(s *ui.ViewContext, t *history.Snapshot, sc scope) *history.Snapshot {
	if t.FromFiles() || sc.kind.getTraceProfile != nil || s.IsAttached && s.Incident == s.NewestIncident &&
		t == s.Target.Snapshot {
		return t
	}
	request := command.Restore{Target: t, Probe: sc.kind.probe, From: sc.getStartTime(t.At)}
	if request != r.lastRequest {
		if r.cancel != nil {
			r.cancel()
		}
		r.lastRequest, r.restoredSnapshot = request, t
		r.cancel = ui.Execute(s, request, func(fullSnapshot *history.Snapshot) { r.restoredSnapshot = fullSnapshot })
	}
	return r.restoredSnapshot
}
