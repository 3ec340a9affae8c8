// Package manual_test checks the README and the pages under docs/ against the product.
package manual_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/workbench/workbench/test/testenv"
)

// page is a Markdown file, split into its fenced blocks and the rest.
type page struct {
	path   string
	prose  []string
	blocks []block
}

type block struct {
	language string
	lines    []string
}

// readAllPages returns the README last.
func readAllPages(t *testing.T) (allPages []page) {
	paths, _ := filepath.Glob(filepath.Join(testenv.FindModuleRoot(t), "docs", "*.md"))
	for _, name := range []string{"CHANGELOG.md", "CONTRIBUTING.md", "README.md"} {
		paths = append(paths, filepath.Join(testenv.FindModuleRoot(t), name))
	}
	for _, path := range paths {
		allPages = append(allPages, readPage(t, path))
	}
	return allPages
}

func readPage(t *testing.T, path string) page {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	p, isFenced := page{path: path}, false
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		switch language, isFence := strings.CutPrefix(line, "```"); {
		case isFence:
			isFenced = !isFenced
			if isFenced {
				p.blocks = append(p.blocks, block{language: language})
			}
		case isFenced:
			last := &p.blocks[len(p.blocks)-1]
			last.lines = append(last.lines, line)
		default:
			p.prose = append(p.prose, line)
		}
	}
	return p
}

func (p page) name() string { return filepath.Base(p.path) }
