package manual_test

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/test/testenv"
)

const modulePrefix = "github.com/workbench/workbench/"

// typeID names a type by its package's directory in the module. The JSON page reads types from the source, since
// reflection has no comments and cannot reach unexported types.
type typeID struct{ directory, name string }

// linksByType has the string types whose values are not one block of constants.
var linksByType = map[typeID]string{
	{"internal/diagnosis", "Kind"}: "[finding kind](findings.md)",
	{"internal/history", "Metric"}: "[metric name](#metric-names)",
	{"internal/history", "Source"}: "string",
}

// titlesByType names the objects whose Go name is unexported, or is ambiguous without its package.
var titlesByType = map[typeID]string{
	{"internal/report", "Report"}:       "check",
	{"internal/top", "jsonRanking"}:     "top",
	{"internal/cli", "processListJSON"}: "ps",
	{"internal/watch", "Event"}:         "watch",
	{"internal/top", "jsonRow"}:         "Row",
	{"internal/top", "source"}:          "BundleProcess",
	{"internal/compare", "Change"}:      "Difference",
	{"probes/process", "Summary"}:       "Process",
}

func writeJSONPage(t *testing.T, w io.Writer) {
	fmt.Fprint(w, "`check`, `top` and `ps` print one object with `--format json`. `watch` prints one on each line. "+
		"[Tuning](tuning.md#commands) has the output of `tune`.\n\n"+
		"New fields may appear in any release. Values are in base units, and times are in RFC 3339. "+
		"A field marked ? is absent when it is unknown, empty or false.\n")
	s := &schemaWriter{t: t, w: w, packages: map[string]*sourcePackage{}}
	for _, root := range []typeID{{"internal/report", "Report"}, {"internal/top", "jsonRanking"},
		{"internal/cli", "processListJSON"}, {"internal/watch", "Event"}} {
		first := len(s.objects)
		s.objects = append(s.objects, root)
		for i := first; i < len(s.objects); i++ {
			heading := "###"
			if i == first {
				heading = "##"
			}
			fmt.Fprintf(w, "\n%s %s\n\n| Field | Type | Meaning |\n|---|---|---|\n", heading, getTitle(s.objects[i]))
			s.writeFields(s.objects[i], false)
		}
	}
	fmt.Fprint(w, "\n## Metric names\n\nA name ends in its unit, and `_ratio` is a fraction of 1. "+
		"`gomemlimit_bytes` is 0 for no limit, and `gogc_percent` is -1 for off.\n\n")
	fmt.Fprintln(w, formatCodeList(history.ListMetrics()))
}

func getTitle(id typeID) string { return cmp.Or(titlesByType[id], id.name) }

type schemaWriter struct {
	t        *testing.T
	w        io.Writer
	packages map[string]*sourcePackage
	// objects lists the struct types that have a section or are queued for one.
	objects []typeID
}

// commentPrefixPattern matches the field name and the verb that start a doc comment.
var commentPrefixPattern = regexp.MustCompile(`^\w+ ((is|has|holds|lists|gives|says) )?`)

func (s *schemaWriter) writeFields(id typeID, isOptional bool) {
	for _, field := range s.loadPackage(id.directory).types[id.name].(*ast.StructType).Fields.List {
		if field.Names == nil {
			_, isPointer := field.Type.(*ast.StarExpr)
			s.writeFields(s.resolveType(id.directory, field.Type), isOptional || isPointer)
			continue
		}
		goName, tag := field.Names[0].Name, ""
		if field.Tag != nil {
			tag = reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json")
		}
		if !ast.IsExported(goName) || tag == "-" {
			continue
		}
		name, options, _ := strings.Cut(tag, ",")
		comment := strings.Join(strings.Fields(field.Doc.Text()), " ")
		if name == "" || !strings.HasPrefix(comment, goName+" ") {
			s.t.Errorf("%s: %s.%s needs a json tag, and a doc comment that starts with its name", id.directory, id.name,
				goName)
			continue
		}
		name = "`" + name + "`"
		if isOptional || strings.Contains(options, "omit") {
			name += "?"
		}
		fmt.Fprintf(s.w, "| %s | %s | %s |\n", name, s.formatType(id.directory, field.Type),
			formatCell(commentPrefixPattern.ReplaceAllString(comment, "")))
	}
}

// formatType returns the JSON type of expression, and queues a section for each struct type in it.
func (s *schemaWriter) formatType(directory string, expression ast.Expr) string {
	switch e := expression.(type) {
	case *ast.StarExpr:
		return s.formatType(directory, e.X)
	case *ast.ArrayType:
		return "array of " + s.formatType(directory, e.Elt)
	case *ast.MapType:
		return "map from " + s.formatType(directory, e.Key) + " to " + s.formatType(directory, e.Value)
	}
	if name, isBasic := map[string]string{"string": "string", "bool": "boolean", "float64": "number", "int": "integer",
		"int64": "integer", "uint64": "integer", "time.Time": "time"}[types.ExprString(expression)]; isBasic {
		return name
	}
	id := s.resolveType(directory, expression)
	source := s.loadPackage(id.directory)
	if _, isStruct := source.types[id.name].(*ast.StructType); !isStruct {
		return cmp.Or(linksByType[id], formatCodeList(source.constants[id.name]),
			s.formatType(id.directory, source.types[id.name]))
	}
	if !slices.Contains(s.objects, id) {
		s.objects = append(s.objects, id)
	}
	return fmt.Sprintf("[%s](#%s)", getTitle(id), strings.ToLower(getTitle(id)))
}

func (s *schemaWriter) resolveType(directory string, expression ast.Expr) typeID {
	id := typeID{directory, strings.TrimPrefix(types.ExprString(expression), "*")}
	if qualifier, name, isImported := strings.Cut(id.name, "."); isImported {
		id = typeID{s.loadPackage(directory).imports[qualifier], name}
	}
	if s.loadPackage(id.directory).types[id.name] == nil {
		s.t.Fatalf("%s: the JSON page does not support the type %q", directory, types.ExprString(expression))
	}
	return id
}

type sourcePackage struct {
	types map[string]ast.Expr
	// constants has the string constants of each type, and imports the directory of each imported package.
	constants map[string][]string
	imports   map[string]string
}

func (s *schemaWriter) loadPackage(directory string) *sourcePackage {
	if source := s.packages[directory]; source != nil {
		return source
	}
	source := &sourcePackage{map[string]ast.Expr{}, map[string][]string{}, map[string]string{}}
	s.packages[directory] = source
	paths, _ := filepath.Glob(filepath.Join(testenv.FindModuleRoot(s.t), directory, "*.go"))
	for _, filePath := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), filePath, nil, parser.ParseComments)
		if err != nil {
			s.t.Fatal(err)
		}
		ast.Inspect(file, source.addDeclaration)
	}
	return source
}

// addDeclaration is an ast.Inspect callback that records package-level declarations.
func (p *sourcePackage) addDeclaration(node ast.Node) bool {
	switch n := node.(type) {
	case *ast.FuncDecl:
		return false
	case *ast.ImportSpec:
		if directory, isOurs := strings.CutPrefix(strings.Trim(n.Path.Value, `"`), modulePrefix); isOurs {
			p.imports[path.Base(directory)] = directory
		}
	case *ast.TypeSpec:
		p.types[n.Name.Name] = n.Type
	case *ast.ValueSpec:
		if typeName, isNamed := n.Type.(*ast.Ident); isNamed && len(n.Values) == 1 {
			if value, err := strconv.Unquote(types.ExprString(n.Values[0])); err == nil {
				p.constants[typeName.Name] = append(p.constants[typeName.Name], value)
			}
		}
	}
	return true
}
