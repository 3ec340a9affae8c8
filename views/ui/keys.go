package ui

import (
	"slices"
	"strings"
)

// Binding ties keys to an action. The same value gives the footer and the help.
type Binding struct {
	// Keys are as Bubble Tea formats them: "j", "G", "enter", "space", "ctrl+d".
	Keys []string
	// Label is a word or two for the footer. A binding without one is only in the help.
	Label string
	// Help is a phrase for the help. A binding with neither Label nor Help is not listed.
	Help   string
	Action func()
}

// Bind makes a binding from keys separated by spaces. The first is the one shown in the footer.
func Bind(keys, label, help string, action func()) Binding {
	return Binding{strings.Fields(keys), label, help, action}
}

// DispatchKey runs the first binding that has the key, and reports whether there was one.
func DispatchKey(bindings []Binding, key string) bool {
	i := slices.IndexFunc(bindings, func(b Binding) bool { return slices.Contains(b.Keys, key) })
	if i >= 0 {
		bindings[i].Action()
	}
	return i >= 0
}

// RemoveShadowed omits of each binding the keys that an earlier one takes.
func RemoveShadowed(bindings []Binding) (effectiveBindings []Binding) {
	var boundKeys []string
	for _, b := range bindings {
		b.Keys = slices.DeleteFunc(slices.Clone(b.Keys), func(key string) bool {
			return slices.Contains(boundKeys, key)
		})
		if len(b.Keys) > 0 {
			boundKeys, effectiveBindings = append(boundKeys, b.Keys...), append(effectiveBindings, b)
		}
	}
	return effectiveBindings
}

var keySymbols = map[string]string{"up": "↑", "down": "↓", "left": "←", "right": "→"}

// FormatKey formats a key for people.
func FormatKey(key string) string {
	if symbol, hasSymbol := keySymbols[key]; hasSymbol {
		return symbol
	}
	return key
}

// FormatKeyHint is a key with what it does, as the footer shows it.
func FormatKeyHint(key, label string) Line { return Line{{FormatKey(key), Key}, {" " + label, Muted}} }

// DrawHints draws as many labelled bindings as fit on the first row, each of which can be clicked.
func DrawHints(c Canvas, bindings []Binding) {
	x := 0
	for _, b := range bindings {
		hint := FormatKeyHint(b.Keys[0], b.Label)
		if b.Label == "" || x+hint.Width() > c.W {
			continue
		}
		c.Sub(x, 0, hint.Width(), 1).OnClick(func(int, int) { b.Action() })
		x = c.DrawLine(x, 0, hint) + 2
	}
}
