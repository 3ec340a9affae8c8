package profiles

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"hash/fnv"
	"io"
	"strings"

	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/internal/units"
)

// The dimensions of the SVG, in pixels.
const (
	svgWidth          = 1200
	svgMargin         = 10
	svgHeadingHeight  = 48
	svgRowHeight      = 17
	svgCharacterWidth = 6.7
	// svgMinBoxWidth and svgMaxDepth bound the file's size.
	svgMinBoxWidth = 0.5
	svgMaxDepth    = 256
)

// SVGOptions configures WriteSVG.
type SVGOptions struct {
	Title string
	Type  SampleType
	// Difference colors each call by its change from the tree's base: red for more, blue for less.
	Difference bool
}

// WriteSVG draws the node and all below it as a flame graph, root at the top. The file stands alone and has no
// script, style sheet, ID or XML declaration, so it can also be put straight into a page.
func (n *Node) WriteSVG(w io.Writer, options SVGOptions) error {
	d := flameRenderer{SVGOptions: options, root: n}
	summary := fmt.Sprintf("%s %s", d.formatValue(n.Weight), options.Type.Name)
	if options.Difference {
		summary += fmt.Sprintf(", against %s in the base. Red is more, blue is less", d.formatValue(n.Base))
	}
	if n.Weight > 0 {
		d.drawNode(n, svgMargin)
	}
	if d.isDepthLimited {
		summary += fmt.Sprintf(". Calls deeper than %d are not drawn", svgMaxDepth)
	}
	_, err := fmt.Fprintf(w,
		`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %[2]d" width="%[1]d" height="%[2]d" `+
			`font-family="ui-monospace,Menlo,Consolas,monospace" font-size="11" fill="#1c1917">
<rect width="100%%" height="100%%" fill="#fafaf9"/>
<text x="%[3]d" y="21" font-size="15" font-weight="bold">%[4]s</text>
<text x="%[3]d" y="38" fill="#57534e">%[5]s</text>
%[6]s</svg>
`, svgWidth, svgHeadingHeight+d.rowCount*svgRowHeight+svgMargin, svgMargin, escapeXML(options.Title), escapeXML(summary), d.boxes.Bytes())
	return err
}

type flameRenderer struct {
	SVGOptions
	root           *Node
	boxes          bytes.Buffer
	rowCount       int
	isDepthLimited bool
}

func (d *flameRenderer) drawNode(n *Node, x float64) {
	row, width := n.Depth-d.root.Depth, d.getWidth(n)
	if row > svgMaxDepth {
		d.isDepthLimited = true
		return
	}
	d.rowCount = max(d.rowCount, row+1)
	name, label := n.Frame.Function, n.Frame.ShortName()
	if n.Parent == nil {
		name, label = "all", "all"
	}
	tooltip := fmt.Sprintf("%s: %s, %s", name, d.formatValue(n.Total),
		units.Ratio.Format(float64(n.Weight)/float64(d.root.Weight)))
	if d.Difference {
		tooltip += ", was " + d.formatValue(n.Base)
	}
	y := svgHeadingHeight + row*svgRowHeight
	fmt.Fprintf(&d.boxes, `<g><title>%s</title><rect x="%.1f" y="%d" width="%.1f" height="%d" rx="2" fill="%s"/>`,
		escapeXML(tooltip), x, y, max(width-0.7, svgMinBoxWidth), svgRowHeight-1, d.getFillColor(n))
	if maxLabelLength := int((width - 6) / svgCharacterWidth); maxLabelLength >= 3 {
		if runes := []rune(label); len(runes) > maxLabelLength {
			label = string(runes[:maxLabelLength-1]) + "…"
		}
		fmt.Fprintf(&d.boxes, `<text x="%.1f" y="%d">%s</text>`, x+3, y+12, escapeXML(label))
	}
	d.boxes.WriteString("</g>\n")
	for _, child := range n.Children() {
		if d.getWidth(child) >= svgMinBoxWidth {
			d.drawNode(child, x)
		}
		x += d.getWidth(child)
	}
}

func (d *flameRenderer) getWidth(n *Node) float64 {
	// A sum that overflowed must not make a box wider than the drawing.
	return (svgWidth - 2*svgMargin) * min(1, float64(n.Weight)/float64(d.root.Weight))
}

func (d *flameRenderer) formatValue(v int64) string {
	return units.Unit(d.Type.Unit).Format(float64(v))
}

// getFillColor gives each package a color that is the same in every drawing: warm for the service's own code, green
// for its dependencies and blue for the standard library.
func (d *flameRenderer) getFillColor(n *Node) string {
	if d.Difference {
		change, hue := float64(n.Total-n.Base)/float64(max(n.Weight, abs(n.Base))), 4
		if change < 0 {
			change, hue = -change, 215
		}
		change = min(change, 1)
		return fmt.Sprintf("hsl(%d,%.0f%%,%.0f%%)", hue, min(85, 400*change), 90-24*change)
	}
	if n.Parent == nil {
		return "#d6d3d1"
	}
	hash := fnv.New32a()
	hash.Write([]byte(n.Frame.Package()))
	hueOffset, lightness := hash.Sum32()%45, 70+hash.Sum32()/45%10
	switch n.Frame.Origin() {
	case Application:
		return fmt.Sprintf("hsl(%d,90%%,%d%%)", 8+hueOffset, lightness-4)
	case Standard:
		return fmt.Sprintf("hsl(%d,42%%,%d%%)", 190+hueOffset, lightness+6)
	default:
		return fmt.Sprintf("hsl(%d,45%%,%d%%)", 100+hueOffset, lightness)
	}
}

func escapeXML(s string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(sanitize.Line(s))) // a Builder never fails
	return b.String()
}
