//go:build integration && linux

package cli

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/probes/discovery"
	"github.com/workbench/workbench/test/testenv"
)

const clusterManifests = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: checkout, namespace: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: checkout}
    matchExpressions: [{key: tier, operator: In, values: [web, api]}, {key: retired, operator: DoesNotExist}]
  template:
    metadata: {labels: {app.kubernetes.io/name: checkout, tier: web}}
    spec:
      containers:
        - {name: proxy, image: "proxy:9", resources: {limits: {cpu: 100m, memory: 32Mi}}}
        - name: app
          image: registry.example:5000/checkout:v1.4.2
          ports: [{name: pprof, containerPort: 6060}]
          resources: {limits: {cpu: 1500m, memory: 1Gi}}
          env:
            - {name: GOGC, value: "50"}
            - {name: GOMAXPROCS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
            - {name: GOMEMLIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: canary, namespace: shop}
spec:
  selector: {matchLabels: {track: canary}}
  template:
    metadata: {labels: {app.kubernetes.io/name: checkout, tier: web, track: canary}}
    spec: {containers: [{name: app, image: "checkout:v2", ports: [{name: pprof, containerPort: 7070}]}]}
---
apiVersion: v1
kind: Service
metadata: {name: checkout, namespace: shop}
spec: {selector: {tier: web}, ports: [{name: debug, port: 80, targetPort: pprof}]}
---
{apiVersion: v1, kind: Service, metadata: {name: manual, namespace: shop}, spec: {ports: [{port: 80}]}}
`

type testCluster struct {
	*testenv.Cluster
	// pods names the deployment's pods.
	pods []string
}

func (c *testCluster) runKubectl(t *testing.T, args ...string) string {
	t.Helper()
	return c.RunKubectl(t, "", append([]string{"--namespace=shop"}, args...)...)
}

// setPodRunning simulates the kubelet: it marks pod as running, with fields in the status of container "app".
func (c *testCluster) setPodRunning(t *testing.T, pod, fields string) {
	t.Helper()
	c.runKubectl(t, "patch", "pod", pod, "--subresource=status", "--patch",
		`status: {phase: Running, containerStatuses: [{name: app, image: app, imageID: app, ready: false, `+fields+`}]}`)
}

func (c *testCluster) awaitPendingPods(t *testing.T, count int) (pods []string) {
	t.Helper()
	testenv.WaitUntil(t, "pending pods", func() bool {
		pods = strings.Fields(c.runKubectl(t, "get", "pods", "--field-selector=status.phase=Pending",
			"--output=jsonpath={.items[*].metadata.name}"))
		return len(pods) == count
	})
	return pods
}

const runningState = "restartCount: 0, state: {running: {}}"

func TestKubernetes(t *testing.T) {
	c := &testCluster{Cluster: testenv.StartKubernetes(t)}
	testenv.BuildWorkbench(t)
	t.Setenv("KUBECONFIG", c.Kubeconfig)
	t.Setenv("PATH", c.Bin+":"+os.Getenv("PATH"))
	c.RunKubectl(t, clusterManifests, "create", "--filename=-")
	for _, pod := range c.awaitPendingPods(t, 3) {
		c.setPodRunning(t, pod, runningState)
		if pod != "canary-0" {
			c.pods = append(c.pods, pod)
			c.RoutePodPort(t, pod, 6060, testenv.StartDemo(t, demo.Options{Scenario: "healthy", Stock: true}).URL)
		}
	}
	t.Run("target syntax", c.testTargetSyntax)
	t.Run("invalid targets", c.testInvalidTargets)
	t.Run("the real port-forward", c.testRealPortForward)
	t.Run("pod settings", c.testPodSettings)
	t.Run("metrics on another port", c.testMetricsPort)
	t.Run("kubectl plugin", c.testKubectlPlugin)
	t.Run("tune", c.testTune)
	t.Run("pod churn", c.testPodChurn)
}

func listOnce(t *testing.T, targets ...string) (discovery.Listing, *event.Failure) {
	t.Helper()
	_, sources, err := discovery.Parse(targets, probes.Access{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sources[0].Close)
	return sources[0].List(t.Context())
}

func (c *testCluster) testTargetSyntax(t *testing.T) {
	deployment := []string{c.pods[0] + " localhost:6060/", c.pods[1] + " localhost:6060/"}
	canary := []string{"canary-0 localhost:7070/"}
	for targets, expected := range map[string][]string{
		"k8s://shop/deploy/checkout:pprof":                    deployment,
		"k8s://shop/statefulsets/canary:pprof":                canary,
		"k8s://shop/svc/checkout:80":                          slices.Concat(canary, deployment),
		"k8s://shop/app.kubernetes.io/name=checkout:pprof":    slices.Concat(canary, deployment),
		"k8s://shop/tier in (web),!track:6060":                deployment,
		"k8s+https://shop/pod/canary-0:9/admin":               {"canary-0 https://localhost:9/admin"},
		"k8s://shop/pod/canary-0:7070|k8s://b/pod/canary-0:1": {"shop/canary-0:7070 localhost:7070/"},
	} {
		listing, failure := listOnce(t, strings.Split(targets, "|")...)
		var actual []string
		for _, replica := range listing.Replicas {
			actual = append(actual, replica.Route.Name+" "+replica.Address)
		}
		if diff := cmp.Diff(expected, actual); diff != "" || failure != nil || listing.Warning != nil {
			t.Errorf("%s: %v, %v\n%s", targets, failure, listing.Warning, diff)
		}
	}
	if listing, _ := listOnce(t, "k8s://shop/deploy/checkout:1234"); listing.Replicas[0].Settings != nil ||
		!strings.Contains(listing.Warning.Hint, "proxy, app") {
		t.Errorf("the container of an undeclared port was guessed: %+v", listing)
	}
}

func (c *testCluster) testInvalidTargets(t *testing.T) {
	for target, expected := range map[string]string{
		"k8s://shop/deploy/chekout:6060":                 `"chekout" not found`,
		"k8s://shop/pod/gone:6060":                       "no pod is running",
		"k8s://shop/svc/manual:80":                       "has no selector",
		"k8s://shop/deploy/checkout:debug":               "no port named debug",
		"k8s://shop/deploy/checkout:6060?context=nobody": "logged in",
		"k8s://shop/deploy/checkout:6060?context=--help": "--help",
	} {
		if actual := runCommand(t, "check", target); actual.code != exitError ||
			!strings.Contains(actual.stderr, expected) {
			t.Errorf("%s: expected %q in %+v", target, expected, actual)
		}
	}
}

// Only the API server knows that the pod has no node, so its error proves that kubectl accepted the arguments.
func (c *testCluster) testRealPortForward(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(testenv.FindTool(t, "kubectl")))
	t.Setenv("HOME", t.TempDir())
	if actual := runCommand(t, "check", "k8s://shop/pod/canary-0:pprof", "--for=2m"); !strings.Contains(actual.stderr,
		"does not have a host assigned") {
		t.Errorf("%+v", actual)
	}
}

func (c *testCluster) testPodSettings(t *testing.T) {
	getPastTime := func(d time.Duration) string { return time.Now().Add(-d).UTC().Format(time.RFC3339) }
	killedPodName := fmt.Sprintf(`restartCount: 5, lastState: {terminated: {reason: OOMKilled, exitCode: 137, startedAt: %q, finishedAt: %q}}`, getPastTime(time.Minute), getPastTime(time.Second))
	c.setPodRunning(t, "canary-0", killedPodName+", state: {waiting: {reason: CrashLoopBackOff}}")
	c.setPodRunning(t, c.pods[0], killedPodName+", state: {running: {}}")
	testenv.WaitUntil(t, "a finding on a pod that is down", func() bool {
		actual := runCommand(t, "check", "k8s://shop/sts/canary:pprof", "--for=4s")
		return actual.code == exitFindings && strings.Contains(actual.stdout, "keeps restarting") &&
			strings.Contains(actual.stdout, "CrashLoopBackOff")
	})
	c.setPodRunning(t, "canary-0", "restartCount: 5, state: {waiting: null, running: {}}")

	path := filepath.Join(t.TempDir(), "pod.tar.gz")
	recorder, _ := startRecording(t, path, "k8s://shop/pod/"+c.pods[0]+":6060")
	awaitCaptures(t, path, event.Index, event.Goroutines, event.Heap)
	testenv.WaitUntil(t, "a finding", func() bool { return runCommand(t, "check", path).code == exitFindings })
	_ = recorder.Process.Signal(os.Interrupt)
	_ = recorder.Wait()
	c.awaitPortForwardsClosed(t, c.pods[0])
	actual := runCommand(t, "check", path, "--format=json")
	result := actual.parseReport(t)
	for metric, expected := range map[string]float64{"cpu_quota_cores": 1.5, "container_memory_limit_bytes": 1 << 30,
		"gomemlimit_bytes": 1 << 30, "gomaxprocs": 2, "gogc_percent": 50} {
		if actual := result.Targets[0].Metrics[metric]; actual.Value != expected || actual.Source != "pod" {
			t.Errorf("%s is %+v, expected %v from the pod", metric, actual, expected)
		}
	}
	if actual.code != exitFindings || result.Findings[0].Kind != "restart-loop" ||
		!strings.Contains(result.Findings[0].Summary, "OOMKilled") || !strings.Contains(actual.stdout, `"v1.4.2"`) {
		t.Errorf("%+v", actual)
	}
}

func (c *testCluster) testMetricsPort(t *testing.T) {
	etcd := testenv.StartEtcd(t)
	c.RoutePodPort(t, c.pods[1], 9090, etcd.URL)
	c.RoutePodPort(t, c.pods[1], 6061, startPprofProxy(t, etcd.URL))
	path := filepath.Join(t.TempDir(), "pod.tar.gz")
	recorder, _ := startRecording(t, path, "k8s://shop/pod/"+c.pods[1]+":6061", "--metrics=:9090")
	awaitCaptures(t, path, event.Index, event.Metrics)
	_ = recorder.Process.Signal(syscall.SIGTERM)
	_ = recorder.Wait()
	c.awaitPortForwardsClosed(t, c.pods[1])
}

// The write token passes through a port-forward without --allow-plaintext-write.
func (c *testCluster) testTune(t *testing.T) {
	url, workerCount := startTunableService(t)
	c.RoutePodPort(t, "canary-0", 7070, url)
	runTune(t, exitOK, "workers", "set", "k8s://shop/sts/canary:pprof", "workers=8", "--yes")
	if workerCount.Load() != 8 || len(c.listPortForwards("canary-0")) > 0 {
		t.Errorf("%d workers, and port-forwards %v", workerCount.Load(), c.listPortForwards("canary-0"))
	}
}

func (c *testCluster) listPortForwards(pod string) []int {
	return slices.DeleteFunc(slices.Collect(maps.Keys(c.ListForwards(pod))), func(pid int) bool {
		// A zombie process has an empty command line.
		line, _ := os.ReadFile(fmt.Sprint("/proc/", pid, "/cmdline"))
		return !strings.Contains(string(line), "pod/"+pod)
	})
}

func (c *testCluster) awaitPortForwardsClosed(t *testing.T, pod string) {
	t.Helper()
	testenv.WaitUntil(t, "the end of the port-forwards to "+pod, func() bool {
		return len(c.listPortForwards(pod)) == 0
	})
}

func (c *testCluster) testPodChurn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fleet.tar.gz")
	recorder, _ := startRecording(t, path, "k8s://shop/deploy/checkout:6060")
	retainedPod, deletedPod := c.pods[0], c.pods[1]
	awaitResponse(t, path, retainedPod)
	awaitResponse(t, path, deletedPod)
	first := c.listPortForwards(retainedPod)[0]
	if actual, expected := c.ListForwards(retainedPod)[first],
		"port-forward --context=test --namespace=shop --address=127.0.0.1 -- pod/"+retainedPod+" :6060"; actual != expected {
		t.Errorf("kubectl %s, expected %s", actual, expected)
	}

	_ = syscall.Kill(first, syscall.SIGKILL)
	c.runKubectl(t, "delete", "pod", deletedPod)
	addedPod := c.awaitPendingPods(t, 1)[0]
	c.RoutePodPort(t, addedPod, 6060, testenv.StartDemo(t, demo.Options{Scenario: "healthy", Stock: true}).URL)
	// Listing would fail if workbench picked up this context switch.
	c.runKubectl(t, "config", "use-context", "nobody")
	c.runKubectl(t, "--context=test", "patch", "pod", addedPod, "--subresource=status", "--patch",
		"status: {phase: Running}")
	awaitResponse(t, path, addedPod)
	awaitDeparture(t, path, deletedPod)
	c.awaitPortForwardsClosed(t, deletedPod)
	awaitResponse(t, path, retainedPod)

	_ = syscall.Kill(c.APIServer.PID, syscall.SIGKILL)
	awaitEvent(t, path, "a failed listing", func(e event.Event) bool {
		return e.Listing != nil && e.Listing.Failure != nil
	})
	awaitResponse(t, path, addedPod)
	if actual := runCommand(t, "check", path); !strings.Contains(actual.stdout, "still following 2 known replicas") {
		t.Errorf("the report omits the discovery failure: %+v", actual)
	}

	_ = recorder.Process.Kill()
	_ = recorder.Wait()
	c.awaitPortForwardsClosed(t, retainedPod)
	c.awaitPortForwardsClosed(t, addedPod)
}
