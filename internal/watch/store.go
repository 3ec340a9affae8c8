package watch

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/workbench/workbench/internal/outfile"
)

// store persists each alert in a file of its own, so that a resolved one can be removed even if the disk is full.
type store struct {
	directory string
	lock      *flock.Flock
}

// openStore creates and locks the state directory under parent.
func openStore(parent string) (*store, error) {
	directory := filepath.Join(parent, ".alerts")
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(directory, "lock"))
	isAcquired, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !isAcquired {
		return nil, fmt.Errorf("another workbench watch is using %s", parent)
	}
	return &store{directory, lock}, nil
}

// loadAlerts returns the stored alerts, oldest first, and an error that names each file that it skipped.
func (s *store) loadAlerts() (alerts []*alert, err error) {
	entries, err := os.ReadDir(s.directory)
	for _, entry := range entries {
		id, isAlert := strings.CutSuffix(entry.Name(), ".json")
		if !isAlert {
			continue
		}
		a := &alert{Delivered: map[string]Status{}}
		data, readErr := os.ReadFile(s.getPath(id))
		if readErr == nil {
			readErr = json.Unmarshal(data, a)
		}
		if readErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", s.getPath(id), readErr))
			continue
		}
		a.ID = id
		alerts = append(alerts, a)
	}
	slices.SortFunc(alerts, func(a, b *alert) int { return a.FiredAt.Compare(b.FiredAt) })
	return alerts, err
}

func (s *store) getPath(id string) string { return filepath.Join(s.directory, id+".json") }

// saveAlert writes a. If it cannot write a resolved alert, it removes the outdated file, which would fire again.
func (s *store) saveAlert(a *alert) error {
	data, err := json.Marshal(a)
	if err == nil {
		err = outfile.WriteAtomically(s.getPath(a.ID), data)
	}
	if err != nil && !a.ResolvedAt.IsZero() {
		s.removeAlert(a)
	}
	return err
}

func (s *store) removeAlert(a *alert) {
	_ = os.Remove(s.getPath(a.ID)) // It does not exist if it could never be written.
}
