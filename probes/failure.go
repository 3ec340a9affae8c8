package probes

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/sanitize"
	"github.com/workbench/workbench/profiles/scrub"
)

func newFailure(kind event.FailureKind, message, hint string) *event.Failure {
	return &event.Failure{Kind: kind, Message: message, Hint: hint}
}

func hasKind(failure *event.Failure, kinds ...event.FailureKind) bool {
	for _, kind := range kinds {
		if failure != nil && failure.Kind == kind {
			return true
		}
	}
	return false
}

// classifyError converts a request's error into a failure kind, a message and a hint.
func (t *transport) classifyError(err error) *event.Failure {
	if failure, ok := errors.AsType[*event.Failure](err); ok {
		return new(*failure)
	}
	failure := t.classifyNetworkError(err)
	if t.address.explainOutage != nil && hasKind(failure, event.Unreachable, event.TimedOut) &&
		!errors.Is(err, context.Canceled) {
		return t.address.explainOutage(failure)
	}
	return failure
}

func (t *transport) classifyNetworkError(err error) *event.Failure {
	name := t.address.name
	var opError *net.OpError
	errors.As(err, &opError)
	if failure := t.classifyTLSError(err, opError); failure != nil {
		return failure
	}
	switch {
	case opError != nil && opError.Op == "proxyconnect":
		return newFailure(event.Unreachable, "cannot reach the proxy for "+name+": "+t.formatRootCause(err),
			"Check HTTP_PROXY and HTTPS_PROXY, or add the host to NO_PROXY.")
	case opError != nil && opError.Op == "dial":
		return newFailure(event.Unreachable, "cannot connect to "+name+": "+t.formatRootCause(err),
			t.address.formatDialHint(err))
	case errors.Is(err, context.DeadlineExceeded):
		return newFailure(event.TimedOut, name+" did not respond in time",
			"It may be stopped, deadlocked or starved of CPU, or a tunnel to it may have died.")
	case opError != nil, errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		strings.Contains(err.Error(), "server closed"):
		return newFailure(event.Unreachable, name+" closed the connection without a complete response",
			"It may have just exited, or require https://. Behind a port-forward, nothing may be listening at the far end.")
	case strings.Contains(err.Error(), "malformed HTTP"):
		return newFailure(event.Malformed, name+" is not an HTTP/1 server",
			"This may be its gRPC or database port, or one that requires https://. Use the port that serves net/http/pprof.")
	}
	return newFailure(event.Unreachable, "cannot read from "+name+": "+t.formatRootCause(err), "")
}

func (t *transport) classifyTLSError(err error, opError *net.OpError) *event.Failure {
	name := t.address.name
	if hostnameError, ok := errors.AsType[x509.HostnameError](err); ok {
		return newFailure(event.BadTLS, name+" has a certificate for another name: "+t.formatRootCause(hostnameError),
			"Use a name from the certificate, or --insecure behind a port-forward.")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return newFailure(event.BadTLS, "cannot verify the certificate of "+name+": "+t.formatRootCause(err),
			"Pass its CA certificate with --ca FILE, or skip the check with --insecure.")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return newFailure(event.BadTLS, name+" does not support TLS", "Try http://"+name)
	}
	if opError != nil && opError.Op == "remote error" {
		return newFailure(event.BadTLS, name+" refused the TLS handshake: "+t.formatRootCause(err),
			"It may require a client certificate that it trusts: --cert FILE --key FILE.")
	}
	return nil
}

// formatRootCause returns the innermost error, since the outer ones repeat the URL and name a port that changes each
// time.
func (t *transport) formatRootCause(err error) string {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return t.sanitizeText(err.Error())
}

// sanitizeText shortens text from the target, and removes secrets and control characters.
func (t *transport) sanitizeText(text string) string { return sanitizeText(text, t.listSecrets(), 160) }

// SanitizeOutput shortens another program's output, and removes secrets and control characters.
func SanitizeOutput(text string) string { return sanitizeText(text, nil, 400) }

func sanitizeText(text string, secrets []string, maxRunes int) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	runes := []rune(sanitize.Line(scrub.Text(line[:min(len(line), 4<<10)], secrets...)))
	if len(runes) > maxRunes {
		runes = append(runes[:maxRunes], '…')
	}
	return string(runes)
}

func (a address) formatDialHint(err error) string {
	switch {
	case a.socket != "" && errors.Is(err, fs.ErrPermission):
		return "Run workbench as a user who may write to the socket."
	case a.socket != "":
		return "Check the path, and that the service is running."
	}
	return fmt.Sprintf("Check that the service is running and serves net/http/pprof there. If it is elsewhere, name "+
		"the route:\n  ssh://HOST/localhost:%[1]s\n  k8s://NAMESPACE/pod/NAME:%[1]s", a.getPort())
}

// classifyStatus converts any response other than 200 into a failure.
func (t *transport) classifyStatus(response *http.Response, body []byte) *event.Failure {
	code := response.StatusCode
	message := strings.TrimSpace(fmt.Sprintf("%s responded %d %s", t.formatLocation(response.Request), code,
		http.StatusText(code)))
	if text := t.sanitizeText(string(body)); text != "" && !isHTML(body) && code != http.StatusNotFound &&
		!strings.EqualFold(text, http.StatusText(code)) {
		message += ": " + text
	}
	location, _ := response.Location()
	switch {
	case code/100 == 3 && location != nil && !t.isSameOrigin(location):
		return newFailure(event.Denied,
			t.formatLocation(response.Request)+" redirects to "+t.sanitizeText(location.Scheme+"://"+location.Host),
			"Redirects to another host are not followed. If that is the service, attach to it; if it is a login page, pass its cookie or token with --header.")
	case code == http.StatusUnauthorized && t.buildAuthorization() != "":
		return newFailure(event.Denied, message,
			"It refused the credentials that were sent. Check that the password, or the token in --token-file or WORKBENCH_TOKEN, is current and for this service.")
	case code == http.StatusUnauthorized, code == http.StatusProxyAuthRequired:
		return newFailure(event.Denied, message,
			"Give credentials that it accepts: --token-file, WORKBENCH_TOKEN, --header, or user:password@ in the URL.")
	case code == http.StatusForbidden:
		return newFailure(event.Denied, message,
			"Check the credentials. Behind a port-forward it may require its own host name: --header 'Host: localhost:PORT', with the port that it listens on.")
	case bytes.Contains(body, []byte("HTTP request to an HTTPS server")),
		bytes.Contains(body, []byte("sent to HTTPS port")):
		return newFailure(event.BadTLS, t.address.name+" requires TLS", "Try https://"+t.address.name)
	case bytes.HasPrefix(body, []byte("Could not enable")), code == http.StatusConflict:
		return newFailure(event.Busy, "another profiler is running", "workbench backs off and retries.")
	case code == http.StatusTooManyRequests:
		return newFailure(event.Busy, message, "workbench backs off and retries.")
	case code == http.StatusBadGateway, code == http.StatusServiceUnavailable, code == http.StatusGatewayTimeout:
		return newFailure(event.Unreachable, message,
			"A proxy cannot reach the service, or the service is shedding load. Attach to its own port if you can.")
	case code == http.StatusNotFound, code == http.StatusMethodNotAllowed, code == http.StatusGone,
		code == http.StatusNotImplemented:
		return newFailure(event.Absent, message, "")
	}
	return newFailure(event.Malformed, message, "")
}

// formatLocation names a request without its credentials.
func (t *transport) formatLocation(r *http.Request) string {
	if t.address.socket != "" {
		return "unix:" + t.address.socket + ":" + r.URL.EscapedPath()
	}
	if t.address.dial != nil {
		return strings.TrimSuffix(t.address.name, t.address.prefix) + r.URL.EscapedPath()
	}
	return r.URL.Host + r.URL.EscapedPath()
}

func isHTML(body []byte) bool { return strings.HasPrefix(http.DetectContentType(body), "text/html") }
