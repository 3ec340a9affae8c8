//go:build !linux && !darwin && !freebsd && !windows

package agent

import "errors"

func readCPUSeconds() float64 { return 0 }

func readMaxFDs() uint64 { return 0 }

func readDiskSpace(string) (used, available float64, err error) { return 0, 0, errors.ErrUnsupported }
