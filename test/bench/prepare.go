//go:build unix

package main

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
)

// gostackparseMain does no more than parse, where workbench also ranks and prints.
const gostackparseMain = `package main

import (
	"bufio"
	"log"
	"os"

	"github.com/DataDog/gostackparse"
)

func main() {
	f, err := os.Open(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	if goroutines, _ := gostackparse.Parse(bufio.NewReaderSize(f, 1<<16)); len(goroutines) == 0 {
		log.Fatal("no goroutines")
	}
}
`

// prepareInputs builds the programs, and makes the inputs that the directory lacks.
func prepareInputs(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	module := filepath.Join(dir, "gostackparse-module")
	if err := errors.Join(
		os.MkdirAll(module, 0o700),
		os.WriteFile(filepath.Join(module, "go.mod"),
			[]byte("module peer\n\ngo 1.27\n\nrequire github.com/DataDog/gostackparse v0.7.0\n"), 0o600),
		os.WriteFile(filepath.Join(module, "main.go"), []byte(gostackparseMain), 0o600),
	); err != nil {
		return err
	}
	for _, args := range [][]string{
		{"build", "-o", dir, "./cmd/workbench"},
		{"build", "-o", dir, "cmd/pprof", "cmd/trace"},
		{"build", "-C", module, "-mod=mod", "-o", filepath.Join(dir, "gostackparse")},
	} {
		if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
			return fmt.Errorf("go %v: %w\n%s", args, err, output)
		}
	}
	for _, r := range comparisons {
		err = generateInput(dir, r.input)
		if err == nil && r.hasSmallInput {
			err = generateInput(dir, tenthPrefix+r.input)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// generateInput works in a child, since Linux counts this process's peak memory towards those that it starts.
func generateInput(dir, name string) error {
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	log.Println("making", path)
	self, err := os.Executable()
	if err != nil {
		return err
	}
	f, err := os.Create(path + ".part")
	if err != nil {
		return err
	}
	defer f.Close()
	var stderr bytes.Buffer
	cmd := exec.Command(self, "-generate", name)
	cmd.Stdout, cmd.Stderr = f, &stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("generate %s: %w\n%s", name, err, &stderr)
	}
	return os.Rename(f.Name(), path)
}
