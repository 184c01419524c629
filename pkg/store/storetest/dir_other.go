//go:build !linux

package storetest

import "testing"

func dataDir(t testing.TB) string { return t.TempDir() }
