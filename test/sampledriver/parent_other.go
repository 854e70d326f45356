//go:build !linux

package sampledriver

import "syscall"

// Only Linux has a parent-death signal; elsewhere the driver needs Close.
func dieWithParent() *syscall.SysProcAttr { return nil }
