package diagnosis

import (
	"slices"
	"testing"

	"github.com/workbench/workbench/profiles"
)

func TestReplicasShareAFindingUnlessItsCodeDiffers(t *testing.T) {
	newThrashFinding := func(target, function string) []Finding {
		return []Finding{{Target: target, Kind: GCThrash, Severity: Warn, Culprit: profiles.Frame{Function: function}}}
	}
	actual := MergeAcrossFleet([][]Finding{newThrashFinding("unprofiled", ""), newThrashFinding("a", "main.render"),
		nil,
		newThrashFinding("b", "main.render"), newThrashFinding("odd", "main.parse")})
	if len(actual) != 2 || actual[0].Target != "odd" || actual[1].Target != "a" ||
		!slices.Equal(actual[1].OtherTargets, []string{"unprofiled", "b"}) {
		t.Errorf("got %+v", actual)
	}
}
