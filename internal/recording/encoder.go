package recording

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/workbench/workbench/internal/outfile"
	"github.com/workbench/workbench/profiles"
)

// targetMemberSize is the uncompressed size at which a gzip member ends. A member is the unit of checksums and
// seeking, and each one resets the compression window.
const targetMemberSize = 1 << 20

// encoder serializes batches of events into pending.
type encoder struct {
	pending    bytes.Buffer
	compressor *gzip.Writer
	// rootDirectory is the archive's single top-level directory.
	rootDirectory  string
	sequenceNumber int
	// memberBytes counts the uncompressed bytes in the open member. It is 0 between members.
	memberBytes int
}

func newEncoder(root string) *encoder {
	e := &encoder{rootDirectory: root}
	e.compressor = gzip.NewWriter(&e.pending)
	return e
}

func (e *encoder) writeManifest(part int, at time.Time) error {
	data, err := json.Marshal(manifest{Version: Version, Part: part})
	return errors.Join(err, e.writeEntry(manifestName, at, append(data, '\n')), e.endMember())
}

// writeBatch encodes lines. It skips any that fail to encode, and returns their errors.
func (e *encoder) writeBatch(lines []journalLine) error {
	var journal bytes.Buffer
	var bodies []journalLine
	var errs []error
	for _, l := range lines {
		e.sequenceNumber++
		if l.Capture != nil && len(l.Capture.Body) > 0 {
			l.Body = formatBodyName(l.Event, e.sequenceNumber)
		}
		if err := json.NewEncoder(&journal).Encode(l); err != nil {
			errs = append(errs, fmt.Errorf("encode event: %w", err))
		} else if l.Body != "" {
			bodies = append(bodies, l)
		}
	}
	errs = append(errs, e.writeEntry(fmt.Sprintf("%s/%09d.jsonl", journalDirectory, e.sequenceNumber), lines[0].Time,
		journal.Bytes()))
	for _, l := range bodies {
		errs = append(errs, e.writeEntry(l.Body, l.Time, decompressSmallBody(l.Capture.Body)))
	}
	if e.memberBytes >= targetMemberSize {
		return errors.Join(append(errs, e.endMember())...)
	}
	return errors.Join(append(errs, e.compressor.Flush())...)
}

// decompressSmallBody removes the gzip encoding of a small profile, which pprof does not require. The profile then
// compresses against the previous one and is faster to read. A large one would exceed gzip's window.
func decompressSmallBody(body []byte) []byte {
	const maxSize = 8 << 10
	if len(body) <= maxSize {
		if expandedData, err := profiles.Decompress(body); err == nil {
			return expandedData
		}
	}
	return body
}

func (e *encoder) writeEntry(name string, at time.Time, data []byte) error {
	archive := tar.NewWriter(e.compressor)
	header := &tar.Header{Name: e.rootDirectory + "/" + name, Mode: outfile.Mode, Size: int64(len(data)),
		ModTime: at.Truncate(time.Second)}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	const headerAndPadding = 768
	e.memberBytes += len(data) + headerAndPadding
	_, err := archive.Write(data)
	return errors.Join(err, archive.Flush())
}

func (e *encoder) endMember() error {
	if e.memberBytes == 0 {
		return nil
	}
	err := e.compressor.Close()
	e.compressor.Reset(&e.pending)
	e.memberBytes = 0
	return err
}
