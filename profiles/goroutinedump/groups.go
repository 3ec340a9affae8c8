package goroutinedump

import (
	"fmt"
	"slices"
	"strings"

	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/internal/parsing"
)

// The delimiters of an encoded stack.
const (
	locationSeparator = "\x00"
	creatorPrefix     = "\x01"
)

// parsedGoroutine is one goroutine of a text.
type parsedGoroutine struct {
	id         uint64
	lineNumber int
	stack      *encodedStack
	status     *goroutineStatus
	// panicMessage is the message that came just before it.
	panicMessage string
	// lockAddress is the mutex that the goroutine waits for, or 0.
	lockAddress uint64
}

func (g parsedGoroutine) formatName() string {
	if g.id == headerlessID {
		return "the first goroutine"
	}
	return fmt.Sprintf("goroutine %d", g.id)
}

// encodedStack is a distinct stack, in the encoding of dumpParser.stack.
type encodedStack struct {
	text string
	// receivers is Group.Receivers, from the first goroutine that had the stack.
	receivers []uint64
}

// interner holds each distinct stack and status once.
type interner struct {
	stacks   map[string]*encodedStack
	statuses map[string]*goroutineStatus
}

func newInterner() *interner {
	return &interner{stacks: map[string]*encodedStack{}, statuses: map[string]*goroutineStatus{}}
}

func (i *interner) internStatus(text []byte) *goroutineStatus {
	status := i.statuses[string(text)]
	if status == nil {
		key := string(text)
		status = new(parseStatus(key))
		i.statuses[key] = status
	}
	return status
}

func (i *interner) internStack(text []byte, arguments [][]byte) *encodedStack {
	stack := i.stacks[string(text)]
	if stack == nil {
		stack = &encodedStack{text: string(text), receivers: make([]uint64, len(arguments))}
		for depth, argument := range arguments {
			stack.receivers[depth] = parseFirstArgument(argument)
		}
		i.stacks[stack.text] = stack
	}
	return stack
}

// selectLargestDump splits the goroutines into dumps, so that none is counted twice, and returns the largest. A
// repeated ID marks a new dump, which starts at the last panic message or running goroutine since the ID first
// appeared.
func selectLargestDump(goroutines []parsedGoroutine, warnings *parsing.Warnings) []parsedGoroutine {
	var largestGoroutines []parsedGoroutine
	start, boundary, dumpCount := 0, 0, 0
	endDump := func(endIndex int) {
		if endIndex-start >= len(largestGoroutines) {
			largestGoroutines = goroutines[start:endIndex]
		}
		start, dumpCount = endIndex, dumpCount+1
	}
	indexesByID := make(map[uint64]int, len(goroutines))
	for i, g := range goroutines {
		if g.panicMessage != "" || g.status.state == "running" {
			boundary = i
		}
		if previousIndex, isRepeated := indexesByID[g.id]; isRepeated && previousIndex >= start {
			if boundary <= previousIndex {
				boundary = i
			}
			endDump(boundary)
		}
		indexesByID[g.id] = i
	}
	endDump(len(goroutines))
	if dumpCount > 1 {
		warnings.Add(largestGoroutines[0].lineNumber,
			fmt.Sprintf("read only the dump that starts here, the largest of %d in the text", dumpCount))
	}
	return largestGoroutines
}

func groupGoroutines(goroutines []parsedGoroutine) *Dump {
	type groupKey struct {
		stack, state, labels string
		isLeaked             bool
	}
	type internedKey struct {
		stack  *encodedStack
		status *goroutineStatus
	}
	// Each worker of Read interns by itself, so equal stacks may have different addresses.
	dump, indexesByText, indexesByAddress := &Dump{}, map[groupKey]int{}, map[internedKey]int{}
	for _, g := range goroutines {
		status := g.status
		i, found := indexesByAddress[internedKey{g.stack, status}]
		if !found {
			key := groupKey{g.stack.text, status.state, status.labels, status.leaked}
			i, found = indexesByText[key]
			if !found {
				i, indexesByText[key] = len(dump.Groups), len(dump.Groups)
				group := Group{State: status.state, Labels: profiles.ParseLabels(status.labels), Leaked: status.leaked}
				group.Stack, group.CreatedBy = decodeStack(g.stack.text)
				group.Receivers = g.stack.receivers
				dump.Groups = append(dump.Groups, group)
			}
			indexesByAddress[internedKey{g.stack, status}] = i
		}
		dump.Groups[i].addGoroutine(status.wait, g.lockAddress)
		if dump.Panic == "" && g.panicMessage != "" {
			dump.Panic, dump.PanicStack = g.panicMessage, dump.Groups[i].Stack
		}
	}
	slices.SortStableFunc(dump.Groups, func(a, b Group) int { return b.Count - a.Count })
	return dump
}

func decodeStack(text string) (stack []profiles.Frame, creator profiles.Frame) {
	stack = make([]profiles.Frame, 0, strings.Count(text, "\n"))
	for line := range strings.Lines(text) {
		function, location, _ := strings.Cut(line[:len(line)-1], locationSeparator)
		if creatorFunction, found := strings.CutPrefix(function, creatorPrefix); found {
			creator = profiles.ParseFrame(creatorFunction, location)
		} else {
			stack = append(stack, profiles.ParseFrame(function, location))
		}
	}
	return stack, creator
}
