package configfile

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// formatGenerators holds a generator for each file name. It sets GOGC for "shop", and returns the placeholder's texts.
var formatGenerators = map[string]func(w *fileGenerator) (oldText, newText string, selector Selector){
	"values.yaml":        (*fileGenerator).generateValues,
	"configmap.yaml":     (*fileGenerator).generateConfigMaps,
	"kustomization.yaml": (*fileGenerator).generateKustomization,
	"compose.yaml":       (*fileGenerator).generateComposeFile,
	"shop.service":       (*fileGenerator).generateUnit,
}

func generatePatchCase(fileName string, seed uint64) patchCase {
	w := &fileGenerator{Rand: rand.New(rand.NewPCG(seed, 3))}
	oldText, newText, selector := formatGenerators[fileName](w)
	template, _ := w.generateTexts("«"+oldText+"→"+newText+"»", "")
	return patchCase{name: fmt.Sprint("seed ", seed), template: template, selector: selector}
}

func TestOnlyTheValueChangesInEachFormat(t *testing.T) {
	for fileName := range formatGenerators {
		for seed := range uint64(300) {
			c := generatePatchCase(fileName, seed)
			before, after := c.expandTemplate()
			checkPatchedText(t, fileName, before, after, c.selector)
		}
	}
}

// shuffleNames returns target among two other names, in random order.
func (w *fileGenerator) shuffleNames(target string, others ...string) []string {
	names := append([]string{target}, others...)
	w.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names
}

// addVariables adds a block collection. If isTarget is true, the placeholder is GOGC's value or follows the last entry.
func (w *fileGenerator) addVariables(indent int, setLayout layout, isTarget bool) (oldText, newText string) {
	pad, hasVariable := "\n"+strings.Repeat(" ", indent), w.IntN(2) == 0
	for _, name := range w.shuffleNames("GOGC", "GOGC_X", "XGOGC") {
		quote, value := w.chooseOption(`"`, "'"), w.chooseOption("a", "GOGC=7", "ünï", "a#b")
		switch {
		case name == "GOGC" && !hasVariable:
			continue
		case name == "GOGC" && isTarget:
			value, oldText, newText = placeholder, w.chooseOption("100", "off", ""), "400"
		}
		w.addBlanksAndComments(indent)
		w.addLine(indent, map[layout]string{
			nameMapping:    w.chooseOption(name, quote+name+quote) + ": " + quote + value + quote,
			nameValueList:  "- name: " + name + pad + "  value: " + quote + value + quote,
			assignmentList: "- " + w.chooseOption(name+"="+value, quote+name+"="+value+quote),
		}[setLayout]+w.generateComment())
	}
	if isTarget && !hasVariable {
		w.lines[len(w.lines)-1] += placeholder
		newText = pad + map[layout]string{
			nameMapping: `GOGC: "400"`, nameValueList: "- name: GOGC" + pad + `  value: "400"`,
			assignmentList: "- GOGC=400",
		}[setLayout]
	}
	return oldText, newText
}

// addSets adds three sets of variables, of which target is patched. addHeader returns a set's indent and layout.
func (w *fileGenerator) addSets(target string, addHeader func(name string) (int, layout)) (oldText, newText string) {
	for _, name := range w.shuffleNames(target, "db", "proxy") {
		indent, setLayout := addHeader(name)
		oldPart, newPart := w.addVariables(indent, setLayout, name == target)
		oldText, newText = oldText+oldPart, newText+newPart
		w.addBlanksAndComments(0)
	}
	return oldText, newText
}

func (w *fileGenerator) generateValues() (oldText, newText string, selector Selector) {
	oldText, newText = w.addSets("env", func(name string) (int, layout) {
		w.addLine(0, name+":"+w.generateComment())
		if w.IntN(2) == 0 {
			return 2 * w.IntN(2), nameValueList
		}
		return 1 + w.IntN(4), nameMapping
	})
	return oldText, newText, Selector{ValuesPath: w.chooseOption("", "env")}
}

func (w *fileGenerator) generateConfigMaps() (oldText, newText string, selector Selector) {
	oldText, newText = w.addSets("shop", func(name string) (int, layout) {
		w.addLine(0, "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: "+name+"}\ndata:"+w.generateComment())
		return 1 + w.IntN(4), nameMapping
	})
	return oldText, newText, Selector{Name: w.chooseOption("shop", "cm/shop", "ConfigMap/shop")}
}

func (w *fileGenerator) generateKustomization() (oldText, newText string, selector Selector) {
	w.addLine(0, "configMapGenerator:")
	indent := 2 * w.IntN(2)
	oldText, newText = w.addSets("shop", func(name string) (int, layout) {
		w.addLine(indent, "- name: "+name)
		w.addLine(indent+2, "literals:"+w.generateComment())
		return indent + 2 + 2*w.IntN(2), assignmentList
	})
	return oldText, newText, Selector{Name: "shop"}
}

func (w *fileGenerator) generateComposeFile() (oldText, newText string, selector Selector) {
	w.addLine(0, "services:")
	step := 2 + 2*w.IntN(2)
	oldText, newText = w.addSets("shop", func(name string) (int, layout) {
		w.addLine(step, name+":")
		w.addLine(2*step, "image: "+w.chooseOption("a", "${IMAGE:-a}"))
		w.addLine(2*step, "environment:"+w.generateComment())
		if w.IntN(2) == 0 {
			return step * (2 + w.IntN(2)), assignmentList
		}
		return 3 * step, nameMapping
	})
	return oldText, newText, Selector{Name: w.chooseOption("shop", "service/shop")}
}

func (w *fileGenerator) generateUnit() (oldText, newText string, selector Selector) {
	w.addLine(0, "[Unit]\nDescription=GOGC=1 \\\n  Environment=GOGC=2\n"+unitHeader)
	hasVariable := w.IntN(3) > 0
	w.addLine(0, w.chooseOption("", "Environment=GOGC=3\nEnvironment=", "; Environment=GOGC=4 \\"))
	for _, name := range w.shuffleNames("GOGC", "GOGC_X", "XGOGC") {
		quote := w.chooseOption("", `"`, "'")
		value := w.chooseOption("", "%n", `\x41`, "$A", "ünï")
		if name == "GOGC" && !hasVariable {
			name = "A"
		} else if name == "GOGC" {
			value, oldText, newText = placeholder, w.chooseOption("", "100", "5%%"), "400"
		}
		otherWord := w.chooseOption("B=1", `"B=a GOGC=5"`, `B='a "GOGC=6'`, `B="\" GOGC=7"`)
		separator := w.chooseOption(" ", "\t", "\\\n", " \\\n# GOGC=8\n  ")
		w.addBlanksAndComments(2)
		w.addLine(w.IntN(2), w.chooseOption("Environment=", "Environment = ")+w.chooseOption("", otherWord+separator)+
			w.chooseOption(quote+name+"=", name+"="+quote)+value+quote+w.chooseOption("", separator+otherWord))
	}
	if !hasVariable {
		w.lines[len(w.lines)-1] += placeholder
		newText = "\nEnvironment=GOGC=400"
	}
	w.addLine(0, w.chooseOption("Nice=1", "[Install]\nWantedBy=a.target"))
	return oldText, newText, Selector{}
}
