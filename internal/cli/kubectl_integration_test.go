//go:build integration && linux

package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/workbench/workbench/test/testenv"
)

// testKubectlPlugin runs the plugin script through the real kubectl.
func (c *testCluster) testKubectlPlugin(t *testing.T) {
	binDirectory := t.TempDir()
	if err := os.Symlink(testenv.BuildWorkbench(t), filepath.Join(binDirectory, "workbench")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", filepath.Join(testenv.FindModuleRoot(t), "packaging")+":"+binDirectory+":"+os.Getenv("PATH"))
	c.RoutePodPort(t, "canary-0", 7070, "http://"+testenv.FindFreeAddress(t))
	for args, expected := range map[string]string{
		"check deploy/checkout -n shop --context test --for 1s": c.pods[1],
		"check deploy/checkout":                                 "not found",
		"check deploy/checkout -n shop --context nobody":        "logged in",
		"check canary-0 --namespace shop --for 1s":              "canary-0",
	} {
		cmd := exec.CommandContext(t.Context(), testenv.FindTool(t, "kubectl"), strings.Fields("workbench "+args)...)
		output, err := cmd.CombinedOutput()
		if !strings.Contains(string(output), expected) {
			t.Errorf("kubectl workbench %s: %v, expected %q in:\n%s", args, err, expected, output)
		}
	}
	forwards := fmt.Sprint(c.ListForwards("canary-0"))
	if !strings.Contains(forwards, ":7070") {
		t.Errorf("the canary's port named pprof is 7070, but the port-forwards are %s", forwards)
	}
}
