package ui

var asciiSymbols = func() map[rune]rune {
	symbols := map[rune]rune{}
	for asciiRune, unicodeSymbols := range map[rune]string{
		'+': "╭╮╰╯┌┐└┘├┤┬┴┼✓±", '-': "─╌┄—–−", '=': "━═▄▅▒≡", '|': "│┃┊╎▏▕▎▌▐‖", '#': "█▇▆▓■▉▊▋▀≠",
		'_': "▁▂", '.': "·…░▃", 'x': "✗×", '*': "●•◆★¶", 'o': "○◇◌", '>': "→▍▸▶›≥»↳", '<': "←◂◀‹≤«",
		'^': "↑▲▴", 'v': "↓▼▾", ' ': "\u00a0", 'u': "µ", '~': "≈", 'R': "↻", 'd': "Δ", '"': "“”", '\'': "‘’",
	} {
		for _, r := range unicodeSymbols {
			symbols[r] = asciiRune
		}
	}
	return symbols
}()

// toASCII returns the nearest ASCII character, so that a layout keeps its width.
func toASCII(r rune) rune {
	if r < 0x7f {
		return r
	}
	if asciiRune, isKnown := asciiSymbols[r]; isKnown {
		return asciiRune
	}
	return '?'
}
