package probes

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/workbench/workbench/internal/sanitize"
)

// AccessOptions holds the credentials and TLS settings from the command line.
type AccessOptions struct {
	// Headers are written "Name: value".
	Headers []string
	// Token is sent as a bearer token. TokenFile overrides it.
	Token, TokenFile string
	// CA, Cert and Key name PEM files. Key may be omitted when Cert holds both.
	CA, Cert, Key string
	Insecure      bool
}

// Access holds the credentials that targets share. The zero value has none.
type Access struct {
	header http.Header
	token  *token
	tls    *tls.Config
}

var headerPattern = regexp.MustCompile("^([\\w!#$%&'*+.^`|~-]+)[ \t]*:[ \t]*([^\x00-\x08\x0a-\x1f\x7f]*)$")

// LoadAccess checks the options and reads the files that they name.
func LoadAccess(o AccessOptions) (access Access, err error) {
	access.header = http.Header{}
	for i, line := range o.Headers {
		parts := headerPattern.FindStringSubmatch(strings.TrimSpace(line))
		if parts == nil {
			return Access{}, fmt.Errorf("--header number %d is not of the form 'Name: value'", i+1)
		}
		access.header.Add(parts[1], parts[2])
	}
	access.token, err = loadToken(o)
	if err != nil {
		return Access{}, err
	}
	access.tls, err = loadTLS(o)
	return access, err
}

func loadTLS(o AccessOptions) (*tls.Config, error) {
	if o.CA == "" && o.Cert == "" && o.Key == "" && !o.Insecure {
		return nil, nil
	}
	config := &tls.Config{InsecureSkipVerify: o.Insecure}
	if o.CA != "" {
		pem, err := readCredentialFile(o.CA)
		if err != nil {
			return nil, fmt.Errorf("--ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--ca: %s contains no PEM certificate", o.CA)
		}
	}
	if o.Cert == "" {
		if o.Key != "" {
			return nil, errors.New("--key requires --cert")
		}
		return config, nil
	}
	cert, certErr := readCredentialFile(o.Cert)
	key, keyErr := readCredentialFile(cmp.Or(o.Key, o.Cert))
	pair, err := tls.X509KeyPair(cert, key)
	if err := cmp.Or(certErr, keyErr, err); err != nil {
		return nil, fmt.Errorf("--cert and --key: %w", err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// maxCredentialMebibytes exceeds the largest CA bundle in common use.
const maxCredentialMebibytes = 4

func readCredentialFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := sanitize.Read(file, maxCredentialMebibytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return text, nil
}

// token rereads its file, because Kubernetes and Vault rotate tokens during an incident.
type token struct {
	file string

	mu     sync.Mutex
	value  string
	readAt time.Time
}

const tokenRefreshInterval = 10 * time.Second

var tokenPattern = regexp.MustCompile(`^\s*(?i:bearer +)?([!-~]+)\s*$`)

func loadToken(o AccessOptions) (*token, error) {
	text, origin := o.Token, "WORKBENCH_TOKEN"
	if o.TokenFile != "" {
		content, err := readCredentialFile(o.TokenFile)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		text, origin = string(content), o.TokenFile
	} else if text == "" {
		return nil, nil
	}
	parts := tokenPattern.FindStringSubmatch(text)
	if parts == nil {
		return nil, fmt.Errorf("%s must contain one token, on one line and without spaces", origin)
	}
	t := &token{value: parts[1], readAt: time.Now()}
	// A pipe cannot be read twice.
	if info, err := os.Stat(o.TokenFile); err == nil && info.Mode().IsRegular() {
		t.file = o.TokenFile
	}
	return t, nil
}

func (t *token) getValue() string {
	if t == nil {
		return ""
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.file != "" && time.Since(t.readAt) > tokenRefreshInterval {
		t.readAt = time.Now()
		// A file that is being replaced leaves the old token in use.
		text, _ := readCredentialFile(t.file)
		if parts := tokenPattern.FindSubmatch(text); parts != nil {
			t.value = string(parts[1])
		}
	}
	return t.value
}
