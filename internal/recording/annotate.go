package recording

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/outfile"
)

// appendPosition is the end of a recording that was read completely, where events can be appended.
type appendPosition struct {
	path, session string
	size          int64
	// clockOffset is what a reader adds to the times of events at the end of the file.
	clockOffset time.Duration
}

// Annotate persists the notes and answers made during a replay, and returns the path written. That is the recording
// itself if it can be appended to, and otherwise a new file in directory, to be opened together with it.
func (r *Replay) Annotate(events []event.Event, directory string) (path string, isSeparateFile bool, err error) {
	lines := make([]journalLine, len(events))
	for i, e := range events {
		lines[i] = journalLine{Event: e}
	}
	if r.appendPosition != nil && r.appendPosition.appendLines(lines) == nil {
		return r.appendPosition.path, false, nil
	}
	file, err := createRecordingFile(directory, newStem("notes", time.Now()))
	if err != nil {
		return "", true, err
	}
	e := newEncoder(newStem("", time.Now()))
	err = errors.Join(e.writeManifest(1, time.Now()), e.writeBatch(lines), e.endMember())
	_, writeErr := e.pending.WriteTo(file)
	return file.Name(), true, errors.Join(err, writeErr, file.Close())
}

func (position appendPosition) appendLines(lines []journalLine) error {
	openedFile, err := os.OpenFile(position.path, os.O_WRONLY|os.O_APPEND, outfile.Mode)
	if err != nil {
		return err
	}
	file, err := lockFile(openedFile)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() != position.size {
		return errors.Join(err, fmt.Errorf("%s has changed since it was read", position.path))
	}
	lines = slices.Clone(lines)
	for i := range lines {
		lines[i].Time = lines[i].Time.Add(-position.clockOffset)
	}
	e := newEncoder(position.session)
	// The file size exceeds every earlier sequence number.
	e.sequenceNumber = int(position.size)
	if err := errors.Join(e.writeBatch(lines), e.endMember()); err != nil {
		return err
	}
	if _, err := e.pending.WriteTo(file); err != nil {
		return errors.Join(err, file.Truncate(position.size))
	}
	return file.Sync()
}
