package agent

import (
	"bufio"
	"bytes"
	"debug/elf"
	"io"
	"runtime"
)

// maxSymbolNameBytes truncates the name of a global variable.
const maxSymbolNameBytes = 512

// writeSymbols writes the executable's global variables. It writes none unless the executable is 64-bit ELF with a
// symbol table. It streams the table, which elf.File.Symbols would load whole into the service's heap.
func writeSymbols(graph *graphWriter) {
	executable, err := elf.Open("/proc/self/exe")
	if err != nil {
		return
	}
	defer executable.Close()
	table := executable.SectionByType(elf.SHT_SYMTAB)
	if table == nil || executable.Class != elf.ELFCLASS64 || int(table.Link) >= len(executable.Sections) {
		return
	}
	isVariableSection := map[uint16]bool{}
	for i, section := range executable.Sections {
		isVariableSection[uint16(i)] = section.Name == ".data" || section.Name == ".bss"
	}
	entries, order := bufio.NewReader(table.Open()), executable.ByteOrder
	entry, nameBuffer := make([]byte, elf.Sym64Size), make([]byte, maxSymbolNameBytes)
	for {
		if _, err := io.ReadFull(entries, entry); err != nil {
			return
		}
		if !isVariableSection[order.Uint16(entry[6:])] {
			continue
		}
		length, _ := executable.Sections[table.Link].ReadAt(nameBuffer, int64(order.Uint32(entry)))
		name, _, _ := bytes.Cut(nameBuffer[:length], []byte{0})
		graph.writeRecord(GraphSymbol)
		graph.writeString(name)
		graph.writeUint(order.Uint64(entry[8:]))
		graph.writeUint(order.Uint64(entry[16:]))
	}
}

// writeInlinedCalls writes the function of each line in the heap profile. A dump attributes an inlined line to the
// function that it was inlined into.
func writeInlinedCalls(graph *graphWriter) {
	count, _ := runtime.MemProfile(nil, false)
	records := make([]runtime.MemProfileRecord, count+count/8+16)
	count, ok := runtime.MemProfile(records, false)
	if !ok {
		return
	}
	isWritten := map[uintptr]bool{}
	for i := range records[:count] {
		for _, pc := range records[i].Stack() {
			if isWritten[pc] {
				continue
			}
			isWritten[pc] = true
			frame, _ := runtime.CallersFrames([]uintptr{pc}).Next()
			if frame.Func == nil && frame.Function != "" {
				graph.writeRecord(GraphInlinedCall)
				graph.writeString([]byte(frame.Function))
				graph.writeString([]byte(frame.File))
				graph.writeUint(uint64(frame.Line))
			}
		}
	}
}

// findInlinedFunction returns the outermost function that is inlined at the return address pc, or "". Go 1.22 gives
// the innermost.
func findInlinedFunction(pc uintptr) (function string) {
	// CallersFrames expands inlined calls only if another PC follows.
	frames := runtime.CallersFrames([]uintptr{pc, 0})
	for frame, _ := frames.Next(); frame.Func == nil && frame.Function != ""; frame, _ = frames.Next() {
		function = frame.Function
	}
	return function
}
