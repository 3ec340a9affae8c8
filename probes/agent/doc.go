// Package agent lets workbench measure a service exactly and change its settings while it runs.
//
// Mount it beside pprof, on a port that only operators can reach:
//
//	a := agent.New(agent.Options{WriteToken: os.Getenv("WORKBENCH_WRITE_TOKEN")})
//	mux.Handle(agent.Path, a)
//
// It starts nothing while nobody is attached, and is read-only without a token. Every change is a trial that
// the agent itself reverts unless an operator keeps it.
//
// The directory stands alone and compiles with Go 1.22, so a service may copy it instead of importing it.
package agent
