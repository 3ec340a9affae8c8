//go:build linux && integration

package manual_test

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/test/testenv"
	"github.com/workbench/workbench/test/testenv/terminal"
)

const (
	writeToken = "the-manuals-token"
	fleetSize  = 3
)

// sandbox is the environment that a page assumes: a directory with the files that it names, and a faulty service at
// each address. The services share a port on 127.0.0.1, 127.0.0.2 and so on, as dns:// needs.
type sandbox struct {
	t             *testing.T
	evidence      fixtureFiles
	shouldShorten bool
	dir, port     string
	services      []*demo.Service
}

func newSandbox(t *testing.T, evidence fixtureFiles, shouldShorten bool) *sandbox {
	_, port, _ := net.SplitHostPort(testenv.FindFreeAddress(t))
	return &sandbox{t: t, evidence: evidence, shouldShorten: shouldShorten, dir: t.TempDir(), port: port}
}

func (d *sandbox) stopServices() {
	for _, service := range d.services {
		service.Stop()
	}
}

// ensureHosts starts count services, unless they are already running.
func (d *sandbox) ensureHosts(count int) (hosts []string) {
	for i := range count {
		hosts = append(hosts, fmt.Sprint("127.0.0.", i+1))
		if i == len(d.services) {
			options := demo.Options{Scenario: "pool-exhausted", Listen: hosts[i] + ":" + d.port, WriteToken: writeToken}
			d.services = append(d.services, testenv.StartDemo(d.t, options))
		}
	}
	return hosts
}

var (
	// plainAddress parts :6060, host:6060 or an HTTP URL with a port into its scheme and its path.
	plainAddress        = regexp.MustCompile(`^(?:(http://)?[\w.-]*:\d+|\d{4,5})(/.*)?$`)
	dnsAddress          = regexp.MustCompile(`^dns://([\w.-]+):\d+$`)
	anyAddress          = regexp.MustCompile(`://|:\d|/debug/pprof`)
	shortenedFlagValues = map[string]string{"--for": "3s", "--measure": "5s", "--replicas": fmt.Sprint(fleetSize)}
)

// rewriteCommand rewrites a command to use the sandbox's services, and creates its files. It also returns the addresses
// that have no substitute, such as a cluster's. A command with any of those must not be run.
func (d *sandbox) rewriteCommand(command string) (local string, remote []string) {
	arguments, replicaCount := strings.Fields(command), 0
	for i := 1; i < len(arguments); i++ {
		flag, argument := arguments[i-1], strings.Trim(arguments[i], `'"`)
		switch {
		case flag == "--listen":
			arguments[i] = testenv.FindFreeAddress(d.t)
		case flag == "-o" || flag == ">":
		case shortenedFlagValues[flag] != "":
			if d.shouldShorten || flag == "--replicas" {
				arguments[i] = shortenedFlagValues[flag]
			}
		case plainAddress.MatchString(argument):
			replicaCount++
			arguments[i] = plainAddress.ReplaceAllString(argument,
				"'${1}"+d.ensureHosts(replicaCount)[replicaCount-1]+":"+d.port+"${2}'")
		case dnsAddress.MatchString(argument):
			server := testenv.StartDNS(d.t, d.ensureHosts(fleetSize)...)
			arguments[i] = dnsAddress.ReplaceAllString(argument,
				"'dns://${1}.test:"+d.port+"?server="+server.Address+"'")
		case anyAddress.MatchString(argument):
			remote = append(remote, argument)
		case flag == "--targets" && argument != "-" || strings.HasSuffix(argument, "replicas.txt"):
			d.ensureFile(argument, []byte(strings.Join(d.ensureHosts(fleetSize), ":"+d.port+"\n")+":"+d.port+"\n"))
		default:
			if content := d.evidence.findContent(argument); content != nil {
				d.ensureFile(argument, content)
			}
		}
	}
	return strings.Join(arguments, " "), remote
}

// ensureFile keeps a file that an earlier command wrote.
func (d *sandbox) ensureFile(name string, content []byte) {
	path := filepath.Join(d.dir, name)
	if _, err := os.Stat(path); err == nil {
		return
	}
	if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
		d.t.Fatal(err)
	}
}

// runCommand starts a command in a shell that has no program to reach another machine with. Its kubectl prints a crash
// log.
func (d *sandbox) runCommand(command string) *terminal.Terminal {
	d.ensureFile("crash.log", d.evidence.findContent("crash.log"))
	bin := d.t.TempDir()
	for _, program := range []string{testenv.BuildWorkbench(d.t), "go", "cat", "grep", "head"} {
		path, err := exec.LookPath(program)
		if err := cmp.Or(err, os.Symlink(path, filepath.Join(bin, filepath.Base(program)))); err != nil {
			d.t.Fatal(err)
		}
	}
	script := fmt.Sprintf("set -o pipefail; cd %q; export PATH=%q WORKBENCH_WRITE_TOKEN=%s\n", d.dir, bin, writeToken)
	script += "kubectl() { cat crash.log; }\n"
	if d.shouldShorten {
		script += "export WORKBENCH_MEASURE=" + shortenedFlagValues["--measure"] + "\n"
		// To demo, --for is the service's lifetime.
		if !strings.Contains(command, "workbench demo") {
			script += "export WORKBENCH_FOR=" + shortenedFlagValues["--for"] + "\n"
		}
	}
	return terminal.Open(d.t, 160, 45, "bash", "-c", script+command)
}
