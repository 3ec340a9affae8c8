package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/workbench/workbench/internal/demo"
)

const checkoutRoot = "../.."

func TestComputeScore(t *testing.T) {
	const (
		pool  = `{"kind":"pool-exhausted","severity":"fail","culprit":{"function":"a.b/shop.(*store).save.func1.2"}}`
		other = `{"kind":"pool-exhausted","severity":"fail","culprit":{"function":"main.load"}}`
		gc    = `{"kind":"gc-thrash","severity":"warn","culprit":{"function":"main.render"}}`
		note  = `{"kind":"gc-thrash","severity":"info","culprit":{"function":"main.render"}}`
	)
	poolFault := expectation{[]string{"pool-exhausted"}, []string{"save"}}
	singleCase := testCase{expected: []expectation{poolFault}}
	pairCase := testCase{expected: []expectation{poolFault, {[]string{"gc-thrash"}, []string{"render"}}}}
	for _, test := range []struct {
		testCase
		report, text string
	}{
		{singleCase, `"findings":[` + pool + `,` + gc + `]`, "✓ pool-exhausted in save; gc-thrash in render"},
		{singleCase, `"findings":[` + note + `],"past_findings":[` + pool + `]`, "✓ pool-exhausted in save"},
		{singleCase, `"findings":[` + gc + `,` + pool + `]`, "✗ gc-thrash in render; pool-exhausted in save"},
		{singleCase, `"findings":[` + other + `]`, "✗ pool-exhausted in load"},
		{singleCase, `"findings":[` + note + `]`, "✗ gc-thrash in render (info)"},
		{pairCase, `"findings":[` + gc + `,` + pool + `]`, "✓ gc-thrash in render; pool-exhausted in save"},
		{pairCase, `"findings":[` + pool + `,` + note + `]`, "✗ pool-exhausted in save"},
		{testCase{}, `"verdict":"ok","findings":[` + note + `]`, "✓ ok"},
		{testCase{}, `"verdict":"ok","past_findings":[` + gc + `]`, "✗ gc-thrash in render"},
		{testCase{}, `"verdict":"inconclusive"`, "✗ inconclusive"},
		{testCase{}, `"verdict":"warn","targets":[{"checklist":[{"id":"timers","status":"warn"}]}]`, "✗ timers warn"},
	} {
		r := run{testCase: test.testCase}
		if err := json.Unmarshal([]byte("{"+test.report+"}"), &r.report); err != nil {
			t.Fatal(err)
		}
		actual := r.computeScore()
		if actual.text != test.text || actual.isCorrect != strings.HasPrefix(test.text, "✓") {
			t.Errorf("%s: got %+v, expected %s", test.report, actual, test.text)
		}
	}
}

func TestEveryDemoScenarioHasExpectation(t *testing.T) {
	cases, err := loadCases(checkoutRoot)
	if err != nil {
		t.Fatal(err)
	}
	for _, scenario := range demo.ListScenarios() {
		if !slices.ContainsFunc(cases, func(c testCase) bool { return c.getName() == "demo."+scenario.Name }) {
			t.Errorf("%s has no row in expected.tsv", scenario.Name)
		}
	}
}
