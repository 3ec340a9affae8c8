package probes

import (
	"context"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/workbench/workbench/internal/event"
)

const dialTimeout = 5 * time.Second

// transport reaches one origin. It adds the credentials to requests for that origin and to no others, and
// counts its connections, each of which is a goroutine in the target.
type transport struct {
	address address
	access  Access
	base    *http.Transport
	// connectionCount are open, and requests are in flight.
	connectionCount, requestCount atomic.Int32
}

func newTransport(a address, access Access) *transport {
	t := &transport{address: a, access: access}
	// HTTP/1 only, so that cancelling a request closes its socket and the target notices immediately.
	t.base = &http.Transport{
		DialContext:            t.dial,
		TLSClientConfig:        access.tls.Clone(),
		MaxIdleConnsPerHost:    6,
		IdleConnTimeout:        15 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
		DisableCompression:     true, // A gzip writer costs the target a megabyte and a millisecond.
	}
	if a.socket == "" && a.dial == nil {
		t.base.Proxy = http.ProxyFromEnvironment
	}
	return t
}

func (t *transport) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := t.address.connect(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	t.connectionCount.Add(1)
	return countedConn{conn, sync.OnceFunc(func() { t.connectionCount.Add(-1) })}, nil
}

func (a address) connect(ctx context.Context, network, addr string) (net.Conn, error) {
	switch {
	case a.socket != "":
		return Dial(ctx, "unix", a.socket)
	case a.dial != nil:
		return a.dial(ctx, a.getPort())
	}
	return Dial(ctx, network, addr)
}

type countedConn struct {
	net.Conn
	onClose func()
}

func (c countedConn) Close() error {
	c.onClose()
	return c.Conn.Close()
}

func (t *transport) isSameOrigin(u *url.URL) bool {
	return u.Scheme == t.address.origin.Scheme && strings.EqualFold(u.Host, t.address.origin.Host)
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !t.isSameOrigin(r.URL) {
		return t.base.RoundTrip(r)
	}
	r = r.Clone(r.Context())
	r.Header.Set("User-Agent", "workbench")
	for name, values := range t.access.header {
		if name == "Host" {
			r.Host = values[0]
		} else if name == "User-Agent" || r.Header[name] == nil {
			r.Header[name] = values
		}
	}
	if authorization := t.buildAuthorization(); authorization != "" && r.Header.Get("Authorization") == "" {
		r.Header.Set("Authorization", authorization)
	}
	if len(t.address.query) > 0 {
		r.URL.RawQuery = strings.TrimPrefix(r.URL.RawQuery+"&"+t.address.query.Encode(), "&")
	}
	return t.base.RoundTrip(r)
}

const maxRedirects = 5

// sendRequest returns a response with status 200. It follows redirects only within the origin.
func (t *transport) sendRequest(r *http.Request) (*http.Response, *event.Failure) {
	client := http.Client{Transport: t,
		CheckRedirect: func(next *http.Request, previousRequests []*http.Request) error {
			if !t.isSameOrigin(next.URL) || len(previousRequests) > maxRedirects {
				return http.ErrUseLastResponse
			}
			return nil
		}}
	response, err := client.Do(r)
	if err != nil {
		return nil, t.classifyError(err)
	}
	if response.StatusCode == http.StatusOK {
		return response, nil
	}
	defer response.Body.Close()
	// The status is sufficient if the body is truncated.
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4*kibibyte))
	response.Request = r
	return nil, t.classifyStatus(response, body)
}

func (t *transport) buildAuthorization() string {
	if user := t.address.user; user != nil {
		password, _ := user.Password()
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
	}
	if token := t.access.token.getValue(); token != "" {
		return "Bearer " + token
	}
	return ""
}

// listSecrets lists the credentials that we send, which a target might echo.
func (t *transport) listSecrets() []string {
	password, hasPassword := t.address.user.Password()
	_, credential, _ := strings.Cut(t.buildAuthorization(), " ")
	secrets := []string{password, credential, t.access.token.getValue()}
	if !hasPassword {
		secrets = append(secrets, t.address.user.Username())
	}
	for _, values := range t.address.query {
		secrets = append(secrets, values...)
	}
	for name, values := range t.access.header {
		for _, value := range values {
			if name != "Host" {
				secrets = append(secrets, value, value[strings.LastIndexAny(value, " =")+1:])
			}
		}
	}
	// Masking a very short secret everywhere would corrupt the text and reveal the secret.
	return slices.DeleteFunc(secrets, func(secret string) bool { return len(secret) < 4 })
}
