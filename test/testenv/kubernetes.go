package testenv

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// Cluster is a real API server with etcd and the workload controllers. It has no node, so a test plays the
// kubelet: it writes each pod's status, and says which process is behind its ports.
type Cluster struct {
	APIServer *Process
	// Kubeconfig is the only one that its tools see. Its contexts are "test", the current one, and "nobody".
	Kubeconfig string
	// Bin holds a kubectl that is the real one in all but port-forward.
	Bin string

	routes string
}

const kubeconfig = `
apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: certs/apiserver.crt}}]
users: [{name: admin, user: {token: %q}}, {name: nobody, user: {token: wrong}}]
contexts:
  - {name: test, context: {cluster: test, user: admin}}
  - {name: nobody, context: {cluster: test, user: nobody}}
`

const kubectlScript = `#!/bin/sh
export KUBECONFIG=%q HOME=%q
if [ "$1" = port-forward ]; then exec %q %q "$@"; fi
exec %q "$@"
`

// StartKubernetes starts a cluster.
func StartKubernetes(t TB) *Cluster {
	t.Helper()
	dir, address, token := createTempDir(t), FindFreeAddress(t), rand.Text()
	c := &Cluster{Bin: createTempDir(t), routes: createTempDir(t),
		Kubeconfig: writeConfig(t, dir, "kubeconfig", fmt.Sprintf(kubeconfig, address, token))}
	script := fmt.Sprintf(kubectlScript, c.Kubeconfig, dir, BuildService(t, "portforward", ""), c.routes,
		FindTool(t, "kubectl"))
	failOnError(t, "make kubectl executable", os.Chmod(writeConfig(t, c.Bin, "kubectl", script), 0o755))

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	failOnError(t, "make a key", err)
	keyFile := writeConfig(t, dir, "accounts.key",
		string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	host, port, _ := net.SplitHostPort(address)
	c.APIServer = startServer(t,
		newServerCommand(t, dir, "kube-apiserver", "--etcd-servers="+StartEtcd(t).URL, "--cert-dir=certs",
			"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port,
			"--endpoint-reconciler-type=none",
			"--service-cluster-ip-range=10.96.0.0/24", "--disable-admission-plugins=ServiceAccount",
			"--authorization-mode=RBAC",
			"--token-auth-file="+writeConfig(t, dir, "tokens.csv", token+",admin,admin,system:masters\n"),
			"--service-account-issuer=https://"+address, "--service-account-key-file="+keyFile,
			"--service-account-signing-key-file="+keyFile))
	c.APIServer.waitUntilReady(t, "kube-apiserver", func() error {
		_, err := c.runKubectl("", "get", "--raw=/readyz")
		return err
	})
	startServer(t, newServerCommand(t, dir, "kube-controller-manager", "--kubeconfig="+c.Kubeconfig, "--secure-port=0",
		"--leader-elect=false", "--controllers=deployment,replicaset,statefulset"))
	return c
}

func (c *Cluster) runKubectl(input string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(filepath.Join(c.Bin, "kubectl"), args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &stderr
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &stderr)
	}
	return string(output), err
}

// RunKubectl runs kubectl with the input, and returns what it printed.
func (c *Cluster) RunKubectl(t TB, input string, args ...string) string {
	t.Helper()
	output, err := c.runKubectl(input, args...)
	failOnError(t, "kubectl "+strings.Join(args, " "), err)
	return output
}

// RoutePodPort puts the server at an http URL behind a port of a pod.
func (c *Cluster) RoutePodPort(t TB, pod string, port int, url string) {
	t.Helper()
	writeConfig(t, c.routes, fmt.Sprint(pod, "_", port), strings.TrimPrefix(url, "http://"))
}

// ListForwards returns the arguments of each port-forward that has been started to a pod, by process id.
func (c *Cluster) ListForwards(pod string) map[int]string {
	forwards := map[int]string{}
	files, _ := filepath.Glob(filepath.Join(c.routes, pod+"_*.*"))
	for _, file := range files {
		pid, _ := strconv.Atoi(filepath.Ext(file)[1:])
		args, _ := os.ReadFile(file)
		forwards[pid] = string(args)
	}
	return forwards
}
