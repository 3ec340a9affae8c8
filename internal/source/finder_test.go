package source

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/workbench/workbench/profiles"
)

const ordersSource = `package orders

func (s *Store[T]) Save() {
	go func() {
		work()
	}()
}

var hook = func() { work() }
`

func writeFile(t *testing.T, directory, name, text string) string {
	t.Helper()
	file := filepath.Join(directory, filepath.FromSlash(name))
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func newTestFinder(directory string) *Finder {
	return &Finder{directories: []string{filepath.Join(directory, "checkout")}, toolchain: func() toolchain {
		return toolchain{root: filepath.Join(directory, "goroot"), moduleCache: filepath.Join(directory, "mod")}
	}}
}

func TestFind(t *testing.T) {
	for name, testCase := range map[string]struct{ local, function, file string }{
		"built elsewhere": {"checkout/orders/save.go", "shop/orders.(*Store[...]).Save",
			"/build/src/orders/save.go"},
		"built on Windows": {"checkout/orders/save.go", "shop/orders.(*Store[...]).Save", `C:\src\orders\save.go`},
		"trimmed": {"checkout/orders/save.go", "example.com/shop/orders.(*Store[...]).Save.func1",
			"example.com/shop/orders/save.go"},
		"vendored": {"checkout/vendor/example.com/lib/save.go", "example.com/lib.Save",
			"example.com/lib@v1.2.0/save.go"},
		"module cache": {"mod/example.com/!big/lib@v1.2.0/save.go", "example.com/Big/lib.Save",
			"/go/pkg/mod/example.com/!big/lib@v1.2.0/save.go"},
		"trimmed module": {"mod/example.com/!big/lib@v1.2.0/save.go", "example.com/Big/lib.Save",
			"example.com/Big/lib@v1.2.0/save.go"},
		"standard library":   {"goroot/src/net/http/save.go", "net/http.Save", "/opt/go1.26/src/net/http/save.go"},
		"trimmed, in GOROOT": {"goroot/src/sort/save.go", "sort.Save", "sort/save.go"},
	} {
		t.Run(name, func(t *testing.T) {
			directory := t.TempDir()
			file := writeFile(t, directory, testCase.local, strings.ReplaceAll(ordersSource, "\n", "\r\n"))
			actual, err := newTestFinder(directory).Find([]profiles.Frame{{Function: testCase.function,
				File: testCase.file, Line: 5}})
			if expected := (Listing{file, 3, strings.Split(ordersSource, "\n")[2:7]}); err != nil ||
				!reflect.DeepEqual(actual, expected) {
				t.Errorf("got %+v, %v, expected %+v", actual, err, expected)
			}
		})
	}
}

func TestFindInTheRealToolchain(t *testing.T) {
	function := runtime.FuncForPC(reflect.ValueOf(strings.Repeat).Pointer())
	_, line := function.FileLine(function.Entry())
	actual, err := NewFinder(nil).Find([]profiles.Frame{{Function: function.Name(),
		File: "/elsewhere/src/strings/strings.go", Line: line}})
	if err != nil || !strings.HasPrefix(actual.Lines[0], "func Repeat(") {
		t.Errorf("got %+v, %v", actual, err)
	}
}

func TestFindErrors(t *testing.T) {
	directory := t.TempDir()
	writeFile(t, directory, "checkout/save.go", ordersSource)
	writeFile(t, directory, "checkout/directory.go/x", "")
	writeFile(t, directory, "checkout/empty.go", "")
	writeFile(t, directory, "outside.go", ordersSource)
	if err := os.Truncate(writeFile(t, directory, "checkout/huge.go", ordersSource), maxFileSize+1); err != nil {
		t.Fatal(err)
	}
	for expected, frames := range map[string][]profiles.Frame{
		"not Go, assembly or C": {{Function: "main.Save", File: writeFile(t, directory, "notes.txt", ordersSource),
			Line: 5}},
		"not a regular file": {{Function: "main.Save", File: "directory.go", Line: 5}},
		"exceeds the limit":  {{Function: "main.Save", File: "huge.go", Line: 5}},
		"no source file":     {{Function: "main.Save"}},
		"does not match": {
			{Function: "main.Load", File: "save.go", Line: 5}, {Function: "main.Save", File: "save.go", Line: 500},
			{Function: "main.Save", File: "save.go", Line: 9}, {Function: "main.Save", File: "empty.go", Line: 1},
		},
		"--source DIR": {{Function: "main.Save", File: "../outside.go", Line: 5},
			{Function: "net/http.Save", File: "net/http/save.go", Line: 5}},
	} {
		for _, frame := range frames {
			if actual, err := newTestFinder(directory).Find([]profiles.Frame{frame}); err == nil ||
				!strings.Contains(err.Error(), expected) {
				t.Errorf("%+v gave %+v, %v, expected an error with %q", frame, actual, err, expected)
			}
		}
	}
}

func TestAssemblyListingHasContextLines(t *testing.T) {
	directory := t.TempDir()
	writeFile(t, directory, "goroot/src/runtime/move.s",
		"TEXT runtime·memmove(SB)\n"+strings.Repeat("\tMOVQ AX, BX\n", 40))
	actual, err := newTestFinder(directory).Find([]profiles.Frame{{Function: "runtime.memmove", File: "runtime/move.s",
		Line: 20}})
	if err != nil || actual.First != 20-contextLineCount || len(actual.Lines) != 2*contextLineCount+1 {
		t.Errorf("got %+v, %v", actual, err)
	}
}
