package testenv

import (
	"context"

	"github.com/workbench/workbench/internal/demo"
)

// StartDemo starts a scenario in the real workbench binary, and returns once its fault is active.
func StartDemo(t TB, options demo.Options) *demo.Service {
	t.Helper()
	return launchDemo(t, options, demo.Start)
}

// StartDemoFleet starts options.Replicas shops in the same way.
func StartDemoFleet(t TB, options demo.Options) *demo.Fleet {
	t.Helper()
	return launchDemo(t, options, demo.StartFleet)
}

func launchDemo[T interface{ Stop() }](
	t TB, options demo.Options, start func(context.Context, demo.Options) (T, error),
) T {
	t.Helper()
	options.Executable = BuildWorkbench(t)
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	service, err := start(ctx, options)
	failOnError(t, "start the demo", err)
	t.Cleanup(service.Stop)
	return service
}
