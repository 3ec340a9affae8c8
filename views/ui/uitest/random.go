package uitest

import (
	"math/rand/v2"

	"github.com/workbench/workbench/views/ui"
)

// SendRandomInput does one thing at random, without waiting for background work: mostly it presses a key that is bound,
// and otherwise it types, resizes, changes the theme or uses the mouse.
func (d *Driver) SendRandomInput(r *rand.Rand) {
	switch r.IntN(20) {
	case 0:
		d.W, d.H = r.IntN(220), r.IntN(60)
	case 1:
		d.Theme = ui.Theme{IsLight: r.IntN(2) == 0, IsMonochrome: r.IntN(2) == 0, ASCII: r.IntN(2) == 0}
	case 2, 3:
		d.Surface.DispatchClick(r.IntN(d.W+1), r.IntN(d.H+1))
	case 4:
		d.Surface.DispatchWheel(r.IntN(d.W+1), r.IntN(d.H+1), 1-2*r.IntN(2))
	case 5, 6:
		d.ViewContext.HandleInput(Key(string("a(.1"[r.IntN(4)])), func() []ui.Binding { return nil })
	default:
		bindings := d.screen.Keys(d.ViewContext)
		if d.ViewContext.Dialog != nil {
			bindings = d.ViewContext.DialogKeys()
		}
		if len(bindings) > 0 {
			ui.DispatchKey(bindings, bindings[r.IntN(len(bindings))].Keys[0])
		}
	}
}
