package process

import (
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"runtime/debug"

	"google.golang.org/protobuf/encoding/protowire"
)

// readBuildInfo also reads an executable that patchelf has rewritten, as conda-forge does. debug/buildinfo takes
// an empty program header that precedes the loadable ones to cover every address, and then finds nothing.
func readBuildInfo(path string) (*debug.BuildInfo, error) {
	info, err := buildinfo.ReadFile(path)
	if err == nil {
		return info, nil
	}
	file, openErr := elf.Open(path)
	if openErr != nil {
		return nil, err
	}
	defer file.Close()
	section := file.Section(".go.buildinfo")
	if section == nil {
		return nil, err
	}
	data, err := section.Data()
	if err != nil {
		return nil, err
	}
	return parseBuildInfoSection(data)
}

// parseBuildInfoSection reads the format of Go 1.18 and later: a header, then the Go version and the module
// information, each after its length as a varint. The module information lies between two markers.
func parseBuildInfoSection(data []byte) (*debug.BuildInfo, error) {
	const headerBytes, markerBytes = 32, 16
	data = data[min(len(data), headerBytes):]
	goVersion, byteCount := protowire.ConsumeString(data)
	if byteCount < 0 || goVersion == "" {
		return nil, fmt.Errorf(".go.buildinfo has no Go version in the %d bytes after its header", len(data))
	}
	modules, _ := protowire.ConsumeString(data[byteCount:])
	if len(modules) < 2*markerBytes {
		return &debug.BuildInfo{GoVersion: goVersion}, nil
	}
	info, err := debug.ParseBuildInfo(modules[markerBytes : len(modules)-markerBytes])
	if err != nil {
		return nil, err
	}
	info.GoVersion = goVersion
	return info, nil
}
