package top

import (
	"fmt"
	"io"
	"strings"

	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/retention"
)

// row is a function or, in a retention profile, a retaining root.
type row struct {
	profiles.FunctionCost
	// path names the nodes below a root that retain the most.
	path []string
	// site is the line that allocated a root's largest container, if that is known.
	site *profiles.Frame
}

func listRetainerRows(m Measure) (rows []row) {
	for _, r := range retention.ListRetainers(m.Profile, m.Column) {
		cost := profiles.FunctionCost{Frame: profiles.Frame{Function: r.Name}, Flat: r.Self, Cum: r.RetainedBytes}
		rows = append(rows, row{FunctionCost: cost, path: r.Path})
		if r.Site.File != "" {
			rows[len(rows)-1].site = &r.Site
		}
	}
	return rows
}

func writeRetainerRows(output io.Writer, rows []row, formatCell func(int64) string) {
	fmt.Fprintf(output, "\n\n%10s %6s  %s\n", "retained", "share", "root, and the path that retains the most")
	for _, r := range rows {
		name := r.Frame.Function
		if r.site != nil {
			name += "  " + r.site.Location()
		}
		fmt.Fprintf(output, "%s  %s\n", formatCell(r.Cum), sanitize.Line(name))
		if len(r.path) > 0 {
			fmt.Fprintf(output, "%17s    > %s\n", "", sanitize.Line(strings.Join(r.path, " > ")))
		}
	}
}
