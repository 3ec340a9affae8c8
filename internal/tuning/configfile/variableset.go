package configfile

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// yamlFormat describes how one tool reads the variables in a YAML file.
type yamlFormat struct {
	// noun names a set of variables in errors.
	noun string
	// allowsNumbers is true if a value in a mapping may be a YAML number.
	allowsNumbers bool
	// stripsQuotes is true if the quotes in NAME="value" are not part of the value.
	stripsQuotes bool
	// isCompose is true if "$$" is a literal "$", and a name without a value is inherited from the environment.
	isCompose bool
	// checkVariable returns an error if setting the variable would be invalid or ineffective, and adds notes to e.
	checkVariable func(e *Edit, location variableLocation) error
}

// variableSet is a YAML collection that holds one program's variables.
type variableSet struct {
	Selector
	format *yamlFormat
	layout layout
	// description names the set in a sentence, as in "container app of deployment/shop".
	description     string
	isInitContainer bool
	// ancestors lists the nodes from the document to the mapping that owns the collection.
	ancestors []*yaml.Node
	// keyName is the collection's key in its owner. key and collection are nil if the owner does not have it yet.
	keyName         string
	key, collection *yaml.Node
	// indent is the indentation of a new collection, relative to its key.
	indent int
	// valueKey is set if one key of the collection holds the value, whatever the variable's name.
	valueKey string
	// snippetKeys are the keys under which a snippet nests the variables.
	snippetKeys []string
}

const defaultIndent = 2

// newVariableSet returns the set under keyName in the last of ancestors.
func newVariableSet(format *yamlFormat, setLayout layout, ancestors []*yaml.Node, keyName string) variableSet {
	set := variableSet{
		format: format, layout: setLayout, ancestors: ancestors, keyName: keyName, indent: defaultIndent,
		snippetKeys: []string{keyName},
	}
	set.key, set.collection = findEntry(set.getOwner(), keyName)
	return set
}

func (s variableSet) getOwner() *yaml.Node { return s.ancestors[len(s.ancestors)-1] }

func (s variableSet) allowsNumbers() bool { return s.format.allowsNumbers && s.layout == nameMapping }

// isIndirect reports whether text contains a template action or a reference to another variable.
func (s variableSet) isIndirect(text string) bool {
	if s.format.isCompose {
		text = strings.ReplaceAll(text, "$$", "")
	}
	return templatePattern.MatchString(text)
}

// layout is the YAML structure of a set of variables.
type layout int

const (
	nameValueList  layout = iota // - {name: GOGC, value: "400"}
	nameMapping                  // GOGC: "400"
	assignmentList               // - GOGC=400
	unknownLayout                // a Helm value that is null, or that is not a set of variables
)

func (l layout) getNodeKind() yaml.Kind {
	if l == nameMapping {
		return yaml.MappingNode
	}
	return yaml.SequenceNode
}

// formatBlock returns the lines of v in block style.
func (l layout) formatBlock(v variable) []string {
	switch l {
	case nameMapping:
		return []string{formatName(v.name) + ": " + strconv.Quote(v.value)}
	case assignmentList:
		return []string{"- " + v.name + "=" + v.value}
	default:
		return []string{"- name: " + formatName(v.name), "  value: " + strconv.Quote(v.value)}
	}
}

// formatFlow returns v in flow style. The result is valid JSON, since the file may be JSON.
func (l layout) formatFlow(v variable) string {
	name, value := strconv.Quote(v.name), strconv.Quote(v.value)
	switch l {
	case nameMapping:
		return name + ": " + value
	case assignmentList:
		return strconv.Quote(v.name + "=" + v.value)
	default:
		return `{"name": ` + name + `, "value": ` + value + `}`
	}
}

// formatName quotes the variable names that YAML 1.1 reads as a boolean or null.
func formatName(name string) string {
	switch name {
	case "Y", "N", "YES", "NO", "ON", "OFF", "TRUE", "FALSE", "NULL":
		return strconv.Quote(name)
	}
	return name
}

func indentLines(width int, lines []string) []string {
	indentedLines := make([]string, len(lines))
	for i, line := range lines {
		indentedLines[i] = strings.Repeat(" ", width) + line
	}
	return indentedLines
}
