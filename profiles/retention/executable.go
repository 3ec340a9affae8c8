package retention

import (
	"cmp"
	"debug/buildinfo"
	"debug/dwarf"
	"debug/elf"
	"debug/gosym"
	"debug/macho"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/workbench/workbench/profiles"
)

// Executable holds the symbols and types of the program that a snapshot came from.
type Executable struct {
	goVersion string
	// symbols and debugInfo are nil if they were stripped.
	symbols   []symbol
	debugInfo *dwarf.Data
	// functionOffsets has the offset of each function in the text segment of a stripped ELF executable.
	functionOffsets map[string]uint64
}

// ReadExecutable reads a Go program in ELF or Mach-O format.
func ReadExecutable(r io.ReaderAt) (*Executable, error) {
	info, err := buildinfo.Read(r)
	if err != nil {
		return nil, fmt.Errorf("expected a Go executable: %w", err)
	}
	e := &Executable{goVersion: info.GoVersion}
	// Each format reports a stripped section as an error.
	if file, err := elf.NewFile(r); err == nil {
		symbols, _ := file.Symbols()
		for _, s := range symbols {
			e.symbols = append(e.symbols, symbol{s.Name, s.Value, s.Size})
		}
		e.debugInfo, _ = file.DWARF()
		if e.symbols == nil {
			e.functionOffsets = readFunctionOffsets(file)
		}
		return e, nil
	}
	file, err := macho.NewFile(r)
	if err != nil {
		return nil, errors.New("expected an executable in ELF or Mach-O format")
	}
	e.symbols = listMachOSymbols(file)
	e.debugInfo, _ = file.DWARF()
	return e, nil
}

// readFunctionOffsets reads the runtime's own function table, which stripping keeps. It returns nil if there is none.
func readFunctionOffsets(file *elf.File) map[string]uint64 {
	section := file.Section(".gopclntab")
	if section == nil {
		return nil
	}
	data, _ := section.Data() // an unreadable table has no functions
	table, err := gosym.NewTable(nil, gosym.NewLineTable(data, 0))
	if err != nil {
		return nil
	}
	offsets := make(map[string]uint64, len(table.Funcs))
	for _, function := range table.Funcs {
		offsets[function.Name] = function.Entry
	}
	return offsets
}

// findMovedFunction returns a function on a stack that a stripped executable lacks or has elsewhere, or "".
func (e *Executable) findMovedFunction(s *Snapshot) string {
	var textStart uint64
	for _, g := range s.goroutines {
		for _, frame := range g.frames {
			// Only runtime.main is compared in the standard library, whose assembly functions have duplicate names.
			isStandard := profiles.Frame{Function: frame.function}.Origin() == profiles.Standard
			if isStandard && frame.function != "runtime.main" || strings.Contains(frame.function, "[") {
				continue
			}
			offset, found := e.functionOffsets[frame.function]
			textStart = cmp.Or(textStart, frame.entry-offset)
			if !found || frame.entry-offset != textStart {
				return frame.function
			}
		}
	}
	return ""
}

// listMachOSymbols takes each symbol to extend to the next, since Mach-O records no sizes.
func listMachOSymbols(file *macho.File) (symbols []symbol) {
	if file.Symtab == nil {
		return nil
	}
	for _, s := range file.Symtab.Syms {
		if s.Sect != 0 {
			symbols = append(symbols, symbol{name: strings.TrimPrefix(s.Name, "_"), address: s.Value})
		}
	}
	slices.SortStableFunc(symbols, compareSymbols)
	for i := 1; i < len(symbols); i++ {
		if name := symbols[i-1].name; name != "runtime.data" && name != "runtime.bss" {
			symbols[i-1].size = symbols[i].address - symbols[i-1].address
		}
	}
	if _, found := findSymbolAddress(symbols, "runtime.data"); !found {
		return nil
	}
	return symbols
}

func (e *Executable) listWarnings() []string {
	switch {
	case e.symbols == nil:
		return []string{"the executable is stripped, so it adds no names: pass the same build linked without -s -w"}
	case e.debugInfo == nil:
		return []string{"the executable has no DWARF, so it adds no field names: pass the same build linked without -w"}
	}
	return nil
}

// checkMatch compares layouts, not build IDs, so that an unstripped link of the same code serves a stripped process.
func (e *Executable) checkMatch(s *Snapshot) error {
	newMismatchError := func(format string, args ...any) error {
		return fmt.Errorf("the executable does not match the heap: %s", fmt.Sprintf(format, args...))
	}
	if e.goVersion != s.goVersion {
		return newMismatchError("it was built with %s, and the process with %s", e.goVersion, s.goVersion)
	}
	if e.symbols == nil {
		if function := e.findMovedFunction(s); function != "" && len(e.functionOffsets) > 0 {
			return newMismatchError("it does not have %s at the same address", function)
		}
		return nil
	}
	addresses := make(map[string]uint64, len(e.symbols))
	for _, symbol := range e.symbols {
		addresses[symbol.name] = symbol.address
	}
	var loadOffset uint64
	for _, segment := range s.segments {
		start := addresses["runtime."+segment.name]
		if size := addresses["runtime.e"+segment.name] - start; size != segment.size {
			return newMismatchError("its %s segment has %d bytes, and the process's %d", segment.name, size,
				segment.size)
		}
		loadOffset = segment.pointers.address - start
	}
	for _, variable := range s.symbols {
		if _, found := addresses[variable.name]; !found && strings.HasPrefix(variable.name, "main.") {
			return newMismatchError("it has no variable %s", variable.name)
		}
	}
	// A function's name is not unique: an assembly function and its ABI wrapper share one.
	isSymbolAddress := make(map[uint64]bool, len(e.symbols))
	for _, symbol := range e.symbols {
		isSymbolAddress[symbol.address+loadOffset] = true
	}
	for _, g := range s.goroutines {
		for _, frame := range g.frames {
			if !isSymbolAddress[frame.entry] {
				return newMismatchError("it does not have %s at %#x", frame.function, frame.entry)
			}
		}
	}
	return nil
}
