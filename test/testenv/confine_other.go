//go:build !linux

package testenv

import "os/exec"

// The servers are installed on Linux only, so elsewhere there is nothing to confine.

func killWithParent(*exec.Cmd) {}

func dropRoot(*exec.Cmd) error { return nil }
