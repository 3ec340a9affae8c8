// Command workbench attaches to a running Go service, shows what its runtime is doing and names the cause
// of an incident.
package main

import (
	"os"

	"github.com/workbench/workbench/internal/cli"
)

func main() { os.Exit(cli.Main()) }
