//go:build unix

package discovery

import (
	"strings"
	"testing"

	"github.com/workbench/workbench/probes"
)

func TestSSHTargetNames(t *testing.T) {
	for target, expected := range map[string]string{
		"ssh://web-1/6060":                               "ssh://web-1/localhost:6060",
		"ssh://deploy@web-1:2222/:6060/admin":            "ssh://web-1:2222/localhost:6060/admin",
		"ssh://a@corp.example@[::1]/[::1]:6060":          "ssh://[::1]/[::1]:6060",
		"ssh+https://web-1/u:secret@shop:443?key=secret": "ssh://web-1/shop:443",
		"ssh://web-1/localhost:6060/debug/pprof/heap":    "ssh://web-1/localhost:6060",
	} {
		if actual, err := ParseTargetName(target); actual != expected || err != nil {
			t.Errorf("%s: %q, %v, expected %q", target, actual, err, expected)
		}
	}
}

func TestSSHRejectsOptionsShellTextAndPasswords(t *testing.T) {
	for target, expected := range map[string]string{
		"ssh://web-1":                  "expected ssh://",
		"ssh://web-1:6060":             "expected ssh://",
		"ssh://web-1/shop":             "expected ssh://",
		"ssh://web-1/unix:/run/a.sock": "expected ssh://",
		"ssh://web-1/$(id):6060":       "expected ssh://",
		"ssh://web-1/http://shop:6060": "expected ssh://",
		"ssh://-V/:6060":               "SSH host",
		"ssh://a;b/:6060":              "SSH host",
		"ssh://-V@web-1/:6060":         "SSH user",
		"ssh://a%20b@web-1/:6060":      "SSH user",
		"ssh://web-1:70000/:6060":      "SSH port",
		"ssh://u:secret@web-1/:6060":   "takes no password",
		"ssh://u:secret/x@web-1/:6060": "expected ssh://",
		"ssh://u:secret?x@web-1/:6060": "expected ssh://",
	} {
		_, err := ParseTargetName(target)
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %v, expected %q", target, err, expected)
		}
	}
}

func TestSSHTargetsOfOneDestinationShareAClient(t *testing.T) {
	_, sources, err := Parse([]string{"ssh://a/:1", "ssh://a/:2", "ssh://root@a/:3"}, probes.Access{})
	if err != nil {
		t.Fatal(err)
	}
	getClient := func(index int) *sshClient { return sources[index].(*sshSource).client }
	if getClient(0) != getClient(1) || getClient(0) == getClient(2) {
		t.Errorf("clients %p, %p and %p, expected only the first two to be equal", getClient(0), getClient(1),
			getClient(2))
	}
}
