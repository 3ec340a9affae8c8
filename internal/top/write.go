package top

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/retention"
)

// Ranking is a measure, or its change from a base, ready to write.
type Ranking struct {
	Title   string
	Measure Measure
	Base    *Measure
	// MaxRowCount bounds the text and JSON formats. 0 means every function.
	MaxRowCount int
	// AllRowsHint is what lists the omitted rows, for a command that has no -n flag.
	AllRowsHint string
	// IsCumulative ranks by cumulative cost, not flat.
	IsCumulative bool
	// Warnings describes the skipped input.
	Warnings []string
}

// Formats holds the ways to write a ranking, by name.
var Formats = map[string]func(Ranking, io.Writer) error{
	"text":   Ranking.writeText,
	"json":   Ranking.writeJSON,
	"folded": Ranking.writeFolded,
	"svg":    Ranking.writeSVG,
	"pprof":  Ranking.writePprof,
}

// subtractBase returns the measure minus Base, if that is set.
func (r Ranking) subtractBase() (Measure, error) {
	if r.Base == nil {
		return r.Measure, nil
	}
	if err := r.Measure.checkSameUnit(*r.Base); err != nil {
		return Measure{}, err
	}
	diff, err := profiles.Diff(r.alignBase(), r.Measure.Profile)
	if err != nil {
		return Measure{}, err
	}
	return r.Measure.withProfile(diff), nil
}

func (r Ranking) alignBase() *profiles.Profile {
	return retention.AlignRootNames(r.Base.Profile, r.Measure.Profile)
}

func (m Measure) getTotal() int64 { return m.Profile.Total(m.Column) }

func (r Ranking) rankFunctions(m Measure) (rows []row, omittedCount int) {
	if retention.IsProfile(m.Profile) {
		rows = listRetainerRows(m)
	} else {
		for _, cost := range m.Profile.ListFunctionCosts(m.Column) {
			rows = append(rows, row{FunctionCost: cost})
		}
	}
	if r.IsCumulative {
		slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(max(b.Cum, -b.Cum), max(a.Cum, -a.Cum)) })
	}
	if r.MaxRowCount == 0 || r.MaxRowCount >= len(rows) {
		return rows, 0
	}
	return rows[:r.MaxRowCount], len(rows) - r.MaxRowCount
}

func (r Ranking) writeText(w io.Writer) error {
	m, err := r.subtractBase()
	if err != nil {
		return err
	}
	output := bufio.NewWriter(w)
	unit := units.Unit(sanitize.Line(m.Type().Unit))
	total := r.writeHeading(output, unit)
	formatCell := func(v int64) string {
		sign, share := "", "-"
		if r.Base != nil && v > 0 {
			sign = "+"
		}
		if total > 0 {
			share = sign + units.Ratio.Format(math.Round(float64(v)/total*1000)/1000)
		}
		return fmt.Sprintf("%10s %6s", sign+unit.Format(float64(v)), share)
	}
	rows, omittedCount := r.rankFunctions(m)
	if len(rows) == 0 {
		fmt.Fprintln(output, "\nNo samples.")
		return output.Flush()
	}
	noun := "more function"
	if retention.IsProfile(m.Profile) {
		noun = "more root"
		writeRetainerRows(output, rows, formatCell)
	} else {
		fmt.Fprintf(output, "\n\n%10s %6s %10s %6s  %s\n", "flat", "flat%", "cum", "cum%", "function")
		for _, row := range rows {
			fmt.Fprintf(output, "%s %s  %s\n", formatCell(row.Flat), formatCell(row.Cum),
				sanitize.Line(row.Frame.Function))
		}
	}
	if omittedCount > 0 {
		fmt.Fprintf(output, "\n%s not shown; %s shows all\n", units.FormatCount(omittedCount, noun),
			cmp.Or(r.AllRowsHint, "-n 0"))
	}
	return output.Flush()
}

// writeHeading returns the total that shares are taken of.
func (r Ranking) writeHeading(output io.Writer, unit units.Unit) (total float64) {
	m := r.Measure
	total = float64(m.getTotal())
	fmt.Fprintf(output, "%s: %s, total %s", sanitize.Line(r.Title), sanitize.Line(cmp.Or(m.Name, "samples")),
		unit.Format(total))
	if m.Profile.Duration > 0 {
		fmt.Fprintf(output, " in %s", units.FormatDuration(m.Profile.Duration))
	}
	if r.Base != nil {
		total = float64(r.Base.getTotal())
		fmt.Fprintf(output, ". Rows are changes from the base's %s", unit.Format(total))
	}
	if m.headingNote != "" {
		fmt.Fprint(output, "\n", m.headingNote)
	}
	writeSources(output, m.sources, unit)
	return total
}

type jsonRanking struct {
	// Schema is 1.
	Schema int `json:"schema"`
	// SampleType is what the rows are ranked by, as `--sample` names it.
	SampleType string `json:"sample_type"`
	// Unit is the unit of the totals and rows, whose values are exact.
	Unit string `json:"unit"`
	// Total is the sum of the samples' absolute values, as in pprof. With `--base` it is the amount that changed in
	// either direction.
	Total int64 `json:"total"`
	// BaseTotal is the total of `--base`.
	BaseTotal *int64 `json:"base_total,omitempty"`
	// Duration is the time that the profile covers.
	Duration float64 `json:"duration_seconds,omitempty"`
	// Warnings lists what could not be read.
	Warnings []string `json:"lost,omitempty"`
	// Sources lists the processes of a directory or archive.
	Sources []source `json:"sources,omitempty"`
	// Rows lists the functions in order of rank.
	Rows []jsonRow `json:"rows"`
}

type jsonRow struct {
	// Function is the function's name. For an object graph, it is a retaining root.
	Function string `json:"function"`
	// Flat is the value in the function itself.
	Flat int64 `json:"flat"`
	// Cum is the value in the function and its callees. For a root, it is the retained amount.
	Cum int64 `json:"cum"`
	// Path lists the nodes below a root that retain the most.
	Path []string `json:"path,omitempty"`
	// Site is the line that grew a root's largest container.
	Site *profiles.Frame `json:"site,omitempty"`
}

func (r Ranking) writeJSON(w io.Writer) error {
	m, err := r.subtractBase()
	if err != nil {
		return err
	}
	rows, _ := r.rankFunctions(m)
	output := jsonRanking{
		Schema: 1, SampleType: m.Name, Unit: m.Type().Unit, Total: m.getTotal(),
		Duration: m.Profile.Duration.Seconds(), Warnings: r.Warnings, Sources: r.Measure.sources,
		Rows: make([]jsonRow, len(rows)),
	}
	if r.Base != nil {
		output.BaseTotal = new(r.Base.getTotal())
	}
	for i, row := range rows {
		output.Rows[i] = jsonRow{row.Frame.Function, row.Flat, row.Cum, row.path, row.site}
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(output)
}

func (r Ranking) writeFolded(w io.Writer) error {
	m, err := r.subtractBase()
	if err != nil {
		return err
	}
	return m.Profile.WriteFolded(w, m.Column)
}

func (r Ranking) writePprof(w io.Writer) error {
	m, err := r.subtractBase()
	if err != nil {
		return err
	}
	profile := *m.Profile
	profile.Default = m.Column
	return profile.WritePprof(w)
}

func (r Ranking) writeSVG(w io.Writer) error {
	m, tree := r.Measure, profiles.TreeOptions{Column: r.Measure.Column}
	if r.Base != nil {
		if err := m.checkSameUnit(*r.Base); err != nil {
			return err
		}
		tree.Base = r.alignBase()
	}
	return m.Profile.BuildCallTree(tree).WriteSVG(w, profiles.SVGOptions{
		Title: r.Title, Type: profiles.SampleType{Name: m.Name, Unit: m.Type().Unit}, Difference: r.Base != nil,
	})
}
