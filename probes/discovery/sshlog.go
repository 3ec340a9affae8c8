package discovery

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// sshLog receives ssh's standard error, and extracts the reasons for its failures. It is safe for concurrent use.
type sshLog struct {
	mu     sync.Mutex
	output lastLineWriter
	// writtenAt is the time of the last write.
	writtenAt time.Time
}

// sshPromptPrefix precedes a prompt that could not be shown.
const sshPromptPrefix = "ssh needs a reply to: "

var (
	openFailurePattern = regexp.MustCompile(`^channel \d+: open failed: (?:connect failed: )?(.*?)(?:: open failed)?$`)
	needsInputPattern  = regexp.MustCompile(`Permission denied \(|Host key verification failed|` + sshPromptPrefix)
	// sshNoisePattern matches the lines that follow a jump host's own error, and notices.
	sshNoisePattern = regexp.MustCompile(
		`^$|UNKNOWN port 65535|^kex_exchange_identification|^stdio forwarding failed|^Warning: Permanently added`)
)

func (l *sshLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writtenAt = time.Now()
	return l.output.Write(p)
}

func (l *sshLog) listLines() (lines []string, writtenAt time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for line := range strings.Lines(string(l.output.tail)) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines, l.writtenAt
}

// formatExitReason returns ssh's last messages, or "". A failed login may take two lines to explain.
func (l *sshLog) formatExitReason(wasConnected bool) string {
	lines, _ := l.listLines()
	lines = slices.DeleteFunc(lines, func(line string) bool {
		return sshNoisePattern.MatchString(line) || wasConnected && openFailurePattern.MatchString(line)
	})
	lineCount := 2
	if wasConnected {
		lineCount = 1
	}
	return strings.TrimSuffix(strings.Join(lines[max(0, len(lines)-lineCount):], " "), ".")
}

// needsInput reports whether a prompt might have let the login succeed.
func (l *sshLog) needsInput() bool {
	lines, _ := l.listLines()
	return slices.ContainsFunc(lines, needsInputPattern.MatchString)
}

// getRecentOpenFailure returns why the SSH host has just failed to connect, or "".
func (l *sshLog) getRecentOpenFailure() string {
	lines, writtenAt := l.listLines()
	if len(lines) == 0 || time.Since(writtenAt) > time.Second {
		return ""
	}
	match := openFailurePattern.FindStringSubmatch(lines[len(lines)-1])
	if match == nil {
		return ""
	}
	return match[1]
}
