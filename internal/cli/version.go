package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// releaseVersion is set by the linker, for the archives that .ci/release builds.
var releaseVersion string

// formatVersion returns releaseVersion, or else the module version from the build info, with the platform.
func formatVersion() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", cmp.Or(releaseVersion, module, "(devel)"), runtime.Version(), runtime.GOOS,
		runtime.GOARCH)
}
