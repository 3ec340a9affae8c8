// Package flame is the Flame screen: every kind of profile as a flame graph, a table, callers and callees, or
// lines of source, alone or against a baseline.
package flame

import (
	"regexp"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/diagnosis"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/views/ui"
)

// Screen is the Flame screen.
type Screen struct {
	// settings is what the user wants, and view what is on screen, which lags while the next is built.
	settings
	view         *view
	buildTask    task[viewKey, *view]
	selectionKey selectionCacheKey
	inputs       *inputs

	restorer, baseRestorer restorer

	// callees is the whole graph, unless there is a focus. unfocusedPane then keeps its position.
	callees, callers, unfocusedPane pane
	inCallers                       bool
	order                           order
	frameStyles                     map[string]frameStyle
	// onViewReady, where set, places the cursor in the next view.
	onViewReady func()

	isTableMode, sortByTotal bool
	table                    ui.Table
	linesPage                *linesPage

	search       ui.Search
	searchTask   task[searchKey, searchResult]
	searchResult searchResult
	matchIndex   int
	jumpToMatch  bool
}

type viewKey struct {
	settings
	inputs *inputs
}

type selectionCacheKey struct {
	settings
	incident      *incident.Incident
	current, base *history.Snapshot
}

// New returns the screen, with a window long enough to hold several of the CPU profiles taken while it is closed.
func New() *Screen {
	return &Screen{window: time.Minute, inputs: &inputs{}, matchIndex: -1}
}

// Name implements ui.Screen.
func (*Screen) Name() string { return "Flame" }

// ListProbeRequests implements ui.ProbeRequester.
func (f *Screen) ListProbeRequests(s *ui.ViewContext) []event.ProbeRequest {
	f.syncSettings(s)
	// A rewound screen needs no new profiles, and expensive probes run only on request.
	if s.Incident != s.NewestIncident || f.kind == wallClock || f.kind.isOptional {
		return nil
	}
	if f.mergesFleet {
		return []event.ProbeRequest{{Probe: f.kind.probe}, {Target: f.target, Probe: f.kind.probe, IsDisplayed: true}}
	}
	requests := []event.ProbeRequest{{Target: f.target, Probe: f.kind.probe, IsDisplayed: true}}
	if f.isDiff && s.Base.Target != f.target && s.BaseIncident == s.Incident {
		requests = append(requests, event.ProbeRequest{Target: s.Base.Target, Probe: f.kind.probe, IsDisplayed: true})
	}
	return requests
}

// syncSettings adjusts the settings to the view context.
func (f *Screen) syncSettings(s *ui.ViewContext) {
	isFirstSync := f.kind == nil
	if t := s.Target.Snapshot; isFirstSync || t.FromFiles() && len(f.kind.listCaptures(t)) == 0 {
		f.kind = selectDefaultKind(t)
	}
	// Files opened with a baseline start in difference mode.
	f.isDiff = s.Base != nil && (f.isDiff || isFirstSync && !s.IsAttached)
	f.target, f.mergesFleet = s.Target.Target, f.mergesFleet && len(s.Incident.Targets) > 1
}

// syncView starts whatever work the settings and the view context call for, and includes what has been finished.
func (f *Screen) syncView(s *ui.ViewContext) {
	f.syncSettings(s)
	f.selectCaptures(s)
	if len(f.inputs.current.targets) == 0 {
		return
	}
	key, previousView := viewKey{f.settings, f.inputs}, f.view
	// A view of slightly older captures is kept, or a busy fleet would never let one finish.
	f.buildTask.requestResult(s, key, func(builtKey viewKey) bool { return builtKey.settings == f.settings },
		func() *view {
			return buildView(key.settings, key.inputs, previousView)
		})
	if f.buildTask.value != f.view {
		f.setView(f.buildTask.value)
	}
	if f.isReady() {
		if onViewReady := f.onViewReady; onViewReady != nil && f.view.settings == f.settings {
			f.onViewReady = nil
			onViewReady()
		}
		f.updateSearch(s)
		if f.linesPage != nil {
			f.linesPage.updatePage(s, f.view)
		}
	}
}

func (f *Screen) selectCaptures(s *ui.ViewContext) {
	key := selectionCacheKey{settings: f.settings, incident: s.Incident,
		current: f.restorer.getSnapshot(s, s.Target.Snapshot, f.scope)}
	baseScope := scope{kind: f.kind, window: f.window}
	if f.isDiff {
		key.base = s.Base.Snapshot
		if s.BaseIncident != s.Incident && s.Base.StartTime().Equal(s.Target.StartTime()) {
			key.base = f.baseRestorer.getSnapshot(s, key.base, baseScope)
		}
	}
	if key == f.selectionKey {
		return
	}
	var nextInputs inputs
	var minTime time.Time
	if f.isDiff {
		baseSnapshots := []*history.Snapshot{key.base}
		if s.Base.Target == f.target {
			baseSnapshots = f.listReplicas(s.BaseIncident, key.base)
			// Against the target's own past, the two sides must share no capture.
			if s.Base.StartTime().Equal(s.Target.StartTime()) && !s.Base.At.After(s.Target.At) {
				minTime = s.Base.At
			}
		}
		nextInputs.base = baseScope.selectCaptures(baseSnapshots, time.Time{})
	}
	nextInputs.current = f.scope.selectCaptures(f.listReplicas(s.Incident, key.current), minTime)
	f.selectionKey = key
	if !nextInputs.current.equal(f.inputs.current) || !nextInputs.base.equal(f.inputs.base) {
		f.inputs = &nextInputs
	}
}

// listReplicas returns the selected target and, where the fleet is merged, the others.
func (f *Screen) listReplicas(
	fleetIncident *incident.Incident, selectedSnapshot *history.Snapshot,
) []*history.Snapshot {
	snapshots := []*history.Snapshot{selectedSnapshot}
	for _, t := range fleetIncident.Targets {
		if f.mergesFleet && t.Target != selectedSnapshot.Target {
			snapshots = append(snapshots, t.Snapshot)
		}
	}
	return snapshots
}

// setView puts a new view on screen. The cursor stays in place unless the paths of calls have changed.
func (f *Screen) setView(v *view) {
	previousView := f.view
	f.view = v
	if previousView != nil && (previousView.shape != v.shape || previousView.kind != v.kind) {
		f.resetPanes(previousView)
	}
	if v.err != nil {
		return
	}
	var focus []string
	if v.callers != nil {
		focus = []string{v.focus}
		f.callers.setTree(v.callers.FollowPath(focus))
	}
	f.callees.setTree(v.root.FollowPath(focus))
}

func (f *Screen) resetPanes(previousView *view) {
	previousPane, newShape, oldShape := f.callees, f.view.shape, previousView.shape
	newShape.focus, oldShape.focus = "", ""
	if previousView.focus == "" {
		f.unfocusedPane = previousPane
	}
	if previousView.kind != f.view.kind || oldShape != newShape {
		f.unfocusedPane = pane{}
	}
	f.callees, f.callers, f.inCallers, f.matchIndex = pane{}, pane{}, false, -1
	if f.view.focus == "" {
		f.callees = f.unfocusedPane
	}
	f.callees.layout.width = previousPane.layout.width
}

// isReady reports whether there is a graph on screen.
func (f *Screen) isReady() bool {
	return len(f.inputs.current.targets) > 0 && f.view != nil && f.view.err == nil
}

// getActivePane returns the graph that has the cursor.
func (f *Screen) getActivePane() *pane {
	if f.inCallers && f.view.callers != nil {
		return &f.callers
	}
	return &f.callees
}

// getSelectedFrame returns the function under the cursor, which is empty at the root.
func (f *Screen) getSelectedFrame() profiles.Frame {
	if !f.inTable() {
		return f.getActivePane().cursor.Frame
	}
	if rows := f.getRanking().rows; f.table.Cursor < len(rows) {
		return rows[f.table.Cursor].Frame
	}
	return profiles.Frame{}
}

func (f *Screen) inTable() bool { return f.isTableMode && f.view.focus == "" }

func (f *Screen) focusOnCursor() {
	if function := f.getSelectedFrame().Function; function != "" {
		f.focus = function
	}
}

func (f *Screen) selectKind(k *kind) {
	if k != f.kind {
		f.kind, f.sampleTypeName, f.fileNumber, f.label, f.groupLabelKey, f.focus, f.linesPage = k, "", 0,
			profiles.Label{}, "", "", nil
	}
}

// ApplyFocus implements ui.Focusable.
func (f *Screen) ApplyFocus(s *ui.ViewContext, focus ui.Focus) {
	f.mergesFleet = focus.AllTargets
	f.syncSettings(s)
	if k := getFocusKind(focus); k != nil {
		f.selectKind(k)
	}
	var subject profiles.Frame
	var path []string
	// A retention profile has no frame for the allocating function.
	if focus.Finding != nil && focus.Profile != event.Retention {
		subject = focus.Finding.Culprit
	}
	if focus.Stack != nil {
		subject = focus.Stack.Subject()
		for _, frame := range slices.Backward(focus.Stack.Frames) {
			path = append(path, frame.Function)
			if frame == subject {
				break
			}
		}
	}
	if subject.Function == "" {
		f.isDiff = !f.mergesFleet && (f.isDiff || s.Base != nil && s.Base.Target != f.target)
		return
	}
	f.shape, f.label, f.isDiff, f.isTableMode, f.linesPage = shape{}, profiles.Label{}, false, false, nil
	f.search.Set("")
	f.onViewReady = func() {
		if n := f.view.root.FollowPath(path); n.Frame.Function == subject.Function {
			f.callees.zoomTo(n)
			f.callees.moveTo(n)
			return
		}
		// This profile reaches the function by other calls, if at all.
		f.search.Set(regexp.QuoteMeta(subject.Function) + "$")
		f.matchIndex, f.jumpToMatch = -1, true
	}
}

func getFocusKind(focus ui.Focus) *kind {
	var finding diagnosis.Kind
	if focus.Finding != nil {
		finding = focus.Finding.Kind
	}
	switch probe := focus.Profile; {
	case focus.Endpoint != nil:
		return newEndpointKind(focus.Endpoint, probe)
	case probe == event.Heap &&
		(finding == diagnosis.GCThrash || finding == diagnosis.LargeAllocation || finding == diagnosis.TimerStorm):
		return allocations
	case probe == event.Trace && (finding == diagnosis.BlockingSyscall || finding == diagnosis.ChattyIO):
		return syscalls
	case probe == event.HeapAfterGC:
		return heap
	case probe == event.GoroutineDump:
		return goroutines
	}
	if i := slices.IndexFunc(kinds, func(k *kind) bool { return k.probe == focus.Profile }); i >= 0 {
		return kinds[i]
	}
	return nil
}
