package testenv

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// Release is a Go release to build with. The zero value is the one on PATH.
type Release string

// The releases that .ci/install provides.
const (
	Go119 Release = "1.19"
	Go122 Release = "1.22"
	Go127 Release = "1.27"
)

// NewGoCommand returns a command that runs the release's go tool, which will not switch to another toolchain.
func NewGoCommand(t TB, release Release, args ...string) *exec.Cmd {
	t.Helper()
	if release == "" {
		return exec.Command("go", args...)
	}
	cmd := exec.Command(FindTool(t, "go"+string(release)), args...)
	cmd.Env = append(os.Environ(), "GOTOOLCHAIN=local", "GOROOT=", "CGO_ENABLED=0")
	return cmd
}

// The working directory is read at start-up, before a test can change it.
var root, rootErr = findRoot()

func findRoot() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "test", "testenv")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is not inside the workbench checkout", start)
}

// FindModuleRoot returns the top of the checkout.
func FindModuleRoot(t TB) string {
	t.Helper()
	failOnError(t, "find the checkout", rootErr)
	return root
}

// BuildWorkbench returns the path of the workbench binary, built from the checkout.
func BuildWorkbench(t TB) string {
	t.Helper()
	return buildBinary(t, "", "workbench", FindModuleRoot(t), "./cmd/workbench")
}

// BuildService returns the path of a program under test/services, built with the release.
func BuildService(t TB, program string, release Release) string {
	t.Helper()
	args := []string{"./" + program}
	if release == Go119 || release == Go122 {
		args = append([]string{"-modfile=legacy.mod"}, args...)
	}
	return buildBinary(t, release, program+string(release), filepath.Join(FindModuleRoot(t), "test", "services"),
		args...)
}

var builds sync.Map // binary's path to its func() error

// buildBinary compiles once per process. Binaries stay in the user's cache, one directory per checkout, so that the
// test binaries of several packages share them and go only has to see that they are up to date.
func buildBinary(t TB, release Release, name, dir string, args ...string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	failOnError(t, "find the cache directory", err)
	binary := filepath.Join(cache, "workbench-test", fmt.Sprintf("%.6x", sha256.Sum256([]byte(root))), name)
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	// A stamp needs git to trust the checkout, and would relink a binary in use whenever a file appears in it.
	cmd := NewGoCommand(t, release, append([]string{"build", "-trimpath", "-buildvcs=false", "-o", binary}, args...)...)
	cmd.Dir = dir
	once, _ := builds.LoadOrStore(binary, sync.OnceValue(func() error { return runBuild(cmd, binary) }))
	failOnError(t, "build "+name, once.(func() error)())
	return binary
}

func runBuild(cmd *exec.Cmd, binary string) error {
	if err := os.MkdirAll(filepath.Dir(binary), 0o755); err != nil {
		return err
	}
	unlock, err := lockedfile.MutexAt(binary + ".lock").Lock()
	if err != nil {
		return err
	}
	defer unlock()
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return recordSourceDependencies(cmd.Dir)
}

// recordSourceDependencies lists the sources, because go test reuses a result unless something that the test read has
// changed.
func recordSourceDependencies(dir string) error {
	return filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return nil // A directory that has just gone held no source.
	})
}
