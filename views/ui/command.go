package ui

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/workbench/workbench/views/command"
)

// ExecuteWithError executes a command in the background and then calls onDone, unless it has been cancelled.
func ExecuteWithError[R any](s *ViewContext, cmd command.Command[R], onDone func(R, error)) (cancel func()) {
	return s.Go(func(ctx context.Context) func() {
		result, err := cmd.Execute(ctx, s.backend)
		return func() { onDone(result, err) }
	})
}

// Execute is ExecuteWithError for when a failure only needs to be shown. onDone may be nil.
func Execute[R any](s *ViewContext, cmd command.Command[R], onDone func(R)) (cancel func()) {
	return ExecuteWithError(s, cmd, func(result R, err error) {
		if err != nil {
			s.ShowError(err)
		} else if onDone != nil {
			onDone(result)
		}
	})
}

// runWithRecover moves a panic to the goroutine that draws, where Bubble Tea restores the terminal first.
func runWithRecover(ctx context.Context, runWork func(context.Context) func()) (apply func()) {
	defer func() {
		if panicValue := recover(); panicValue != nil {
			panicMessage := fmt.Sprintf("%v\n%s", panicValue, debug.Stack())
			apply = func() { panic(panicMessage) }
		}
	}()
	return runWork(ctx)
}
