package discovery

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes"
)

// sshSource is one address as seen from an SSH host.
type sshSource struct {
	// client is shared by the sources that have the same destination.
	client *sshClient
	// name identifies the target, address is its plain TARGET, and remoteHost is the host in that.
	name, address, remoteHost string
}

// sshDestination is the host to log in to. user and port are empty where the user's config decides.
type sshDestination struct{ user, host, port string }

// String omits the user.
func (d sshDestination) String() string {
	return strings.TrimSuffix(net.JoinHostPort(d.host, d.port), ":")
}

const sshSyntax = "expected ssh://[USER@]HOST[:PORT]/HOST:PORT, such as ssh://web-1/localhost:6060"

// ssh substitutes these names into the shell text of ProxyCommand and Match exec, so they hold no metacharacter.
var (
	sshHostPattern = regexp.MustCompile(`^[\w:][\w.:+-]*$`)
	sshUserPattern = regexp.MustCompile(`^\w[\w.@+-]*$`)
)

func newSSH(s sourceSpec, _ probes.Access) (Source, error) {
	if runtime.GOOS == "windows" {
		return nil, errors.New("ssh:// needs connection sharing, which OpenSSH lacks on Windows; " +
			"run ssh -N -L 6060:localhost:6060 HOST and attach to :6060")
	}
	authority, remote, _ := strings.Cut(s.rest, "/")
	destination, err := parseSSHDestination(authority)
	if err != nil {
		return nil, err
	}
	if _, err := strconv.Atoi(remote); err == nil {
		remote = ":" + remote
	}
	source := &sshSource{client: newSSHClient(destination), address: s.scheme + remote}
	if len(s.options) > 0 {
		source.address += "?" + s.options.Encode()
	}
	remoteName, nameErr := probes.ParseTargetName(source.address)
	remoteURL, err := url.Parse("//" + remoteName)
	if nameErr != nil || err != nil || remoteURL.Port() == "" || strings.Contains(remote, "://") ||
		!sshHostPattern.MatchString(remoteURL.Hostname()) {
		return nil, errors.New(sshSyntax)
	}
	source.name, source.remoteHost = destination.String()+"/"+remoteName, remoteURL.Hostname()
	return source, nil
}

// parseSSHDestination reads [USER@]HOST[:PORT]. Its errors omit the user, which may be followed by a password.
func parseSSHDestination(authority string) (sshDestination, error) {
	u, err := url.Parse("//" + authority)
	if err != nil || u.Hostname() == "" || strings.Contains(authority, "#") {
		return sshDestination{}, errors.New(sshSyntax)
	}
	d := sshDestination{user: u.User.Username(), host: u.Hostname(), port: u.Port()}
	_, hasPassword := u.User.Password()
	port, portErr := strconv.ParseUint(d.port, 10, 16)
	switch {
	case hasPassword:
		return d, errors.New("ssh:// takes no password; use a key, or type the password when ssh asks for it")
	case u.User != nil && !sshUserPattern.MatchString(d.user):
		return d, errors.New("SSH user must start with a letter, a digit or _, and contain only those and . @ + -")
	case !sshHostPattern.MatchString(d.host):
		return d, fmt.Errorf("SSH host %q must start with a letter, a digit or _, and contain only those and . + -",
			d.host)
	case d.port != "" && (portErr != nil || port == 0):
		return d, errors.New("SSH port must be from 1 to 65535")
	}
	return d, nil
}

// shareSSHClients gives the sources of one destination one client, so that the user logs in once.
func shareSSHClients(sources []Source) {
	clients := map[sshDestination]*sshClient{}
	for _, source := range sources {
		s, isSSH := source.(*sshSource)
		if !isSSH {
			continue
		}
		if clients[s.client.destination] == nil {
			clients[s.client.destination] = s.client
		}
		s.client = clients[s.client.destination]
	}
}

func (s *sshSource) String() string              { return "ssh://" + s.name }
func (s *sshSource) PollInterval() time.Duration { return time.Hour }
func (s *sshSource) Close()                      { s.client.closeConnection() }

// List waits for the login, so that its duration does not count against a probe's timeout. The target is listed
// whatever the result, and each connection to it reports a failure.
func (s *sshSource) List(ctx context.Context) (Listing, *event.Failure) {
	_ = s.client.getOrStartSession().waitUntilReady(ctx)
	return Listing{Replicas: []Replica{{Address: s.address, Route: probes.Route{
		Name: s.name,
		Dial: func(ctx context.Context, port string) (net.Conn, error) {
			return s.client.dial(ctx, net.JoinHostPort(s.remoteHost, port))
		},
		ExplainOutage: s.client.explainOutage,
	}}}}, nil
}
