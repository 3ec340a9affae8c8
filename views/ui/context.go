package ui

import (
	"context"
	"time"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/views/command"
)

// ViewContext holds the state that screens draw, and executes their commands. The app has one instance, so a
// callback that retains the pointer sees current state. Only Post may be called from another goroutine.
type ViewContext struct {
	// Incident is the moment on screen: the newest, or a frozen or rewound one.
	Incident *incident.Incident
	// Target is the selected target's part of it. Its Snapshot is never nil while a screen is shown.
	Target incident.Target
	// NewestIncident is the latest incident, whatever is on screen. Changes must be judged against it.
	NewestIncident *incident.Incident
	// Base is the baseline to compare with, or nil. BaseIncident is the whole of its moment.
	Base         *incident.Target
	BaseIncident *incident.Incident
	// IsAttached reports that the targets are live, and not files or a recording.
	IsAttached bool
	// IsDemo reports that the target is the built-in demo service, for which screens show next-step hints.
	IsDemo bool
	// Window is the time that charts cover, up to Target.At.
	Window time.Duration

	Shell
	// Dialog, where set, is drawn over the screen and takes every key.
	Dialog Dialog
	// Notice is shown above the footer for a while.
	Notice Line

	ctx          context.Context
	backend      command.Backend
	callbacks    chan func()
	pendingCount int
}

// Shell is what a screen can ask of the frame around it.
type Shell interface {
	// Open shows another screen. Esc comes back.
	Open(focus Focus)
	// Select makes the named target the one that screens show.
	Select(target string)
	// Compare makes the named target, at the moment on screen, the baseline. An empty name clears it.
	Compare(target string)
	// Copy puts text on the clipboard. description names it in the notice.
	Copy(description, text string)
}

// NewViewContext returns a ViewContext whose background work ends with ctx.
func NewViewContext(ctx context.Context, shell Shell, backend command.Backend) *ViewContext {
	return &ViewContext{Shell: shell, ctx: ctx, backend: backend, callbacks: make(chan func(), 64), Window: time.Minute}
}

// ShowSuccess shows a short notice.
func (s *ViewContext) ShowSuccess(text string) { s.Notice = Join(Good.S("✓ "), Plain.S(text)) }

// ShowNotice shows a neutral notice, such as why a key had no effect.
func (s *ViewContext) ShowNotice(text string) { s.Notice = Join(Accent.S("• "), Plain.S(text)) }

// ShowError shows an error.
func (s *ViewContext) ShowError(err error) { s.Notice = Join(Bad.S("✗ "), Plain.S(err.Error())) }

// Go is the one route for background work. work runs on its own goroutine and must not touch the screen; the
// function that it returns, if any, then runs where it may. After cancel, that function is dropped.
func (s *ViewContext) Go(runWork func(context.Context) (apply func())) (cancel func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	s.pendingCount++
	go func() {
		apply := runWithRecover(ctx, runWork)
		s.Post(func() {
			defer cancel()
			s.pendingCount--
			if apply != nil && ctx.Err() == nil {
				apply()
			}
		})
	}()
	return cancel
}

// Post has apply run on the goroutine that draws. Background work uses it to report progress.
func (s *ViewContext) Post(apply func()) {
	select {
	case s.callbacks <- apply:
	case <-s.ctx.Done():
	}
}

// Callbacks delivers what was posted, for the shell to run.
func (s *ViewContext) Callbacks() <-chan func() { return s.callbacks }

// HasPendingWork reports whether background work is outstanding.
func (s *ViewContext) HasPendingWork() bool { return s.pendingCount > 0 }
