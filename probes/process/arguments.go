package process

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// flagPattern matches a flag and its value, in arguments that are joined by NUL.
var flagPattern = regexp.MustCompile("\x00--?([\\w.-]+)(?:=|\x00)([^\x00-][^\x00]*)")

var (
	debugFlagPattern  = regexp.MustCompile(`(?i)pprof|debug|admin|profil`)
	prefixFlagPattern = regexp.MustCompile(`(?i)(route|path|url).?prefix|external.?url|(root|base).?path`)
	portPattern       = regexp.MustCompile(`(?:^|:)(\d{2,5})\b`)
	httpURLPattern    = regexp.MustCompile(`\bhttp://[^/,]*:(\d{2,5})\b`)
)

// defaultPprofPort is the port in net/http/pprof's documentation.
const defaultPprofPort = 6060

// argumentHints is what a command line suggests about a process's listeners.
type argumentHints struct {
	// debugPorts probably serve pprof. httpPorts are in an http:// URL that a listen flag gives.
	debugPorts, httpPorts []uint16
	// prefixes are the paths under which to look, starting with "".
	prefixes []string
}

func parseArgumentHints(arguments []string) argumentHints {
	hints := argumentHints{debugPorts: []uint16{defaultPprofPort}, prefixes: []string{""}}
	for _, flag := range flagPattern.FindAllStringSubmatch(strings.Join(arguments, "\x00"), -1) {
		name, value := flag[1], flag[2]
		if debugFlagPattern.MatchString(name) {
			hints.debugPorts = append(hints.debugPorts, findPorts(portPattern, value)...)
		}
		if strings.Contains(name, "listen") {
			hints.httpPorts = append(hints.httpPorts, findPorts(httpURLPattern, value)...)
		}
		u, err := url.Parse(value)
		if err != nil || !prefixFlagPattern.MatchString(name) {
			continue
		}
		prefix := strings.TrimRight("/"+strings.TrimLeft(u.EscapedPath(), "/"), "/")
		if !slices.Contains(hints.prefixes, prefix) {
			hints.prefixes = append(hints.prefixes, prefix)
		}
	}
	return hints
}

func findPorts(pattern *regexp.Regexp, text string) (ports []uint16) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		if port, err := strconv.ParseUint(match[1], 10, 16); err == nil {
			ports = append(ports, uint16(port))
		}
	}
	return ports
}

// rankListener orders listeners by how likely they are to serve pprof, lowest first.
func (h argumentHints) rankListener(l Listener) int {
	switch {
	case l.SocketPath != "":
		return 3
	case slices.Contains(h.debugPorts, l.Address.Port()):
		return 0
	case slices.Contains(h.httpPorts, l.Address.Port()):
		return 1
	}
	return 2
}
