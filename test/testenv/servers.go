package testenv

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const (
	loadInterval = 50 * time.Millisecond
	loadLifetime = 30 * time.Minute
)

// Server is a real Go service. Its URL is the target to attach to.
type Server struct {
	*Process
	loadRequest request // one unit of its ordinary work
}

// StartLoad sends the server 20 ordinary requests a second until the test ends, for half an hour at most.
func (s *Server) StartLoad(t TB) *Server {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), loadLifetime)
	var sender sync.WaitGroup
	t.Cleanup(func() { cancel(); sender.Wait() })
	failOnError(t, "put load on "+s.URL, s.loadRequest.send(ctx))
	sender.Go(func() {
		for tick := time.Tick(loadInterval); ctx.Err() == nil; <-tick {
			_ = s.loadRequest.send(ctx) // The test may have stopped the server on purpose.
		}
	})
	return s
}

// StartEtcd starts a one-member etcd, with pprof, metrics and expvar on its client port.
func StartEtcd(t TB) *Server {
	t.Helper()
	addresses := findFreeAddresses(t, 2)
	client, peer := "http://"+addresses[0], "http://"+addresses[1]
	cmd := newServerCommand(t, createTempDir(t), "etcd", "--data-dir", "data", "--enable-pprof", "--metrics",
		"extensive",
		"--listen-client-urls", client, "--advertise-client-urls", client,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	return startService(t, cmd, client,
		request{http.MethodPost, client + "/v3/kv/put", `{"key":"a2V5","value":"dmFsdWU="}`})
}

const prometheusConfig = `
global: {scrape_interval: 1s}
scrape_configs:
  - job_name: prometheus
    metrics_path: /prom/metrics
    static_configs: [{targets: [%q]}]
%s`

// StartPrometheus starts a Prometheus that scrapes itself. Its URL ends in /prom, under which everything lives.
func StartPrometheus(t TB) *Server {
	t.Helper()
	return StartPrometheusWithJobs(t)
}

// StartPrometheusWithJobs is Prometheus with more jobs, each an item of scrape_configs in YAML's flow style.
func StartPrometheusWithJobs(t TB, jobs ...string) *Server {
	t.Helper()
	dir, address := createTempDir(t), FindFreeAddress(t)
	url := "http://" + address + "/prom"
	var extraJobs strings.Builder
	for _, job := range jobs {
		extraJobs.WriteString("  - " + job + "\n")
	}
	config := writeConfig(t, dir, "prometheus.yml", fmt.Sprintf(prometheusConfig, address, extraJobs.String()))
	cmd := newServerCommand(t, dir, "prometheus", "--config.file="+config, "--storage.tsdb.path=data",
		"--web.listen-address="+address, "--web.external-url="+url)
	return startService(t, cmd, url,
		request{http.MethodGet, url + "/api/v1/query?query=rate(go_memstats_alloc_bytes_total[1m])", ""})
}

const caddyConfig = `{
	admin %s
	auto_https off
	persist_config off
	metrics
}
:%s {
	bind 127.0.0.1
	respond "hello"
}
`

// StartCaddy starts a Caddy with one site. Its URL is the admin endpoint, which has pprof, metrics and expvar.
func StartCaddy(t TB) *Server {
	t.Helper()
	dir, addresses := createTempDir(t), findFreeAddresses(t, 2)
	admin, site := addresses[0], addresses[1]
	_, sitePort, _ := net.SplitHostPort(site)
	config := writeConfig(t, dir, "Caddyfile", fmt.Sprintf(caddyConfig, admin, sitePort))
	cmd := newServerCommand(t, dir, "caddy", "run", "--config", config)
	return startService(t, cmd, "http://"+admin, request{http.MethodGet, "http://" + site, ""})
}

// StartAlertmanager starts an Alertmanager that notifies no one. Its URL is the base of its API.
func StartAlertmanager(t TB) *Server {
	t.Helper()
	dir, address := createTempDir(t), FindFreeAddress(t)
	config := writeConfig(t, dir, "alertmanager.yml", "route: {receiver: none}\nreceivers: [{name: none}]\n")
	cmd := newServerCommand(t, dir, "alertmanager", "--config.file="+config, "--storage.path=data",
		"--web.listen-address="+address, "--cluster.listen-address=")
	return startService(t, cmd, "http://"+address, request{http.MethodGet, "http://" + address + "/api/v2/alerts", ""})
}

func writeConfig(t TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	failOnError(t, "write "+name, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// newServerCommand runs a tool in dir with no inherited settings, so that it writes nowhere else.
func newServerCommand(t TB, dir, name string, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(FindTool(t, name), args...)
	cmd.Dir = dir
	cmd.Env = []string{"HOME=" + dir, "PATH=" + os.Getenv("PATH")}
	return cmd
}

func startServer(t TB, cmd *exec.Cmd) *Process {
	t.Helper()
	killWithParent(cmd)
	return startProcess(t, cmd, func() error { return cmd.Process.Signal(os.Interrupt) })
}

func startService(t TB, cmd *exec.Cmd, url string, loadRequest request) *Server {
	t.Helper()
	server := &Server{Process: startServer(t, cmd), loadRequest: loadRequest}
	server.URL = url
	server.waitUntilReady(t, filepath.Base(cmd.Path), func() error { return loadRequest.send(context.Background()) })
	return server
}

type request struct{ method, url, body string }

var client = &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{}}

func (r request) send(ctx context.Context) error {
	_, err := r.fetch(ctx)
	return err
}

func (r request) fetch(ctx context.Context) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, r.url, strings.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	response, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s responded %s", r.url, response.Status)
	}
	return io.ReadAll(response.Body)
}
