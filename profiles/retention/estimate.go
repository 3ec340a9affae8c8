package retention

import (
	"fmt"
	"go/version"

	"github.com/workbench/workbench/internal/goversion"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/probes/agent"
)

// DescribeEstimate returns the sentences that an operator must see before a capture.
func DescribeEstimate(e agent.HeapEstimate) []string {
	storage := "on disk"
	if e.InMemory {
		storage = "in memory (tmpfs)"
	}
	sentences := []string{
		fmt.Sprintf("Predicted pause: about %s for a heap of %s. The service serves no request or health check meanwhile.",
			units.Seconds.Format(e.PauseSeconds), units.Bytes.Format(float64(e.HeapBytes))),
		fmt.Sprintf("Temporary file: about %s %s in %s.", units.Bytes.Format(float64(e.FileBytes)), storage,
			e.Directory),
		"Only addresses, sizes and symbol names leave the process.",
	}
	// From Go 1.26, a goroutine that returns from a system call is briefly running without a P, and dumpgs throws.
	if version.Compare(goversion.Parse(e.GoVersion), "go1.26") >= 0 {
		sentences = append(sentences, "In rare cases the heap dump of Go 1.26 and later crashes the process, if a "+
			"system call returns at one instant of the pause. Choose a replica that can restart.")
	}
	return sentences
}
