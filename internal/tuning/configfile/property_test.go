package configfile

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Each generated file contains placeholder once. Replacing it with the old text gives the input, and with the new
// text the expected output, byte for byte.
const placeholder = "\x00"

type fileGenerator struct {
	*rand.Rand
	lines []string
}

func (w *fileGenerator) chooseOption(choices ...string) string { return choices[w.IntN(len(choices))] }

func (w *fileGenerator) addLine(indent int, line string) {
	w.lines = append(w.lines, strings.Repeat(" ", indent)+line)
}

func (w *fileGenerator) generateComment() string {
	return w.chooseOption("", "", " # GOGC=7", "   # née \"x")
}

// addBlanksAndComments adds blank lines, and comments no deeper than indent.
func (w *fileGenerator) addBlanksAndComments(indent int) {
	for range w.IntN(3) {
		w.addLine(w.IntN(indent+1), w.chooseOption("", "# value: 9", "#GOGC=1 {{"))
	}
}

// generateTexts returns the file before and after the patch, with a random line ending.
func (w *fileGenerator) generateTexts(oldText, newText string) (before, after string) {
	lineEnding := w.chooseOption("\n", "\r\n", "\r")
	text := strings.Join(w.lines, "\n") + w.chooseOption("", "\n", "\n\n")
	return strings.ReplaceAll(strings.Replace(text, placeholder, oldText, 1), "\n", lineEnding),
		strings.ReplaceAll(strings.Replace(text, placeholder, newText, 1), "\n", lineEnding)
}

func (w *fileGenerator) checkPatch(t *testing.T, path, oldText, newText string, selector Selector) {
	t.Helper()
	before, after := w.generateTexts(oldText, newText)
	checkPatchedText(t, path, before, after, selector)
}

func checkPatchedText(t *testing.T, path, before, expected string, selector Selector) {
	t.Helper()
	edit := &Edit{Path: path, file: textFile{text: before}, variables: []variable{{"GOGC", "400"}}}
	if err := edit.setVariables(selector); err != nil {
		t.Fatalf("%v in\n%q", err, before)
	}
	diff := cmp.Diff(expected, edit.newText)
	if diff != "" {
		t.Fatalf("%q\n%s", before, diff)
	}
}

func TestOnlyTheValueChangesInDotenv(t *testing.T) {
	for seed := range uint64(500) {
		w := &fileGenerator{Rand: rand.New(rand.NewPCG(seed, 1))}
		targetIndex := w.IntN(6)
		for i := range 6 {
			w.addBlanksAndComments(2)
			name, quote := w.chooseOption("A", "GOGC_X", "XGOGC", "gogc"), w.chooseOption("", `"`, "'")
			value := w.chooseOption("", "1", "a#b", "${B}", "GOGC=5", "ünï")
			if quote != "" {
				value += w.chooseOption("", " # not a comment", "\nGOGC=3\n")
			}
			comment := w.generateComment()
			if i == targetIndex {
				name, value, comment = "GOGC", placeholder, ""
			}
			w.addLine(w.IntN(2), w.chooseOption("", "export ")+name+w.chooseOption("=", " =")+quote+value+quote+comment)
		}
		w.checkPatch(t, ".env", w.chooseOption("", "100", "off"), "400", Selector{})
	}
}

func TestOnlyTheValueChangesInManifest(t *testing.T) {
	for seed := range uint64(500) {
		w := &fileGenerator{Rand: rand.New(rand.NewPCG(seed, 2))}
		var oldText, newText string
		workload, targetContainer := w.IntN(3), w.IntN(3)
		for d := range 3 {
			w.addLine(0, "---"+w.generateComment())
			w.addLine(0, fmt.Sprintf("metadata: {name: w%d}", d))
			indent, dashIndent := w.addPodSpec(), 2*w.IntN(2)
			w.addLine(indent, "containers:")
			for c := range 3 {
				w.addBlanksAndComments(indent)
				w.addLine(indent+dashIndent, fmt.Sprintf("- name: c%d", c))
				a, b := w.addContainer(indent+dashIndent+2, dashIndent, d == workload && c == targetContainer)
				if b != "" {
					oldText, newText = a, b
				}
			}
			w.addBlanksAndComments(indent)
		}
		w.checkPatch(t, "m.yaml", oldText, newText,
			Selector{Name: fmt.Sprint("w", workload), Container: fmt.Sprint("c", targetContainer)})
	}
}

func (w *fileGenerator) addPodSpec() (indent int) {
	variant, step := w.IntN(len(podSpecPaths)), 2+2*w.IntN(2)
	w.addLine(0, "kind: "+[]string{"Pod", "Deployment", "CronJob"}[variant])
	for _, key := range podSpecPaths[variant] {
		w.addLine(indent, key+":"+w.generateComment())
		indent += step
	}
	return indent
}

// addContainer adds a container that has the variable, has an env without it, or has no env.
func (w *fileGenerator) addContainer(indent, dashIndent int, isTarget bool) (oldText, newText string) {
	pad := "\n" + strings.Repeat(" ", indent)
	itemPad := pad + strings.Repeat(" ", dashIndent)
	w.addLine(indent, w.chooseOption("image: x", "args: [a,"+pad+"  b]",
		"args:"+pad+"- |-"+pad+"  GOGC"+pad+"  # in a script"))
	value, quote, variant := "7", w.chooseOption(`"`, "'"), w.IntN(3)
	if variant > 0 {
		w.addLine(indent, "env:"+w.generateComment())
		w.addLine(indent+dashIndent,
			"- name: A"+itemPad+"  value: "+w.chooseOption("GOGC", "'{{ x }}'", ">-"+itemPad+"    a\n"+itemPad+"    b"))
	}
	switch {
	case variant == 2:
		if isTarget {
			value, oldText, newText = placeholder, w.chooseOption("100", "off", ""), "400"
		}
		w.addBlanksAndComments(indent)
		value = "value: " + quote + value + quote
		w.addLine(indent+dashIndent, w.chooseOption("- name: GOGC"+itemPad+"  "+value,
			"- "+value+itemPad+"  name: 'GOGC'", "- {é: ü, name: GOGC, "+value+"}")+w.generateComment())
	case isTarget:
		w.lines[len(w.lines)-1] += placeholder
		newText = map[int]string{0: pad + "env:"}[variant] + itemPad + "- name: GOGC" + itemPad + `  value: "400"`
	}
	return oldText, newText
}
