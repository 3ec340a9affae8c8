package format

import (
	"slices"
	"testing"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

func TestDistinguishSeparatesEqualLabels(t *testing.T) {
	newStack := func(caller string) *stacks.Stack {
		return stacks.New([]profiles.Frame{{Function: "main.fetch", Line: 1}, {Function: caller, Line: 7}}, "")
	}
	rowStacks := []*stacks.Stack{newStack("main.cart"), newStack("main.search"), newStack("main.other"), nil, nil}
	actual := BuildUniqueSuffixes([]string{"a", "a", "b", "c", "c"}, rowStacks)
	expected := []string{"via cart:7", "via search:7", "", "#1", "#2"}
	if !slices.Equal(actual, expected) {
		t.Errorf("suffixes are %q, expected %q", actual, expected)
	}
}
