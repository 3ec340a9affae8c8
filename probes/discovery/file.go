package discovery

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"

	"github.com/workbench/workbench/internal/sanitize"
)

const maxFileMebibytes = 1

var (
	lineEndPattern = regexp.MustCompile(`\r\n|[\r\n]`)
	// A # within a word is left alone, so that a password that holds one gets its proper error.
	commentPattern = regexp.MustCompile(`(^|[\s\pZ])#.*`)
)

// ReadTargets reads a TARGET from each line that is neither blank nor a comment. Errors begin with name.
func ReadTargets(name string, r io.Reader) ([]string, error) {
	text, err := sanitize.Read(r, maxFileMebibytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var targets []string
	for i, line := range lineEndPattern.Split(string(text), -1) {
		target, err := parseTargetLine(line)
		if target != "" {
			targets = append(targets, target)
		}
		if len(targets) > MaxTargets {
			err = errTooManyTargets
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, i+1, err)
		}
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("%s lists no targets", name)
	}
	return targets, nil
}

func parseTargetLine(line string) (string, error) {
	// Text from web pages and concatenated files contains zero-width characters.
	line = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, line)
	target := strings.TrimSpace(commentPattern.ReplaceAllString(line, ""))
	if quoted := strings.Trim(target, `"'`); len(quoted) == len(target)-2 && target[0] == target[len(target)-1] {
		target = quoted
	}
	switch fields := strings.Fields(target); {
	case target == "":
		return "", nil
	case strings.ContainsRune(target, 0):
		return "", errors.New("line contains a NUL byte; save the file as UTF-8")
	case len(fields) > 1 && !strings.HasPrefix(target, "k8s") &&
		!strings.HasPrefix(target, "unix:"), strings.HasSuffix(target, ","):
		return "", errors.New("expected one target per line, with an optional # comment")
	}
	_, err := ParseTargetName(target)
	return target, err
}
