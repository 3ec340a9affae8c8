package retention

import (
	"cmp"
	"debug/dwarf"
	"regexp"
	"strings"

	"github.com/workbench/workbench/profiles"
)

// labelID indexes labelTable.names. 0 means no label.
type labelID int32

// containerLabel marks a map's internal tables, which are counted with the map.
const containerLabel labelID = 1

// labelTable names each object after the field that points to it, as in ".sessions map[string]*main.Session".
type labelTable struct {
	names []string
	// nodeLabels is indexed by node. Until assignLabels returns, the label from a pointer with no target type, such
	// as an interface, is negative, so that a typed pointer can replace it.
	nodeLabels []labelID

	graph    *graph
	labelIDs map[string]labelID
	fields   map[fieldKey]pointerField
	queue    []typedObject
	// prefetchSum keeps the compiler from removing the loads of prefetchNodes.
	prefetchSum int32
}

// typedObject is a node that holds a value of a known type at offset, or an array of them.
type typedObject struct {
	id        nodeID
	offset    uint32
	valueType dwarf.Type
	isArray   bool
}

type fieldKey struct {
	holder dwarf.Type
	offset int64
}

// pointerField describes a pointer in a type. Its label is 0 if the type has no pointer there.
type pointerField struct {
	label labelID
	// target is nil for an interface, a function and an unsafe.Pointer.
	target  dwarf.Type
	isArray bool
	// isDirectory marks a map's directory, which is a single group instead if the map is small.
	isDirectory bool
}

// assignLabels propagates types breadth-first, from the global variables and then from the variables of frames.
func (t *labelTable) assignLabels(g *graph, debugInfo *dwarf.Data) error {
	variables, err := readVariables(debugInfo, g.roots)
	if err != nil {
		return err
	}
	*t = labelTable{
		names: []string{"", ""}, nodeLabels: make([]labelID, g.nodeCount()),
		graph: g, labelIDs: map[string]labelID{}, fields: map[fieldKey]pointerField{},
		// A node enters the queue at most once. Pages that it never reaches are never resident.
		queue: make([]typedObject, 0, g.nodeCount()),
	}
	for _, r := range g.roots {
		if r.variable != nil {
			t.labelVariable(r, variables.globals[r.name])
		}
	}
	t.drainQueue()
	for _, r := range g.roots {
		// The runtime's frames hold other code's objects, which its own types fit only by chance.
		if r.kind == frameRoot && (profiles.Frame{Function: r.function}).Package() != "runtime" {
			for _, edge := range r.edges {
				t.matchLocalVariable(edge, variables.locals[r.function])
			}
		}
	}
	t.drainQueue()
	for id, label := range t.nodeLabels {
		t.nodeLabels[id] = max(label, -label)
	}
	return nil
}

func (t *labelTable) labelVariable(r *root, variableType dwarf.Type) {
	for i, edge := range r.edges {
		holder := typedObject{valueType: variableType}
		for _, offset := range r.staticPaths[i] {
			field := t.findObjectField(holder, offset)
			holder = typedObject{valueType: field.target, isArray: field.isArray}
		}
		if t.nodeLabels[edge.target] <= 0 {
			t.labelTarget(edge, t.findObjectField(holder, edge.sourceOffset))
		}
	}
}

func (t *labelTable) drainQueue() {
	for len(t.queue) > 0 {
		batch := t.queue[:min(len(t.queue), prefetchCount)]
		t.queue = t.queue[len(batch):]
		t.prefetchFirstTargets(batch)
		for _, object := range batch {
			t.labelSuccessors(object)
		}
	}
}

func (t *labelTable) labelSuccessors(object typedObject) {
	for i, end := t.graph.starts[object.id], t.graph.starts[object.id+1]; i < end; i++ {
		if i%prefetchCount == 0 && end-i >= prefetchCount {
			t.prefetchNodes(t.graph.targets[i : i+prefetchCount])
		}
		edge := rootEdge{t.graph.targets[i], t.graph.offsets[i]}
		if t.nodeLabels[edge.target] <= 0 {
			t.labelTarget(edge, t.findObjectField(object, edge.sourceOffset))
		}
	}
}

// prefetchFirstTargets overlaps the cache misses of a batch, as dominatorSolver.prefetchSuccessors does. Every queued
// object has a successor.
func (t *labelTable) prefetchFirstTargets(batch []typedObject) {
	var targets [prefetchCount]nodeID
	for i, object := range batch {
		start := t.graph.starts[object.id]
		targets[i] = t.graph.targets[start]
		t.prefetchSum += int32(t.graph.offsets[start].sourceOffset)
	}
	t.prefetchNodes(targets[:len(batch)])
}

func (t *labelTable) prefetchNodes(nodes []nodeID) {
	for _, id := range nodes {
		t.prefetchSum += int32(t.nodeLabels[id]) + int32(t.graph.sizes[id]) + t.graph.starts[id]
	}
}

func (t *labelTable) labelTarget(edge rootEdge, field pointerField) {
	if field.target == nil {
		t.nodeLabels[edge.target] = cmp.Or(t.nodeLabels[edge.target], -field.label)
		return
	}
	if t.isInteriorPointer(edge, field) {
		return
	}
	t.nodeLabels[edge.target] = field.label
	start, end := t.graph.starts[edge.target], t.graph.starts[edge.target+1]
	if start == end {
		return
	}
	// A group starts with its control word, and a directory with a pointer.
	if field.isDirectory && t.graph.offsets[start].sourceOffset != edge.targetOffset {
		field.target = findMapGroupType(field.target)
	}
	if field.target != nil {
		t.queue = append(t.queue, typedObject{edge.target, edge.targetOffset, field.target, field.isArray})
	}
}

// isInteriorPointer reports whether the target is larger than the field's type, which then describes only a part of
// it. The allocator rounds a size up by less than a quarter, or to a multiple of 16.
func (t *labelTable) isInteriorPointer(edge rootEdge, field pointerField) bool {
	if field.isArray {
		return false
	}
	size := field.target.Size()
	return int64(t.graph.sizes[edge.target]) >= size+max(16, size/4)
}

func (t *labelTable) findObjectField(object typedObject, sourceOffset uint32) pointerField {
	if object.valueType == nil {
		return pointerField{}
	}
	offset, size := int64(sourceOffset)-int64(object.offset), object.valueType.Size()
	if object.isArray && size > 0 {
		offset = (offset%size + size) % size
	}
	if offset < 0 || offset >= size {
		return pointerField{}
	}
	return t.findField(object.valueType, offset)
}

func (t *labelTable) findField(holder dwarf.Type, offset int64) pointerField {
	key := fieldKey{holder, offset}
	field, found := t.fields[key]
	if !found {
		var name string
		name, field = describePointer(holder, offset)
		if name != "" {
			field.label = t.internLabel(name)
		}
		t.fields[key] = field
	}
	return field
}

var importPathPrefix = regexp.MustCompile(`[\w.~%-]+/`)

// ShortenName replaces each import path in the name of a node with its last element.
func ShortenName(name string) string { return importPathPrefix.ReplaceAllString(name, "") }

func (t *labelTable) internLabel(name string) labelID {
	name = strings.TrimSpace(ShortenName(name))
	if t.labelIDs[name] == 0 {
		t.labelIDs[name] = labelID(len(t.names))
		t.names = append(t.names, name)
	}
	return t.labelIDs[name]
}

// matchLocalVariable labels the target of a frame's pointer if exactly one type among the function's variables fits
// its size and its pointer offsets. The location lists of optimized code omit too many stack slots to be used instead.
func (t *labelTable) matchLocalVariable(edge rootEdge, variables []localVariable) {
	if t.nodeLabels[edge.target] > 0 {
		return
	}
	var match localVariable
	for _, variable := range variables {
		if variable.valueType == match.valueType || !t.fitsObject(edge, t.findField(variable.valueType, 0)) {
			continue
		}
		if match.valueType != nil {
			return
		}
		match = variable
	}
	if match.valueType != nil {
		field := t.findField(match.valueType, 0)
		field.label = t.internLabel(match.name + " " + t.names[field.label])
		t.labelTarget(edge, field)
	}
}

func (t *labelTable) fitsObject(edge rootEdge, field pointerField) bool {
	start, end := t.graph.starts[edge.target], t.graph.starts[edge.target+1]
	if field.target == nil || start == end {
		return false
	}
	if field.target.Size() > int64(t.graph.sizes[edge.target]-edge.targetOffset) || t.isInteriorPointer(edge, field) {
		return false
	}
	object := typedObject{edge.target, edge.targetOffset, field.target, field.isArray}
	const maxCheckedPointers = 64
	for _, offsets := range t.graph.offsets[start:min(end, start+maxCheckedPointers)] {
		if t.findObjectField(object, offsets.sourceOffset).label == 0 {
			return false
		}
	}
	return true
}
