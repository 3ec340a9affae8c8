//go:build linux && integration

package manual_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"testing/fstest"

	"github.com/workbench/workbench/internal/demo"
	"github.com/workbench/workbench/probes"
	"github.com/workbench/workbench/test/testenv"
)

// fixtureFiles has a file of each kind that the manual names. The first whose pattern fits a name is the one meant.
type fixtureFiles []struct {
	names   string
	content []byte
}

const manifest = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  template:
    spec:
      containers:
        - name: app
          image: checkout:v1
`

func collectFixtureFiles(t *testing.T) fixtureFiles {
	service := testenv.StartDemo(t, demo.Options{Scenario: "gc-thrash"})
	defer service.Stop()
	runPprof := func(path string) []byte {
		body, err := probes.Download(t.Context(), service.URL+"/debug/pprof/"+path, probes.Access{})
		if err != nil {
			t.Fatal(err)
		}
		defer body.Close()
		content, err := io.ReadAll(body)
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	return fixtureFiles{
		{`.*\.zip`, buildBundle(t, runPprof("goroutine?debug=2"))},
		{`(goroutines|dump)\.txt|.*\.log`, runPprof("goroutine?debug=2")},
		{`heap.*\.(pprof|pb\.gz)`, runPprof("heap")},
		{`.*\.(pprof|pb\.gz)`, runPprof("profile?seconds=1")},
		{`trace\.out`, runPprof("trace?seconds=0.1")},
		{`.*\.tar\.gz`, recordDemo(t, service.URL)},
		{`deploy.*\.yaml`, []byte(manifest)},
		{`.*\.yaml`, []byte("objective:\n  p99: 250ms\n")},
		{`.*\.env`, []byte("GOGC=100\n")},
	}
}

// buildBundle returns a zip archive of two nodes that have the same dump.
func buildBundle(t *testing.T, dump []byte) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	err := w.AddFS(fstest.MapFS{"nodes/1/stacks.txt": {Data: dump}, "nodes/2/stacks.txt": {Data: dump}})
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return archive.Bytes()
}

// recordDemo goes on for longer until the recording has enough for a verdict.
func recordDemo(t *testing.T, target string) []byte {
	path := filepath.Join(t.TempDir(), "incident.tar.gz")
	runWorkbench := func(args ...string) (code int, output []byte) {
		cmd := exec.Command(testenv.BuildWorkbench(t), args...)
		cmd.Env = []string{"HOME=" + t.TempDir()}
		output, _ = cmd.CombinedOutput()
		return cmd.ProcessState.ExitCode(), output
	}
	var output []byte
	for _, duration := range []string{"3s", "10s", "60s"} {
		var code int
		code, output = runWorkbench("record", target, "-o", path, "--for", duration)
		if code == 0 {
			code, output = runWorkbench("check", path)
		}
		if content, err := os.ReadFile(path); err == nil && code < 2 {
			return content
		}
	}
	t.Fatalf("could not record the demo:\n%s", output)
	return nil
}

// findContent returns nil for a word that names no file.
func (e fixtureFiles) findContent(argument string) []byte {
	for _, file := range e {
		if regexp.MustCompile(`^(` + file.names + `)$`).MatchString(filepath.Base(argument)) {
			return file.content
		}
	}
	return nil
}
