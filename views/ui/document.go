package ui

import "slices"

// Page is text laid out for one width, in which some passages are links.
type Page struct {
	Width int
	lines []Line
	links []link
}

type link struct {
	startLine, endLine int
	onOpen             func()
}

// NewPage returns an empty page that fits a canvas, beside a Document's cursor and scroll bar.
func NewPage(c Canvas) *Page { return &Page{Width: c.W - 3} }

// Add adds lines as they are.
func (p *Page) Add(lines ...Line) { p.lines = append(p.lines, lines...) }

// AddText adds a wrapped paragraph, unless it is empty.
func (p *Page) AddText(paragraph Line) {
	if paragraph.Width() > 0 {
		p.Add(Wrap(paragraph, p.Width)...)
	}
}

// AddField adds a paragraph beside its name, unless it is empty.
func (p *Page) AddField(name string, paragraph Line) {
	if paragraph.Width() > 0 {
		p.Add(WrapIndented(Muted.F("%-11s", name), paragraph, p.Width)...)
	}
}

// AddHeading starts a section.
func (p *Page) AddHeading(title string) {
	if len(p.lines) > 0 {
		p.Add(nil)
	}
	p.Add(Accent.Bold().S(title))
}

// AddLink adds lines that the cursor can rest on. With a nil onOpen they are only text.
func (p *Page) AddLink(lines []Line, onOpen func()) {
	if onOpen != nil {
		p.links = append(p.links, link{len(p.lines), len(p.lines) + len(lines), onOpen})
	}
	p.Add(lines...)
}

// Lines returns all that was added.
func (p *Page) Lines() []Line { return p.lines }

// Document shows a Page, with a cursor that moves from link to link. The zero Document is ready to use.
type Document struct {
	// IsBlurred hides the cursor, for a document that does not have focus.
	IsBlurred bool

	pager          Pager
	links          []link
	cursor, height int
}

// Draw draws the part of the page that is in view.
func (d *Document) Draw(c Canvas, page *Page) {
	d.links, d.height, d.cursor = page.links, c.H, max(0, min(d.cursor, len(page.links)-1))
	d.pager.Draw(c.Sub(1, 0, c.W, c.H), page.lines)
	if !d.isLinkVisible(d.cursor) {
		for i := range d.links {
			if d.isLinkVisible(i) && (!d.isLinkVisible(d.cursor) || i < d.cursor && d.isLinkVisible(i+1)) {
				d.cursor = i
			}
		}
	}
	for i, l := range d.links {
		area := c.Sub(0, l.startLine-d.pager.ScrollOffset, c.W-1, l.endLine-l.startLine)
		area.OnClick(func(int, int) { d.cursor = i; l.onOpen() })
		if i == d.cursor && !d.IsBlurred {
			area.Sub(0, 0, 1, area.H).FillArea(cursorSymbol, Key)
			area.MarkSelected()
		}
	}
}

func (d *Document) isLinkVisible(i int) bool {
	return i >= 0 && i < len(d.links) && d.links[i].endLine > d.pager.ScrollOffset &&
		d.links[i].startLine < d.pager.ScrollOffset+d.height
}

// moveCursor goes to the next link if that is in view, and otherwise scrolls, so that no text is skipped.
func (d *Document) moveCursor(delta int) {
	if d.isLinkVisible(d.cursor + delta) {
		d.cursor += delta
	} else {
		d.pager.Scroll(delta)
	}
}

// Keys returns the bindings that move, and Enter while the cursor is on a link.
func (d *Document) Keys() []Binding {
	keys := []Binding{Bind("down j", "", "down", func() { d.moveCursor(1) }),
		Bind("up k", "", "up", func() { d.moveCursor(-1) })}
	if d.isLinkVisible(d.cursor) {
		keys = append(keys, Bind("enter", "open", "open what is under the cursor", d.links[d.cursor].onOpen))
	}
	return slices.Concat(keys, d.pager.Keys())
}

// Cursor returns the index of the link under the cursor.
func (d *Document) Cursor() int { return d.cursor }
