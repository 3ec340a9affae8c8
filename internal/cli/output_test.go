package cli

import (
	"bytes"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/workbench/workbench/internal/incident"
	"github.com/workbench/workbench/internal/recording"
	"github.com/workbench/workbench/internal/report"
	"github.com/workbench/workbench/test/testenv"
)

func TestOutputReplacesNoRecordingOrInput(t *testing.T) {
	recordedData, err := os.ReadFile("../recording/testdata/version1.tar.gz")
	if err != nil {
		t.Fatal(err)
	}
	finished, active := writeTestFile(t, "finished.json", string(recordedData)),
		filepath.Join(t.TempDir(), "active.json")
	recorder, err := recording.Create(active)
	if err != nil {
		t.Fatal(err)
	}
	defer recorder.Close()
	dump, address := writeGoroutineDump(t), testenv.FindFreeAddress(t)
	token, targets, settings := writeTestFile(t, "token.txt", "abc"), writeTestFile(t, "targets.txt", address),
		writeTestFile(t, "config.txt", "flags:")
	link := filepath.Join(t.TempDir(), "link.txt")
	if err := os.Link(dump, link); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		args             []string
		output, expected string
	}{
		{[]string{"check", dump}, finished, "is a recording"},
		{[]string{"check", dump}, active, "another workbench"},
		{[]string{"check", dump}, link, "is also an input"},
		{[]string{"check", "-"}, dump, "is also an input"},
		{[]string{"check", dump, "--config", settings}, settings, "is also an input"},
		{[]string{"check", address, "--token-file", token}, token, "is also an input"},
		{[]string{"record", address, "--token-file", token}, token, "is also an input"},
		{[]string{"record", "--targets", targets}, targets, "is also an input"},
	} {
		stdin, err := os.Open(dump)
		if err != nil {
			t.Fatal(err)
		}
		before, _ := os.ReadFile(test.output)
		var stderr strings.Builder
		code := run(t.Context(), append(test.args, "-o", test.output), stdin, io.Discard, &stderr)
		stdin.Close()
		after, _ := os.ReadFile(test.output)
		if code != exitError || !strings.Contains(stderr.String(), test.expected) || !bytes.Equal(before, after) {
			t.Errorf("%q -o %s: exit code %d, stderr %q, expected %q", test.args, test.output, code, &stderr,
				test.expected)
		}
	}
}

func TestReportAvoidsARecordingThatStartedDuringTheCheck(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.json")
	recorder, err := recording.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer recorder.Close()
	cmd, stderr := &cobra.Command{}, &strings.Builder{}
	cmd.SetErr(stderr)
	err = saveReport(cmd, path, incident.NewLog().Now(), report.Options{Format: report.JSON})
	if err != nil || !recording.IsRecording(path) || !strings.Contains(stderr.String(), "out-2.json") {
		t.Errorf("error %v, stderr %q", err, stderr)
	}
}

func TestRecordFailsIfTheTargetNeverResponds(t *testing.T) {
	t.Parallel()
	// As with a stopped process, the kernel completes each handshake and nothing reads the request.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	actual := runCommand(t, "record", listener.Addr().String(), "--for", "300ms", "-o",
		filepath.Join(t.TempDir(), "out.tar.gz"))
	if actual.code != exitError || !strings.Contains(actual.stderr, "no response from "+listener.Addr().String()) {
		t.Errorf("record returned %+v", actual)
	}
}
