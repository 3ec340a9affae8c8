package probes

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/profiles"
)

// versionProbeName is internal to this package: the probe emits no capture.
const versionProbeName event.Probe = "go-version"

// versionProbe bounds the Go version of a target whose index page does not, by the runtime functions in its binary.
// It uses the threadcreate profile and the symbol endpoint, which stop nothing and have no known crash.
var versionProbe = &probe{
	name:     versionProbeName,
	interval: newFixedInterval(24*time.Hour, 24*time.Hour),
	guard: func(s targetState) *event.Failure {
		if s.version.minimum != "" {
			return newFailure(event.Skipped, "the index page already bounds the Go version", "")
		}
		return nil
	},
	estimate: func(targetState) Estimate { return Estimate{CPU: 10 * time.Millisecond, Memory: 2 * mebibyte} },
	fetch: func(ctx context.Context, c *client, _ targetState) (response, *event.Failure) {
		textStart, failure := c.fetchTextStart(ctx)
		if failure != nil {
			return response{}, failure
		}
		symbols, failure := c.fetchRuntimeSymbols(ctx, textStart)
		return response{version: boundVersionBySymbols(symbols)}, failure
	},
}

// fetchTextStart returns the address of the executable's code, which is the first mapping of any profile.
func (c *client) fetchTextStart(ctx context.Context) (uint64, *event.Failure) {
	const mappingField, memoryStartField = 3, 2
	result, failure := c.fetchProfile(ctx, c.buildPprofURL("threadcreate"))
	if failure != nil {
		return 0, failure
	}
	message, _ := profiles.Decompress(result.body) // fetchProfile has checked it.
	mapping, _ := protowire.ConsumeBytes(findField(message, mappingField))
	address, _ := protowire.ConsumeVarint(findField(mapping, memoryStartField))
	if address == 0 {
		return 0, newFailure(event.Absent, result.location+" has no executable mapping", "")
	}
	return address, nil
}

// findField returns the encoded value of the first field with the given number in a protobuf message, or nil.
func findField(message []byte, number protowire.Number) []byte {
	for {
		fieldNumber, _, length := protowire.ConsumeField(message)
		if length < 0 {
			return nil
		}
		if fieldNumber == number {
			return message[protowire.SizeTag(number):length]
		}
		message = message[length:]
	}
}

// fetchRuntimeSymbols resolves evenly spaced addresses from textStart until it has passed the runtime package, which
// the linker places near the start. It returns lines of the form "0x401000 runtime.main".
func (c *client) fetchRuntimeSymbols(ctx context.Context, textStart uint64) ([]byte, *event.Failure) {
	// The stride is a fraction of the size of each marker function. A URL stays under the 8 KiB that proxies accept.
	const stride, addressesPerRequest, maxRequests = 192, 480, 24
	var symbols []byte
	address := textStart
	for range maxRequests {
		url := []byte(c.buildPprofURL("symbol?"))
		for range addressesPerRequest {
			url = fmt.Appendf(url, "%#x+", address)
			address += stride
		}
		result, failure := c.get(ctx, request{url: string(url), maxBytes: mebibyte})
		if failure != nil {
			return nil, failure
		}
		symbols = append(symbols, result.body...)
		// The runtime's files are linked in alphabetical order: chan.go is near the start and type.go near the end.
		if hasSymbol(symbols, "runtime.chansend\n") && hasSymbol(symbols, "runtime.typesEqual\n") {
			return symbols, nil
		}
	}
	return nil, newFailure(event.Absent, "the symbol endpoint does not resolve the runtime's functions", "")
}

func hasSymbol(symbols []byte, prefix string) bool {
	return bytes.Contains(symbols, []byte(" "+prefix))
}

// boundVersionBySymbols finds the newest minor version whose marker function is among the symbols.
func boundVersionBySymbols(symbols []byte) versionEvidence {
	evidence := versionEvidence{lacksCoroutines: !hasSymbol(symbols, "runtime.coro")}
	for _, marker := range []struct{ minimum, prefix string }{
		{"go1.24", "internal/runtime/maps."},
		{"go1.23", "runtime.(*timers)."},
		{"go1.22", "runtime.traceAdvance"},
		{"go1.21", "runtime.(*unwinder)."},
		{"go1.19", "runtime.(*gcCPULimiterState)."},
		{"go1", "runtime."},
	} {
		if hasSymbol(symbols, marker.prefix) {
			evidence.minimum = marker.minimum
			return evidence
		}
		evidence.maximum = marker.minimum
	}
	return versionEvidence{}
}
