package format

import (
	"testing"

	"github.com/workbench/workbench/profiles"
)

func TestFrameCellKeepsLineAndSuffix(t *testing.T) {
	cell := FrameCell{
		Frame:  profiles.Frame{Function: "example.com/shop.(*store).saveOrder", File: "/src/orders.go", Line: 41},
		Suffix: "#2",
	}
	for width, expected := range map[int]string{
		40: "shop.(*store).saveOrder orders.go:41 #2", 30: "shop.(*store).saveOrder:41 #2",
		25: "store.saveOrder:41 #2", 15: "saveOrder:41 #2", 12: "saveO…:41 #2",
	} {
		if actual := cell.FitToWidth(width).String(); actual != expected {
			t.Errorf("FitToWidth(%d) is %q, expected %q", width, actual, expected)
		}
	}
}
