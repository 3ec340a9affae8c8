package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const topStacks = "main;parse;alloc 30\nmain;parse 10\nmain;render 60\n"

func runTop(t *testing.T, stdin string, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	var out, errorOutput strings.Builder
	code = run(t.Context(), append([]string{"top"}, args...), strings.NewReader(stdin), &out, &errorOutput)
	return out.String(), errorOutput.String(), code
}

func TestTopFormats(t *testing.T) {
	base := filepath.Join(t.TempDir(), "base")
	if err := os.WriteFile(base, []byte("main;parse 10\nmain;render 70\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args     []string
		expected string
	}{
		{[]string{"-n", "2", "--cum"}, `stdin: samples, total 100

      flat  flat%        cum   cum%  function
         0     0%        100   100%  main
        60    60%         60    60%  render

2 more functions not shown; -n 0 shows all
`},
		{[]string{"--base", base}, `stdin: samples, total 100. Rows are changes from the base's 80

      flat  flat%        cum   cum%  function
       +30   +38%        +30   +38%  alloc
       -10   -13%        -10   -13%  render
         0     0%        +30   +38%  parse
         0     0%        +20   +25%  main
`},
		{
			[]string{"--format", "json", "-n", "1"},
			`{"schema":1,"sample_type":"samples","unit":"count","total":100,"rows":[{"function":"render","flat":60,"cum":60}]}` + "\n",
		},
		{[]string{"--format", "folded", base}, "main;parse 20\nmain;parse;alloc 30\nmain;render 130\n"},
		{[]string{"--format", "folded", "--base", base}, "main;parse;alloc 30\nmain;render -10\n"},
	} {
		stdout, stderr, code := runTop(t, topStacks, append([]string{"-"}, c.args...)...)
		if diff := cmp.Diff(c.expected, stdout); diff != "" || stderr != "" || code != exitOK {
			t.Errorf("%v: exit %d, %s\n%s", c.args, code, stderr, diff)
		}
	}
	if stdout, _, _ := runTop(t, topStacks, "-", "--format", "svg", "--base", base); !strings.Contains(stdout,
		"<title>render: 60, 60%, was 70</title>") {
		t.Error(stdout)
	}
}

func TestTopReportsSkippedInput(t *testing.T) {
	var stacks strings.Builder
	for i := range 2 * defaultTextRowCount {
		fmt.Fprintf(&stacks, "f%d\x1b[2J 1\n", i)
	}
	stacks.WriteString("junk\n")
	stdout, stderr, code := runTop(t, stacks.String(), "-", "--format", "json")
	var result struct {
		Lost []string
		Rows []json.RawMessage
	}
	if err := json.Unmarshal([]byte(stdout), &result); err != nil || len(result.Lost) != 1 ||
		len(result.Rows) != 2*defaultTextRowCount {
		t.Errorf("%v: %s", err, stdout)
	}
	if !strings.Contains(stderr, "stdin: line 37") || code != exitOK {
		t.Errorf("exit %d: %s", code, stderr)
	}
	if stdout, _, _ := runTop(t, stacks.String(), "-"); strings.Contains(stdout, "\x1b") ||
		strings.Count(stdout, "[2J") != defaultTextRowCount {
		t.Errorf("%q", stdout)
	}
}

func TestTopUsageErrors(t *testing.T) {
	for expected, args := range map[string][]string{
		"standard input":          {},
		"not text, json":          {"-", "--format", "pdf"},
		"negative":                {"-", "-n", "-1"},
		"--sample can be samples": {"-", "--sample", "cpu"},
		"only once":               {"-", "--base", "-"},
	} {
		if stdout, stderr, code := runTop(t, topStacks, args...); stdout != "" || !strings.Contains(stderr, expected) ||
			code != exitError {
			t.Errorf("%v: exit %d, %s%s", args, code, stdout, stderr)
		}
	}
}

func TestTopSendsCredentialsWithoutPrintingThem(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "open-sesame" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = io.WriteString(w, topStacks)
	}))
	defer server.Close()
	for password, expected := range map[string]int{"open-sesame": exitOK, "wrong-sesame": exitError} {
		url := strings.Replace(server.URL, "//", "//ali:"+password+"@", 1) + "/stacks?signature=sesame"
		if stdout, stderr, code := runTop(t, "", url); code != expected || strings.Contains(stdout+stderr, "sesame") {
			t.Errorf("exit %d: %s%s", code, stdout, stderr)
		}
	}
}
