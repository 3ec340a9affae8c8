package views

import (
	"fmt"
	"testing"

	"github.com/charmbracelet/x/exp/golden"
)

func TestGolden(t *testing.T) {
	d := newDriver(t, withFixedVerdict, checkout)
	for name, keys := range map[string]string{
		"overview": "1", "finding": "1 enter", "scheduler": "2", "goroutines": "3", "stack": "3 enter", "pools": "4",
		"memory":    "5",
		"checklist": "7", "endpoints": "0", "help": "3 ?", "rewound": "b { {",
		"palette": "3 :", "palette-query": ": p o o l",
	} {
		for _, dimensions := range [][2]int{{80, 24}, {160, 45}} {
			t.Run(fmt.Sprintf("%s-%dx%d", name, dimensions[0], dimensions[1]), func(t *testing.T) {
				d.restart(Config{IsAttached: true})
				d.resize(dimensions[0], dimensions[1])
				golden.RequireEqual(t, d.pressKeys(keys)+"\n")
			})
		}
	}
}
