package files

import (
	"errors"
	"fmt"
	"io"

	"github.com/workbench/workbench/internal/units"
)

// The limits of a bundle. docs/safety.md states them.
const (
	// maxEntryCount allows for a CockroachDB debug zip, which may have a file for each range of each node.
	maxEntryCount = 1_000_000
	// maxArchiveDepth allows for an archive of each node's archives.
	maxArchiveDepth = 4
	// maxExpandedBytes bounds the bytes that decompression produces, summed over all layers.
	maxExpandedBytes = 32 << 30
	// Beyond baseExpandedBytes, decompression may produce maxExpansionRatio bytes for each byte of input. Logs compress
	// about 10 to 20 times, dumps up to 100 times, and a decompression bomb 1000 times in each layer.
	baseExpandedBytes, maxExpansionRatio = 1 << 30, 200
	// maxRetainedBytes bounds the decompressed profiles, dumps and traces, which stay in memory.
	maxRetainedBytes = 2 << 30
	// maxBufferedZipBytes bounds a zip archive that is held in memory, since reading one needs random access.
	maxBufferedZipBytes = 1 << 30
)

// errBundleLimit ends the reading of a bundle. Any other error skips only one entry.
var errBundleLimit = errors.New("bundle exceeds a limit")

// budget accounts for the resources that reading a bundle uses.
type budget struct {
	// isEnforced is true once the input is known to be a bundle. A single file has its own limits.
	isEnforced                               bool
	entryCount                               int
	inputBytes, expandedBytes, retainedBytes int64
}

func (b *budget) checkLimits() error {
	switch {
	case !b.isEnforced:
		return nil
	case b.entryCount > maxEntryCount:
		return fmt.Errorf("%w: it has more than %d entries", errBundleLimit, maxEntryCount)
	case b.expandedBytes > maxExpandedBytes:
		return fmt.Errorf("%w: it expands to more than %s", errBundleLimit, units.Bytes.Format(maxExpandedBytes))
	case b.expandedBytes > baseExpandedBytes+maxExpansionRatio*b.inputBytes:
		return fmt.Errorf("%w: %s of it expand to %s, more than %d times as much", errBundleLimit,
			units.Bytes.Format(float64(b.inputBytes)), units.Bytes.Format(float64(b.expandedBytes)), maxExpansionRatio)
	case b.retainedBytes > maxRetainedBytes:
		return fmt.Errorf("%w: its profiles, dumps and traces total more than %s; select some with --entries",
			errBundleLimit, units.Bytes.Format(maxRetainedBytes))
	}
	return nil
}

// meterInput counts the bytes of source as input, unless they come from an archive.
func (b *budget) meterInput(source *input) io.Reader {
	if source.archiveDepth > 0 {
		return source
	}
	return meteredReader{source, b, &b.inputBytes}
}

// meterOutput counts the bytes of r as expanded.
func (b *budget) meterOutput(r io.Reader) io.Reader { return meteredReader{r, b, &b.expandedBytes} }

// meteredReader adds the bytes that it reads to byteCount, and fails once the budget is exceeded.
type meteredReader struct {
	reader    io.Reader
	budget    *budget
	byteCount *int64
}

func (r meteredReader) Read(buffer []byte) (int, error) {
	if err := r.budget.checkLimits(); err != nil {
		return 0, err
	}
	n, err := r.reader.Read(buffer)
	*r.byteCount += int64(n)
	return n, err
}
