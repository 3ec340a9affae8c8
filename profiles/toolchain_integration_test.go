//go:build integration && unix

package profiles_test

import (
	"os/exec"
	"testing"

	"github.com/workbench/workbench/test/testenv"
)

func TestOtherToolchainsOutput(t *testing.T) {
	for _, release := range []testenv.Release{testenv.Go119, testenv.Go122, testenv.Go127} {
		t.Run(string(release), func(t *testing.T) {
			checkToolchainOutput(t, func(args ...string) *exec.Cmd { return testenv.NewGoCommand(t, release, args...) })
		})
	}
}
