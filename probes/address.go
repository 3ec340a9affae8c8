package probes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/workbench/workbench/internal/event"
)

const pprofPath = "/debug/pprof/"

// address is where a target listens.
type address struct {
	// name identifies the target to people. It holds no credential.
	name string
	// origin has only a scheme and a host.
	origin url.URL
	socket string
	// dial and explainOutage are a Route's, or nil.
	dial          func(ctx context.Context, port string) (net.Conn, error)
	explainOutage func(*event.Failure) *event.Failure
	// prefix is the path before /debug/pprof, or pprof's own path where a service has renamed it.
	prefix string
	// user and query are treated as credentials.
	user  *url.Userinfo
	query url.Values
}

var (
	// endpointPattern matches what a pasted URL has after the prefix.
	endpointPattern    = regexp.MustCompile(`/debug/(pprof|vars|fgprof|workbench)(/.*)?$|/(metrics|debug)/?$`)
	profilePathPattern = regexp.MustCompile(`(prof[^/]*)/(allocs|block|cmdline|goroutine|heap|mutex|profile|symbol|threadcreate|trace)$`)
	digitsPattern      = regexp.MustCompile(`^\d+$`)
)

const addressSyntaxHint = "Give :6060, host:6060, a URL, unix:///path, pid://1234, ssh://host/localhost:6060, " +
	"dns://name:6060, prom://host:9090?job=NAME or k8s://NAMESPACE/deploy/NAME:6060"

// ParseTargetName returns a TARGET's display name, which holds no credential.
func ParseTargetName(target string) (string, error) {
	a, err := parseAddress(target, false)
	return a.name, err
}

// parseAddress reads a TARGET. Without a scheme it is plain HTTP, unless secure is set or the port is 443.
func parseAddress(text string, isSecure bool) (address, error) {
	text = strings.TrimSpace(text)
	if socket, ok := strings.CutPrefix(text, "unix:"); ok {
		return parseSocket(strings.TrimPrefix(socket, "//"))
	}
	u, err := parseURL(text, "localhost", isSecure)
	if err != nil {
		return address{}, fmt.Errorf("%q is not a target: %w\n%s", StripCredentials(text), err, addressSyntaxHint)
	}
	return newAddress(u), nil
}

func newAddress(u *url.URL) address {
	a := address{origin: url.URL{Scheme: u.Scheme, Host: u.Host}, prefix: extractPrefix(u.EscapedPath()), user: u.User,
		query: u.Query()}
	for _, pprofParameter := range []string{"debug", "seconds", "gc", "format"} {
		a.query.Del(pprofParameter)
	}
	a.name = u.Host + a.prefix
	return a
}

// parseSocket reads a socket's path, which a colon may separate from a prefix, as in nginx.
func parseSocket(text string) (address, error) {
	text, _, _ = strings.Cut(text, "?")
	if i := strings.Index(text, strings.TrimSuffix(pprofPath, "/")); i >= 0 {
		text = strings.TrimSuffix(text[:i], ":")
	}
	socket, prefix, _ := strings.Cut(text, ":/")
	if socket == "" {
		return address{}, errors.New("unix:// needs a path\n" + addressSyntaxHint)
	}
	prefix = extractPrefix("/" + prefix)
	return address{name: "unix:" + socket + prefix, origin: url.URL{Scheme: "http", Host: "localhost"}, socket: socket,
		prefix: prefix}, nil
}

func parseURL(text, defaultHost string, isSecure bool) (*url.URL, error) {
	if digitsPattern.MatchString(text) {
		text = ":" + text
	}
	if !strings.ContainsAny(text, ":/") {
		return nil, errors.New("missing port")
	}
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.User == nil && strings.Contains(strings.ReplaceAll(text, "/@", ""), "@") {
		// The parser's error would quote part of the password.
		return nil, errors.New("invalid URL (escape #, / and ? in a password as %23, %2F and %3F)")
	}
	if u.Scheme == "" {
		u.Scheme = "http"
		if isSecure || u.Port() == "443" {
			u.Scheme = "https"
		}
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16)
	switch {
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, fmt.Errorf("%s:// is not supported", u.Scheme)
	case u.Host == "":
		return nil, errors.New("missing host and port")
	case err != nil || port == 0:
		return nil, errors.New("port must be from 1 to 65535")
	case u.Hostname() == "":
		u.Host = net.JoinHostPort(defaultHost, u.Port())
	}
	return u, nil
}

func extractPrefix(urlPath string) string {
	prefix := endpointPattern.ReplaceAllString(urlPath, "")
	return strings.TrimRight(profilePathPattern.ReplaceAllString(prefix, "$1"), "/")
}

// StripCredentials removes the user information and query from text that was meant as a URL.
func StripCredentials(text string) string {
	if atIndex := strings.LastIndexByte(text, '@'); atIndex >= 0 {
		scheme, _, found := strings.Cut(text[:atIndex], "://")
		text = text[atIndex+1:]
		if found {
			text = scheme + "://" + text
		}
	}
	text, _, _ = strings.Cut(text, "?")
	return text
}

func (a address) buildURL(path string) string { return a.origin.String() + path }

// listIndexURLs lists where the index page may be. The root is not among them: behind a gateway, that is another
// process.
func (a address) listIndexURLs() []string {
	if a.prefix == "" {
		return []string{a.buildURL(pprofPath)}
	}
	return []string{a.buildURL(a.prefix + pprofPath), a.buildURL(a.prefix + "/")}
}

// buildSiblingURL returns the URL of an endpoint that shares pprof's prefix.
func (a address) buildSiblingURL(pprofURL, endpoint string) string {
	if strings.HasSuffix(pprofURL, pprofPath) {
		return a.buildURL(a.prefix + endpoint)
	}
	return a.buildURL(strings.TrimSuffix(path.Dir(a.prefix), "/") + endpoint)
}

// resolveMetricsURL resolves --metrics, which may be only a port or a path, against the target.
func (a address) resolveMetricsURL(text string) (*url.URL, error) {
	if strings.HasPrefix(text, "/") {
		text = a.buildURL(text)
	}
	u, err := parseURL(text, a.origin.Hostname(), false)
	if err != nil {
		return nil, fmt.Errorf("--metrics %q: %w", StripCredentials(text), err)
	}
	if strings.Trim(u.Path, "/") == "" {
		u.Path = "/metrics"
	}
	return u, nil
}

func (a address) getPort() string {
	if a.origin.Scheme == "https" {
		return cmp.Or(a.origin.Port(), "443")
	}
	return cmp.Or(a.origin.Port(), "80")
}
