package discovery

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestContainerSettingsAreReadFromPod(t *testing.T) {
	for name, c := range map[string]struct{ pod, expected string }{
		"a sidecar declares the port": {
			`{"spec": {"containers": [{"name": "a", "image": "a:1"}], "initContainers": [{"name": "b", "image": "host:5000/b@sha256:0123456789abcdef", "restartPolicy": "Always", "ports": [{"containerPort": 6060}]}]}}`,
			"version=sha256:0123456789ab",
		},
		"the default container": {
			`{"metadata": {"annotations": {"kubectl.kubernetes.io/default-container": "b"}}, "spec": {"containers": [{"name": "a", "image": "a:1"}, {"name": "b", "image": "b:2"}]}}`,
			"version=2",
		},
		"no way to tell": {`{"spec": {"containers": [{"name": "a", "image": "a:1"}, {"name": "b", "image": "b:2"}]}}`,
			""},
		"a resize under way, and the pod's own limit": {
			`{"spec": {"resources": {"limits": {"memory": "129e6"}}, "containers": [{"name": "a", "resources": {"limits": {"cpu": "4"}}}]},
			"status": {"containerStatuses": [{"name": "a", "restartCount": 1, "resources": {"limits": {"cpu": "250m"}}, "lastState": {"terminated": {"reason": "Error", "exitCode": 2, "startedAt": null}}}]}}`,
			"cpus=0.25 memory-limit=129000000 restarts=1 last-exit=exit code 2",
		},
		"the last of two variables": {
			`{"spec": {"containers": [{"name": "a", "env": [{"name": "GOGC", "value": "50"}, {"name": "GOGC", "value": "off"}, {"name": "GOMEMLIMIT", "value": "1GiB"}]}]}}`,
			"gogc=-1 gomemlimit=1073741824",
		},
		"values that are elsewhere, or that Go would not take": {
			`{"spec": {"containers": [{"name": "a", "env": [{"name": "GOGC", "valueFrom": {"secretKeyRef": {}}}, {"name": "GOMEMLIMIT", "value": "1G"},
			{"name": "GOMAXPROCS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}}]}]}}`,
			"",
		},
	} {
		var p pod
		if err := json.Unmarshal([]byte(c.pod), &p); err != nil {
			t.Fatal(err)
		}
		var actual []string
		if container, ok := p.findContainer("", "6060"); ok {
			for _, setting := range p.readSettings(container) {
				actual = append(actual, string(setting.Name)+"="+setting.Value)
			}
		}
		if strings.Join(actual, " ") != c.expected {
			t.Errorf("%s: %q, expected %q", name, actual, c.expected)
		}
	}
}

func TestTerminatingPodIsObservableOnlyWhenNamed(t *testing.T) {
	const manifest = `{"metadata": {"name": "a", "deletionTimestamp": "2026-01-01T00:00:00Z"}, "status": {"phase": "Running"}}`
	var terminating pod
	if err := json.Unmarshal([]byte(manifest), &terminating); err != nil {
		t.Fatal(err)
	}
	for _, isNamed := range []bool{true, false} {
		if actual := terminating.isObservable(isNamed); actual != isNamed {
			t.Errorf("isObservable(%v) = %v", isNamed, actual)
		}
	}
}
