package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	linkPattern        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headingPattern     = regexp.MustCompile(`^#+ (.*)`)
	punctuationPattern = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinksResolve(t *testing.T) {
	for _, p := range readAllPages(t) {
		for _, target := range p.listLinks() {
			file, anchor, _ := strings.Cut(target, "#")
			path := p.path
			if file != "" {
				path = filepath.Join(filepath.Dir(p.path), file)
			}
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s links to %s, which does not exist", p.name(), target)
			} else if anchor != "" && !slices.Contains(readPage(t, path).listAnchors(), anchor) {
				t.Errorf("%s links to %s, which has no such heading", p.name(), target)
			}
		}
	}
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	allPages := readAllPages(t)
	readme := allPages[len(allPages)-1]
	for _, p := range allPages[:len(allPages)-1] {
		path, _ := filepath.Rel(filepath.Dir(readme.path), p.path)
		if !slices.Contains(readme.listLinks(), filepath.ToSlash(path)) {
			t.Errorf("the README has no link to %s", p.name())
		}
	}
}

// listLinks returns the relative ones.
func (p page) listLinks() (targets []string) {
	for _, match := range linkPattern.FindAllStringSubmatch(strings.Join(p.prose, "\n"), -1) {
		if !strings.Contains(match[1], "://") {
			targets = append(targets, match[1])
		}
	}
	return targets
}

// listAnchors names the headings as GitHub does.
func (p page) listAnchors() (names []string) {
	for _, line := range p.prose {
		if match := headingPattern.FindStringSubmatch(line); match != nil {
			names = append(names, strings.ReplaceAll(punctuationPattern.ReplaceAllString(strings.ToLower(match[1]), ""),
				" ", "-"))
		}
	}
	return names
}
