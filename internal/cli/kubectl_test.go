package cli

import (
	"strings"
	"testing"
)

func TestKubectlArgumentsBecomeTarget(t *testing.T) {
	for expected, c := range map[string]struct {
		flags kubectlFlags
		args  string
	}{
		"k8s:///pod/api-0:80":             {args: "api-0"},
		"k8s://shop/deployments/api:80":   {kubectlFlags{namespace: "shop"}, "deployments api"},
		"k8s:///app=api,tier in (web):80": {flags: kubectlFlags{selector: "app=api,tier in (web)"}},
		"k8s:///sts/db:80?container=app&context=arn%3Aaws%2Fa%26b": {
			kubectlFlags{context: "arn:aws/a&b", container: "app"}, "sts/db",
		},
	} {
		c.flags.port = "80"
		target, err := c.flags.resolveTarget(newKubectlCommand(), strings.Fields(c.args))
		if err != nil || target != expected {
			t.Errorf("got %q, %v; expected %q", target, err, expected)
		}
	}
}

func TestKubectlUsageErrors(t *testing.T) {
	for args, expected := range map[string]string{
		"":                     "missing argument",
		"check pod/a pod/b":    `expected one POD or TYPE/NAME, got "pod/a pod/b"`,
		"check deploy/a:6060":  "a port goes in --port",
		"check job/a":          "with pod, sts, ds, rs or svc",
		"check a -l b=c":       "either --selector or an object",
		"check -l app":         "must compare a label",
		"check a -n b/c":       `--namespace "b/c"`,
		"check a --port 70000": "from 1 to 65535",
	} {
		result := runCommand(t, strings.Fields("kubectl "+args)...)
		if result.code != exitError || !strings.Contains(result.stderr, expected) {
			t.Errorf("kubectl %s: got %+v, expected %q", args, result, expected)
		}
	}
}
