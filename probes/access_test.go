package probes

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
)

// requireHeader rejects a request without the header, and echoes the value that it received.
func requireHeader(header, value string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Host", r.Host)
		r.Header.Set("Query-Key", r.URL.Query().Get("k"))
		if r.Header.Get(header) != value {
			http.Error(w, fmt.Sprintf("\x1b[2Jnot %s at %s", r.Header.Get(header), r.URL), http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func writeTempFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func newOptions(t *testing.T, o AccessOptions) Options {
	t.Helper()
	access, err := LoadAccess(o)
	if err != nil {
		t.Fatal(err)
	}
	return Options{Access: access}
}

func TestCredentials(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		header, value string
		user, query   string
		access        AccessOptions
	}{
		"token": {header: "Authorization", value: "Bearer hunter2", access: AccessOptions{Token: "hunter2"}},
		"token file": {header: "Authorization", value: "Bearer hunter2",
			access: AccessOptions{TokenFile: writeTempFile(t, "\ufeffhunter2\r\n")}},
		"UTF-16 file": {header: "Authorization", value: "Bearer hunt",
			access: AccessOptions{TokenFile: writeTempFile(t, "\xff\xfeh\x00u\x00n\x00t\x00")}},
		"header": {header: "X-Team", value: "hunter2",
			access: AccessOptions{Headers: []string{"x-team:  hunter2"}}},
		"host": {header: "Host", value: "localhost:2019",
			access: AccessOptions{Headers: []string{"Host: localhost:2019"}}},
		"password": {header: "Authorization", value: "Basic YW5uOmh1bnRlcjI=", user: "ann:hunter2@"},
		"query":    {header: "Query-Key", value: "hunter2", query: "/debug/pprof/heap?debug=1&k=hunter2"},
	} {
		t.Run(name, func(t *testing.T) {
			getTarget := func(value string) string {
				return strings.Replace(startServer(t, requireHeader(c.header, value, newPprofMux())), "//", "//"+c.user,
					1) + c.query
			}
			startProber(t, getTarget(c.value), newOptions(t, c.access)).waitForCapture(event.Goroutines, "")
			deniedFixture := startProber(t, getTarget("another"), newOptions(t, c.access))
			deniedFixture.waitForFailure(event.Index, event.Denied, "401", "--token-file")
			for _, secret := range []string{"hunt", "YW5u", "\x1b"} {
				deniedFixture.expectNoLeak(secret)
			}
		})
	}
}

func TestRotatedTokenIsReloaded(t *testing.T) {
	file := writeTempFile(t, "first")
	token := newOptions(t, AccessOptions{TokenFile: file}).Access.token
	for _, step := range [][2]string{{"", "first"}, {"second\n", "second"}} {
		if err := os.WriteFile(file, []byte(step[0]), 0o600); err != nil {
			t.Fatal(err)
		}
		token.readAt = time.Time{}
		if token.getValue() != step[1] {
			t.Errorf("with %q in the file, the token is %q", step[0], token.getValue())
		}
	}
}

func TestBadAccessOptions(t *testing.T) {
	for expected, o := range map[string]AccessOptions{
		"Name: value":     {Headers: []string{"Bearer hunter2"}},
		"number 2":        {Headers: []string{"A: b", "A: hunter2\r\nB: c"}},
		"one line":        {TokenFile: writeTempFile(t, "hunter2\nhunter3\n")},
		"one token":       {TokenFile: writeTempFile(t, "")},
		"--token-file":    {TokenFile: filepath.Join(t.TempDir(), "missing")},
		"no PEM":          {CA: writeTempFile(t, "hunter2")},
		"requires --cert": {Key: "key.pem"},
	} {
		if _, err := LoadAccess(o); err == nil || !strings.Contains(err.Error(), expected) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestRedirects(t *testing.T) {
	t.Parallel()
	otherServerURL := startServer(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("followed to %s", r.URL)
	}))
	redirectedFixture := startProber(t, startServer(t, http.RedirectHandler(otherServerURL+"/login?state=hunter2",
		http.StatusFound)), newOptions(t, AccessOptions{Token: "t"}))
	redirectedFixture.waitForFailure(event.Index, event.Denied, "redirects to "+otherServerURL)
	redirectedFixture.expectNoLeak("hunter2")

	mux := http.NewServeMux()
	mux.Handle("/moved/", http.StripPrefix("/moved", requireHeader("Authorization", "Bearer t", newPprofMux())))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "/moved"+r.URL.RequestURI(), http.StatusTemporaryRedirect)
	})
	startProber(t, startServer(t, mux), newOptions(t, AccessOptions{Token: "t"})).waitForCapture(event.Goroutines, "")
	startProber(t, startServer(t, http.RedirectHandler("/", http.StatusFound)), Options{}).waitForFailure(event.Index,
		event.Malformed, "302")
}

func TestMetricsOnAnotherPort(t *testing.T) {
	t.Parallel()
	o := newOptions(t, AccessOptions{Token: "hunter2"})
	sameHostURL := startServer(t,
		requireHeader("Authorization", "Bearer hunter2", respondWithText("go_memstats_sys_bytes 1000\n")))
	otherHostURL := strings.Replace(startServer(t, requireHeader("Authorization", "",
		respondWithText("go_memstats_sys_bytes 1000\n"))), "127.0.0.1", "localhost", 1)
	for _, o.Metrics = range []string{strings.TrimPrefix(sameHostURL, "http://127.0.0.1"), otherHostURL + "/stats"} {
		startProber(t, startServer(t, newPprofMux()), o).waitForCapture(event.Metrics, "")
	}
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func createClientCertificate(t *testing.T) (cert, key string, pool *x509.CertPool) {
	privateKey := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, privateKey.Public(), privateKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(privateKey)
	if certErr != nil || keyErr != nil {
		t.Fatal(certErr, keyErr)
	}
	cert, pool = encodePEM("CERTIFICATE", certDER), x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(cert))
	return cert, encodePEM("PRIVATE KEY", keyDER), pool
}

func TestTLS(t *testing.T) {
	t.Parallel()
	server := newUnstartedServer(t, newPprofMux())
	server.StartTLS()
	ca, hostPort := writeTempFile(t, encodePEM("CERTIFICATE", server.Certificate().Raw)),
		server.Listener.Addr().String()
	startProber(t, server.URL, Options{}).waitForFailure(event.Index, event.BadTLS, "--ca", "--insecure")
	startProber(t, hostPort, Options{}).waitForFailure(event.Index, event.BadTLS, "https://"+hostPort)
	startProber(t, strings.Replace(hostPort, "127.0.0.1", "localhost", 1),
		newOptions(t, AccessOptions{CA: ca})).waitForFailure(event.Index, event.BadTLS, "another name")
	startProber(t, strings.Replace(startServer(t, newPprofMux()), "http", "https", 1),
		Options{}).waitForFailure(event.Index, event.BadTLS, "does not support TLS")
	startProber(t, hostPort, newOptions(t, AccessOptions{CA: ca})).waitForCapture(event.Goroutines, "")
	startProber(t, server.URL, newOptions(t, AccessOptions{Insecure: true})).waitForCapture(event.Goroutines, "")
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	cert, key, pool := createClientCertificate(t)
	server := newUnstartedServer(t, newPprofMux())
	server.TLS = &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: pool}
	server.StartTLS()
	ca := writeTempFile(t, encodePEM("CERTIFICATE", server.Certificate().Raw))
	startProber(t, server.URL, newOptions(t, AccessOptions{CA: ca})).waitForFailure(event.Index, event.BadTLS, "--cert")
	startProber(t, server.URL, newOptions(t, AccessOptions{CA: ca, Cert: writeTempFile(t, cert),
		Key: writeTempFile(t, key)})).waitForCapture(event.Goroutines, "")
	startProber(t, server.URL,
		newOptions(t, AccessOptions{CA: ca, Cert: writeTempFile(t, cert+key)})).waitForCapture(event.Goroutines, "")
}
