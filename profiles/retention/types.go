package retention

import (
	"cmp"
	"debug/dwarf"
	"slices"
	"strings"
)

// variableTypes holds the DWARF types of the roots.
type variableTypes struct {
	globals map[string]dwarf.Type
	// locals is keyed by function, and includes the variables of the functions inlined into it.
	locals map[string][]localVariable
}

type localVariable struct {
	name      string
	valueType dwarf.Type
}

// readVariables decodes only the types of the variables that roots name.
func readVariables(debugInfo *dwarf.Data, roots []*root) (variableTypes, error) {
	v := variableTypes{map[string]dwarf.Type{}, map[string][]localVariable{}}
	isRoot := map[string]bool{}
	for _, r := range roots {
		isRoot[cmp.Or(r.function, r.name)] = true
	}
	entries, origins := debugInfo.Reader(), debugInfo.Reader()
	var function string
	for depth := 0; ; {
		entry, err := entries.Next()
		if entry == nil {
			return v, err
		}
		switch entry.Tag {
		case 0:
			depth--
		case dwarf.TagSubprogram:
			function, _ = resolveOrigin(origins, entry).Val(dwarf.AttrName).(string)
		case dwarf.TagVariable, dwarf.TagFormalParameter:
			if name, _ := entry.Val(dwarf.AttrName).(string); depth == 1 && isRoot[name] {
				v.globals[name] = readVariable(debugInfo, entry).valueType
			} else if depth > 1 && isRoot[function] {
				v.addLocal(function, readVariable(debugInfo, resolveOrigin(origins, entry)))
			}
		default:
			if depth <= 1 {
				function = ""
			}
		}
		if entry.Children {
			depth++
		}
	}
}

func (v variableTypes) addLocal(function string, variable localVariable) {
	if variable.valueType != nil && !strings.HasPrefix(variable.name, "~") && !strings.HasPrefix(variable.name, ".") {
		v.locals[function] = append(v.locals[function], variable)
	}
}

// resolveOrigin returns the entry that has the name and the type of an inlined function or variable.
func resolveOrigin(origins *dwarf.Reader, entry *dwarf.Entry) *dwarf.Entry {
	offset, ok := entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
	if !ok {
		return entry
	}
	origins.Seek(offset)
	origin, _ := origins.Next()
	return cmp.Or(origin, entry)
}

// readVariable leaves valueType nil if the type cannot be decoded.
func readVariable(debugInfo *dwarf.Data, entry *dwarf.Entry) (variable localVariable) {
	variable.name, _ = entry.Val(dwarf.AttrName).(string)
	if offset, ok := entry.Val(dwarf.AttrType).(dwarf.Offset); ok {
		variable.valueType, _ = debugInfo.Type(offset)
	}
	return variable
}

// maxTypeDepth stops at a cycle in malformed DWARF.
const maxTypeDepth = 100

// describePointer returns the field path and the type of the pointer at offset in holder, or "" if there is none.
// It returns a field with containerLabel, and no name, for a pointer from one part of a map to another.
func describePointer(holder dwarf.Type, offset int64) (name string, field pointerField) {
	var path, typeName, fieldName string
	current := holder
	for range maxTypeDepth {
		typeName = cmp.Or(typeName, getTypeName(current))
		switch t := current.(type) {
		case *dwarf.TypedefType:
			current = t.Type
		case *dwarf.ArrayType:
			if t.Type.Size() <= 0 {
				return "", field
			}
			if !isMapInternal(holder) {
				path += "[]"
			}
			current, typeName, offset = t.Type, "", offset%t.Type.Size()
		case *dwarf.StructType:
			member := findMember(t, offset)
			if member == nil {
				return "", field
			}
			current, fieldName, offset = member.Type, member.Name, offset-member.ByteOffset
			switch {
			case strings.HasPrefix(t.StructName, "[]"):
				field.isArray = true
			case strings.HasPrefix(t.StructName, "sync/atomic.Pointer[") && member.Name == "v":
				current = findAtomicPointerType(t)
			case t.StructName == "runtime.iface" || t.StructName == "runtime.eface" || t.StructName == "string":
				return path + " " + typeName, field
			case isMapInternal(t) || path == "" && isMapInternal(holder):
				path, typeName = mapSlotNames[member.Name], ""
			default:
				path, typeName = path+"."+member.Name, ""
			}
		case *dwarf.PtrType:
			if _, isUntyped := t.Type.(*dwarf.VoidType); !isUntyped && t.Type.Size() > 0 {
				field.target = t.Type
			}
			if path == "" && isMapInternal(holder) {
				return "", pointerField{containerLabel, field.target, true, fieldName == "dirPtr"}
			}
			return path + " " + typeName, field
		case *dwarf.FuncType:
			return path + " " + typeName, field
		default:
			return "", field
		}
	}
	return "", field
}

// mapSlotNames maps the members that hold a map's entries, before and after Go 1.24, to a path.
var mapSlotNames = map[string]string{
	"key": "[key]", "keys": "[key]", "elem": "[value]", "elems": "[value]", "values": "[value]",
}

func getTypeName(t dwarf.Type) string {
	var stars string
	for pointer, ok := t.(*dwarf.PtrType); ok && len(stars) < maxTypeDepth; pointer, ok = t.(*dwarf.PtrType) {
		stars, t = stars+"*", pointer.Type
	}
	switch t := t.(type) {
	case *dwarf.StructType:
		return stars + t.StructName
	case *dwarf.VoidType:
		return "unsafe.Pointer"
	}
	return stars + cmp.Or(t.Common().Name, t.String())
}

// isMapInternal reports whether t is one of the types that the linker generates to describe a map.
func isMapInternal(t dwarf.Type) bool {
	name := strings.TrimPrefix(strings.TrimLeft(getTypeName(t), "*"), "noalg.")
	prefixes := []string{"map<", "table<", "groupReference<", "map.group[", "hash<", "bucket<"}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func findMember(t *dwarf.StructType, offset int64) *dwarf.StructField {
	for _, member := range t.Field {
		if offset >= member.ByteOffset && offset < member.ByteOffset+member.Type.Size() {
			return member
		}
	}
	return nil
}

// findAtomicPointerType returns the *T of an atomic.Pointer[T], whose first member has the type [0]*T.
func findAtomicPointerType(t *dwarf.StructType) dwarf.Type {
	if array, ok := t.Field[0].Type.(*dwarf.ArrayType); ok {
		return array.Type
	}
	return t.Field[len(t.Field)-1].Type
}

// findMapGroupType returns the type of a map's groups, given that of its directory's elements, or nil.
func findMapGroupType(element dwarf.Type) dwarf.Type {
	_, directory := describePointer(element, 0)
	if directory.target == nil {
		return nil
	}
	for offset := range directory.target.Size() {
		if _, field := describePointer(directory.target, offset); field.target != nil {
			return field.target
		}
	}
	return nil
}
