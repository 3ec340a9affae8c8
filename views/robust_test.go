package views

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/workbench/workbench/views/ui"
	"github.com/workbench/workbench/views/ui/uitest"
)

const controlText = "\x1b]0;title\a\x1b[2J\u009b31m\r\n\u202e漢字e\u0301👩‍👩‍👧\xff"

var styleCode = regexp.MustCompile("\x1b\\[[0-9;:]*m")

// assertFrameValid fails unless the frame fits the terminal and holds nothing but text and styles.
func (d *driver) assertFrameValid() {
	d.Helper()
	lines := strings.Split(styleCode.ReplaceAllString(d.View().Content, ""), "\n")
	if len(lines) > max(1, d.height) {
		d.Fatalf("%d lines on a terminal of %d", len(lines), d.height)
	}
	for _, line := range lines {
		if lipgloss.Width(line) > d.width {
			d.Fatalf("a line is wider than %d: %q", d.width, line)
		}
		if strings.ContainsFunc(line, func(r rune) bool {
			return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) ||
				d.config.Theme.ASCII && r > unicode.MaxASCII
		}) {
			d.Fatalf("a line is not plain text: %q", line)
		}
	}
}

func TestEscapeSequencesAreSanitized(t *testing.T) {
	d := newDriver(t, keepDiagnosis, fakeService{name: "host" + controlText, durationSeconds: 40, suffix: controlText})
	d.resize(200, 50)
	d.pressKeys("P")
	d.paste(controlText)
	for _, keys := range []string{"enter", "enter", "esc 3", "enter", "c", "esc 4", "5", "enter", "7", "H",
		"esc : s a v e O"} {
		d.assertContains(d.pressKeys(keys), "\ufffd]0;title")
		d.assertFrameValid()
	}
}

func TestRandomKeysAtAnySize(t *testing.T) {
	keys := strings.Fields("1 2 3 4 5 6 7 8 9 0 tab shift+tab enter enter enter esc esc esc " +
		"space up down down left right pgup pgdown " +
		"g G j k h l / n N o i d v c e s t a y x w m u f r b F T H P @ . , [ [ ] { } + - ? : : backspace")
	agentlessService := fakeService{name: "stock:1", durationSeconds: 12, hasNoAgent: true}
	for seed, services := range [][]fakeService{{{name: checkout.name, durationSeconds: 30, suffix: controlText}},
		{checkout, agentlessService}, {agentlessService}, {}} {
		random := rand.New(rand.NewPCG(uint64(seed), 1))
		d := newDriver(t, keepDiagnosis, services...)
		for step := range 500 {
			x, y := random.IntN(d.width+1), random.IntN(d.height+1)
			switch choice := random.IntN(100); {
			case step == 400:
				d.failProbe(60, controlText, controlText)
			case choice < 3:
				d.resize(1+random.IntN(45), 1+random.IntN(14))
			case choice < 9:
				d.config.Theme = ui.Theme{IsLight: choice%2 == 0, IsMonochrome: choice%3 == 0, ASCII: choice == 4}
				d.resize(40+random.IntN(130), 10+random.IntN(40))
			case choice < 18:
				d.sendMessage(tea.MouseClickMsg{X: x, Y: y, Button: tea.MouseLeft})
			case choice < 22:
				d.sendMessage(tea.MouseWheelMsg{X: x, Y: y, Button: tea.MouseWheelUp + tea.MouseButton(choice%2)})
			case choice < 24:
				d.paste(controlText)
			default:
				d.sendMessage(uitest.Key(keys[random.IntN(len(keys))]))
			}
			d.assertFrameValid()
		}
	}
}

func TestSingleCellTerminalShowsVerdict(t *testing.T) {
	d := newDriver(t, withFixedVerdict, checkout)
	if actual := d.resize(1, 1); actual != "✗" {
		t.Errorf("screen is %q, expected ✗", actual)
	}
}

func TestASCIIModeMapsEverySymbol(t *testing.T) {
	d := newDriver(t, withFixedVerdict, checkout)
	for _, keys := range []string{"1", "enter", "2", "3", "4", "5", "7", "b [ 1 esc", "?", "esc :"} {
		d.config.Theme.ASCII = false
		questionMarkCount := strings.Count(d.pressKeys(keys), "?")
		d.config.Theme.ASCII = true
		if screen := d.sendUpdate(); strings.Count(screen, "?") != questionMarkCount {
			t.Errorf("after %q, a symbol became a question mark:\n%s", keys, screen)
		}
	}
}

func TestNoColorOmitsColorSequences(t *testing.T) {
	d := newDriver(t, withFixedVerdict, checkout)
	d.config.Theme.IsMonochrome = true
	for _, key := range []string{"1", "2", "3", "4", "5", "7"} {
		d.pressKeys(key)
		if code := regexp.MustCompile("\x1b\\[[0-9;]*[34]8;").FindString(d.View().Content); code != "" {
			t.Errorf("screen %s has the colour %q", key, code)
		}
	}
}
