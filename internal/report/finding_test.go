package report

import (
	"slices"
	"testing"

	"github.com/workbench/workbench/internal/diagnosis"
)

func TestResolvedEffectFollowsItsCause(t *testing.T) {
	findings := groupByCause([]Finding{
		{Summary: "cause", Kind: diagnosis.PoolExhausted},
		{Summary: "unrelated", Kind: diagnosis.SlowEndpoint},
		{Summary: "effect", Kind: diagnosis.SlowEndpoint, CausedBy: diagnosis.PoolExhausted},
	})
	actual := mapSlice(findings, func(f Finding) string { return f.Summary })
	if expected := []string{"cause", "effect", "unrelated"}; !slices.Equal(actual, expected) {
		t.Errorf("the order is %q, expected %q", actual, expected)
	}
}
